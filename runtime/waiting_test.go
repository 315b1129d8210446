package runtime_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func approveAll(turn *transcript.Turn) runtime.Input {
	var in runtime.Input
	for _, request := range turn.Asked().Requests {
		in.Decisions = append(in.Decisions, transcript.Decision{ID: request.ID, Approved: true})
	}
	return in
}

func gatedWorld(t *testing.T, m *scripted.Model) *world {
	w := newWorld(t, m, testmcp.Echo("read"), testmcp.Echo("write"))
	w.config.HTTPTools[0].Approval.Tools = []string{"write"}
	return w
}

func TestApprovalSurvivesARestart(t *testing.T) {
	w := gatedWorld(t, scripted.New(callsThenSays("write", `{"id":9007199254740993}`, "read", `{}`, "write", `{"id":2}`)))
	waiting := w.send(w.session(), say("go"), transcript.Waiting)
	equal(t, w.ran(), "read {}")
	equal(t, waiting.Asked().Requests[0].Call.Arguments, `{"id":9007199254740993}`)

	answer := approveAll(waiting)
	for in, want := range map[*runtime.Input]error{
		{Parts: transcript.Text("yes, approved")}:                                    runtime.ErrWaiting,
		{Parts: transcript.Text("yes, approved"), TaskID: waiting.Started().TaskID}:  runtime.ErrWaiting,
		{Decisions: answer.Decisions[:1]}:                                            transcript.ErrDecisions,
		{Decisions: []transcript.Decision{answer.Decisions[0], answer.Decisions[0]}}: transcript.ErrDecisions,
		{Decisions: answer.Decisions, TaskID: "another"}:                             runtime.ErrNotFound,
	} {
		_, err := w.try(w.session(), *in)
		isError(t, err, want)
	}

	answer.MessageID, answer.Decisions[1].Approved, answer.Decisions[1].Reason = "m2", false, "wrong one"
	for range 2 { // the second is a resend
		done := w.send(w.session(), answer, transcript.Completed)
		equal(t, done.Answer(), `ok: {"id":9007199254740993} | ok: {} | denied: Tool call was rejected by user. Reason: wrong one`)
	}
	answer.MessageID, answer.TaskID = "m3", waiting.Started().TaskID
	_, err := w.try(w.session(), answer)
	isError(t, err, runtime.ErrFinished)
	equal(t, w.ran(), `read {}; write {"id":9007199254740993}`)
}

func TestRacingApprovalsRunTheCallOnce(t *testing.T) {
	w := gatedWorld(t, scripted.New(callsThenSays("write", `{}`)))
	answer := approveAll(w.send(w.session(), say("go"), transcript.Waiting))
	var racers sync.WaitGroup
	for range 4 {
		s := w.session()
		racers.Go(func() {
			if _, err := w.try(s, answer); err != nil {
				isError(t, err, transcript.ErrDecisions)
			}
		})
	}
	racers.Wait()
	equal(t, w.ran(), "write {}")
}

func TestApprovalInsideASubagent(t *testing.T) {
	w := gatedWorld(t, byAgent(map[string]scripted.Script{
		"":       callsThenSays("worker", `{"request":"a"}`, "worker", `{"request":"b"}`, "read", `{}`),
		"worker": callsThenSays("write", `{"x":1}`),
	}))
	w.addChild("worker")
	turn := w.send(w.session(), say("go"), transcript.Waiting)
	equal(t, len(turn.Asked().Requests), 1)
	equal(t, turn.Asked().Requests[0].Agent, "worker")
	turn = w.send(w.session(), approveAll(turn), transcript.Waiting)
	equal(t, w.ran(), `read {}; write {"x":1}`)
	turn = w.send(w.session(), approveAll(turn), transcript.Completed)
	equal(t, turn.Answer(), `ok: ok: {"x":1} | ok: ok: {"x":1} | ok: {}`)
	equal(t, w.ran(), `read {}; write {"x":1}; write {"x":1}`)
	for _, request := range w.model.Requests() {
		checkPairs(t, request)
	}
}

func TestQuestionsWaitBehindApprovals(t *testing.T) {
	w := gatedWorld(t, scripted.New(callsThenSays("ask_user", `{"questions":[{"question":"Which?"}]}`, "write", `{}`)))
	turn := w.send(w.session(), say("go"), transcript.Waiting)
	equal(t, turn.Asked().Requests[0].Call.Name, "write")
	turn = w.send(w.session(), approveAll(turn), transcript.Waiting)
	equal(t, turn.Asked().Requests[0].Questions[0].Question, "Which?")
	contains(t, w.complete(w.session(), "the blue one").Answer(), "the blue one", "| ok: {}")
	equal(t, w.ran(), "write {}")
}

func TestEndingAWaitRunsNothing(t *testing.T) {
	w := gatedWorld(t, scripted.New(callsThenSays("write", `{}`)))
	first := w.send(w.session(), say("one"), transcript.Waiting)
	canceled := must(w.session().Cancel(t.Context(), first.Started().TaskID))
	equal(t, canceled.State(), transcript.Canceled)

	w.send(w.session(), say("two"), transcript.Waiting)
	superseding := say("three")
	superseding.NewTaskID = "chosen"
	equal(t, w.send(w.session(), superseding, transcript.Waiting).Started().TaskID, "chosen")
	checkPairs(t, w.lastRequest())
	contains(t, w.lastRequest().Text(), "was not run")
	lacks(t, w.lastRequest().Text(), "may have run")

	_, err := w.try(w.session(), approveAll(first))
	isError(t, err, transcript.ErrDecisions)
	equal(t, w.ran(), "")
}

// A remoteAsker is a toolbox with one remote agent, which asks for an approval.
type remoteAsker struct{ withdrawn []string }

func (*remoteAsker) Warm(toolbridge.Caller) {}

func (*remoteAsker) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: []*toolbridge.Tool{{
		Spec: &transcript.ToolSpec{Name: "remote"},
		Run: func(context.Context, *toolbridge.Call) toolbridge.Outcome {
			return toolbridge.Outcome{Ask: []transcript.Request{{Remote: &transcript.Remote{TaskID: "theirs"}}}}
		},
	}}}
}

func (r *remoteAsker) Withdraw(_ context.Context, turn *toolbridge.Turn, waiting *transcript.Remote) error {
	r.withdrawn = append(r.withdrawn, turn.Caller.User+" "+waiting.TaskID)
	return nil
}

func TestCancelReachesARemoteAgentThatWaits(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		w, remote := newWorld(t, scripted.New(callsThenSays("remote", "{}"))), &remoteAsker{}
		w.opts.Tools = func(*revision.Agent) toolbridge.Toolbox { return remote }
		s := w.session()
		waiting := w.send(s, say("go"), transcript.Waiting)
		if restarted {
			s = w.session()
		}
		equal(t, must(s.Cancel(t.Context(), waiting.Started().TaskID)).State(), transcript.Canceled)
		equal(t, fmt.Sprint(remote.withdrawn), "[ada theirs]")
	}
}
