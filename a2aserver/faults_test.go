package a2aserver_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// Each step of a turn with an approval fails in each way, once and also for longer than one call is retried.
// https://github.com/kagent-dev/kagent/issues/2086
func TestTheControllerFailsAtEachStep(t *testing.T) {
	t.Parallel()
	type fault struct {
		code    codes.Code
		applied bool
		times   int64
	}
	faults := []fault{{codes.Unavailable, false, 1}, {codes.Unavailable, true, 1}, {codes.Unavailable, false, 4}, {codes.Unavailable, true, 4}, {codes.Unknown, true, 1}, {codes.Unknown, false, 2}}
	done := make(chan struct{})
	const steps = 9
	for _, f := range faults {
		for step := range int64(steps) {
			go func() { // the runs mostly sleep, so they are not held to the number of cores
				defer func() { done <- struct{}{} }()
				t.Run(fmt.Sprint(f, " at call ", step+1), func(t *testing.T) {
					c := newCluster(t, func(c *cluster) { c.lenient = true })
					var calls atomic.Int64
					c.controller.Intercept(func(_ string, apply func() error) error {
						if n := calls.Add(1) - 1; n < step || n >= step+f.times {
							return apply()
						}
						if f.applied {
							_ = apply() // its outcome is what gets lost
						}
						return status.Error(f.code, "injected")
					})
					waiting := c.sendUntil(a2a.TaskStateInputRequired, func() *a2a.Message { return text("", "call delete {}") })
					task := c.sendUntil(a2a.TaskStateCompleted, func() *a2a.Message { return decide(waiting, transcript.Decision{Approved: true}) })
					wantAnswer(t, task, "The tool said: deleted")
					rig.Equal(t, "tool calls", len(c.tools.Calls()), 1)
					rig.Equal(t, "model requests", len(c.model.Requests()), 2)
				})
			}()
		}
	}
	for range len(faults) * steps {
		<-done
	}
}

// sendUntil sends again, as a person would, for as long as the message is not accepted.
func (c *cluster) sendUntil(state a2a.TaskState, message func() *a2a.Message) *a2a.Task {
	for range 5 {
		task, err := c.Send(c.ctx, message())
		if err == nil {
			rig.Equal(c.t, "state", task.Status.State, state)
			return task
		}
		rig.ErrorIs(c.t, err, a2a.ErrInternalError)
		if last := c.Session.Last(); last != nil {
			rig.Value(c.Session.Settled(c.ctx, last.ID))
		}
	}
	panic("the message was never accepted")
}

func TestARefusedCreationRunsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	for code, want := range map[codes.Code]error{
		codes.Aborted: a2a.ErrInternalError, codes.FailedPrecondition: a2a.ErrInvalidParams,
		codes.PermissionDenied: a2a.ErrUnauthorized, codes.NotFound: a2a.ErrTaskNotFound,
	} {
		c.controller.Intercept(func(string, func() error) error { return status.Error(code, "injected") })
		rig.ErrorIs(t, errorOf(c.Send(c.ctx, text("", "lost"))), want)
	}
	rig.Equal(t, "calls, none of them repeated", len(c.controller.Calls()), 4)
	c.controller.Intercept(nil)
	wantAnswer(t, c.say("kept"), "You said kept")
}

func TestARefusedResultBecomesAFailure(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	var refusals atomic.Int64
	c.controller.Intercept(func(method string, apply func() error) error {
		if method == "UpdateTask" && refusals.Add(1) <= 4 { // more than there are saves of progress
			return status.Error(codes.ResourceExhausted, "too large")
		}
		return apply()
	})
	task := c.say("call delete {}")
	rig.Equal(t, "state", task.Status.State, a2a.TaskStateFailed)
	rig.Contains(t, a2awire.Answer(task), "too large")
	c.controller.Intercept(nil)
	wantAnswer(t, c.say("say next"), "next") // although the transcript still waits
}

func TestARefusedResultKeepsTheSavedCalls(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	waiting := c.say("call delete {}")
	var refused atomic.Bool
	c.controller.Intercept(func(method string, apply func() error) error {
		if method == "UpdateTask" && !refused.Swap(true) {
			return status.Error(codes.Aborted, "a checkpoint is under way")
		}
		return apply()
	})
	task := rig.Value(c.Cancel(c.ctx, waiting.ID))
	rig.Equal(t, "state", task.Status.State, a2a.TaskStateFailed)
	rig.Equal(t, "artifacts", len(task.Artifacts), 1)
}

func TestALapsedDispatchDoesNotCostTheResult(t *testing.T) {
	t.Parallel()
	c := newCluster(t, func(c *cluster) { c.lenient = true })
	c.Session.RefuseSpentDispatch()
	wantAnswer(t, c.say("say kept"), "kept")
}

// https://github.com/CognicellAI/Cognition/issues/221
func TestATaskOfADeadProcessIsSettled(t *testing.T) {
	t.Parallel()
	// Each gets a process whose start-up has, or has not, reached the controller.
	for name, test := range map[string]struct {
		unreachable bool
		next        func(*cluster, a2a.TaskID)
	}{
		"at start-up":       {false, func(*cluster, a2a.TaskID) {}},
		"by a subscription": {true, func(c *cluster, id a2a.TaskID) { fold(c.Subscribe(c.ctx, id), nil) }},
		"by a send that the gateway lets through": {true, func(c *cluster, _ a2a.TaskID) {
			rig.Value(c.actor.dial("gRPC", "").send(text(c.Session.ContextID, "hello")))
			rig.Value(c.Session.Settled(c.ctx, c.Session.Last().ID))
		}},
	} {
		for _, prompt := range []string{"call hold {}", "stall"} {
			t.Run(name+" after "+prompt, func(t *testing.T) {
				c := newCluster(t, func(c *cluster) { c.lenient = true })
				id := c.abandon(prompt)
				// The first process stays frozen in mid-turn, and another starts on its data.
				c.store = snapshot.Dir(c.copyData())
				var tried, outdated atomic.Bool
				refused := make(chan struct{})
				c.controller.Intercept(func(method string, apply func() error) error {
					switch {
					case method == "GetTask" && !tried.Swap(true) && test.unreachable:
						close(refused)
						return status.Error(codes.Internal, "injected")
					case method == "UpdateTask" && tried.Load() && !test.unreachable && !outdated.Swap(true):
						return status.Error(codes.Aborted, "as after a late save of the dead process")
					}
					return apply()
				})
				c.boot()
				if test.unreachable {
					<-refused
				}
				test.next(c, id)
				wantFailure(t, rig.Value(c.Session.Settled(c.ctx, id)), transcript.ReasonInterrupted)
				wantAnswer(t, c.say("say next"), "next")
			})
		}
	}
}

func TestCancelOfAWaitThatWasNeverSettled(t *testing.T) {
	t.Parallel()
	c := newCluster(t, func(c *cluster) { c.lenient = true })
	lost := make(chan struct{})
	c.controller.Intercept(func(method string, apply func() error) error {
		if method != "SettleTask" {
			return apply()
		}
		c.controller.Intercept(nil)
		close(lost)
		return status.Error(codes.Aborted, "injected")
	})
	waiting := rig.Value(c.actor.dial("gRPC", "").send(text(c.Session.ContextID, "call delete {}")))
	<-lost
	rig.Equal(t, "state", rig.Value(c.Cancel(c.ctx, waiting.ID)).Status.State, a2a.TaskStateCanceled)
	wantAnswer(t, c.say("say next"), "next")
}
