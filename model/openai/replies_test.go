package openai_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var events = modeltest.Events

func raw(body string) modeltest.Response { return modeltest.JSON(http.StatusOK, body) }

func replyTo(t *testing.T, response modeltest.Response) (*transcript.Reply, error) {
	m, _ := serve(t, revision.Model{}, response)
	return m.Generate(t.Context(), &model.Request{Messages: []*model.Message{modeltest.User("go")}, Stream: true}, func(model.Delta) {})
}

func piece(index int, id, name, arguments string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}]`, index, id, name, arguments))
}

func TestCallsAreAssembledOnce(t *testing.T) {
	const x, y = `{"n":1}`, `{"n":2}`
	for name, c := range map[string]struct {
		chunks []string
		want   string
	}{
		"two calls at index 0":      {[]string{piece(0, "a", "f", x), piece(0, "b", "f", `{"n"`), piece(0, "", "", ":2}")}, "a f " + x + "|b f " + y},
		"the only call at index 1":  {[]string{piece(1, "a", "f", ""), piece(1, "", "", x)}, "a f " + x},
		"interleaved":               {[]string{piece(0, "a", "f", "{"), piece(1, "b", "g", "{"), piece(0, "", "", x[1:]), piece(1, "", "", y[1:])}, "a f " + x + "|b g " + y},
		"interleaved by id":         {[]string{piece(0, "a", "f", "{"), piece(0, "b", "g", "{"), piece(0, "a", "", x[1:]), piece(0, "b", "", y[1:])}, "a f " + x + "|b g " + y},
		"no ids":                    {[]string{piece(0, "", "f", x), piece(0, "", "f", y), piece(0, "", "g", x)}, " f " + x + "| f " + y + "| g " + x},
		"one id for two calls":      {[]string{piece(0, "a", "f", x), piece(1, "a", "f", x)}, "a f " + x + "|a f " + x},
		"id and name in each piece": {[]string{piece(0, "a", "f", `{"n":`), piece(0, "a", "f", x), piece(0, "a", "f", "}"), piece(0, "a", "f", "")}, `a f {"n":` + x + "}"},
		"a new id in each piece":    {[]string{piece(0, "a", "f", ""), piece(0, "b", "", `{"n"`), piece(0, "c", "", ":1}")}, "a f " + x},
		"a new index in each piece": {[]string{piece(0, "a", "f", ""), piece(1, "", "", `{"n"`), piece(2, "", "", ":1}")}, "a f " + x},
		"the name comes late":       {[]string{piece(0, "a", "", ""), piece(0, "", "f", x)}, "a f " + x},
		"a placeholder first":       {[]string{piece(0, "a", "f", "{}"), piece(0, "", "", `{"n"`), piece(0, "", "", ":1}")}, "a f " + x},
		"a placeholder last":        {[]string{piece(0, "a", "f", x), piece(0, "", "", "{}")}, "a f " + x},
		"arguments sent twice":      {[]string{piece(0, "a", "f", ""), piece(0, "", "", x), piece(0, "", "", x)}, "a f " + x},
		"cumulative":                {[]string{piece(0, "a", "f", "{"), piece(0, "", "", `{"n"`), piece(0, "", "", `{"n"`), piece(0, "", "", x), piece(0, "", "", x)}, "a f " + x},
		"cumulative, with names":    {[]string{piece(0, "", "f", `{"n`), piece(0, "", "f", x), piece(0, "", "f", `{"n":`), piece(0, "", "f", y)}, " f " + x + "| f " + y},
		"cumulative and broken":     {[]string{piece(0, "a", "f", `{"ns`), piece(0, "a", "f", `{"ns":"pro`)}, `a f {"ns":"pro`},
		"pieces, then the whole":    {[]string{piece(0, "a", "f", `{"n"`), piece(0, "", "", ":1"), piece(0, "a", "f", x)}, "a f " + x},
		"nested like cumulative":    {[]string{piece(0, "a", "f", `{"n":`), piece(0, "", "", `{"n":`), piece(0, "", "", x+"}}")}, `a f {"n":{"n":` + x + "}}"},
		"a quoted summary":          {[]string{piece(0, "a", "f", x), piece(0, "a", "f", modeltest.Quote(x))}, "a f " + x},
		"braces in a string":        {[]string{piece(0, "a", "f", `{"s":"\"}`), piece(0, "", "", "{}"), piece(0, "", "", `"}`)}, `a f {"s":"\"}{}"}`},
		"broken arguments":          {[]string{piece(0, "a", "f", `{"ns":"pro`), piece(1, "b", "g", "")}, `a f {"ns":"pro|b g `},
		"a blank fragment":          {[]string{piece(0, "a", "f", x), piece(1, "", "", "")}, "a f " + x},
		"arguments as an object":    {[]string{delta(`"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"n":9007199254740993}}}]`)}, `a f {"n":9007199254740993}`},
		"nulls":                     {[]string{piece(0, "a", "f", x), delta(`"content":null,"tool_calls":[{"index":null,"id":null,"function":{"name":null,"arguments":null}}]`)}, "a f " + x},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := replyTo(t, events(append(c.chunks, finish("stop"))...))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, call := range reply.Calls {
				got = append(got, call.ID+" "+call.Name+" "+call.Arguments)
			}
			if strings.Join(got, "|") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTextAndACallInOneDelta(t *testing.T) {
	reply, err := replyTo(t, events(`{"choices":[{"delta":{"content":"so","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"n"}}]},"finish_reason":"length"}]}`))
	if err != nil || reply.Text != "so" || len(reply.Calls) != 1 || reply.Finish != transcript.FinishLength {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestStreamsOfEveryShape(t *testing.T) {
	hi, stop := delta(`"content":"hi"`), finish("stop")
	aborted := events(hi, stop)
	aborted.Abort = true
	for name, response := range map[string]modeltest.Response{
		"a finish reason alone":        events(hi, stop),
		"[DONE] alone":                 events(hi, "[DONE]"),
		"broken off after the finish":  aborted,
		"tool_calls with no call":      events(hi, finish("tool_calls")),
		"thousands of comments":        raw(strings.Repeat(": ping\n\n", 5000) + "data: " + hi + "\n\n: ping\n\ndata: ping\n\ndata: [DONE]\n\n"),
		"BOM, CRLF and no space":       raw("\uFEFFdata:" + hi + "\r\n\r\nid: 1\r\ndata:[DONE]\r\n\r\n"),
		"no blank lines":               raw("data: " + hi + "\ndata: " + stop + "\ndata: [DONE]"),
		"an event on two lines":        raw("data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\ndata: [DONE]\n\n"),
		"not streamed after all":       raw("\n\n" + `{"choices":[{"message":{"content":"hi"}}]}`),
		"Azure's filter results first": events(`{"choices":[],"prompt_filter_results":[{}]}`, hi, `{"choices":[{"content_filter_results":{}}]}`, stop),
		"the whole message at the end": events(hi, `{"choices":[{"delta":{},"message":{"content":"hi"},"finish_reason":"stop"}]}`),
		"a second choice":              events(hi, `{"choices":[{"index":1,"delta":{"content":"no"},"finish_reason":"length"}]}`, stop),
		"a refusal":                    events(delta(`"refusal":"hi"`), stop),
	} {
		t.Run(name, func(t *testing.T) {
			if reply, err := replyTo(t, response); err != nil || reply.Text != "hi" || reply.Finish != "" || reply.Calls != nil {
				t.Errorf("got %+v, %v", reply, err)
			}
		})
	}
}

func TestFailuresInsideA200(t *testing.T) {
	hi := delta(`"content":"hi"`)
	for want, response := range map[string]modeltest.Response{
		"neither a finish reason nor [DONE]": events(hi, finish("")),
		"finish reason error":                events(hi, finish("error"), "[DONE]"),
		"upstream died":                      events(hi, `{"choices":[{"error":{"code":502,"message":"upstream died"}}]}`, "[DONE]"),
		"no slot":                            raw("data: " + hi + "\n\nerror: {\"code\":503,\"message\":\"no slot\"}\n\n"),
		"quota gone":                         raw(`{"error":{"message":"quota gone"}}`),
		"web page":                           raw("<!doctype html><title>Sign in</title>"),
		"no chat completion":                 raw(`{"status":"ok"}`),
	} {
		if reply, err := replyTo(t, response); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %+v, %v", want, reply, err)
		}
	}
	_, err := replyTo(t, events(`{"object":"error","message":"This model's maximum context length is 4096 tokens","code":400}`, "[DONE]"))
	if !errors.Is(err, model.ErrContextOverflow) {
		t.Errorf("got %v", err)
	}
}

func TestTheLastUsageCounts(t *testing.T) {
	reply, err := replyTo(t, events(`{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":1}}`, finish("content_filter"),
		`{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":22,"prompt_cache_hit_tokens":8,"prompt_tokens_details":null}}`,
		`{"choices":[],"usage":{}}`, "[DONE]"))
	if err != nil || reply.Usage != (transcript.Usage{Input: 10, Output: 12, Reasoning: 7, CachedInput: 8}) || reply.Finish != transcript.FinishFiltered {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	for name, c := range map[string]struct {
		deltas     []string
		path, want string
	}{
		"reasoning_content": {[]string{`"reasoning_content":"a"`, `"reasoning_content":"b"`, `"reasoning_content":null`}, "reasoning_content", `"ab"`},
		"an empty one":      {[]string{`"reasoning_content":""`}, "reasoning_content", `""`},
		"reasoning":         {[]string{`"reasoning":"a"`, `"reasoning":"b"`}, "reasoning", `"ab"`},
		"both fields":       {[]string{`"reasoning":"a","reasoning_content":"a"`}, "reasoning_content", `"a"`},
		"Gemini":            {[]string{`"extra_content":{"google":{"thought_signature":"c2ln"}}`}, "extra_content", `{"google":{"thought_signature":"c2ln"}}`},
		"Magistral": {
			[]string{`"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]`, `"content":[{"type":"text","text":"so"}]`},
			"content", `[{"type":"thinking","thinking":[{"type":"text","text":"a"}]},{"type":"text","text":"so"}]`,
		},
		"OpenRouter": {
			[]string{
				`"reasoning_details":[{"type":"reasoning.text","text":"a\n","index":0}]`, `"reasoning_details":[{"type":"reasoning.text","text":"b","index":0}]`,
				`"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0},{"type":"reasoning.encrypted","data":"d"}]`,
			},
			"reasoning_details", `[{"index":0,"signature":"s","text":"a\nb","type":"reasoning.text"},{"data":"d","type":"reasoning.encrypted"}]`,
		},
		"LiteLLM": {
			[]string{
				`"thinking_blocks":[{"type":"thinking","thinking":"a","signature":""}]`, `"thinking_blocks":[{"type":"thinking","thinking":"a"}]`,
				`"thinking_blocks":[{"type":"thinking","thinking":"","signature":"s"}]`,
			},
			"thinking_blocks", `[{"signature":"s","thinking":"aa","type":"thinking"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var chunks []string
			for _, members := range c.deltas {
				chunks = append(chunks, delta(members))
			}
			reply, err := replyTo(t, events(append(chunks, piece(0, "a", "f", "{}"), "[DONE]")...))
			if err != nil {
				t.Fatal(err)
			}
			request := model.Request{Messages: slices.Concat([]*model.Message{modeltest.User("go")}, modeltest.Step(reply))}
			if got := sent(t, revision.Model{}, request).Get("messages.1." + c.path).Raw; got != c.want {
				t.Errorf("sent back %s, want %s", got, c.want)
			}
			if other := sent(t, revision.Model{Model: "other"}, request).Get("messages.1.@keys").Raw; other != `["role","content","tool_calls"]` {
				t.Errorf("another model is sent %s", other)
			}
		})
	}
}

func TestAFullWindowIsToldFromTheOutputLimit(t *testing.T) {
	for _, c := range []struct {
		limit, input, output int
		want                 transcript.Finish
	}{
		{0, 3900, 196, transcript.FinishWindowFull},
		{0, 3900, 197, transcript.FinishWindowFull},
		{2000, 9700, 299, transcript.FinishWindowFull},
		{196, 3900, 196, transcript.FinishLength},
		{0, 4096, 4096, transcript.FinishLength}, // the server's own limit
		{0, 700, 8190, transcript.FinishLength},
		{0, 700, 150, transcript.FinishLength},
		{0, 0, 0, transcript.FinishLength},
	} {
		usage := fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, c.input, c.output)
		m, _ := serve(t, revision.Model{MaxTokens: c.limit}, events(delta(`"content":"a"`), finish("length"), usage))
		if got := ask(t, m, model.Request{Messages: []*model.Message{modeltest.User("go")}}).Finish; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
