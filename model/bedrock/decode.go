package bedrock

import (
	"cmp"
	"encoding/base64"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

func readWhole(output *bedrockruntime.ConverseOutput, draft *blocks.Draft) error {
	if message, ok := output.Output.(*types.ConverseOutputMemberMessage); ok {
		for i, block := range message.Value.Content {
			if err := addBlock(draft, i, block); err != nil {
				return err
			}
		}
	}
	count(draft, output.Usage)
	return draft.Stop(string(output.StopReason))
}

func addBlock(draft *blocks.Draft, index int, block types.ContentBlock) error {
	switch block := block.(type) {
	case *types.ContentBlockMemberText:
		draft.Open(index, blocks.Text).Write(block.Value)
	case *types.ContentBlockMemberToolUse:
		arguments, err := argumentText(block.Value.Input)
		openCall(draft, index, block.Value.ToolUseId, block.Value.Name, block.Value.Type)
		draft.ExtendCall(index, arguments)
		return err
	case *types.ContentBlockMemberReasoningContent:
		switch reasoning := block.Value.(type) {
		case *types.ReasoningContentBlockMemberReasoningText:
			draft.Open(index, blocks.Thinking).Write(aws.ToString(reasoning.Value.Text)).Sign(aws.ToString(reasoning.Value.Signature))
		case *types.ReasoningContentBlockMemberRedactedContent:
			addRedacted(draft, index, reasoning.Value)
		}
	}
	return nil
}

// argumentText writes a call's input out again. The SDK has kept its digits, but not the order of its members.
func argumentText(input document.Interface) (string, error) {
	if input == nil {
		return "", nil
	}
	text, err := input.MarshalSmithyDocument()
	if err == nil {
		text, err = jsontext.AppendFormat(nil, text) // undoes the escapes of "<", ">" and "&"
	}
	return wire.ArgumentsOf(text), err
}

// readStream reads on to the end even after a bad stop reason: the SDK's goroutine has the body until then.
func readStream(stream *bedrockruntime.ConverseStreamEventStream, draft *blocks.Draft) error {
	var stopped error
	for event := range stream.Events() {
		switch event := event.(type) {
		case *types.ConverseStreamOutputMemberContentBlockStart:
			index := int(aws.ToInt32(event.Value.ContentBlockIndex))
			draft.CloseCall(index)
			if use, ok := event.Value.Start.(*types.ContentBlockStartMemberToolUse); ok {
				openCall(draft, index, use.Value.ToolUseId, use.Value.Name, use.Value.Type)
			}
		case *types.ConverseStreamOutputMemberContentBlockDelta:
			addDelta(draft, int(aws.ToInt32(event.Value.ContentBlockIndex)), event.Value.Delta)
		case *types.ConverseStreamOutputMemberMessageStop:
			stopped = draft.Stop(string(event.Value.StopReason))
		case *types.ConverseStreamOutputMemberMetadata:
			count(draft, event.Value.Usage)
		}
	}
	return cmp.Or(stopped, streamFailure(stream.Close()))
}

func addDelta(draft *blocks.Draft, index int, delta types.ContentBlockDelta) {
	switch delta := delta.(type) {
	case *types.ContentBlockDeltaMemberText:
		draft.At(index, blocks.Text).Write(delta.Value)
	case *types.ContentBlockDeltaMemberToolUse:
		draft.ExtendCall(index, aws.ToString(delta.Value.Input))
	case *types.ContentBlockDeltaMemberReasoningContent:
		switch reasoning := delta.Value.(type) {
		case *types.ReasoningContentBlockDeltaMemberText:
			draft.At(index, blocks.Thinking).Write(reasoning.Value)
		case *types.ReasoningContentBlockDeltaMemberSignature:
			draft.At(index, blocks.Thinking).Sign(reasoning.Value)
		case *types.ReasoningContentBlockDeltaMemberRedactedContent:
			addRedacted(draft, index, reasoning.Value)
		}
	}
}

// openCall leaves out a call to a tool that Bedrock runs itself.
func openCall(draft *blocks.Draft, index int, id, name *string, kind types.ToolUseType) {
	if kind != types.ToolUseTypeServerToolUse {
		draft.OpenCall(index, aws.ToString(id), aws.ToString(name))
	}
}

func addRedacted(draft *blocks.Draft, index int, content []byte) {
	draft.Open(index, blocks.Redacted).Sign(base64.StdEncoding.EncodeToString(content))
}

func count(draft *blocks.Draft, usage *types.TokenUsage) {
	if usage == nil {
		return
	}
	n := func(tokens *int32) int { return int(aws.ToInt32(tokens)) }
	cached := n(usage.CacheReadInputTokens) // InputTokens leaves out the cache
	written := n(usage.CacheWriteInputTokens)
	draft.Usage = transcript.Usage{Input: n(usage.InputTokens) + cached + written, Output: n(usage.OutputTokens), CachedInput: cached, CacheWrite: written}
}
