package providers_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func tiny(t *testing.T, cfg revision.Model) model.Model {
	t.Helper()
	cfg.Model, cfg.Temperature = rig.TinyModel, new(0.0)
	m, err := providers.New(&cfg, &model.Options{Retries: -1})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// awkwardTools has schemas of the kinds that MCP servers publish and model servers choke on.
func awkwardTools() *model.Tools {
	return &model.Tools{Specs: []*transcript.ToolSpec{
		{Name: "tool_0", Schema: transcript.JSON(`{"type":"object","properties":{"name":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"string"}}}`)},
		{Name: "bare"},
		{Name: "loose", Schema: transcript.JSON(`{"properties":{"a":true,"b":{"type":"array"},"c":{"type":["string","null"],"required":true}},"required":null}`)},
	}}
}

// converse has the model call a tool, read an empty result and answer, with and without a stream.
func converse(t *testing.T, m model.Model) {
	for _, stream := range []bool{false, true} {
		request := &model.Request{System: "Use {tools}.", Tools: awkwardTools(), Messages: []*model.Message{modeltest.User("go")}, Stream: stream}
		reply, err := m.Generate(t.Context(), request, nil)
		if err != nil || len(reply.Calls) != 1 || reply.Calls[0].ID == "" || reply.Usage.Input == 0 || reply.Usage.Output == 0 {
			t.Fatalf("stream %v: got %+v, %v", stream, reply, err)
		}
		if call := reply.Calls[0]; call.Name != "tool_0" || strings.ReplaceAll(call.Arguments, " ", "") != `{"name":"pod"}` {
			t.Errorf("stream %v: got %+v", stream, call)
		}
		reply.Text = "Looking."
		request.Messages = append(request.Messages, modeltest.Step(reply)...)
		streamed := ""
		reply, err = m.Generate(t.Context(), request, func(delta model.Delta) { streamed += delta.Text })
		if err != nil || reply.Text == "" || len(reply.Calls) != 0 || stream && streamed != reply.Text {
			t.Fatalf("stream %v: got %+v, %v, streamed as %q", stream, reply, err, streamed)
		}
	}
}

func overflows(t *testing.T, m model.Model, size int) {
	for _, stream := range []bool{false, true} {
		old := []*model.Message{modeltest.User(strings.Repeat("x", size)), {Reply: &transcript.Reply{Text: "so"}}, modeltest.User("short")}
		if reply, err := m.Generate(t.Context(), &model.Request{Messages: old, Stream: stream}, nil); !errors.Is(err, model.ErrContextOverflow) {
			t.Errorf("stream %v: got %+v, %v", stream, reply, err)
		}
	}
}

func stopsAtLimit(t *testing.T, m model.Model) {
	reply, err := m.Generate(t.Context(), &model.Request{Messages: []*model.Message{modeltest.User("go")}, Stream: true}, nil)
	if err != nil || reply.Finish != transcript.FinishLength {
		t.Errorf("got %+v, %v", reply, err)
	}
}

// obeysSchema checks that an output schema binds the answer, and does not keep the model from its tools.
func obeysSchema(t *testing.T, m model.Model) {
	request := &model.Request{
		Tools: awkwardTools(), Messages: []*model.Message{modeltest.User("go")},
		Output: transcript.JSON(`{"type":"object","properties":{"v":{"type":"string","enum":["ok"]}},"required":["v"],"additionalProperties":false}`),
	}
	reply, err := m.Generate(t.Context(), request, nil)
	if err != nil || len(reply.Calls) != 1 {
		t.Fatalf("got %+v, %v", reply, err)
	}
	request.Messages = append(request.Messages, modeltest.Step(reply)...)
	reply, err = m.Generate(t.Context(), request, nil)
	if err != nil || strings.Join(strings.Fields(reply.Text), "") != `{"v":"ok"}` {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestRealOllama(t *testing.T) {
	t.Parallel()
	url := rig.Ollama(t)
	native := func(options map[string]string) model.Model {
		options["temperature"], options["num_thread"], options["num_ctx"] = "0", "1", "2048"
		return tiny(t, revision.Model{Type: revision.Ollama, BaseURL: url, Options: options})
	}
	m := native(map[string]string{"stop": "never", "keep_alive": "5m", "use_mmap": "True"})
	t.Run("native", func(t *testing.T) { converse(t, m) })
	t.Run("a long prompt is not trimmed", func(t *testing.T) { overflows(t, m, 3000) })
	t.Run("output limit", func(t *testing.T) { stopsAtLimit(t, native(map[string]string{"num_predict": "1"})) })
	t.Run("structured output", func(t *testing.T) { obeysSchema(t, m) })
	t.Run("structured output on chat", func(t *testing.T) {
		obeysSchema(t, tiny(t, revision.Model{Type: revision.OpenAI, BaseURL: url + "/v1"}))
	})
	t.Run("chat", func(t *testing.T) { converse(t, tiny(t, revision.Model{Type: revision.OpenAI, BaseURL: url + "/v1"})) })
	t.Run("responses", func(t *testing.T) {
		converse(t, tiny(t, revision.Model{Type: revision.OpenAI, APIFormat: "responses", BaseURL: url + "/v1"}))
	})
	t.Run("a missing model", func(t *testing.T) {
		missing, _ := providers.New(&revision.Model{Type: revision.Ollama, Model: "absent", BaseURL: url}, nil)
		if _, err := missing.Generate(t.Context(), &model.Request{}, nil); err == nil || !strings.Contains(err.Error(), "'absent' not found") {
			t.Errorf("got %v", err)
		}
	})
}

func TestRealLlamaCpp(t *testing.T) {
	t.Parallel()
	url := rig.LlamaCpp(t) + "/v1"
	for _, format := range []string{"chatCompletions", "responses"} {
		m := tiny(t, revision.Model{Type: revision.OpenAI, APIFormat: format, BaseURL: url})
		t.Run(format, func(t *testing.T) { converse(t, m) })
		t.Run(format+" overflow", func(t *testing.T) { overflows(t, m, 40_000) })
	}
	t.Run("output limit", func(t *testing.T) {
		stopsAtLimit(t, tiny(t, revision.Model{Type: revision.OpenAI, BaseURL: url, MaxTokens: 1}))
	})
	t.Run("structured output", func(t *testing.T) { obeysSchema(t, tiny(t, revision.Model{Type: revision.OpenAI, BaseURL: url})) })
}
