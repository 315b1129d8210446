//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
)

var oneQuickRetry = []string{"BRIDLE_MODEL_RETRIES=1", "BRIDLE_MODEL_BACKOFF=10ms"}

const retryNotice = "(status 503); trying again in"

func TestACallerSeesTheRetryAndTheSameFailure(t *testing.T) {
	t.Parallel()
	p := newPeers(t)
	failure := "of ModelConfig kagent/default-model-config at " + p.model
	url := p.serve(t, p.command(t, oneQuickRetry, "serve", "-f", "agents", "--port", "0"))
	for _, args := range [][]string{{"run", "-f", "agents"}, {"invoke", url}} {
		output, _ := p.command(t, oneQuickRetry, append(args, "--task", "outage")...).CombinedOutput() // it fails
		rig.Contains(t, string(output), retryNotice, failure, "the model is down", "send the message again later")
	}
	e := connect(t, &mcp.StreamableClientTransport{Endpoint: url + "/mcp"}, olderMCP, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
			_ = p.note("progress", request.Params.Message) // a failure shows as a missing note
		},
	})
	e.ask("helper", "outage", "", "failed", failure)
	p.await(t, "progress", regexp.QuoteMeta(retryNotice))
}

func TestUnderKagentARetryIsInTheStreamAndNotInTheTask(t *testing.T) {
	r := newReleased(t)
	r.env = append(r.env, oneQuickRetry...)
	r.env = append(r.env, "BRIDLE_FALLBACK_MODEL=openai/m", "BRIDLE_FALLBACK_URL="+r.model, "BRIDLE_FALLBACK_API_KEY=spare")
	r.publish("", "")
	r.open()
	var notice string
	for event, err := range r.gateway.Stream(t.Context(), a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("outage"))) {
		rig.Must(t, err)
		if text, ok := event.Meta()[a2awire.KeyRetry].(string); ok {
			notice = text
		}
	}
	rig.Contains(t, notice, retryNotice)
	task, err := r.gateway.Session.Settled(t.Context(), r.gateway.Session.Last().ID)
	rig.Must(t, err)
	rig.Equal(t, "the answer", a2awire.Answer(task), "the spare answers")
	stored, err := json.Marshal(task)
	rig.Must(t, err)
	rig.Equal(t, "the notice is stored", bytes.Contains(stored, []byte("trying again")), false)
}
