package chat

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A chunk is one event of a stream, or a whole completion. go-openai's own type lacks the fields that
// other servers add, and insists on OpenAI's types for the rest.
type chunk struct {
	Object  string         `json:"object"`
	Model   string         `json:"model"`
	Choices []choice       `json:"choices"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

type choice struct {
	Index        int            `json:"index"`
	Delta        *message       `json:"delta"`
	Message      *message       `json:"message"`
	FinishReason string         `json:"finish_reason"`
	Error        jsontext.Value `json:"error"`
}

type message struct {
	Content          content        `json:"content"`
	Refusal          string         `json:"refusal"`
	ToolCalls        []fragment     `json:"tool_calls"`
	ReasoningContent *string        `json:"reasoning_content"`
	Reasoning        string         `json:"reasoning"`
	Details          []block        `json:"reasoning_details"`
	Blocks           []block        `json:"thinking_blocks"`
	Extra            jsontext.Value `json:"extra_content"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	CacheHits  int `json:"prompt_cache_hit_tokens"`     // DeepSeek
	CacheWrite int `json:"cache_creation_input_tokens"` // LiteLLM
	Input      struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Output struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

func (u *usage) counts() transcript.Usage {
	// Gemini and xAI count reasoning in the total, but not in the completion.
	output := max(u.Completion, u.Total-u.Prompt)
	return transcript.Usage{
		Input: u.Prompt, Output: output,
		Reasoning: cmp.Or(u.Output.Reasoning, output-u.Completion), CachedInput: cmp.Or(u.Input.Cached, u.CacheHits),
		CacheWrite: cmp.Or(u.Input.Written, u.CacheWrite),
	}
}

// Read assembles the reply in body, streamed or not. If the chunks come in an envelope, unwrap takes one
// out, and returns nothing for a payload to skip. Otherwise unwrap is nil.
func (c *Codec) Read(body io.Reader, unwrap func(payload []byte) ([]byte, error), stream func(model.Delta)) (*transcript.Reply, error) {
	a := &assembly{text: wire.Text{Stream: stream}}
	var cause error
	for payload, err := range wire.Payloads(body) {
		if string(payload) == "[DONE]" {
			a.ended = true
			break
		}
		if err == nil && unwrap != nil {
			payload, err = unwrap(payload)
		}
		if err == nil && len(payload) > 0 {
			err = a.add(payload)
		}
		cause = err
		if cause != nil {
			break
		}
	}
	// After the finish reason, a lost connection costs only the usage.
	lost := errors.Is(cause, model.ErrCutShort) || errors.Is(cause, model.ErrTimeout)
	switch {
	case cause != nil && (!a.ended || !lost):
		return nil, cause
	case !a.ended && a.foreign != "":
		return nil, fmt.Errorf("the server's answer is no chat completion; check the base URL: %s", a.foreign)
	case !a.ended:
		return nil, fmt.Errorf("%w: it has neither a finish reason nor [DONE]", model.ErrCutShort)
	}
	reply := a.text.Reply()
	reply.Calls, reply.Finish, reply.Usage, reply.Model = a.calls.list(), a.finish, a.usage, cmp.Or(a.model, c.model)
	reply.Opaque = a.thoughts.opaque()
	if reply.Opaque != nil || a.calls.signed {
		reply.Format = c.format
	}
	return reply, nil
}

// An assembly is a reply that is being read.
type assembly struct {
	next     chunk // reused for each payload
	text     wire.Text
	calls    calls
	thoughts thoughts
	usage    transcript.Usage
	model    string
	finish   transcript.Finish
	ended    bool
	chunks   int
	deltas   bool
	foreign  string // the start of the only payload so far, if it is of some other format
}

func (a *assembly) add(payload []byte) error {
	if payload[0] != '{' {
		return nil // "data: ping"
	}
	next := &a.next
	*next = chunk{Choices: next.Choices[:0]}
	if err := wire.Decode(payload, next); err != nil {
		return err
	}
	if wire.Present(next.Error) || next.Object == "error" {
		return model.ParseError(0, payload)
	}
	a.foreign = ""
	a.chunks++
	if a.chunks == 1 && next.Choices == nil && next.Usage == nil {
		a.foreign = model.ParseError(0, payload).Message
	}
	a.model = cmp.Or(next.Model, a.model)
	if next.Usage != nil && next.Usage.Prompt+next.Usage.Completion > 0 {
		a.usage = next.Usage.counts()
	}
	for _, choice := range next.Choices {
		if choice.Index != 0 {
			continue // with n above 1, the first choice is the reply
		}
		if wire.Present(choice.Error) {
			return model.ParseError(0, wire.JSON(`{"error":`).Raw(string(choice.Error)).Raw("}"))
		}
		switch {
		case choice.Delta != nil && (choice.Message == nil || a.deltas || !choice.Delta.blank()):
			a.deltas = true
			a.addMessage(choice.Delta, a.calls.add)
		case choice.Message != nil && !a.deltas && !a.ended:
			a.text.Stream, a.ended = nil, true
			a.addMessage(choice.Message, a.calls.addWhole)
		}
		if err := a.addFinish(choice.FinishReason); err != nil {
			return err
		}
	}
	return nil
}

func (m *message) blank() bool { return m.Content == content{} && len(m.ToolCalls) == 0 }

func (a *assembly) addMessage(m *message, addCall func(fragment)) {
	a.text.Add(model.Delta{Text: m.Content.text + m.Refusal, Reasoning: a.thoughts.add(m)})
	for _, fragment := range m.ToolCalls {
		addCall(fragment)
	}
}

func (a *assembly) addFinish(reason string) error {
	switch reason {
	case "":
		return nil
	case "model_length", "model_context_window_exceeded":
		a.finish = transcript.FinishWindowFull
	case "length", "max_tokens":
		a.finish = transcript.FinishLength
	case "content_filter":
		a.finish = transcript.FinishFiltered
	case "error", "abort", "insufficient_system_resource", "network_error":
		return &model.ProviderError{Status: http.StatusBadGateway, Code: reason, Message: "the reply ended with the finish reason " + reason}
	}
	a.ended = true
	return nil
}

// content is a string or, from Mistral and Databricks, a list of typed pieces.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err == nil {
			c.text = token.String()
		}
		return err
	}
	value, err := decoder.ReadValue()
	if err == nil && value.Kind() == '[' {
		*c = contentOf(value)
	}
	return err
}
