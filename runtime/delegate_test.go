package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

func countMessages(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
	return scripted.Say(fmt.Sprintf("%s saw %d", r.Prompt(), len(r.Messages))), nil
}

func TestSubagentRemembersWithinASessionOnly(t *testing.T) {
	w := newWorld(t, byAgent(map[string]scripted.Script{
		"":       callsThenSays("keeper", `{"request":"a"}`, "keeper", `{"request":"b"}`, "loner", `{"request":"c"}`),
		"keeper": countMessages, "loner": countMessages,
	}))
	w.addChild("keeper")
	w.addChild("loner").Isolated = true
	const first = "ok: a saw 1 | ok: b saw 3 | ok: c saw 1"
	equal(t, w.complete(w.session(), "one").Answer(), first)
	equal(t, w.complete(w.session(), "two").Answer(), "ok: a saw 5 | ok: b saw 7 | ok: c saw 1")
	equal(t, w.complete(w.runtime().Session(runtime.Ref{Agent: ref.Agent}), "one").Answer(), first)
}

func TestSubagentStepsAreVisible(t *testing.T) {
	w := newWorld(t, byAgent(map[string]scripted.Script{
		"": callsThenSays("worker", `{"request":"look"}`),
		"worker": func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
			reply, err := callsThenSays("echo", `{}`)(ctx, r)
			reply.Usage = transcript.Usage{Reasoning: 7}
			return reply, err
		},
	}), testmcp.Echo("echo"))
	w.addChild("worker")
	s := w.session()
	turn := w.complete(s, "go")
	equal(t, turn.Usage().Reasoning, 14)
	call := turn.Tree()[0].Calls[0]
	equal(t, call.Delegated.Request, "look")
	equal(t, call.Steps[0].Calls[0].Result.Name, "echo")

	// Each request can be rebuilt from the store alone.
	sent := w.model.Requests()
	for _, entry := range turn.Entries {
		if entry.Reply != nil {
			request, _, err := w.session().Request(t.Context(), entry.Index)
			equal(t, err, nil)
			rebuilt := &scripted.Request{Request: *request}
			equal(t, rebuilt.System+rebuilt.Agent+rebuilt.Text(), sent[0].System+sent[0].Agent+sent[0].Text())
			equal(t, strings.Join(rebuilt.ToolNames(), " "), strings.Join(sent[0].ToolNames(), " "))
			sent = sent[1:]
		}
	}
	equal(t, len(sent), 0)
}

func TestSubagentFailureReachesTheParent(t *testing.T) {
	w := newWorld(t, byAgent(map[string]scripted.Script{
		"": callsThenSays("worker", `{"request":"go"}`, "worker", `{"task":"go"}`),
		"worker": func(context.Context, *scripted.Request) (*transcript.Reply, error) {
			return nil, errors.New("no capacity")
		},
	}))
	w.addChild("worker")
	contains(t, w.complete(w.session(), "go").Answer(), "error: The agent worker failed: model scripted failed: no capacity", `needs the argument "request"`)
}

func TestDelegationDepthIsLimited(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	child := w.addChild("child")
	child.SubAgents = append(child.SubAgents, agentConfig("grandchild", ""))
	w.opts.Limits.Depth = 1
	_, err := w.try(w.session(), say("go"))
	contains(t, fmt.Sprint(err), "child/grandchild", "depth limit of 1")
}
