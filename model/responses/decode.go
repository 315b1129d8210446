package responses

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// An event is one event of a stream or, if it has no type, a whole response.
type event struct {
	Type     string         `json:"type"`
	Delta    wire.Arguments `json:"delta"` // a string in every event that matters here
	Item     item           `json:"item"`
	Response jsontext.Value `json:"response"`
}

type response struct {
	Model      string         `json:"model"`
	Status     string         `json:"status"`
	Output     []item         `json:"output"`
	Error      jsontext.Value `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input        int `json:"input_tokens"`
		Output       int `json:"output_tokens"`
		InputDetails struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
		OutputDetails struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"output_tokens_details"`
	} `json:"usage"`
}

// An item of output. The members of a reasoning item are the ones that the API takes back.
type item struct {
	Type      string  `json:"type"`
	ID        string  `json:"id,omitzero"`
	Summary   []piece `json:"summary"`
	Content   []piece `json:"content,omitempty"`
	Encrypted string  `json:"encrypted_content,omitzero"`

	Phase     string         `json:"phase,omitzero"`
	CallID    string         `json:"call_id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Arguments wire.Arguments `json:"arguments,omitzero"`
}

type piece struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitzero"`
}

func (r *responder) read(body io.Reader, stream func(model.Delta)) (*transcript.Reply, error) {
	streamed := wire.Text{Stream: stream}
	var done []item
	for payload, err := range wire.Payloads(body) {
		if err != nil {
			return nil, err
		}
		if payload[0] != '{' {
			continue // "[DONE]" does not say how the response ended
		}
		var next event
		if err := wire.Decode(payload, &next); err != nil {
			return nil, err
		}
		switch next.Type {
		case "response.output_text.delta", "response.refusal.delta":
			streamed.Add(model.Delta{Text: string(next.Delta)})
		case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
			streamed.Add(model.Delta{Reasoning: string(next.Delta)})
		case "response.output_item.done":
			done = append(done, next.Item)
		case "response.completed", "response.incomplete", "response.failed":
			return r.finish(next.Response, done, streamed.Reply())
		case "":
			return r.finish(payload, done, streamed.Reply())
		case "error":
			return nil, model.ParseError(0, payload)
		}
	}
	return nil, fmt.Errorf("%w: it has no response.completed event", model.ErrCutShort)
}

// finish reads the final response. Some servers leave out of it what they have streamed already.
func (r *responder) finish(payload []byte, done []item, streamed *transcript.Reply) (*transcript.Reply, error) {
	var final response
	if err := wire.Decode(payload, &final); err != nil {
		return nil, err
	}
	switch {
	case wire.Present(final.Error), final.Status == "failed":
		return nil, model.ParseError(0, payload)
	case final.Status == "" && final.Output == nil && done == nil && streamed.Text == "":
		return nil, fmt.Errorf("the server's answer is not of the Responses API; check the base URL: %s", model.ParseError(0, payload).Message)
	case final.Status != "" && final.Status != "completed" && final.Status != "incomplete":
		return nil, fmt.Errorf("%w: its status is %s", model.ErrCutShort, final.Status)
	case len(final.Output) < len(done):
		final.Output = done
	}
	reply := r.replyOf(final.Output)
	reply.Text, reply.Reasoning = cmp.Or(reply.Text, streamed.Text), cmp.Or(reply.Reasoning, streamed.Reasoning)
	reply.Model = cmp.Or(final.Model, r.endpoint.Model)
	usage := final.Usage
	reply.Usage = transcript.Usage{
		Input: usage.Input, Output: usage.Output, Reasoning: usage.OutputDetails.Reasoning,
		CachedInput: usage.InputDetails.Cached, CacheWrite: usage.InputDetails.Written,
	}
	switch {
	case final.Incomplete.Reason == "content_filter":
		reply.Finish = transcript.FinishFiltered
	case final.Status == "incomplete":
		reply.Finish = transcript.FinishLength
	}
	return reply, nil
}

func (r *responder) replyOf(output []item) *transcript.Reply {
	reply := &transcript.Reply{}
	var texts, thoughts []string
	var kept extras
	for _, item := range output {
		switch item.Type {
		case "function_call":
			reply.Calls = append(reply.Calls, transcript.Call{ID: item.CallID, Name: item.Name, Arguments: string(item.Arguments)})
		case "message":
			var text strings.Builder
			for _, piece := range item.Content {
				text.WriteString(piece.Text + piece.Refusal)
			}
			if text.Len() > 0 {
				texts, kept.Phase = append(texts, text.String()), item.Phase
			}
		case "reasoning":
			for _, piece := range append(item.Summary, item.Content...) {
				thoughts = append(thoughts, piece.Text)
			}
			// With neither, the item is only a reference to something that the provider did not store.
			if item.Encrypted != "" || len(item.Content) > 0 {
				kept.Reasoning = append(kept.Reasoning, wire.Marshal(item))
			}
		}
	}
	reply.Text, reply.Reasoning = strings.Join(texts, "\n\n"), strings.Join(thoughts, "\n\n")
	if kept.Reasoning != nil || kept.Phase != "" {
		reply.Format, reply.Opaque = r.format, wire.Marshal(kept)
	}
	return reply
}
