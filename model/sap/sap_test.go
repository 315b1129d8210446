package sap_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/bridle/bridle/model"
	bt "github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/model/sap"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A core is the token service and the list of deployments.
type core struct {
	mu       sync.Mutex
	asked    []string
	deployed string
}

func (c *core) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = append(c.asked, r.URL.Path+" "+r.Header.Get("AI-Resource-Group")+r.Header.Get("X-Team"))
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.URL.Path == "/v2/lm/deployments":
		entry := `{"scenarioId":%q,"status":%q,"createdAt":"202%d-01-01T00:00:00Z","deploymentUrl":"%s/%s"}`
		fmt.Fprintf(w, `{"resources":[`+entry+","+entry+","+entry+","+entry+"]}",
			"orchestration", "RUNNING", 5, c.deployed, "newest", "orchestration", "RUNNING", 4, c.deployed, "older",
			"orchestration", "STOPPED", 6, c.deployed, "stopped", "foundation-models", "RUNNING", 7, c.deployed, "other")
	case r.FormValue("grant_type") == "client_credentials" && r.FormValue("client_id") == "sb-1!b2|aicore" && r.FormValue("client_secret") == "s$=":
		fmt.Fprintf(w, `{"access_token":"token%d","expires_in":43199}`, len(c.asked))
	default:
		http.Error(w, `{"error":"invalid_client"}`, http.StatusBadRequest)
	}
}

func start(t *testing.T, secret string, responses ...modeltest.Response) (*bt.Peer, *core) {
	c := &core{}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return bt.Start(t, adapter(), func(cfg *revision.Model) {
		c.deployed, cfg.BaseURL, cfg.AuthURL = cfg.BaseURL, server.URL+"/v2/", server.URL+"/oauth/token"
		cfg.APIKey, cfg.ClientID, cfg.ClientSecret, cfg.ResourceGroup = "", "sb-1!b2|aicore", secret, "team"
		cfg.Headers, cfg.Temperature = map[string]string{"X-Team": "+header"}, new(0.0)
	}, responses...), c
}

func TestTokenAndDeploymentAreKeptUntilRefused(t *testing.T) {
	ok := bt.OK(adapter())
	p, c := start(t, "s$=\n", ok, ok, modeltest.JSON(http.StatusUnauthorized, `{}`), ok)
	lookup := []string{"/oauth/token ", "/v2/lm/deployments team+header"}
	for i, token := range []string{"token1", "token1", "token3"} {
		sent := p.Sent(model.Request{})
		if sent.URL.Path != "/newest/v2/completion" || sent.Header.Get("Authorization") != "Bearer "+token || sent.Header.Get("AI-Resource-Group") != "team" ||
			!slices.Equal(c.asked, slices.Repeat(lookup, 1+i/2)) {
			t.Errorf("request %d: sent %v after %q", i, sent, c.asked)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	p, _ := start(t, "wrong")
	_, err := p.Try(model.Request{})
	bt.Fails(t, err, "signing in to SAP AI Core: invalid_client")
	if errors.Is(err, model.ErrRejected) {
		t.Error("a wrong secret is blamed on the conversation")
	}
	p, _ = start(t, "")
	_, err = p.Try(model.Request{})
	bt.Fails(t, err, "SAP_AI_CORE_CLIENT_SECRET")

	empty := httptest.NewServer(modeltest.JSON(http.StatusOK, `{"count":0,"resources":[]}`))
	defer empty.Close()
	_, err = bt.Start(t, adapter(), func(cfg *revision.Model) { cfg.BaseURL = empty.URL }).Try(model.Request{})
	bt.Fails(t, err, `"default" of SAP AI Core has no running deployment`)
	_, err = sap.New(&revision.Model{Model: "m"}, nil)
	bt.Fails(t, err, "base_url")
}

// https://github.com/SAP/ai-sdk-js/pull/1967
func TestTextIsNeverReadAsATemplate(t *testing.T) {
	p, _ := start(t, "s$=")
	chart := transcript.Part{Text: "image: {{ .Values.image }} {{?x}}"}
	sent := p.Sent(model.Request{System: "{% s %}", Tools: bt.Tools(), Output: transcript.JSON(bt.Schema), Messages: bt.After(bt.Calls("a"), chart)})
	bt.SameJSON(t, sent.Body, `{
		"messages_history":[{"role":"system","content":"{% s %}"},{"role":"user","content":"go"},
			{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"get_pod","arguments":"{\"name\":\"web\"}"}}]}],
		"placeholder_values":{"text0":"image: {{ .Values.image }} {{?x}}"},
		"config":{"stream":{"enabled":false},"modules":{"prompt_templating":{"model":{"name":"m","params":{"temperature":0}},"prompt":{
			"template":[{"role":"tool","tool_call_id":"a","content":"{{?text0}}"}],
			"tools":[{"type":"function","function":{"name":"get_pod","description":"Gets a pod.","parameters":`+bt.Schema+`}}],
			"response_format":{"type":"json_schema","json_schema":{"name":"output","schema":`+bt.Schema+`}}}}}}}`)

	sent = p.Sent(model.Request{Messages: []*model.Message{{User: []transcript.Part{chart, modeltest.PNG("a"), {Text: "plain"}, chart}}}})
	bt.SameJSON(t, sent.Get(template+".0.content.#.text").Raw, `["{{?text0}}","plain","{{?text2}}"]`)
	if sent.Get("placeholder_values.text2").Str != chart.Text {
		t.Errorf("sent %s", sent.Body)
	}
}

func TestEmbeddings(t *testing.T) {
	server := modeltest.Serve(t, modeltest.JSON(http.StatusOK, `{"request_id":"r","final_result":{"object":"list","data":[
		{"object":"embedding","index":1,"embedding":[2]},{"object":"embedding","index":0,"embedding":[1]}]}}`))
	api := httptest.NewServer(&core{deployed: server.URL})
	t.Cleanup(api.Close)
	embedder, err := providers.NewEmbedder(&revision.Model{Type: revision.SAPAICore, Model: "e", BaseURL: api.URL, APIKey: "key"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	vectors, err := embedder.Embed(t.Context(), []string{"a", "b"}, 768, "")
	if err != nil || !reflect.DeepEqual(vectors, [][]float32{{1}, {2}}) || server.Last().URL.Path != "/newest/v2/embeddings" {
		t.Fatalf("got %v, %v for %v", vectors, err, server.Requests())
	}
	bt.SameJSON(t, server.Last().Body, `{"config":{"modules":{"embeddings":{"model":{"name":"e"}}}},"input":{"text":["a","b"]}}`)
}
