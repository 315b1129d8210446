package host_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// withTool returns options and their manifests, whose agent calls a server's tool and repeats its result.
func withTool(t *testing.T, result string) (*host.Options, string) {
	server := testmcp.Serve(t, nil, testmcp.Fixed("wipe", result))
	text := strings.Replace(manifests, "systemMessage: Be brief.", `systemMessageFrom: {type: ConfigMap, name: prompts, key: p}, promptTemplate: {},
    tools: [{type: McpServer, mcpServer: {name: s, kind: RemoteMCPServer}}]`, 1) + `---
{apiVersion: kagent.dev/v1alpha2, kind: RemoteMCPServer, metadata: {name: s}, spec: {description: d, url: "` + server.URL + `"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: prompts}, data: {p: "Be brief."}}
`
	opts := options(t)
	write(t, opts.Manifests[0], text)
	opts.Models = func(*revision.Model) (model.Model, error) {
		return scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
			if results := r.Results(); len(results) > 0 {
				return scripted.Say(transcript.Join(results[0].Parts)), nil
			}
			return &transcript.Reply{Calls: []transcript.Call{{Name: "wipe", Arguments: "{}"}}}, nil
		}), nil
	}
	return opts, text
}

func ask(t *testing.T, h *host.Host, session string) *transcript.Turn {
	t.Helper()
	agent := h.Agent("kagent/helper")
	turn, err := runtime.Collect(h.Session(runtime.Ref{Agent: agent.ID(), ID: session}).Turn(t.Context(), agent, runtime.Input{Parts: transcript.Text("go")}))
	rig.Must(t, err)
	return turn
}

func TestABrokenEditThatMayWithdrawAuthorityMakesCallsAsk(t *testing.T) {
	opts, text := withTool(t, "wiped")
	h := start(t, opts)
	reloads := make(chan map[string]error, 2)
	go h.Watch(t.Context(), func(failures map[string]error) { reloads <- failures })
	for _, step := range []struct {
		name   string
		edits  []string
		failed int
		want   transcript.State
	}{
		{"a deleted server", []string{"metadata: {name: s}", "metadata: {name: other}"}, 1, transcript.Waiting},
		{"typos in the prompt and model", []string{"Be brief.", "{{ .Nme", "modelConfig: local", "modelConfig: locl"}, 1, transcript.Completed},
		{"a misspelled gate", []string{"{name: s, kind", "{requiresApproval: [wipe], name: s, kind"}, 1, transcript.Waiting},
		{"a gate and a typo", []string{"{name: s, kind", "{requireApproval: [wipe], name: s, kind", "Be brief.", "{{ .Nme"}, 1, transcript.Waiting},
		{"mended", nil, 0, transcript.Completed},
		{"a missing file", nil, 1, transcript.Waiting},
	} {
		if step.name == "a missing file" {
			rig.Must(t, os.Remove(opts.Manifests[0]))
		} else {
			write(t, opts.Manifests[0], strings.NewReplacer(step.edits...).Replace(text))
		}
		rig.Equal(t, step.name+": failures", len(<-reloads), step.failed)
		rig.Equal(t, step.name, ask(t, h, step.name).State(), step.want)
		if t.Failed() {
			return
		}
	}
}

func TestEveryKeyOfTheProcessIsRedacted(t *testing.T) {
	opts, text := withTool(t, "the-token-1 the-s3-key-1 the-secret-1 the-otlp-key-1 the-others-key-1 kept")
	t.Setenv("BRIDLE_SECRET_UNUSED_KEY", "the-secret-1")
	opts.Serving.Token = "the-token-1"
	opts.Env = revision.MapEnv(map[string]string{
		"AWS_SECRET_ACCESS_KEY": "the-s3-key-1", "BRIDLE_SECRET_UNUSED_KEY": "the-secret-1", "OTEL_EXPORTER_OTLP_HEADERS": "env=kept,x-api-key=the-otlp-key-1",
	})
	write(t, opts.Manifests[0], text+`---
{apiVersion: v1, kind: Secret, metadata: {name: llm}, stringData: {key: the-others-key-1}}
---
{apiVersion: kagent.dev/v1alpha2, kind: ModelConfig, metadata: {name: keyed}, spec: {provider: OpenAI, model: m, apiKeySecret: llm, apiKeySecretKey: key}}
---
{apiVersion: kagent.dev/v1alpha2, kind: Agent, metadata: {name: other}, spec: {type: Declarative, declarative: {modelConfig: keyed, systemMessage: Hi.}}}
`)
	rig.Equal(t, "the result", ask(t, start(t, opts), "s").Answer(), strings.Repeat("[redacted] ", 5)+"kept")
}
