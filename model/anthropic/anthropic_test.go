package anthropic_test

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/anthropic"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func start(t *testing.T, change func(*revision.Model), responses ...modeltest.Response) *bt.Peer {
	return bt.Start(t, adapter(revision.Anthropic), change, responses...)
}

func TestSettingsAndCacheBreakpoints(t *testing.T) {
	p := start(t, func(cfg *revision.Model) {
		cfg.Temperature, cfg.TopP, cfg.TopK, cfg.MaxTokens = new(0.0), new(0.9), new(40), 100
		cfg.CacheTTL = "1h"
	})
	request := model.Request{System: "s", Tools: bt.Tools(), Messages: bt.After(bt.Calls("a", "b"))}
	const cache = `"cache_control":{"type":"ephemeral","ttl":"1h"}`
	bt.SameJSON(t, p.Sent(request).Body, `{"model":"claude@1","max_tokens":100,"temperature":0,"top_p":0.9,"top_k":40,
		"tools":[{"name":"get_pod","description":"Gets a pod.","input_schema":`+bt.Schema+`,`+cache+`}],
		"system":[{"type":"text","text":"s",`+cache+`}],
		"messages":[{"role":"user","content":[{"type":"text","text":"go",`+cache+`}]},
		{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"get_pod","input":{"name":"web"}},
			{"type":"tool_use","id":"b","name":"get_pod","input":{"name":"web"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":""},
			{"type":"tool_result","tool_use_id":"b","content":"",`+cache+`}]}]}`)

	request.Messages = append(request.Messages, modeltest.Step(bt.Calls("c"))...)
	if sent := p.Sent(request); strings.Count(sent.Body, "cache_control") != 4 || sent.Get("messages.0.content.0.cache_control").Exists() {
		t.Errorf("the breakpoints did not move on: %s", sent.Body)
	}
	if sent := start(t, nil).Sent(request); strings.Count(sent.Body, `"cache_control":{"type":"ephemeral"}`) != 4 || sent.Get("max_tokens").Int() != 8192 {
		t.Errorf("with no settings: %s", sent.Body)
	}
}

func TestRoutes(t *testing.T) {
	const vertex = "/v1/projects/p/locations/global/publishers/anthropic/models/claude@1"
	for _, c := range []struct {
		provider                           revision.Provider
		change                             func(*revision.Model)
		stream                             bool
		uri, header, value, model, version string
	}{
		{revision.Anthropic, nil, true, "/v1/messages", "Anthropic-Version", "2023-06-01", "claude@1", ""},
		{revision.Anthropic, func(c *revision.Model) { c.BaseURL += "/gw/v1/?team=a" }, false, "/gw/v1/messages?team=a", "X-Api-Key", "key", "claude@1", ""},
		{revision.Foundry, func(c *revision.Model) { c.Endpoint += "/anthropic/v1/messages" }, false, "/anthropic/v1/messages", "X-Api-Key", "key", "ours", ""},
		{revision.Foundry, func(c *revision.Model) { c.APIKey, c.AzureADToken = "", "entra" }, false, "/anthropic/v1/messages", "Authorization", "Bearer entra", "ours", ""},
		{revision.AnthropicVertex, nil, false, vertex + ":rawPredict", "Authorization", "Bearer key", "", "vertex-2023-10-16"},
		{revision.AnthropicVertex, nil, true, vertex + ":streamRawPredict", "Anthropic-Version", "", "", "vertex-2023-10-16"},
	} {
		sent := bt.Start(t, adapter(c.provider), c.change).Sent(model.Request{Stream: c.stream})
		if sent.URL.RequestURI() != c.uri || sent.Header.Get(c.header) != c.value || sent.Get("stream").Bool() != c.stream ||
			sent.Get("model").Str != c.model || sent.Get("anthropic_version").Str != c.version {
			t.Errorf("want %s, sent %v", c.uri, sent)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for cause, cfg := range map[string]revision.Model{
		"no name":              {Type: revision.Anthropic},
		"5m or 1h":             {Type: revision.Anthropic, Model: "m", CacheTTL: "2h"},
		"http://":              {Type: revision.Anthropic, Model: "m", BaseURL: "gateway:4000"},
		"endpoint":             {Type: revision.Foundry, Model: "m"},
		"GOOGLE_CLOUD_PROJECT": {Type: revision.AnthropicVertex, Model: "m"},
	} {
		_, err := anthropic.New(&cfg, nil)
		bt.Fails(t, err, cause)
	}
}

const interleaved = `[{"type":"thinking","thinking":"One.","signature":"c2ln"},{"type":"text","text":"First, "},
	{"type":"redacted_thinking","data":"cmVk"},{"type":"thinking","thinking":"","signature":"b21pdHRlZA=="},
	{"type":"tool_use","id":"a","name":"get_pod","input":{}},{"type":"text","text":"then."}]`

func thoughtful() modeltest.Response {
	return modeltest.JSON(http.StatusOK, `{"type":"message","stop_reason":"tool_use","content":`+interleaved+"}")
}

// https://github.com/openclaw/openclaw/issues/19524
func TestInterleavedThinkingKeepsItsOrder(t *testing.T) {
	p := start(t, nil, thoughtful())
	reply := p.Ask(model.Request{})
	bt.SameJSON(t, p.Sent(model.Request{Messages: bt.After(reply)}).Get("messages.1.content").Raw, interleaved)

	reply.Text, reply.Calls = "[redacted]", nil
	if sent := p.Sent(model.Request{Messages: bt.After(reply)}); sent.Count("[redacted]") != 1 || sent.Count("get_pod") != 0 {
		t.Errorf("after the reply was edited: %s", sent.Body)
	}
}

// https://github.com/anomalyco/opencode/issues/48637 and https://github.com/openclaw/openclaw/issues/90108
func TestStaleThinkingIsDroppedOnceAndForAll(t *testing.T) {
	stale := refusal("messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
	fresh := providertest.Anthropic(modeltest.Answer{Reasoning: "Two.", Signature: "bmV3", Calls: bt.Calls("b").Calls}, false)
	p := start(t, nil, thoughtful(), stale, fresh)
	history := bt.After(p.Ask(model.Request{}))
	history = append(history, modeltest.Step(p.Ask(model.Request{Messages: history}))...)
	if sent := p.Last(); strings.Contains(sent.Body, "thinking") || sent.Count("First, then.") != 1 {
		t.Errorf("the second try: %s", sent.Body)
	}
	restarted := start(t, nil)
	if sent := restarted.Sent(model.Request{Messages: history}); sent.Count("c2ln") != 0 || sent.Count("bmV3") != 1 {
		t.Errorf("the next step: %s", sent.Body)
	}

	// It is tried as it is, without thinking, and without breakpoints.
	stubborn := start(t, nil, stale)
	if _, err := stubborn.Try(model.Request{Messages: history}); !errors.Is(err, model.ErrRejected) || len(stubborn.Requests()) != 3 {
		t.Errorf("got %v after %d requests", err, len(stubborn.Requests()))
	}
}

func TestHistoryFromAnotherProviderIsMadeAcceptable(t *testing.T) {
	reply := bt.Calls("functions.get_pod:0", "functions.get_pod.0")
	reply.Text = "\n\n"
	history := append(bt.After(reply), &model.Message{Reply: &transcript.Reply{Reasoning: "only"}}, modeltest.User(" "))
	history[2].Result.Status = transcript.StatusError
	sent := start(t, nil).Sent(model.Request{System: "\n", Messages: history})
	ids := sent.Get("messages.1.content.#.id")
	if ids.Raw != sent.Get("messages.2.content.#.tool_use_id").Raw || ids.Get("0").Str == ids.Get("1").Str ||
		!regexp.MustCompile(`^\["[\w-]+","[\w-]+"\]$`).MatchString(ids.Raw) {
		t.Errorf("bad ids in %s", sent.Body)
	}
	bt.SameJSON(t, sent.Get("messages.#.content.#.type").Raw, `[["text"],["tool_use","tool_use"],["tool_result","tool_result","text"]]`)
	if failed := sent.Get("messages.2.content.0"); !failed.Get("is_error").Bool() || failed.Get("content").Str == "" ||
		sent.Get("messages.2.content.2.text").Str != "(empty)" || sent.Get("system").Exists() {
		t.Errorf("a blank block in %s", sent.Body)
	}
}

func TestFiles(t *testing.T) {
	mislabelled := modeltest.PNG("")
	mislabelled.MediaType = "image/jpeg"
	parts := []transcript.Part{mislabelled, bt.PDF(), {URL: "https://files.example/a.gif", MediaType: "image/gif"}}
	bt.SameJSON(t, start(t, nil).Sent(model.Request{Messages: bt.After(bt.Calls("a"), parts...)}).Get("messages.2.content.0.content").Raw, `[
		{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBORw0KGgo="}},
		{"type":"document","title":"a.v2.pdf","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0xLjc="}},
		{"type":"image","source":{"type":"url","url":"https://files.example/a.gif"}}]`)
}

func TestStructuredOutputWithTools(t *testing.T) {
	request := model.Request{System: "s", Tools: bt.Tools(), Output: transcript.JSON(bt.Schema)}
	sent := start(t, nil).Sent(request)
	bt.SameJSON(t, sent.Get("output_config").Raw,
		`{"format":{"type":"json_schema","schema":{"type":"object","properties":{"name":{"type":"string"}},"additionalProperties":false}}}`)
	if sent.Get("tools.#").Int() != 1 || sent.Get("system.0.text").Str != "s" {
		t.Errorf("sent %s", sent.Body)
	}

	if sent := start(t, func(cfg *revision.Model) { cfg.Model = "qwen3" }).Sent(request); !strings.HasSuffix(sent.Get("system.0.text").Str, bt.Schema) {
		t.Errorf("a model other than Claude is not told the schema: %s", sent.Body)
	}

	p := start(t, nil, refusal("'claude-3-haiku-20240307' does not support output format."), bt.OK(adapter(revision.Anthropic)))
	for _, requests := range []int{2, 3} {
		if sent := p.Sent(request); sent.Get("output_config").Exists() || sent.Count(bt.Schema) != 1 || len(p.Requests()) != requests {
			t.Errorf("request %d: %s", len(p.Requests()), sent.Body)
		}
	}
}

func TestStreamEndings(t *testing.T) {
	call := []string{
		`{"type":"content_block_start","index":0,"content_block":{"type":"server_tool_use","id":"s","name":"web_search","input":{}}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{}"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"get_pod","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"ns\":\"pro"}}`,
	}
	for reason, want := range map[string]transcript.Finish{
		"max_tokens": transcript.FinishLength, "model_context_window_exceeded": transcript.FinishWindowFull, "refusal": transcript.FinishFiltered, "end_turn": "",
	} {
		response := providertest.AnthropicEvents(append(call, `{"type":"message_delta","delta":{"stop_reason":"`+reason+`"}}`)...)
		reply := start(t, nil, response).Ask(model.Request{Stream: true})
		if reply.Finish != want || len(reply.Calls) != 1 || reply.Calls[0].Arguments != `{"ns":"pro` {
			t.Errorf("%s: got %+v", reason, reply)
		}
	}
	broken := providertest.AnthropicEvents(append(call, `{"type":"message_delta","delta":{"stop_reason":"schema_enforcement_failed"}}`)...)
	_, err := start(t, nil, broken).Try(model.Request{Stream: true})
	bt.Fails(t, err, "schema_enforcement_failed")
	_, err = start(t, nil, modeltest.JSON(http.StatusOK, `{"choices":[]}`)).Try(model.Request{})
	bt.Fails(t, err, "check the base URL")
}
