package runtime_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// lastProcess is the one, counted from 0, in which a turn that never gets a reply has its last attempt.
const lastProcess = 5

var otherRef = runtime.Ref{Agent: ref.Agent, ID: "other", User: ref.User}

func TestALastAttemptMakesWayOnceItHasAReply(t *testing.T) {
	var m *mortal
	var w *world
	var process int
	var besideErr error
	w = newWorld(t, scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		m.dead.Store(process < lastProcess)
		if r.Prompt() == "slow" && len(r.Results()) == 0 {
			return scripted.Call("slow", "{}"), nil
		}
		return scripted.Say("done"), nil
	}), testmcp.Tool{Name: "slow", Run: func(context.Context, json.RawMessage) (string, error) {
		_, besideErr = runtime.Collect(m.rt.Session(otherRef).Resume(t.Context(), w.revision(), runtime.Input{}))
		return "ran", nil
	}})
	for session, prompt := range map[runtime.Ref]string{ref: "slow", otherRef: "quick"} {
		m = w.mortal(nil)
		_, err := w.try(m.rt.Session(session), say(prompt))
		for range lastProcess - 1 {
			isError(t, err, errInjected)
			m = w.mortal(nil)
			_, err = runtime.Collect(m.rt.Session(session).Resume(t.Context(), w.revision(), runtime.Input{}))
		}
	}
	m, process = w.mortal(nil), lastProcess
	equal(t, must(w.resume(m, runtime.Input{})).Answer(), "done")
	isError(t, besideErr, nil)
	equal(t, must(m.rt.Session(otherRef).UpTo(t.Context(), runtime.Latest)).State(), transcript.Completed)
}

func TestALastAttemptLetsInTheTaskThatItWaitsFor(t *testing.T) {
	var m *mortal
	var process int
	var calleeErr error
	w := newWorld(t, scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if r.Prompt() == "work" {
			m.dead.Store(process < lastProcess)
		} else if len(r.Results()) == 0 {
			return scripted.Call("far", "{}"), nil
		}
		return scripted.Say("done"), nil
	}))
	// far is a remote agent that the same process serves.
	far := &toolbridge.Tool{Spec: &transcript.ToolSpec{Name: "far"}}
	far.Run = func(ctx context.Context, call *toolbridge.Call) toolbridge.Outcome {
		for event := range m.rt.Session(otherRef).Turn(ctx, w.revision(), say("work")) {
			if event.Entry != nil && event.Entry.Started != nil {
				call.Accepted(event.Entry.Started.TaskID)
				rig.Eventually(t, "the task's id is stored", func() bool {
					return slices.ContainsFunc(must(w.session().Entries(ctx)), func(e *transcript.Entry) bool { return e.Beat != nil && e.Beat.Remote != nil })
				})
			}
		}
		return toolbridge.Outcome{}
	}
	far.Rejoin = func(ctx context.Context, _ *toolbridge.Call, _ string) toolbridge.Outcome {
		_, calleeErr = runtime.Collect(m.rt.Session(otherRef).Resume(ctx, w.revision(), runtime.Input{}))
		return toolbridge.Outcome{}
	}
	w.opts.Tools = func(*revision.Agent) toolbridge.Toolbox { return oneTool{far} }

	m = w.mortal(nil)
	_, err := w.try(m.Session, say("go"))
	for process = 1; process <= lastProcess; process++ {
		isError(t, err, errInjected)
		m = w.mortal(nil)
		_, err = w.resume(m, runtime.Input{})
	}
	isError(t, err, nil)
	isError(t, calleeErr, nil)
	equal(t, must(m.rt.Session(otherRef).UpTo(t.Context(), runtime.Latest)).State(), transcript.Completed)
}
