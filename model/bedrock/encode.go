package bedrock

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

const format = "bedrock"

func (c *client) dialect() blocks.Dialect[types.ContentBlock] {
	d := blocks.Dialect[types.ContentBlock]{
		Format: format, Key: fmt.Sprint(format, c.family), User: encodeUser, Result: c.encodeResult, Reply: c.encodeReply,
		ResultsAlone: c.toolsAlone, Interlude: appendText(nil, wire.Interlude),
	}
	if c.cachePoint != nil && !c.cachesSystemOnly {
		d.Cache = func(list []types.ContentBlock) []types.ContentBlock {
			return append(list, &types.ContentBlockMemberCachePoint{Value: *c.cachePoint})
		}
	}
	return d
}

func (c *client) input(request *model.Request, turns []blocks.Turn[types.ContentBlock]) *bedrockruntime.ConverseInput {
	input := c.settings
	input.Messages, input.ToolConfig = make([]types.Message, len(turns)), c.tools(request)
	var documents documentCount
	for i, turn := range turns {
		documents.name(turn.Blocks)
		input.Messages[i] = types.Message{Role: types.ConversationRoleUser, Content: turn.Blocks}
		if turn.Reply {
			input.Messages[i].Role = types.ConversationRoleAssistant
		}
	}
	if !blocks.Blank(request.System) {
		input.System = []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: request.System}}
		if c.cachePoint != nil && !request.NoCache {
			input.System = append(input.System, &types.SystemContentBlockMemberCachePoint{Value: *c.cachePoint})
		}
	}
	if request.Output != nil {
		schema := &types.OutputFormatStructureMemberJsonSchema{Value: types.JsonSchemaDefinition{Name: new("output"), Schema: new(string(request.Output))}}
		input.OutputConfig = &types.OutputConfig{TextFormat: &types.OutputFormat{Type: types.OutputFormatTypeJsonSchema, Structure: schema}}
	}
	return &input
}

func (c *client) tools(request *model.Request) *types.ToolConfiguration {
	tools := blocks.Tools(request.Tools, format, encodeTool)
	switch {
	case len(tools) > 0 && c.cachePoint != nil && !c.cachesSystemOnly && !request.NoCache:
		tools = append(slices.Clip(tools), &types.ToolMemberCachePoint{Value: *c.cachePoint})
	case len(tools) > 0:
	case slices.ContainsFunc(request.Messages, func(m *model.Message) bool { return m.Result != nil }):
		// Converse insists on a tool if the history has calls, even when none is on offer, as for a summary.
		tools = []types.Tool{encodeTool(&transcript.ToolSpec{Name: "no_tools", Description: "No tool is available now. Do not call this."})}
	default:
		return nil
	}
	return &types.ToolConfiguration{Tools: tools}
}

func encodeTool(spec *transcript.ToolSpec) types.Tool {
	tool := types.ToolSpecification{Name: &spec.Name, InputSchema: &types.ToolInputSchemaMemberJson{Value: verbatim(wire.RepairSchema(spec.Schema))}}
	if spec.Description != "" { // an empty one is refused
		tool.Description = &spec.Description
	}
	return &types.ToolMemberToolSpec{Value: tool}
}

// verbatim returns a document that is sent as it is. One made from Go values would lose digits and the order of members.
func verbatim(text transcript.JSON) document.Interface {
	return verbatimDocument{document.NewLazyDocument(nil), text}
}

type verbatimDocument struct {
	document.Interface
	text []byte
}

func (d verbatimDocument) MarshalSmithyDocument() ([]byte, error) { return d.text, nil }

func appendText(list []types.ContentBlock, text string) []types.ContentBlock {
	if blocks.Blank(text) {
		return list
	}
	return append(list, &types.ContentBlockMemberText{Value: text})
}

// encodeUser returns at least one block.
func encodeUser(parts []transcript.Part) []types.ContentBlock {
	var list []types.ContentBlock
	for _, part := range parts {
		if isMedia(part) {
			list = appendFile(list, part)
		} else {
			list = appendText(list, wire.AsText(part))
		}
	}
	if list == nil {
		return appendText(nil, blocks.Nothing)
	}
	return list
}

func (c *client) encodeResult(result *transcript.Result) (list, later []types.ContentBlock) {
	encoded := types.ToolResultBlock{ToolUseId: new(blocks.Identifier(result.CallID))}
	if result.Status != transcript.StatusOK && !c.textResults {
		encoded.Status = types.ToolResultStatusError
	}
	fits := func(file transcript.Part) bool { return !c.textResults && isMedia(file) }
	parts, outside := blocks.SplitFailure(result, fits)
	if outside != nil {
		later = encodeUser(outside)
	}
	text, files := wire.SplitParts(parts, fits)
	content := []types.ContentBlock{&types.ContentBlockMemberText{Value: blocks.ResultText(result, text)}}
	if len(files) > 0 {
		content = encodeUser(parts)
	}
	for _, block := range content {
		switch block := block.(type) {
		case *types.ContentBlockMemberText:
			encoded.Content = append(encoded.Content, &types.ToolResultContentBlockMemberText{Value: block.Value})
		case *types.ContentBlockMemberImage:
			encoded.Content = append(encoded.Content, &types.ToolResultContentBlockMemberImage{Value: block.Value})
		case *types.ContentBlockMemberDocument:
			encoded.Content = append(encoded.Content, &types.ToolResultContentBlockMemberDocument{Value: block.Value})
		}
	}
	return []types.ContentBlock{&types.ContentBlockMemberToolResult{Value: encoded}}, later
}

func (c *client) encodeReply(reply []blocks.Block) []types.ContentBlock {
	var list []types.ContentBlock
	mute := c.toolsAlone && slices.ContainsFunc(reply, func(b blocks.Block) bool { return b.Kind == blocks.Call })
	for _, block := range reply {
		switch call := block.Call; {
		case block.Kind == blocks.Text && !mute:
			list = appendText(list, block.Text)
		case block.Kind == blocks.Call:
			list = append(list, &types.ContentBlockMemberToolUse{Value: types.ToolUseBlock{
				ToolUseId: new(blocks.Identifier(call.ID)), Name: new(blocks.Identifier(call.Name)), Input: verbatim(blocks.Arguments(call)),
			}})
		case c.noReasoning:
		case block.Kind == blocks.Redacted:
			// Content that no longer decodes, because a secret was redacted from it, would only be refused.
			if content, err := base64.StdEncoding.DecodeString(block.Signature); err == nil {
				list = append(list, &types.ContentBlockMemberReasoningContent{Value: &types.ReasoningContentBlockMemberRedactedContent{Value: content}})
			}
		case block.Kind == blocks.Thinking:
			thought := types.ReasoningTextBlock{Text: &block.Thought}
			if block.Signature != "" {
				thought.Signature = &block.Signature
			}
			list = append(list, &types.ContentBlockMemberReasoningContent{Value: &types.ReasoningContentBlockMemberReasoningText{Value: thought}})
		}
	}
	return list
}
