package runtime_test

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// instantly is a timeout that has always passed by the time that anybody decides.
const instantly = 1e-9

func writingWorld(t *testing.T) *world {
	return gatedWorld(t, scripted.New(callsThenSays("write", `{}`)))
}

// decide approves what a turn waits for, as another process that does not know the agent's manifests.
func (w *world) decide(waiting *transcript.Turn, by string) error {
	return w.session().Decide(w.t.Context(), nil, waiting.Started().TaskID, by, approveAll(waiting).Decisions)
}

// carryOn finishes the turn that has been left to a server.
func (w *world) carryOn() *transcript.Turn {
	w.t.Helper()
	rt := w.runtime()
	cut := must(rt.Scanner().Scan(w.t.Context(), ref.Agent))
	if len(cut) != 1 {
		w.t.Fatalf("%d turns are left to a server, want 1", len(cut))
	}
	must(runtime.Collect(rt.Session(cut[0]).Resume(w.t.Context(), w.revision(), runtime.Input{})))
	return w.lastTurn()
}

func (w *world) lastTurn() *transcript.Turn {
	return must(w.session().UpTo(w.t.Context(), runtime.Latest))
}

func TestADecisionIsStoredAndLoggedWithItsAuthor(t *testing.T) {
	var log strings.Builder
	w := writingWorld(t)
	w.opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	w.send(w.session(), approveAll(w.send(w.session(), say("go"), transcript.Waiting)), transcript.Completed)
	own := w.lastTurn().Began().Decided
	equal(t, own.By, "ada")
	equal(t, own.ByApprover, false)
	equal(t, strings.Count(log.String(), "approved=true by=ada"), 1)

	waiting := w.send(w.session(), say("again"), transcript.Waiting)
	for range 2 { // the second is a resend
		equal(t, w.decide(waiting, "bob"), nil)
	}
	contains(t, w.decide(waiting, "eve").Error(), "bob has decided already")
	equal(t, w.ran(), "write {}")
	log.Reset()
	done := w.carryOn()
	equal(t, done.Answer(), "ok: {}")
	equal(t, done.Began().Decided.Who(), "bob")
	equal(t, w.ran(), "write {}; write {}")
	contains(t, log.String(), "user=ada", `tool="write on`, "approved=true by=bob")
}

func TestOfRacingApproversOneDecides(t *testing.T) {
	w := writingWorld(t)
	waiting := w.send(w.session(), say("go"), transcript.Waiting)
	var racers sync.WaitGroup
	won := make(chan string, 4)
	for _, by := range []string{"a", "b", "c", "d"} {
		racers.Go(func() {
			if err := w.decide(waiting, by); err != nil {
				isError(t, err, transcript.ErrDecisions)
			} else {
				won <- by
			}
		})
	}
	racers.Wait()
	equal(t, len(won), 1)
	equal(t, w.carryOn().Began().Decided.By, <-won)
	equal(t, w.ran(), "write {}")
}

func TestAnApproverAnswersNoQuestion(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("ask_user", `{"questions":[{"question":"Which?"}]}`)))
	waiting := w.send(w.session(), say("go"), transcript.Waiting)
	answer := []transcript.Decision{{ID: waiting.Asked().Requests[0].ID, Answers: [][]string{{"mine"}}}}
	isError(t, w.session().Decide(t.Context(), nil, waiting.Started().TaskID, "bob", answer), runtime.ErrNotFound)
	for pending := range w.runtime().Approvals(t.Context(), runtime.Filter{}) {
		t.Errorf("%v is listed", pending.Ref)
	}
}

func TestAnApprovedTurnWaitsForTheCredentialsThatItForwards(t *testing.T) {
	w := writingWorld(t)
	w.config.HTTPTools[0].AllowedHeaders = []string{"Authorization"}
	in := say("go")
	in.Caller = toolbridge.Caller{Header: http.Header{"Authorization": {"Bearer adas-token"}}}
	equal(t, w.decide(w.send(w.session(), in, transcript.Waiting), "bob"), nil)
	_, err := runtime.Collect(w.session().Resume(t.Context(), w.revision(), runtime.Input{}))
	isError(t, err, runtime.ErrNeedsCaller)
	equal(t, w.ran(), "")
	must(runtime.Collect(w.session().Resume(t.Context(), w.revision(), runtime.Input{Caller: in.Caller})))
	equal(t, w.ran(), "write {}")
}

func TestARequesterCannotApprove(t *testing.T) {
	separate := revision.ApprovalRules{SeparateApprover: true}
	for name, edit := range map[string]struct {
		before, after func(root, child *revision.Agent)
	}{
		"of the root":     {before: func(root, _ *revision.Agent) { root.ApprovalRules = separate }},
		"of the subagent": {before: func(_, child *revision.Agent) { child.ApprovalRules = separate }},
		"added since":     {after: func(root, _ *revision.Agent) { root.ApprovalRules = separate }},
		"dropped since": {
			before: func(root, _ *revision.Agent) { root.ApprovalRules = separate },
			after:  func(root, _ *revision.Agent) { root.ApprovalRules = revision.ApprovalRules{} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := gatedWorld(t, byAgent(map[string]scripted.Script{"": callsThenSays("kid", `{"request":"go"}`), "kid": callsThenSays("write", `{}`)}))
			child := w.addChild("kid")
			if edit.before != nil {
				edit.before(w.config, child)
			}
			waiting := w.send(w.session(), say("go"), transcript.Waiting)
			if edit.after != nil {
				edit.after(w.config, child)
			}
			own := approveAll(waiting)
			for _, own.Repin = range []bool{false, true} {
				_, err := w.try(w.session(), own)
				isError(t, err, runtime.ErrOwnApproval)
			}
			isError(t, w.session().Decide(t.Context(), w.revision(), waiting.Started().TaskID, "ada", own.Decisions), runtime.ErrOwnApproval)
			equal(t, w.decide(waiting, "bob"), nil)
			equal(t, w.carryOn().Answer(), "ok: ok: {}")

			rejection := approveAll(w.send(w.session(), say("again"), transcript.Waiting))
			_, err := w.try(w.session(), rejection)
			isError(t, err, runtime.ErrOwnApproval)
			rejection.Decisions[0].Approved = false
			w.send(w.session(), rejection, transcript.Completed)
			equal(t, w.ran(), "write {}")
		})
	}
}

func TestAServerHoldsADecisionOnTheStoreToTodaysRules(t *testing.T) {
	for reason, rules := range map[string]revision.ApprovalRules{"someone other": {SeparateApprover: true}, "in time": {Timeout: instantly}} {
		w := writingWorld(t)
		waiting := w.send(w.session(), say("go"), transcript.Waiting)
		w.config.ApprovalRules = rules
		equal(t, w.decide(waiting, "ada"), nil)
		contains(t, w.carryOn().Answer(), "denied", reason)
		equal(t, w.ran(), "")
	}
}

func TestALateApprovalIsARejection(t *testing.T) {
	w := writingWorld(t)
	w.config.ApprovalRules.Timeout = instantly
	late := approveAll(w.send(w.session(), say("go"), transcript.Waiting))
	late.MessageID = "m"
	for range 2 { // the second is a resend
		contains(t, w.send(w.session(), late, transcript.Completed).Answer(), "nobody approved it in time")
	}
	waiting := w.send(w.session(), say("again"), transcript.Waiting)
	for range 2 {
		isError(t, w.decide(waiting, "bob"), runtime.ErrExpired)
	}
	equal(t, w.carryOn().Began().Decided.Expired, true)
	equal(t, w.ran(), "")
}

func TestAWaitExpiresByItself(t *testing.T) {
	const hour = 3600
	for name, timeout := range map[string]struct{ asked, now float64 }{
		"as asked": {instantly, instantly}, "added since": {0, instantly}, "shortened since": {hour, instantly}, "dropped since": {instantly, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := writingWorld(t)
			w.config.ApprovalRules.Timeout = timeout.asked
			w.send(w.session(), say("go"), transcript.Waiting)
			w.config.ApprovalRules.Timeout = timeout.now
			rig.Eventually(t, "the wait expires", func() bool {
				equal(t, w.runtime().Expirer().Expire(t.Context(), w.revision()), nil)
				return w.lastTurn().State() != transcript.Waiting
			})
			contains(t, w.carryOn().Answer(), "nobody approved it in time")
			equal(t, w.ran(), "")
		})
	}

	w := writingWorld(t)
	w.config.ApprovalRules.Timeout = hour
	rt := runtime.New(w.store, &w.opts)
	waiting := w.send(rt.Session(ref), say("go"), transcript.Waiting)
	equal(t, rt.Expirer().Expire(t.Context(), w.revision()), nil)
	w.send(rt.Session(ref), approveAll(waiting), transcript.Completed)
	rt.Close()
	equal(t, w.ran(), "write {}")
	equal(t, len(must(w.store.(snapshot.Marker).Marks(t.Context(), "expiry/"))), 0)
}

func TestAnApprovedCallThatNoServerTookOnIsKnownNotToHaveRun(t *testing.T) {
	w := writingWorld(t)
	equal(t, w.decide(w.send(w.session(), say("go"), transcript.Waiting), "bob"), nil)
	w.send(w.session(), say("never mind"), transcript.Waiting)
	contains(t, w.lastRequest().Text(), "The call was not run")
}
