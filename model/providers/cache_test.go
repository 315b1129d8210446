package providers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func secondStep() model.Request {
	return model.Request{System: "s", Tools: bt.Tools(), Messages: bt.After(bt.Calls("a", "b")), CacheKey: "k"}
}

// cacheMarks counts the breakpoints and keys of the last request.
func (e *endpoint) cacheMarks() int {
	body := e.Last().Body
	return strings.Count(body, `"cache_control"`) + strings.Count(body, `"cachePoint"`) + strings.Count(body, `"prompt_cache_key":"k"`)
}

func TestCachingIsOnWhereItPays(t *testing.T) {
	for _, c := range []struct {
		cfg   revision.Model
		ok    modeltest.Response
		marks int
	}{
		{revision.Model{Type: revision.Anthropic, Model: "claude-sonnet-5-6"}, okClaude, 4},
		{revision.Model{Type: revision.Anthropic, Model: "an-alias"}, okClaude, 4},
		{revision.Model{Type: revision.Foundry, APIFormat: "anthropic"}, okClaude, 4},
		{revision.Model{Type: revision.Bedrock, Model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}, okBedrock, 4},
		{revision.Model{Type: revision.Bedrock, Model: "anthropic.claude-3-haiku-20240307-v1:0"}, okBedrock, 0},
		{revision.Model{Type: revision.Bedrock, Model: "us.amazon.nova-pro-v1:0"}, okBedrock, 1},
		{revision.Model{Type: revision.Bedrock, Model: "us.deepseek.r1-v1:0"}, okBedrock, 0},
		{revision.Model{Model: "anthropic/claude-sonnet-5.6"}, okChat, 3},
		{revision.Model{Model: "an-alias", PromptCaching: new(true)}, okChat, 3},
		{revision.Model{Model: "qwen3"}, okChat, 0},
		{revision.Model{Model: "gpt-5.4-mini"}, okChat, 1},
		{revision.Model{Model: "gpt-6-sol", APIFormat: "responses"}, okResponses, 1},
		{revision.Model{Type: revision.AzureOpenAI, Model: "gpt-6-sol"}, okResponses, 1},
		{revision.Model{Type: revision.AzureOpenAI, Model: "gpt-4.1"}, okChat, 0},
	} {
		t.Run(fmt.Sprint(c.cfg.Type, " ", c.cfg.Model), func(t *testing.T) {
			e, request := serveModel(t, c.cfg, c.ok), secondStep()
			reply := e.ask(request)
			rig.Equal(t, "marks in "+e.Last().Body, e.cacheMarks(), c.marks)
			breakpoints := c.marks > 0 && !strings.Contains(e.Last().Body, "prompt_cache_key")
			rig.Equal(t, "the cache lasts five minutes", reply.CacheTTL == 5*time.Minute, breakpoints)

			request.NoCache = true
			rig.Equal(t, "its lifetime with NoCache", e.ask(request).CacheTTL, 0)
			rig.Equal(t, "marks with NoCache", e.cacheMarks(), 0)

			c.cfg.PromptCaching = new(false)
			e = serveModel(t, c.cfg, c.ok)
			e.ask(secondStep())
			rig.Equal(t, "marks with prompt_caching false", e.cacheMarks(), 0)
		})
	}
}

func TestTheOptionDecidesOnlyWhatTheConfigLeavesOpen(t *testing.T) {
	for setting, marks := range map[*bool]int{nil: 0, new(true): 4} {
		e := &endpoint{Server: modeltest.Serve(t, okClaude), t: t}
		cfg := &revision.Model{Type: revision.Anthropic, Model: "m", APIKey: "key", BaseURL: e.URL, PromptCaching: setting}
		e.model = rig.Value(providers.New(cfg, &model.Options{PromptCaching: new(false)}))
		e.ask(secondStep())
		rig.Equal(t, "marks", e.cacheMarks(), marks)
	}
}

func TestBreakpointsInChatCompletions(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral","ttl":"1h"}`
	e, request := serveModel(t, revision.Model{Model: "claude", CacheTTL: "1h"}, okChat), secondStep()
	rig.Equal(t, "the cache's lifetime", e.ask(request).CacheTTL, time.Hour)
	bt.SameJSON(t, e.Last().Get(`[messages.0,messages.1,messages.3,messages.4]`).Raw, `[
		{"role":"system","content":[{"type":"text","text":"s",`+mark+`}]}, {"role":"user","content":[{"type":"text","text":"go",`+mark+`}]},
		{"role":"tool","tool_call_id":"a","content":""}, {"role":"tool","tool_call_id":"b","content":"",`+mark+`}]`)

	e.ask(model.Request{Messages: []*model.Message{{User: []transcript.Part{{Text: "see"}, modeltest.PNG("x")}}}})
	bt.SameJSON(t, e.Last().Get(`messages.0.content.1.{type,cache_control}`).Raw, `{"type":"image_url",`+mark+`}`)

	e.ask(model.Request{Messages: []*model.Message{modeltest.User(" ")}})
	rig.Equal(t, "marks on a blank message", e.cacheMarks(), 0)
}

func TestAnEndpointThatRefusesCachingGetsNone(t *testing.T) {
	for name, c := range map[string]struct {
		cfg         revision.Model
		refusal, ok modeltest.Response
	}{
		"Messages": {revision.Model{Type: revision.Anthropic}, refuse(400, "system.0.cache_control: Extra inputs are not permitted"), okClaude},
		"Bedrock": {revision.Model{Type: revision.Bedrock},
			modeltest.JSON(403, `{"message":"You invoked an unsupported model or your request did not allow prompt caching."}`), okBedrock},
		"a key": {revision.Model{Model: "gpt-5.4-mini"}, refuse(400, "Unrecognized request argument supplied: prompt_cache_key"), okChat},
	} {
		t.Run(name, func(t *testing.T) {
			e := serveModel(t, c.cfg, c.refusal, c.ok)
			e.ask(secondStep())
			rig.Equal(t, "marks after the refusal", e.cacheMarks(), 0)
			e.ask(secondStep())
			rig.Equal(t, "marks in the next request", e.cacheMarks(), 0)
		})
	}
	e := serveModel(t, revision.Model{Model: "claude"}, refuse(400, "prompt is too long: 208310 tokens > 200000 maximum"), okChat)
	_, err := e.try(secondStep())
	rig.ErrorIs(t, err, model.ErrContextOverflow)
}

func TestARefusalOfCachingInUnknownWords(t *testing.T) {
	for _, c := range []struct {
		cfg revision.Model
		ok  modeltest.Response
	}{
		{revision.Model{Type: revision.Anthropic}, okClaude},
		{revision.Model{Type: revision.Foundry, APIFormat: "anthropic"}, okClaude},
		{revision.Model{Type: revision.Bedrock, Model: "arn:aws:bedrock:us-east-1:1:application-inference-profile/a"}, okBedrock},
		{revision.Model{Type: revision.AzureOpenAI, Model: "gpt-6-sol", APIVersion: "v1"}, okResponses},
		{revision.Model{Model: "claude"}, okChat},
	} {
		for _, status := range []int{400, 403, 422, 500} {
			t.Run(fmt.Sprint(c.cfg.Type, " ", status), func(t *testing.T) {
				no, request := refuse(status, "The request failed."), secondStep()
				request.ServerFaults = 3
				e := serveModel(t, c.cfg, no, c.ok, c.ok, no, c.ok, no, c.ok, no, c.ok)
				var marked []bool
				for range 7 {
					e.ask(request)
					marked = append(marked, e.cacheMarks() > 0)
				}
				// One refusal proves nothing. Three in a row do.
				rig.Equal(t, "accepted with marks", fmt.Sprint(marked), "[false true false false false false false]")
			})
		}
	}
}

func TestNoFileIsBlamedForARefusalOfCaching(t *testing.T) {
	no := refuse(500, "Internal Server Error")
	e := serveModel(t, revision.Model{Model: "claude"}, no, no, okChat)
	e.ask(model.Request{Messages: []*model.Message{{User: []transcript.Part{modeltest.PNG("x")}}}, ServerFaults: 3})
	rig.Contains(t, e.Last().Body, "image_url")
}

func TestTheCacheHitsAfterManyParallelCalls(t *testing.T) {
	var ids []string
	for i := range 30 {
		ids = append(ids, fmt.Sprint("call_", i))
	}
	e := serveModel(t, revision.Model{Type: revision.Anthropic}, okClaude)
	var cache providertest.ClaudeCache
	request := model.Request{System: "s", Tools: bt.Tools(), Messages: []*model.Message{modeltest.User(strings.Repeat("long ", 2000))}}
	e.ask(request)
	first := rig.Value(cache.Count([]byte(e.Last().Body)))
	request.Messages = append(request.Messages, modeltest.Step(bt.Calls(ids...))...)
	e.ask(request)
	rig.Equal(t, "tokens read", rig.Value(cache.Count([]byte(e.Last().Body))).CachedInput, first.Input)
}
