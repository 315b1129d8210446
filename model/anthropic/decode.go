package anthropic

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

type reader struct {
	*blocks.Draft
	counts sdk.MessageDeltaUsage
	// event is kept between events because it is large.
	event sdk.MessageStreamEventUnion
}

// read goes by what the server sent, since a gateway may answer a request for a stream with a whole message.
func read(response *http.Response, draft *blocks.Draft) error {
	r := &reader{Draft: draft}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return wire.ReadEach(response.Body, r.add)
	}
	// The SDK's Stream would skip an event without a name, which is how gateways report an error.
	events := ssestream.NewDecoder(response)
	var stitcher wire.Stitcher
	for events.Next() {
		event := events.Event()
		if data := bytes.TrimSpace(event.Data); bytes.HasPrefix(data, []byte("{")) {
			if err := r.add(stitcher.Stitch(data)); err != nil {
				return err
			}
		}
		if event.Type == "message_stop" {
			return nil
		}
	}
	return events.Err()
}

func (r *reader) add(payload []byte) error {
	payload, r.event = bytes.ToValidUTF8(payload, []byte("\uFFFD")), sdk.MessageStreamEventUnion{}
	e := &r.event
	if err := wire.Decode(payload, e); err != nil {
		return err
	}
	if e.Type == "error" || gjson.GetBytes(payload, "error").Type != gjson.Null {
		return model.ParseError(0, payload)
	}
	switch e.Type {
	case "":
		return wire.Foreign("Anthropic message", payload)
	case "message":
		if err := wire.Decode(payload, &e.Message); err != nil {
			return err
		}
		r.Done = true
		return r.addMessage(&e.Message)
	case "message_start":
		return r.addMessage(&e.Message)
	case "content_block_start":
		var block sdk.ContentBlockUnion // the event's own type would round the numbers of an input
		if err := wire.Decode([]byte(e.ContentBlock.RawJSON()), &block); err != nil {
			return err
		}
		if string(block.Input) == "{}" { // a placeholder for the deltas
			block.Input = nil
		}
		r.open(int(e.Index), &block)
	case "content_block_delta":
		r.extend(int(e.Index), &e.Delta)
	case "message_delta":
		r.count(e.Usage)
		return r.Stop(string(e.Delta.StopReason))
	case "message_stop":
		r.Done = true
	}
	return nil
}

func (r *reader) addMessage(m *sdk.Message) error {
	r.Model = cmp.Or(m.Model, r.Model)
	r.count(sdk.MessageDeltaUsage{
		InputTokens: m.Usage.InputTokens, OutputTokens: m.Usage.OutputTokens, OutputTokensDetails: m.Usage.OutputTokensDetails,
		CacheCreationInputTokens: m.Usage.CacheCreationInputTokens, CacheReadInputTokens: m.Usage.CacheReadInputTokens,
	})
	for i := range m.Content {
		r.open(i, &m.Content[i])
	}
	return r.Stop(string(m.StopReason))
}

func (r *reader) open(index int, b *sdk.ContentBlockUnion) {
	r.CloseCall(index)
	switch b.Type {
	case "text":
		r.Open(index, blocks.Text).Write(b.Text)
	case "thinking":
		r.Open(index, blocks.Thinking).Write(b.Thinking).Sign(b.Signature)
	case "redacted_thinking":
		r.Open(index, blocks.Redacted).Sign(b.Data)
	case "tool_use":
		r.OpenCall(index, b.ID, b.Name).Write(wire.ArgumentsOf(b.Input))
	}
}

func (r *reader) extend(index int, delta *sdk.MessageStreamEventUnionDelta) {
	switch delta.Type {
	case "text_delta":
		r.At(index, blocks.Text).Write(delta.Text)
	case "thinking_delta", "signature_delta":
		r.At(index, blocks.Thinking).Write(delta.Thinking).Sign(delta.Signature)
	case "input_json_delta":
		r.ExtendCall(index, delta.PartialJSON)
	}
}

// count takes in running totals, of which an event may give only some. input_tokens leaves out the cache.
func (r *reader) count(next sdk.MessageDeltaUsage) {
	u := &r.counts
	u.InputTokens, u.OutputTokens = cmp.Or(next.InputTokens, u.InputTokens), cmp.Or(next.OutputTokens, u.OutputTokens)
	u.CacheCreationInputTokens = cmp.Or(next.CacheCreationInputTokens, u.CacheCreationInputTokens)
	u.CacheReadInputTokens = cmp.Or(next.CacheReadInputTokens, u.CacheReadInputTokens)
	r.Usage = transcript.Usage{
		Input: int(u.InputTokens + u.CacheCreationInputTokens + u.CacheReadInputTokens), CachedInput: int(u.CacheReadInputTokens),
		CacheWrite: int(u.CacheCreationInputTokens),
		Output:     int(u.OutputTokens), Reasoning: cmp.Or(int(next.OutputTokensDetails.ThinkingTokens), r.Usage.Reasoning),
	}
}
