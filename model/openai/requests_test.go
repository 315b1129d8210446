package openai_test

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/adapt"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/openai"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var fine = render(modeltest.Answer{Text: []string{"ok"}}, false)

// at points cfg at a server. Its BaseURL is taken as a path there.
func at(server *modeltest.Server, cfg revision.Model) *revision.Model {
	cfg.Type, cfg.Model, cfg.BaseURL = cmp.Or(cfg.Type, revision.OpenAI), cmp.Or(cfg.Model, "m"), server.URL+cfg.BaseURL
	return &cfg
}

func serve(t testing.TB, cfg revision.Model, responses ...modeltest.Response) (model.Model, *modeltest.Server) {
	t.Helper()
	server := modeltest.Serve(t, responses...)
	m, err := adapt.New(at(server, cfg), nil, openai.New)
	if err != nil {
		t.Fatal(err)
	}
	return m, server
}

func ask(t *testing.T, m model.Model, request model.Request) *transcript.Reply {
	t.Helper()
	reply, err := m.Generate(t.Context(), &request, func(model.Delta) {})
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func sent(t *testing.T, cfg revision.Model, request model.Request) modeltest.Received {
	t.Helper()
	m, server := serve(t, cfg, fine)
	ask(t, m, request)
	return server.Last()
}

func TestEveryTuningFieldIsSent(t *testing.T) {
	cfg := revision.Model{
		Model: "o3", Temperature: new(0.0), TopP: new(0.1), FrequencyPenalty: new(0.0), PresencePenalty: new(-1.0),
		MaxTokens: 5, MaxCompletionTokens: 7, N: 2, Seed: new(int64(9007199254740993)), ReasoningEffort: "low",
	}
	request := model.Request{System: "s", Stream: true}
	const want = `{"model":"o3","temperature":0,"top_p":0.1,"frequency_penalty":0,"presence_penalty":-1,"max_completion_tokens":7,"n":2,` +
		`"seed":9007199254740993,"reasoning_effort":"low","messages":[{"role":"system","content":"s"}],"stream":true,"stream_options":{"include_usage":true}}`
	if got := sent(t, cfg, request).Body; got != want {
		t.Errorf("sent %s", got)
	}
	mistral := revision.Model{Type: revision.Mistral, MaxCompletionTokens: 7, Seed: new(int64(0))}
	if got := sent(t, mistral, model.Request{Stream: true}).Body; got != `{"model":"m","max_tokens":7,"random_seed":0,"messages":[],"stream":true}` {
		t.Errorf("Mistral is sent %s", got)
	}
}

func TestRoutesAndKeys(t *testing.T) {
	const deployed = "/openai/deployments/gpt-4.1/chat/completions?api-version="
	azure := func(provider revision.Provider, path, version, key string) revision.Model {
		return revision.Model{Type: provider, BaseURL: path, Deployment: "gpt-4.1", APIVersion: version, APIKey: key, AzureADToken: "t"}
	}
	for _, c := range []struct {
		cfg                revision.Model
		url, bearer, other string
	}{
		{revision.Model{BaseURL: "/v1/"}, "/v1/chat/completions", "", ""},
		{revision.Model{BaseURL: "/v1/chat/completions?tenant=a", APIKey: "k", Organization: "org"}, "/v1/chat/completions?tenant=a", "Bearer k", "org"},
		{revision.Model{APIKey: "k", Headers: map[string]string{"authorization": "Basic b"}}, "/chat/completions", "Basic b", ""},
		{azure(revision.AzureOpenAI, "/", "2025-04-01-preview", "k"), deployed + "2025-04-01-preview", "", "k"},
		{azure(revision.AzureOpenAI, "", "", ""), deployed + "2024-10-21", "Bearer t", ""},
		{azure(revision.AzureOpenAI, deployed+"2025-01-01", "", "k"), deployed + "2025-01-01", "", "k"},
		{azure(revision.AzureOpenAI, "/openai/v1/", "", "k"), "/openai/v1/chat/completions", "", "k"},
		{azure(revision.Foundry, "", "", "k"), deployed + "2024-10-21", "", "k"},
	} {
		got := sent(t, c.cfg, model.Request{})
		other := got.Header.Get("Api-Key") + got.Header.Get("Openai-Organization")
		if got.URL.String() != c.url || got.Header.Get("Authorization") != c.bearer || other != c.other {
			t.Errorf("want %s, got %s with %v", c.url, got.URL, got.Header)
		}
	}
}

func calls(ids ...string) *transcript.Reply {
	reply := &transcript.Reply{}
	for _, id := range ids {
		reply.Calls = append(reply.Calls, transcript.Call{ID: id, Name: "f"})
	}
	return reply
}

func TestResultsStayTogetherAndTheirImagesFollow(t *testing.T) {
	history := append(modeltest.Step(calls("a", "b"), modeltest.PNG("x")), &model.Message{Reply: &transcript.Reply{Reasoning: "only thoughts"}})
	got := sent(t, revision.Model{}, model.Request{Messages: append(history, modeltest.Step(calls("c"))...)})
	if got.Get("messages.#.role").Raw != `["assistant","tool","tool","user","user","assistant","tool"]` ||
		got.Get("messages.6.content").Raw != `""` || got.Get("messages.0.tool_calls.0.function.arguments").Str != "{}" {
		t.Errorf("sent %s", got.Body)
	}
}

func TestAMislabelledImageGetsItsTrueType(t *testing.T) {
	jpeg := transcript.Part{Bytes: []byte("\xff\xd8\xff\xe0"), MediaType: "image/png"}
	got := sent(t, revision.Model{}, model.Request{Messages: []*model.Message{{User: []transcript.Part{jpeg}}}})
	if got.Count("data:image/jpeg;base64,") != 1 {
		t.Errorf("sent %s", got.Body)
	}
}

func TestCallIDsFitTheProvider(t *testing.T) {
	long := "call_" + strings.Repeat("x", 50)
	for _, c := range []struct {
		cfg     revision.Model
		pattern string
	}{
		{revision.Model{Type: revision.Mistral}, `^[a-zA-Z0-9]{9}$`},
		{revision.Model{Model: "mistralai/Devstral-Small"}, `^[a-zA-Z0-9]{9}$`},
		{revision.Model{Type: revision.AzureOpenAI}, `^.{40}$`},
		{revision.Model{}, "^" + long},
	} {
		got := sent(t, c.cfg, model.Request{Messages: modeltest.Step(calls(long+"1", long+"2"))})
		ids := got.Get("messages.0.tool_calls.#.id")
		if ids.Raw != got.Get("messages.#.tool_call_id").Raw || ids.Get("0").Str == ids.Get("1").Str || !regexp.MustCompile(c.pattern).MatchString(ids.Get("0").Str) {
			t.Errorf("want ids like %s in %s", c.pattern, got.Body)
		}
	}
}

func TestMistralGetsNoUserMessageAfterAResult(t *testing.T) {
	got := sent(t, revision.Model{Type: revision.Mistral}, model.Request{Messages: append(modeltest.Step(calls("a")), modeltest.User("stop"))})
	if roles := got.Get("messages.#.role").Raw; roles != `["assistant","tool","assistant","user"]` {
		t.Errorf("sent %s", roles)
	}
}

func refusal(message string) modeltest.Response {
	return modeltest.JSON(http.StatusBadRequest, `{"error":{"message":`+modeltest.Quote(message)+`}}`)
}

func TestARefusedSpellingIsChangedOnce(t *testing.T) {
	m, server := serve(t, revision.Model{Type: revision.AzureOpenAI, MaxTokens: 9},
		refusal("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
		refusal("Unrecognized request argument supplied: stream_options"), fine)
	ask(t, m, model.Request{Stream: true})
	ask(t, m, model.Request{Stream: true})
	if n, got := len(server.Requests()), server.Last().Body; n != 4 || got != `{"model":"m","max_completion_tokens":9,"messages":[],"stream":true}` {
		t.Errorf("request %d is %s", n, got)
	}

	m, server = serve(t, revision.Model{}, refusal("stream_options, always"))
	if _, err := m.Generate(t.Context(), &model.Request{Stream: true}, nil); err == nil || len(server.Requests()) != 2 {
		t.Errorf("got %v after %d requests", err, len(server.Requests()))
	}
}

func TestAServerThatCallsUnderASchemaIsAskedOnce(t *testing.T) {
	request := model.Request{Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "f"}}}, Output: transcript.JSON(`{"type":"object"}`)}
	call := render(modeltest.Answer{Calls: []transcript.Call{{Name: "f", Arguments: "{}"}}}, false)
	m, server := serve(t, revision.Model{}, call, fine)
	ask(t, m, request)
	ask(t, m, request)
	if len(server.Requests()) != 2 || !server.Last().Get("response_format").Exists() || server.Last().Get("response_format.json_schema.strict").Bool() {
		t.Errorf("sent %v", server.Requests())
	}
}

func TestEmbeddings(t *testing.T) {
	server := modeltest.Serve(t, refusal("This model does not support specifying dimensions."),
		raw(`{"data":[{"index":1,"embedding":[2]},{"index":0,"embedding":[1]}]}`))
	embedder, err := openai.NewEmbedder(at(server, revision.Model{Type: revision.AzureOpenAI, APIKeyPassthrough: true}), nil)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if vectors, err := embedder.Embed(t.Context(), []string{"a", "b"}, 768, "token"); err != nil || vectors[0][0] != 1 || vectors[1][0] != 2 {
			t.Fatalf("got %v, %v", vectors, err)
		}
	}
	first, last := server.Requests()[0], server.Last()
	if len(server.Requests()) != 3 || first.Get("dimensions").Int() != 768 || last.Get("dimensions").Exists() ||
		last.URL.Path != "/openai/deployments/m/embeddings" || last.Header.Get("Api-Key") != "token" {
		t.Errorf("sent %v", server.Requests())
	}
}
