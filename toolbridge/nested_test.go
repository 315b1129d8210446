package toolbridge_test

import (
	"context"
	"net/http/httptest"
	"testing"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// serveBridle serves a whole Bridle agent, which calls a tool that needs approval and then repeats its result.
func serveBridle(t *testing.T, arguments string) (url string, tools *testmcp.Server) {
	tools = testmcp.Serve(t, nil, testmcp.Echo("write"))
	script := scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if results := r.Results(); len(results) > 0 {
			return scripted.Say(transcript.Join(results[0].Parts)), nil
		}
		return scripted.Call("write", arguments), nil
	})
	rt := runtime.New(snapshot.Dir(t.TempDir()), &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return script, nil }})
	t.Cleanup(rt.Close)
	config := over(entry(tools.URL))
	config.Model, config.HTTPTools[0].Approval.All = &revision.Model{Type: revision.Ollama, Model: "scripted"}, true
	agent, err := revision.New("kagent", "helper", config, nil)
	if err != nil {
		t.Fatal(err)
	}
	handler, err := a2aserver.New(rt, a2aserver.Only(agent), nil)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL, tools
}

// callerOf returns a function that calls the agent at url for a task of ada's.
func callerOf(t *testing.T, url string) func(task string, answers ...toolbridge.Answer) toolbridge.Outcome {
	return func(task string, answers ...toolbridge.Answer) toolbridge.Outcome {
		turn := &toolbridge.Turn{Session: "s", Task: task, Caller: toolbridge.Caller{User: "ada"}}
		return withRemote(t, url).tool("helper").Run(t.Context(), &toolbridge.Call{Turn: turn, Arguments: []byte(hello), Answers: answers})
	}
}

func answerTo(request transcript.Request, approved bool) toolbridge.Answer {
	return toolbridge.Answer{Request: request, Decision: transcript.Decision{ID: request.ID, Approved: approved}}
}

func TestACallThatWasApprovedOnTheRemoteIsNotSaidNotToHaveRun(t *testing.T) {
	url, tools := serveBridle(t, `{"id":1}`)
	call := callerOf(t, url)
	for _, approved := range []bool{true, false} {
		request := call("t").Ask[0]
		check(t, call("another process", answerTo(request, true)).Result, ok, `{"id":1}`)
		check(t, call("t", answerTo(request, approved)).Result, ok, `{"id":1}`)
	}
	rig.Equal(t, "calls", len(tools.Calls()), 2)
}

func TestACallWhoseApprovalTheRemoteRefusesCannotRunLater(t *testing.T) {
	url, tools := serveBridle(t, `{"id":1}`)
	call := callerOf(t, url)
	request := call("t").Ask[0]
	refused := answerTo(request, true)
	refused.Decision.ID = "unknown"
	check(t, call("t", refused).Result, failed, "did not run")
	call("another process", answerTo(request, true))
	rig.Equal(t, "calls", len(tools.Calls()), 0)
}

func TestApprovalInsideARemoteBridle(t *testing.T) {
	const arguments = `{"id":9007199254740993}`
	url, tools := serveBridle(t, arguments)
	call := callerOf(t, url)
	approve := func(asked toolbridge.Outcome) toolbridge.Answer {
		t.Helper()
		if len(asked.Ask) != 1 || asked.Ask[0].Call.Arguments != arguments {
			t.Fatalf("asked %+v", asked)
		}
		return answerTo(asked.Ask[0], true)
	}
	first := approve(call("t1"))
	check(t, call("t1").Result, failed, "did not run") // a second call of the same turn leaves the first one waiting
	check(t, call("t1", first).Result, ok, arguments)

	// The second turn is canceled while it waits. That must not block the third.
	abandoned := approve(call("t2"))
	check(t, call("t3", approve(call("t3"))).Result, ok, arguments)
	if call("t2", abandoned).Result.Status == ok || len(tools.Calls()) != 2 {
		t.Errorf("calls: %v", tools.Calls())
	}
}
