package providers_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var (
	okAnswer    = modeltest.Answer{Text: []string{"ok"}}
	okChat      = chatReply("ok")
	okClaude    = providertest.Anthropic(okAnswer, false)
	okBedrock   = providertest.Bedrock(okAnswer, false)
	okResponses = providertest.Responses(okAnswer, false)
)

func chatReply(text string) modeltest.Response {
	return modeltest.JSON(http.StatusOK, `{"choices":[{"message":{"content":`+modeltest.Quote(text)+`},"finish_reason":"stop"}],"usage":{"prompt_tokens":1}}`)
}

func refuse(status int, message string) modeltest.Response {
	return modeltest.JSON(status, `{"error":{"message":`+modeltest.Quote(message)+`}}`)
}

// An endpoint is a model of providers.New and the double of its server.
type endpoint struct {
	*modeltest.Server
	t        *testing.T
	model    model.Model
	log      bytes.Buffer
	streamed model.Delta
}

func serveModel(t *testing.T, cfg revision.Model, responses ...modeltest.Response) *endpoint {
	e := &endpoint{Server: modeltest.Serve(t, responses...), t: t}
	cfg.Type, cfg.Model, cfg.APIKey, cfg.Region = cmp.Or(cfg.Type, revision.OpenAI), cmp.Or(cfg.Model, "m"), "key", "us-east-1"
	cfg.SetAddress(e.URL)
	e.model = rig.Value(providers.New(&cfg, &model.Options{Retries: -1, Logger: slog.New(slog.NewTextHandler(&e.log, nil))}))
	return e
}

func (e *endpoint) try(request model.Request) (*transcript.Reply, error) {
	if request.Messages == nil {
		request.Messages = []*model.Message{modeltest.User("hello")}
	}
	e.streamed = model.Delta{}
	return e.model.Generate(e.t.Context(), &request, func(delta model.Delta) {
		e.streamed.Text += delta.Text
		e.streamed.Reasoning += delta.Reasoning
	})
}

func (e *endpoint) ask(request model.Request) *transcript.Reply {
	e.t.Helper()
	reply, err := e.try(request)
	rig.Must(e.t, err)
	return reply
}

func TestAdaptations(t *testing.T) {
	const useResponses = "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	type responses = []modeltest.Response
	tools := model.Request{Tools: bt.Tools(), Stream: true}
	image := model.Request{Messages: bt.After(bt.Calls("a"), transcript.Part{Text: "the chart"}, modeltest.PNG("x"))}
	sampling := revision.Model{Type: revision.Anthropic, Temperature: new(0.2), TopP: new(0.9)}
	named := func(cfg revision.Model, name string) revision.Model {
		cfg.Model = name
		return cfg
	}
	bedrock := revision.Model{Type: revision.Bedrock}
	for name, c := range map[string]struct {
		cfg     revision.Model
		request model.Request
		// All but the last of the responses are refusals, and logged is how many adaptations remain.
		responses responses
		logged    int
		// has and lacks are pieces of the accepted request's path and body.
		has, lacks string
	}{
		"Responses":          {revision.Model{}, tools, responses{refuse(400, useResponses), okResponses}, 1, "/responses", ""},
		"Responses foreseen": {revision.Model{Type: revision.AzureOpenAI, Model: "gpt-6-sol", Temperature: new(0.2)}, tools, responses{okResponses}, 2, "/v1/responses", "temperature"},
		"no Responses":       {revision.Model{}, tools, responses{refuse(400, useResponses), refuse(404, "no route"), okChat}, 1, `"reasoning_effort":"none"`, "/responses"},
		"Azure without Responses": {revision.Model{Type: revision.AzureOpenAI, Model: "gpt-5.6-sol"}, tools,
			responses{refuse(404, "Resource not found"), okChat}, 1, `"reasoning_effort":"none"`, "/responses"},
		"temperature":       {sampling, tools, responses{refuse(400, "`temperature` is deprecated for this model."), okClaude}, 1, "top_p", "temperature"},
		"both samplers":     {sampling, tools, responses{refuse(400, "`temperature` and `top_p` cannot both be specified for this model."), okClaude}, 1, "temperature", "top_p"},
		"sampling foreseen": {named(sampling, "claude-opus-5-6"), tools, responses{okClaude}, 2, `"max_tokens":32000`, "temperature"},
		"an older Claude":   {named(sampling, "claude-sonnet-4-20250514"), tools, responses{okClaude}, 0, "temperature", "32000"},
		"output limit": {revision.Model{MaxTokens: 50000}, tools,
			responses{refuse(400, "max_tokens is too large: 50000. This model supports at most 16384 completion tokens"), okChat}, 1, `"max_tokens":16384`, ""},
		"Qwen's limit": {revision.Model{MaxTokens: 50000}, tools,
			responses{refuse(400, "InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]"), okChat}, 1, `"max_tokens":8192`, ""},
		"Gemini's limit": {revision.Model{MaxTokens: 50000}, tools,
			responses{refuse(400, "it has a maxOutputTokens value of 50000 but the supported range is from 1 (inclusive) to 8193 (exclusive)."), okChat}, 1, `"max_tokens":8192`, ""},
		"a limit beyond the window": {revision.Model{MaxTokens: 8192}, tools,
			responses{refuse(400, "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is 8192 tokens"), okChat}, 1, "hello", "max_tokens"},
		"Kimi's temperature": {revision.Model{Temperature: new(0.2)}, tools,
			responses{refuse(400, "invalid temperature: only 1 is allowed for this model"), okChat}, 1, "hello", "temperature"},
		"Gemini's penalties": {revision.Model{FrequencyPenalty: new(0.2), PresencePenalty: new(0.2)}, tools,
			responses{refuse(400, "Penalty is not enabled for this model"), okChat}, 1, "hello", "penalty"},
		"images on Groq": {revision.Model{}, image, responses{refuse(400, "messages[3].content must be a string"), okChat}, 1, "the chart", "image_url"},
		"Mistral under another name": {revision.Model{}, model.Request{Messages: append(bt.After(bt.Calls("a")), modeltest.User("one"))},
			responses{refuse(400, "Unexpected role 'user' after role 'tool'"), okChat}, 1, `results."},{"role":"user"`, ""},
		"Bedrock's limit": {named(bedrock, "us.anthropic.claude-sonnet-4-6"), tools, responses{okBedrock}, 0, `"maxTokens":32000`, ""},
		"Bedrock's stream": {bedrock, tools,
			responses{refuse(400, "This model doesn't support tool use in streaming mode."), okBedrock}, 1, "get_pod", "converse-stream"},
		"Mistral on Bedrock": {named(bedrock, "mistral.mistral-large-2407-v1:0"),
			model.Request{Stream: true, Messages: bt.After(bt.Calls("tooluse_long"))}, responses{okBedrock}, 2, "toolUseId", "tooluse_long"},
		"no tools": {revision.Model{}, model.Request{Tools: &model.Tools{Specs: bt.Tools().Specs, Optional: true}},
			responses{refuse(400, "gemma does not support tools"), okChat}, 1, "hello", "get_pod"},
		"images on llama.cpp": {revision.Model{}, image, responses{refuse(500, "image input is not supported - hint: mmproj"), okChat}, 1, `the chart\n[file image/png`, "image_url"},
		"images on vLLM":      {revision.Model{}, image, responses{refuse(400, "m is not a multimodal model"), okChat}, 1, "cannot see its content", "image_url"},
		"roles": {revision.Model{}, model.Request{Messages: append(bt.After(bt.Calls("a")), modeltest.User("one"), modeltest.User("two"))},
			responses{refuse(500, "Conversation roles must alternate user/assistant"), okChat}, 1, `results."},{"role":"user","content":"one\n\ntwo"}]`, ""},
		"an invented name": {revision.Model{}, model.Request{Messages: bt.After(&transcript.Reply{Calls: []transcript.Call{{ID: "a", Name: "functions.get"}}})},
			responses{okChat}, 1, `"name":"functions_get_`, "functions.get"},
		"an output schema": {revision.Model{}, model.Request{Output: transcript.JSON(bt.Schema)},
			responses{refuse(400, "This response_format type is unavailable now"), okChat}, 1, "must match this JSON Schema", "response_format"},
	} {
		t.Run(name, func(t *testing.T) {
			e := serveModel(t, c.cfg, c.responses...)
			before := string(rig.Value(json.Marshal(c.request.Messages)))
			for i := range 2 {
				e.ask(c.request)
				rig.Equal(t, "requests", len(e.Requests()), len(c.responses)+i)
				if sent := e.Last().URL.Path + e.Last().Body; !strings.Contains(sent, c.has) || c.lacks != "" && strings.Contains(sent, c.lacks) {
					t.Errorf("sent %s", sent)
				}
			}
			rig.Equal(t, "lines of "+e.log.String(), strings.Count(e.log.String(), "\n"), c.logged)
			rig.Equal(t, "the caller's messages", string(rig.Value(json.Marshal(c.request.Messages))), before)
		})
	}
}

func TestAnAdaptationThatFailsIsForgotten(t *testing.T) {
	e := serveModel(t, revision.Model{Temperature: new(0.5)}, refuse(400, "Unsupported parameter: 'temperature'"), refuse(503, "down"), okChat)
	_, err := e.try(model.Request{})
	rig.ErrorContains(t, err, "down")
	e.ask(model.Request{})
	rig.Contains(t, e.Last().Body, "temperature")
	rig.Equal(t, "the log", e.log.String(), "")
}

func TestEachRefusedSchemaGoesInThePrompt(t *testing.T) {
	refused := refuse(400, "Invalid schema for response_format")
	e := serveModel(t, revision.Model{}, refused, okChat, refused, okChat)
	for _, schema := range []string{bt.Schema, `{"type":"object"}`} {
		e.ask(model.Request{Output: transcript.JSON(schema)})
		rig.Contains(t, e.Last().Get("messages.0.content").Str, schema)
	}
}

func TestWhatIsNotAdapted(t *testing.T) {
	for message, class := range map[string]error{"gemma does not support tools": model.ErrNoToolSupport, "temperature must be at most 2": model.ErrRejected} {
		e := serveModel(t, revision.Model{Temperature: new(5.0)}, refuse(400, message), okChat)
		_, err := e.try(model.Request{Tools: bt.Tools()})
		rig.ErrorIs(t, err, class)
	}
	e := serveModel(t, revision.Model{}, modeltest.JSON(404, "404 page not found"))
	_, err := e.try(model.Request{})
	rig.ErrorContains(t, err, "may lack /v1")
	rig.Equal(t, "the address", model.AddressOf(err), e.URL+"/chat/completions")
}

func TestAnImageThatCrashesTheServerIsLeftOut(t *testing.T) {
	named, bare, busy := refuse(500, "failed to process inputs: image: unknown format"), refuse(500, "Internal Server Error"), refuse(503, "image")
	for name, c := range map[string]struct {
		responses []modeltest.Response
		kept      bool
	}{
		"a fault that names it":   {[]modeltest.Response{named, okChat, named, okChat}, false},
		"a fault on each attempt": {[]modeltest.Response{bare, bare, bare, bare, okChat, bare, bare, bare, bare, okChat}, false},
		"faults that pass":        {[]modeltest.Response{bare, bare, bare, okChat, bare, bare, bare, okChat}, true},
		"an outage":               {[]modeltest.Response{busy, busy, busy, busy, okChat}, true},
		"an outage that ends":     {[]modeltest.Response{bare, bare, bare, bare, okChat}, true},
	} {
		server := modeltest.Serve(t, c.responses...)
		m := rig.Value(providers.New(&revision.Model{Type: revision.OpenAI, Model: "m", BaseURL: server.URL}, &model.Options{Backoff: 1}))
		request := &model.Request{Messages: []*model.Message{{User: []transcript.Part{modeltest.PNG("x")}}}}
		for range 3 {
			if _, err := m.Generate(t.Context(), request, nil); !c.kept {
				rig.Must(t, err)
			}
		}
		rig.Equal(t, "the image is sent after "+name, strings.Contains(server.Last().Body, "image_url"), c.kept)
	}
}

func TestOneDamagedImageCostsNoOther(t *testing.T) {
	picture := func(tag string) *model.Message { return &model.Message{User: []transcript.Part{modeltest.PNG(tag)}} }
	bad := refuse(400, "Could not process image")
	e := serveModel(t, revision.Model{}, bad, bad, okChat)
	session := model.Request{Messages: []*model.Message{picture("damaged"), {Reply: &transcript.Reply{Text: "so"}}, picture("sound")}}
	for _, requests := range []int{3, 4} {
		e.ask(session)
		rig.Equal(t, "requests", len(e.Requests()), requests)
		rig.Contains(t, e.Last().Get("messages.0.content").Str, "left out")
		rig.Equal(t, "the newest file", e.Last().Get("messages.2.content.0.type").Str, "image_url")
	}
	e.ask(model.Request{Messages: []*model.Message{picture("another user's")}})
	rig.Contains(t, e.Last().Body, "image_url")
}

func TestAliasesOfParametersMapBack(t *testing.T) {
	const schema = `{"type":"object","properties":{"$filter":{"type":"string"},"rows":{"type":"array","items":{"properties":{"名前":{"type":"string"}}}}},"required":["$filter"]}`
	request := model.Request{Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "list", Schema: transcript.JSON(schema)}}}}
	claude := revision.Model{Type: revision.Anthropic, Model: "claude-sonnet-5-6"}
	first := serveModel(t, claude, okClaude)
	first.ask(request)
	sent := first.Last().Get("tools.0.input_schema")
	filter, name := sent.Get("required.0").Str, sent.Get("properties.rows.items.properties.@keys.0").Str
	rig.Contains(t, sent.Get("properties."+filter+".description").Str, "$filter")
	if !regexp.MustCompile(`^[a-zA-Z0-9_.-]+$`).MatchString(filter + name) {
		t.Fatalf("sent %s", sent)
	}

	written := fmt.Sprintf(`{%q:"a","rows":[{%q:9007199254740993}]}`, filter, name)
	e := serveModel(t, claude, providertest.Anthropic(modeltest.Answer{Calls: []transcript.Call{{ID: "a", Name: "list", Arguments: written}}}, false))
	reply := e.ask(request)
	rig.Equal(t, "the arguments", reply.Calls[0].Arguments, `{"$filter":"a","rows":[{"名前":9007199254740993}]}`)
	request.Messages = bt.After(reply)
	e.ask(request)
	rig.Equal(t, "the replayed arguments", e.Last().Get("messages.1.content.0.input").Raw, written)
}

func TestClaudeIsNotSentWhatItAlwaysRefuses(t *testing.T) {
	var properties []string
	for i := range 25 {
		properties = append(properties, fmt.Sprintf(`"p%d":{"type":"string"}`, i))
	}
	failed := bt.After(bt.Calls("a"), transcript.Part{Text: "down"}, modeltest.PNG("x"))
	failed[2].Result.Status = transcript.StatusError
	e := serveModel(t, revision.Model{Type: revision.Anthropic, Model: "claude-sonnet-5-6"}, okClaude)
	e.ask(model.Request{Messages: failed, Output: transcript.JSON(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`)})
	rig.Contains(t, e.Last().Get("system.0.text").Str, "p24")
	rig.Equal(t, "the failure's content", e.Last().Get("messages.2.content.0.content").Type, gjson.String)
	rig.Equal(t, "what follows it", e.Last().Get("messages.2.content.2.type").Str, "image")
}
