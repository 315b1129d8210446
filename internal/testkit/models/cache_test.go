//go:build models

package models

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/openai"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const claudeGateway = `
model_list:
  - model_name: claude
    litellm_params: {model: anthropic/%s, api_base: %q, api_key: none}
general_settings: {master_key: %s}
`

func TestClaudeIsCachedBehindLiteLLM(t *testing.T) {
	var cache providertest.ClaudeCache
	claude := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := rig.Value(io.ReadAll(r.Body))
		answer := modeltest.Answer{Text: []string{"ok"}, Usage: rig.Value(cache.Count(body))}
		providertest.Anthropic(answer, false).ServeHTTP(w, r)
	}))
	t.Cleanup(claude.Close)
	gateway := rig.LiteLLM(t, fmt.Sprintf(claudeGateway, modelnames.Claude, claude.URL, gatewayKey))
	m := rig.Value(openai.New(&revision.Model{Type: revision.OpenAI, Model: "claude", BaseURL: gateway + "/v1", APIKey: gatewayKey}, nil))

	request := &model.Request{
		System: strings.Repeat("Be brief. ", 500), Messages: []*model.Message{modeltest.User("go")},
		Tools: &model.Tools{Specs: []*transcript.ToolSpec{{Name: "get_pod", Schema: []byte(`{"type":"object"}`)}}},
	}
	cached := 0
	for step, calls := range []int{1, 30, 0, 2, 0} {
		usage := rig.Value(m.Generate(t.Context(), request, func(model.Delta) {})).Usage
		rig.Equal(t, fmt.Sprint("tokens read in step ", step), usage.CachedInput, cached)
		rig.Equal(t, fmt.Sprint("tokens written in step ", step), usage.CacheWrite, usage.Input-cached)
		cached = usage.Input

		reply := &transcript.Reply{Text: "so"}
		request.Messages = append(request.Messages, &model.Message{Reply: reply})
		for i := range calls {
			call := transcript.Call{ID: fmt.Sprint("call_", step, "_", i), Name: "get_pod", Arguments: "{}"}
			reply.Calls = append(reply.Calls, call)
			result := &transcript.Result{CallID: call.ID, Name: call.Name, Status: transcript.StatusOK, Parts: transcript.Text("running")}
			request.Messages = append(request.Messages, &model.Message{Result: result})
		}
		if calls == 0 {
			request.Messages = append(request.Messages, modeltest.User("and now?"))
		}
	}
}
