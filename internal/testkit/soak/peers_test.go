//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

const peerManifests = `
apiVersion: api.kagent.dev/v1alpha3
kind: ModelConfig
metadata: {name: model, namespace: soak}
spec: {provider: OpenAI, model: scripted, openAI: {baseUrl: %q}}
---
apiVersion: api.kagent.dev/v1alpha3
kind: RemoteMCPServer
metadata: {name: tools, namespace: soak}
spec: {description: Tools, url: %q, timeout: 10m}
---`

// serveAgent starts a model and an MCP server that outlive every process, and returns a folder of manifests.
func serveAgent(t *testing.T, agent string, script scripted.Script, tools ...testmcp.Tool) string {
	t.Helper()
	model := scripted.New(script)
	model.Forget = true
	server := testmcp.Serve(t, &testmcp.Options{NoRecord: true}, tools...)
	dir := t.TempDir()
	manifests := fmt.Sprintf(peerManifests, model.Serve(t), server.URL) + agent
	rig.Must(t, os.WriteFile(filepath.Join(dir, "agent.yaml"), []byte(manifests), 0o600))
	return dir
}

const plainAgent = `
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: agent, namespace: soak}
spec:
  harness: {workload: {}, kagent: {}}
  template:
    description: Does as it is told
    modelConfig: {name: model}
    systemPrompt: Do as you are told.
    tools:
      - mcp: {server: {kind: RemoteMCPServer, name: tools}}
`

// A puppet is an agent whose model does what a message spells out. "call fetch 5 then hold 0" calls two tools in turn;
// a JSON object may stand for the number.
// "write 5" answers with five bytes, and "stall" never. Any other answer counts what the model was sent.
//
// The tool fetch returns that many bytes, nap takes half a second, and hold returns once the test releases it.
type puppet struct {
	launch
	fetches, holds, naps atomic.Int64
	release              func()
}

func newPuppet(t *testing.T, s store, env ...string) *puppet {
	t.Helper()
	released := make(chan struct{})
	p := &puppet{launch: launch{store: s, env: env}, release: sync.OnceFunc(func() { close(released) })}
	p.manifests = serveAgent(t, plainAgent, obey,
		testmcp.Tool{Name: "fetch", Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
			p.fetches.Add(1)
			var asked struct{ Bytes int }
			err := json.Unmarshal(arguments, &asked)
			return filler(asked.Bytes), err
		}},
		testmcp.Tool{Name: "nap", Run: func(context.Context, json.RawMessage) (string, error) {
			p.naps.Add(1)
			time.Sleep(500 * time.Millisecond)
			return "rested", nil
		}},
		testmcp.Tool{Name: "hold", Run: func(context.Context, json.RawMessage) (string, error) {
			p.holds.Add(1)
			<-released
			return "released", nil
		}})
	t.Cleanup(p.release)
	return p
}

func obey(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
	var bytes, step, users int
	for _, m := range request.Messages {
		if m.User != nil {
			users, step = users+1, 0
		} else if m.Result != nil {
			step++
		}
	}
	prompt := request.Prompt()
	if prompt == "stall" {
		<-ctx.Done()
	}
	reply := scripted.Say(fmt.Sprintf("message %d has %d bytes", users, len(prompt)))
	if calls, ok := strings.CutPrefix(prompt, "call "); ok {
		if steps := strings.Split(calls, " then "); step < len(steps) {
			name, arguments, _ := strings.Cut(steps[step], " ")
			if !strings.HasPrefix(arguments, "{") {
				arguments = `{"bytes":` + arguments + `}`
			}
			reply = scripted.Call(name, arguments)
			reply.Usage.Input = tokensPerCall
			return reply, nil
		}
		reply.Text += "; the tool said " + transcript.Join(request.Results()[0].Parts)
	} else if _, err := fmt.Sscanf(prompt[:min(len(prompt), 30)], "write %d", &bytes); err == nil {
		reply.Text = strings.Repeat("x", bytes)
	}
	return reply, nil
}

const tokensPerCall = 100_000

// filler returns text like a log's, some of which JSON must escape.
func filler(bytes int) string {
	const line = `level=info msg="pod is ready" pod=web-7d4b9 restarts=0` + "\n"
	return strings.Repeat(line, bytes/len(line)+1)[:bytes]
}

func (p *puppet) awaitHolds(t *testing.T, count int) {
	t.Helper()
	rig.Eventually(t, "the tool is called", func() bool { return p.holds.Load() >= int64(count) })
}
