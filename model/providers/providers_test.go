package providers_test

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestBadConfigsNameTheCause(t *testing.T) {
	for want, cfg := range map[string]*revision.Model{
		"no model":          nil,
		`"opnai"`:           {Type: "opnai"},
		`"completions"`:     {Type: revision.OpenAI, APIFormat: "completions"},
		"needs an endpoint": {Type: revision.AzureOpenAI},
		"https:// URL":      {Type: revision.OpenAI, BaseURL: "litellm:4000?key=secret"},
	} {
		if _, err := providers.New(cfg, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func TestEachTypeHasItsRouteAndIsRetried(t *testing.T) {
	const deployed = "/openai/deployments/m"
	for _, c := range []struct {
		provider               revision.Provider
		format, chat, embedder string
	}{
		{revision.OpenAI, "", "/chat/completions", "/embeddings"},
		{revision.OpenAI, "responses", "/responses", "/embeddings"},
		{revision.Mistral, "", "/chat/completions", "/embeddings"},
		{revision.AzureOpenAI, "", deployed + "/chat/completions", deployed + "/embeddings"},
		{revision.Foundry, "openai", deployed + "/chat/completions", deployed + "/embeddings"},
		{revision.Ollama, "", "/api/chat", "/api/embed"},
	} {
		server := modeltest.Serve(t, modeltest.JSON(http.StatusServiceUnavailable, "{}"))
		cfg := &revision.Model{Type: c.provider, Model: "m", APIFormat: c.format, BaseURL: server.URL, Options: map[string]string{"num_ctx": "4096"}}
		opts := &model.Options{Retries: 1, Backoff: time.Microsecond}
		m, err := providers.New(cfg, opts)
		embedder, embedderErr := providers.NewEmbedder(cfg, opts)
		err = errors.Join(err, embedderErr)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = m.Generate(t.Context(), &model.Request{}, nil)
		_, _ = embedder.Embed(t.Context(), []string{"a"}, 0, "")
		if sent := server.Requests(); len(sent) != 4 || sent[1].URL.Path != c.chat || sent[3].URL.Path != c.embedder {
			t.Errorf("%+v: sent %v", c, sent)
		}
	}
}

// Other packages' tests count on the scripted model's server to behave as the scripted model does.
func TestTheScriptedModelOverHTTP(t *testing.T) {
	want := &transcript.Reply{
		Text: "one two", Reasoning: "hm", Calls: []transcript.Call{{ID: "c", Name: "f", Arguments: `{"n":1}`}},
		Finish: transcript.FinishLength, Model: "scripted", Usage: transcript.Usage{Input: 4, Output: 3, Reasoning: 2, CachedInput: 1},
	}
	script := scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		switch request.Prompt() {
		case "overflow":
			return nil, model.ErrContextOverflow
		case "cut":
			return want, model.ErrCutShort
		}
		return want, nil
	})
	cfg := &revision.Model{Type: revision.OpenAI, BaseURL: script.Serve(t)}
	remote, _ := providers.New(cfg, &model.Options{Retries: -1})
	for _, m := range []model.Model{script, remote} {
		for _, stream := range []bool{false, true} {
			history := append([]*model.Message{modeltest.User("go")}, modeltest.Step(want, transcript.Part{Text: "r"})...)
			reply, err := m.Generate(t.Context(), &model.Request{System: "s", Messages: history, Tools: awkwardTools(), Stream: stream}, func(model.Delta) {})
			if err != nil {
				t.Fatal(err)
			}
			reply.Format, reply.Opaque = "", nil
			seen := script.Requests()[len(script.Requests())-1]
			if !reflect.DeepEqual(reply, want) || seen.System != "s" || len(seen.ToolNames()) != 3 || seen.Results()[0].Name != "f" ||
				seen.Text() != "user: go\nassistant: one two\ncall: f {\"n\":1}\nresult: r" {
				t.Errorf("got %+v; the script saw %s", reply, seen.Text())
			}
		}
		for prompt, want := range map[string]error{"overflow": model.ErrContextOverflow, "cut": model.ErrCutShort} {
			request := &model.Request{Messages: []*model.Message{modeltest.User(prompt)}, Stream: true}
			if _, err := m.Generate(t.Context(), request, func(model.Delta) {}); !errors.Is(err, want) {
				t.Errorf("%s: got %v", prompt, err)
			}
		}
	}
	if _, err := remote.Generate(t.Context(), &model.Request{Messages: []*model.Message{{Reply: want}}}, nil); !errors.Is(err, model.ErrRejected) {
		t.Errorf("a call without a result: got %v", err)
	}
	embedder, _ := providers.NewEmbedder(cfg, nil)
	vectors, err := embedder.Embed(t.Context(), []string{"Blue pod", "pod, blue", "red"}, 16, "")
	if err != nil || len(vectors[0]) != 16 || !reflect.DeepEqual(vectors[0], vectors[1]) || reflect.DeepEqual(vectors[0], vectors[2]) {
		t.Errorf("got %v, %v", vectors, err)
	}
}
