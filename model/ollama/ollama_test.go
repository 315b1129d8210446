package ollama_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/ollama"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func sent(t *testing.T, options map[string]string, request model.Request) modeltest.Received {
	t.Helper()
	server := modeltest.Serve(t, providertest.Ollama(modeltest.Answer{}, false))
	// The address is given as people do: without a scheme, and with the path of the OpenAI routes.
	m, err := ollama.New(&revision.Model{Model: "m", BaseURL: strings.TrimPrefix(server.URL, "http://") + "/v1/", Options: options}, nil)
	if err == nil {
		_, err = m.Generate(t.Context(), &request, nil)
	}
	if err != nil || server.Last().URL.Path != "/api/chat" {
		t.Fatalf("got %v; sent %v", err, server.Requests())
	}
	return server.Last()
}

func TestOptionsGetTheirTypes(t *testing.T) {
	got := sent(t, map[string]string{
		"num_ctx": "16384", "temperature": "0", "top_p": " .5", "seed": "-1", "use_mmap": "False", "stop": "42",
		"unknown": "inf", "think": "high", "keep_alive": "-1",
	}, model.Request{})
	const want = `{"model":"m","options":{"num_ctx":16384,"seed":-1,"stop":["42"],"temperature":0,"top_p":0.5,"unknown":"inf","use_mmap":false},` +
		`"think":"high","keep_alive":-1,"truncate":false,"shift":false,"messages":[],"stream":false}`
	if got.Body != want {
		t.Errorf("sent %s", got.Body)
	}
	if stop := sent(t, map[string]string{"stop": `["a","b"]`}, model.Request{}).Get("options.stop").Raw; stop != `["a","b"]` {
		t.Errorf("sent %s", stop)
	}
}

func TestTextAndCallsAreOneMessage(t *testing.T) {
	reply := &transcript.Reply{Text: "so", Calls: []transcript.Call{{ID: "1", Name: "f", Arguments: `{"n":1}`}, {ID: "2", Name: "g"}}}
	const want = `[{"role":"assistant","content":"so","tool_calls":[{"id":"1","function":{"name":"f","arguments":{"n":1}}},{"id":"2","function":{"name":"g","arguments":{}}}]},` +
		`{"role":"tool","tool_name":"f","tool_call_id":"1","content":""},{"role":"tool","tool_name":"g","tool_call_id":"2","content":""}]`
	if got := sent(t, nil, model.Request{Messages: modeltest.Step(reply)}).Get("messages").Raw; got != want {
		t.Errorf("sent %s", got)
	}
}

func TestSchemasSurviveOllamasParser(t *testing.T) {
	schema := transcript.JSON(`{"properties":{"any":true,"pod":{"$ref":"#/$defs/pod"}},"$defs":{"pod":{"type":"string"}}}`)
	got := sent(t, nil, model.Request{Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "f", Schema: schema}}}})
	if properties := got.Get("tools.0.function.parameters.properties").Raw; properties != `{"any":{},"pod":{"type":"string"}}` {
		t.Errorf("sent %s", properties)
	}
}

func TestTheWindowComesFromTheModel(t *testing.T) {
	const info = `"model_info":{"general.architecture":"qwen3","qwen3.context_length":%d}`
	cut := providertest.Ollama(modeltest.Answer{Finish: transcript.FinishLength, Usage: transcript.Usage{Input: 9, Output: 50}}, false)
	for _, c := range []struct {
		show   modeltest.Response
		window int64
		finish transcript.Finish
	}{
		{modeltest.JSON(200, fmt.Sprintf("{"+info+"}", 8192)), 8192, transcript.FinishWindowFull},
		{modeltest.JSON(200, fmt.Sprintf("{"+info+"}", 262144)), 32768, transcript.FinishWindowFull},
		{modeltest.JSON(200, fmt.Sprintf(`{"parameters":"num_ctx   65536\nnum_predict  50",`+info+"}", 262144)), 65536, transcript.FinishLength},
		{modeltest.JSON(404, "404 page not found"), 0, transcript.FinishWindowFull},
	} {
		server := modeltest.Serve(t, c.show, cut)
		m := rig.Value(ollama.New(&revision.Model{Model: "qwen3", BaseURL: server.URL}, nil))
		for range 2 {
			rig.Equal(t, "the finish", rig.Value(m.Generate(t.Context(), &model.Request{}, nil)).Finish, c.finish)
		}
		rig.Equal(t, "num_ctx", server.Last().Get("options.num_ctx").Int(), c.window)
		rig.Equal(t, "requests", len(server.Requests()), 3)
	}
}

func TestEmbeddings(t *testing.T) {
	server := modeltest.Serve(t, modeltest.JSON(http.StatusOK, `{"embeddings":[[0.5,1],[2,3]]}`))
	embedder, err := ollama.NewEmbedder(&revision.Model{Model: "m", BaseURL: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	vectors, err := embedder.Embed(t.Context(), []string{"a", "b"}, 2, "")
	if got := server.Last(); err != nil || vectors[1][1] != 3 || got.URL.Path != "/api/embed" || got.Body != `{"model":"m","input":["a","b"],"dimensions":2}` {
		t.Errorf("got %v, %v; sent %v", vectors, err, got)
	}
}
