package bedrock_test

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/bedrock"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestARequestWithEverySetting(t *testing.T) {
	const additional, cache = `{"thinking":{"type":"enabled","budget_tokens":2048}}`, `{"cachePoint":{"type":"default","ttl":"1h"}}`
	p := bt.Start(t, adapter(profileARN), func(cfg *revision.Model) {
		cfg.MaxTokens, cfg.Temperature, cfg.TopP, cfg.CacheTTL = 100, new(0.0), new(0.9), "1h"
		cfg.AdditionalFields, cfg.Guardrail = []byte(additional), &revision.Guardrail{Identifier: "g", Version: "1", Trace: "enabled"}
		cfg.BaseURL += "/gateway/?team=a"
	}, providertest.Bedrock(modeltest.Answer{Reasoning: "Hm.", Signature: "c2ln", Calls: bt.Calls("a").Calls}, true))
	history := bt.After(p.Ask(model.Request{Stream: true}), transcript.Part{Text: "down"}, modeltest.PNG(""))
	history[0].User, history[2].Result.Status = []transcript.Part{bt.PDF()}, transcript.StatusError
	sent := p.Sent(model.Request{System: "s", Tools: bt.Tools(), Output: transcript.JSON(bt.Schema), Messages: history, Stream: true})
	if want := "/gateway/model/" + url.QueryEscape(profileARN) + "/converse-stream?team=a"; sent.URL.RequestURI() != want {
		t.Errorf("sent to %s, want %s", sent.URL, want)
	}
	closed := modeltest.Quote(strings.TrimSuffix(bt.Schema, "}") + `,"additionalProperties":false}`)
	bt.SameJSON(t, sent.Body, `{"inferenceConfig":{"maxTokens":100,"temperature":0,"topP":0.9},"additionalModelRequestFields":`+additional+`,
		"guardrailConfig":{"guardrailIdentifier":"g","guardrailVersion":"1","trace":"enabled","streamProcessingMode":"sync"},
		"system":[{"text":"s"},`+cache+`],
		"toolConfig":{"tools":[{"toolSpec":{"name":"get_pod","description":"Gets a pod.","inputSchema":{"json":`+bt.Schema+`}}},`+cache+`]},
		"outputConfig":{"textFormat":{"type":"json_schema","structure":{"jsonSchema":{"name":"output","schema":`+closed+`}}}},
		"messages":[{"role":"user","content":[{"document":{"format":"pdf","name":"document 1","source":{"bytes":"JVBERi0xLjc="}}},
			{"text":"[the document above is a.v2.pdf]"},`+cache+`]},
		{"role":"assistant","content":[{"reasoningContent":{"reasoningText":{"text":"Hm.","signature":"c2ln"}}},
			{"toolUse":{"toolUseId":"a","name":"get_pod","input":{"name":"web"}}}]},
		{"role":"user","content":[{"toolResult":{"toolUseId":"a","status":"error","content":[{"text":"down"}]}},{"text":"[files from the result of get_pod]"},
			{"image":{"format":"png","source":{"bytes":"iVBORw0KGgo="}}},`+cache+`]}]}`)
}

// https://github.com/vxcontrol/pentagi/issues/160
func TestAHistoryWithCallsAlwaysHasAToolConfig(t *testing.T) {
	sent := bt.Start(t, adapter(claude), nil).Sent(model.Request{Messages: bt.After(bt.Calls("a"))})
	bt.SameJSON(t, sent.Get("toolConfig.tools.#.toolSpec.name").Raw, `["no_tools"]`)
}

// https://github.com/aws-samples/sample-multi-agent-orchestration-chat-on-agentcore/issues/15
func TestAFailureIsNeverEmpty(t *testing.T) {
	history := bt.After(bt.Calls("a"))
	history[2].Result.Status = transcript.StatusCanceled
	bt.SameJSON(t, bt.Start(t, adapter(claude), nil).Sent(model.Request{Messages: history, NoCache: true}).Get("messages.2.content").Raw,
		`[{"toolResult":{"toolUseId":"a","status":"error","content":[{"text":"canceled (empty)"}]}}]`)
}

// https://github.com/BerriAI/litellm/issues/29418
func TestDocumentNamesAreUnique(t *testing.T) {
	history := bt.After(bt.Calls("a"), bt.PDF())
	history[0].User = []transcript.Part{bt.PDF(), bt.PDF()}
	sent := bt.Start(t, adapter(claude), nil).Sent(model.Request{Messages: history})
	bt.SameJSON(t, sent.Get("[messages.0.content.#.document.name,messages.2.content.0.toolResult.content.#.document.name]").Raw,
		`[["document 1","document 2"],["document 3"]]`)
}

// https://github.com/danny-avila/LibreChat/issues/13838 and https://github.com/quarkiverse/quarkus-langchain4j/issues/1983
func TestModelFamilies(t *testing.T) {
	const content = `[{"reasoningContent":{"reasoningText":{"text":"Hm."}}},{"reasoningContent":{"redactedContent":"cmVk"}},
		{"text":"Looking."},{"toolUse":{"toolUseId":"a","name":"get_pod","input":{}}}]`
	first := modeltest.JSON(http.StatusOK, `{"stopReason":"tool_use","output":{"message":{"content":`+content+"}}}")
	type traits struct{ turns, cachePoints, statuses, images, thoughts, remarks int }
	for name, want := range map[string]traits{
		claude:                             {3, 4, 1, 1, 2, 1},
		"us.amazon.nova-pro-v1:0":          {3, 1, 1, 1, 2, 1},
		"us.meta.llama3-3-70b-instruct-v1": {5, 4, 0, 0, 2, 0},
		"us.deepseek.r1-v1:0":              {3, 4, 0, 0, 0, 1},
	} {
		p := bt.Start(t, adapter(name), func(cfg *revision.Model) { cfg.PromptCaching, cfg.CacheTTL = new(true), "5m" }, first)
		history := append(bt.After(p.Ask(model.Request{}), modeltest.PNG("a")), modeltest.User("and?"))
		history[2].Result.Status = transcript.StatusError
		sent := p.Sent(model.Request{System: "s", Tools: bt.Tools(), Messages: history})
		n := func(text string) int { return strings.Count(sent.Body, text) }
		if got := (traits{n(`"role"`), n(`{"cachePoint":{"type":"default"}}`), n(`"status"`), n(`"image"`), n(`"reasoningContent"`), n("Looking.")}); got != want {
			t.Errorf("%s: got %+v in %s", name, got, sent.Body)
		}
		if name == claude {
			bt.SameJSON(t, sent.Get("messages.1.content").Raw, content)
		}
	}
}

func TestEndings(t *testing.T) {
	damaged := providertest.BedrockFrame("event", "messageStop", `{"stopReason":"end_turn"}`)
	damaged[len(damaged)-1]++
	p := bt.Start(t, adapter(claude), func(cfg *revision.Model) { cfg.Guardrail = &revision.Guardrail{Identifier: "g", Version: "DRAFT"} },
		providertest.BedrockStream(providertest.BedrockFrame("exception", "throttlingException", `{"message":"Too many tokens, please wait before trying again."}`)),
		providertest.BedrockStream(damaged), providertest.BedrockStream(providertest.BedrockFrame("event", "messageStop", `{"stopReason":"malformed_tool_use"}`)),
		modeltest.JSON(http.StatusOK, `{"stopReason":"guardrail_intervened","output":{"message":{"content":[{"text":"Sorry."}]}}}`),
		providertest.BedrockStream(providertest.BedrockFrame("exception", "validationException", `{"message":"prompt is too long: 208310 tokens > 200000 maximum"}`)))
	p.Model = model.WithRetries(p.Model, &model.Options{Backoff: 1})
	if reply := p.Ask(model.Request{}); reply.Finish != transcript.FinishFiltered || reply.Text != "Sorry." {
		t.Errorf("got %+v", reply)
	}
	bt.SameJSON(t, p.Last().Get("guardrailConfig").Raw, `{"guardrailIdentifier":"g","guardrailVersion":"DRAFT"}`)
	if _, err := p.Try(model.Request{Stream: true}); !errors.Is(err, model.ErrContextOverflow) {
		t.Errorf("got %v", err)
	}
}

func TestAReplyIsReadInTheFormThatItHas(t *testing.T) {
	answer := modeltest.Answer{Text: []string{"Looking."}, Calls: bt.Calls("a").Calls}
	for _, stream := range []bool{false, true} {
		p := bt.Start(t, adapter(claude), nil, providertest.Bedrock(answer, !stream))
		if reply := p.Ask(model.Request{Stream: stream}); reply.Text != "Looking." || !reflect.DeepEqual(reply.Calls, answer.Calls) || len(p.Requests()) != 1 {
			t.Errorf("stream %v: got %+v after %d requests", stream, reply, len(p.Requests()))
		}
	}
}

func TestAnAnswerOfAnotherServiceIsNamedAndNotRetried(t *testing.T) {
	for cause, body := range map[string]string{"a web page": "<html>", "base URL: no such route": `{"message":"no such route"}`} {
		for _, stream := range []bool{false, true} {
			_, err := bt.Start(t, adapter(claude), nil, modeltest.JSON(http.StatusOK, body)).Try(model.Request{Stream: stream})
			bt.Fails(t, err, cause)
			if errors.Is(err, model.ErrCutShort) {
				t.Errorf("stream %v: %v would be retried", stream, err)
			}
		}
	}
}

func TestAnExceptionKeepsTheModelsWordsOnOneShortLine(t *testing.T) {
	frame := providertest.BedrockFrame("exception", "modelStreamErrorException", `{"originalMessage":"`+strings.Repeat(`it\nbroke `, 10_000)+`"}`)
	_, err := bt.Start(t, adapter(claude), nil, providertest.BedrockStream(frame)).Try(model.Request{Stream: true})
	if err == nil || !strings.Contains(err.Error(), "it broke") || len(err.Error()) > 3000 {
		t.Errorf("got %.200v", err)
	}
}

func TestArgumentsMayComeAsAString(t *testing.T) {
	const whole = `{"stopReason":"tool_use","output":{"message":{"content":[{"toolUse":{"toolUseId":"a","name":"get_pod","input":"{\"name\":\"web\"}"}}]}}}`
	if reply := bt.Start(t, adapter(claude), nil, modeltest.JSON(http.StatusOK, whole)).Ask(model.Request{}); !reflect.DeepEqual(reply.Calls, bt.Calls("a").Calls) {
		t.Errorf("got %+v", reply.Calls)
	}
}

func TestBadConfigs(t *testing.T) {
	for cause, cfg := range map[string]revision.Model{
		"AWS_REGION":                      {Model: "m"},
		"not an AWS region":               {Model: "m", Region: "host.example/"},
		"a version":                       {Model: "m", Region: "r", Guardrail: &revision.Guardrail{Identifier: "g"}},
		"additional_model_request_fields": {Model: "m", Region: "r", AdditionalFields: []byte("{")},
	} {
		_, err := bedrock.New(&cfg, nil)
		bt.Fails(t, err, cause)
	}
}

func TestEmbeddings(t *testing.T) {
	const titan = `{"embedding":[1,2],"inputTextTokenCount":1}`
	for _, c := range []struct {
		name         string
		dimensions   int
		sent, answer string
	}{
		{"amazon.titan-embed-text-v2:0", 768, `{"inputText":"b"}`, titan},
		{"amazon.titan-embed-text-v2:0", 512, `{"inputText":"b","dimensions":512}`, titan},
		{"amazon.titan-embed-text-v1", 512, `{"inputText":"b"}`, titan},
		{"cohere.embed-v4:0", 768, `{"input_type":"search_document","embedding_types":["float"],"texts":["a","b"]}`, `{"embeddings":{"float":[[1,2],[1,2]]}}`},
	} {
		server := modeltest.Serve(t, modeltest.JSON(http.StatusOK, c.answer))
		cfg := adapter(c.name).Config(server.URL)
		cfg.APIKeyPassthrough = true
		embedder, err := bedrock.NewEmbedder(cfg, nil)
		if err != nil {
			t.Fatal(err)
		}
		vectors, err := embedder.Embed(t.Context(), []string{"a", "b"}, c.dimensions, "caller")
		if sent := server.Last(); err != nil || !reflect.DeepEqual(vectors, [][]float32{{1, 2}, {1, 2}}) ||
			sent.URL.Path != "/model/"+c.name+"/invoke" || sent.Header.Get("Authorization") != "Bearer caller" {
			t.Errorf("got %v, %v for %v", vectors, err, sent)
		}
		bt.SameJSON(t, server.Last().Body, c.sent)
	}
}
