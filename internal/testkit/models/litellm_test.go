//go:build models

package models

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

const gatewayKey = "sk-key-of-the-test-gateway"

// The models speak only chat completions, so LiteLLM translates the other formats.
const gatewayConfig = `
model_list:
  - model_name: swarm
    litellm_params: {model: hosted_vllm/scripted, api_base: %[1]q, use_chat_completions_api: true}
  - model_name: flaky
    litellm_params: {model: hosted_vllm/scripted, api_base: %[2]q, use_chat_completions_api: true}
  - model_name: minilm
    litellm_params: {model: ollama/minilm, api_base: %[3]q}
  - model_name: minilm-v1
    litellm_params: {model: openai/minilm, api_base: "%[3]s/v1", api_key: none}
mcp_servers:
  shop: {url: "%[4]s/mcp", transport: http}
general_settings: {master_key: %[5]s}
router_settings: {num_retries: 0, disable_cooldowns: true}
`

// swarmScript plays all three agents. Each answers with its tools' results, so the last answer shows what came through.
func swarmScript(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	var results []string
	for _, result := range request.Results() {
		results = append(results, transcript.Join(result.Parts))
	}
	switch {
	case results != nil:
		return scripted.Say(strings.Join(results, "\n")), nil
	case strings.Contains(request.System, "You read."):
		return scripted.Call("shop-list_pods", `{"namespace":"店"}`, "shop-get_pod_logs", `{"pod":"checkout-7d9f"}`, "shop-get_pod_logs", `{"pod":"gone"}`), nil
	case strings.Contains(request.System, "You file."):
		return scripted.Call("shop-create_ticket", `{"ticket":{"title":"Checkout 失敗"}}`), nil
	case strings.Contains(request.Prompt(), "ticket"):
		return scripted.Call("tickets", `{"request":"File it."}`), nil
	}
	return scripted.Call("cluster", `{"request":"Look."}`), nil
}

// flakyScript refuses a history that holds two long messages, and fails once for each message that asks for it.
func flakyScript() scripted.Script {
	var seen sync.Map
	return func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		_, again := seen.LoadOrStore(request.Prompt(), true)
		switch {
		case len(request.Text()) > 15_000:
			return nil, &model.ProviderError{Status: 400, Message: "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens."}
		case !again && strings.HasPrefix(request.Prompt(), "Break"):
			return scripted.Say("Half an "), errors.New("the model crashed")
		case !again && strings.HasPrefix(request.Prompt(), "Throttle"):
			return nil, &model.ProviderError{Status: 429, Message: "Rate limit reached"}
		case request.Output != nil, strings.Contains(request.System, `"pods"`): // Messages has the schema in the prompt
			return scripted.Say(`{"pods":7}`), nil
		}
		return &transcript.Reply{Reasoning: "Let me see.", Text: "Noted."}, nil
	}
}

func TestLiteLLM(t *testing.T) {
	calls := filepath.Join(t.TempDir(), "calls")
	tools, swarm := rig.Python(t, "testdata/tools.py", calls), scripted.New(swarmScript)
	gateway := rig.LiteLLM(t, fmt.Sprintf(gatewayConfig,
		swarm.Serve(t), scripted.New(flakyScript()).Serve(t), rig.TrainedOllama(t, embeddingModel), tools, gatewayKey))
	server := func(url, key string) string {
		return fmt.Sprintf(`{apiVersion: api.kagent.dev/v1alpha3, kind: RemoteMCPServer, metadata: {name: tools},
  spec: {description: Tools, url: %q, headersFrom: [{name: Authorization, value: Bearer %s}]}}`, url, key)
	}
	newSwarm := func(t *testing.T, spec, path string, manifests ...string) *user {
		u := newUser(t, append(manifests, modelConfig("chat", spec))...)
		u.env = append(u.env, "OPENAI_API_KEY="+gatewayKey, "ANTHROPIC_API_KEY="+gatewayKey, "BRIDLE_MAX_STEPS=20", "BRIDLE_MODEL_BACKOFF=10ms")
		u.flags = []string{"--session", "s", "--url", "chat=" + gateway + path}
		return u
	}
	runSwarm := func(t *testing.T, u *user) {
		rig.Must(t, os.WriteFile(calls, nil, 0o600))
		ran := func(call string) int { return strings.Count(string(rig.Value(os.ReadFile(calls))), call+"\n") }
		rig.Contains(t, u.answer("--task", "Why is checkout down?"), "失敗", "payments-66a1", "FATAL password", "there is no pod gone")
		rig.Equal(t, "the state", u.run("--task", "File a ticket.").Get("state").Str, "waiting")
		rig.Equal(t, "tickets before the approval", ran("create_ticket Checkout 失敗"), 0)
		rig.Contains(t, u.answer("--approve"), "OPS-101")
		for _, call := range []string{"list_pods 店", "get_pod_logs checkout-7d9f", "get_pod_logs gone", "create_ticket Checkout 失敗"} {
			rig.Equal(t, "runs of "+call, ran(call), 1)
		}
	}

	for _, format := range []struct{ name, spec, path string }{
		{"chat completions", "provider: OpenAI", "/v1"},
		{"Responses", "provider: OpenAI, openAI: {apiFormat: responses}", "/v1"},
		{"Messages", "provider: Anthropic", ""},
	} {
		for _, stream := range []string{"false", "true"} {
			t.Run(format.name+"/stream "+stream, func(t *testing.T) {
				spec := format.spec + ", stream: " + stream
				runSwarm(t, newSwarm(t, spec+", model: swarm", format.path, testdata("swarm.yaml"), server(gateway+"/mcp", gatewayKey)))

				flaky := func(agent string) *user {
					u := newSwarm(t, spec+", model: flaky", format.path, testdata("agents.yaml"))
					u.flags = append(u.flags, "--agent", agent)
					return u
				}
				u, long := flaky("talker"), strings.Repeat("A long message. ", 600)
				for _, message := range []string{"Break in " + t.Name(), "Throttle in " + t.Name(), long, long} {
					turn := u.run("--task", message)
					rig.Equal(t, fmt.Sprintf("the answer to %.10q in %s", message, turn), turn.Get("answer").Str, "Noted.")
				}
				turn := flaky("counter").run("--task", "Count.")
				rig.Equal(t, "the output in "+turn.Raw, turn.Get("output.pods").Int(), 7)
			})
		}
	}
	// Without a database, LiteLLM answers a wrong key with a 400, as it would a message that it cannot take.
	t.Run("a wrong key costs no history", func(t *testing.T) {
		u := newSwarm(t, "provider: OpenAI, model: swarm", "/v1", testdata("swarm.yaml"), server(gateway+"/mcp", gatewayKey))
		u.answer("--task", "First message.")
		right := u.env
		u.env = append(slices.Clone(right), "OPENAI_API_KEY=sk-some-other-key")
		for _, message := range []string{"Second message.", "Third message."} {
			turn := u.run("--task", message)
			rig.Contains(t, turn.Get("error").Str, "OPENAI_API_KEY")
		}
		u.env = right
		before := len(swarm.Requests())
		u.answer("--task", "Fourth message.")
		rig.Contains(t, swarm.Requests()[before].Text(), "First message.", "Second message.", "Third message.")
	})
	for _, name := range []string{"minilm", "minilm-v1"} {
		t.Run("memory on "+name, func(t *testing.T) {
			m := newMemory(t, "provider: OpenAI, model: "+name, gateway+"/v1")
			m.env = append(m.env, "OPENAI_API_KEY="+gatewayKey)
			m.save(facts[0].fact)
			rig.Equal(t, "what is recalled", m.recall(facts[0].question), facts[0].fact)
		})
	}
	t.Run("the Python server alone", func(t *testing.T) {
		direct := scripted.New(func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
			reply, err := swarmScript(ctx, request)
			for i := range reply.Calls {
				reply.Calls[i].Name = strings.TrimPrefix(reply.Calls[i].Name, "shop-")
			}
			return reply, err
		})
		u := newUser(t, strings.ReplaceAll(testdata("swarm.yaml"), "shop-", ""), server(tools+"/mcp", "none"), modelConfig("chat", "provider: OpenAI, model: scripted"))
		u.flags = []string{"--session", "s", "--url", "chat=" + direct.Serve(t)}
		runSwarm(t, u)
	})
}
