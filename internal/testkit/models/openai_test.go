//go:build models

package models

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/transcript"
)

const chatAgent = `{apiVersion: api.kagent.dev/v1alpha3, kind: Agent, metadata: {name: ops, namespace: shop}, spec: {harnessRef: {name: plain},
  template: {inline: {modelConfig: {name: chat}, systemPrompt: You operate., tools: [
    {mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [list_pods]}},
    {mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [create_ticket], requireApproval: true}}]}}}}
---
{apiVersion: api.kagent.dev/v1alpha3, kind: Harness, metadata: {name: plain, namespace: shop}, spec: {kagent: {}}}
---
{apiVersion: api.kagent.dev/v1alpha3, kind: RemoteMCPServer, metadata: {name: tools, namespace: shop}, spec: {description: Tools, url: %q}}
---
{apiVersion: api.kagent.dev/v1alpha3, kind: ModelConfig, metadata: {name: chat, namespace: shop},
  spec: {provider: OpenAI, model: scripted, stream: true, openAI: {baseUrl: %q}}}`

func chatScript(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
	reply := scripted.Say(fmt.Sprintf("I see %d messages and %d images.", len(request.Messages), strings.Count(string(request.Body), "data:image/png")))
	switch prompt := request.Prompt(); {
	case len(request.Results()) > 0:
		reply = scripted.Say(transcript.Join(request.Results()[0].Parts))
	case strings.HasPrefix(prompt, "List"):
		reply = scripted.Call("list_pods", `{"namespace":"shop"}`)
	case strings.HasPrefix(prompt, "File"):
		reply = scripted.Call("create_ticket", `{"ticket":{"title":"Checkout"}}`)
	case strings.HasPrefix(prompt, "Fail"):
		reply = &transcript.Reply{Finish: transcript.FinishFiltered}
	}
	reply.Usage = transcript.Usage{Input: 100, CachedInput: 60, Output: 10}
	return reply, ctx.Err()
}

// TestOpenAISDK has OpenAI's Python SDK talk to "bridle serve".
func TestOpenAISDK(t *testing.T) {
	calls := filepath.Join(t.TempDir(), "calls")
	u := newUser(t, fmt.Sprintf(chatAgent, rig.Python(t, "testdata/tools.py", calls)+"/mcp", scripted.New(chatScript).Serve(t)))
	env := append(u.env, "OPENAI_API_KEY=key-of-the-model", "BRIDLE_TOKEN=token-of-the-server")
	url := rig.Start(t, rig.Command(t, u.dir, env, "serve", "-f", "my-agents", "--port", "0")).Await(t, rig.Serving)
	rig.Output(t, exec.Command(rig.PythonProgram(t), "testdata/openai_client.py", url+"/v1", "token-of-the-server"))
	rig.Equal(t, "the calls", string(rig.Value(os.ReadFile(calls))), "list_pods shop\ncreate_ticket Checkout\n")
}
