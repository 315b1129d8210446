package kagent

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// conclude saves the boundary, and then settles it.
func (e *execution) conclude(ctx context.Context, task *a2a.Task, events []a2a.Event) error {
	stored, err := e.record.saveBoundary(e.actor.work.Life, task)
	if err != nil {
		e.actor.work.Logger.Error("a task's result was not saved", "task", task.ID, "error", err)
		return fromController(err)
	}
	if stored != task {
		events = []a2a.Event{&a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: stored.Status}}
	}
	e.settle(ctx, stored, events)
	return nil
}

// settle does everything that must precede a freeze, and then allows one.
func (e *execution) settle(ctx context.Context, task *a2a.Task, events []a2a.Event) {
	e.call.End(task, nil)
	e.flush(context.WithoutCancel(ctx))
	e.actor.release(e)
	e.run.Conclude(task, events)
	if err := e.record.settle(e.actor.work.Life); err != nil {
		e.actor.work.Logger.Error("a task was not settled", "task", task.ID, "error", err)
	}
}

func (e *execution) flush(ctx context.Context) {
	defer e.actor.work.RecoverInto(new(error))
	if hook := e.actor.beforeSettle; hook != nil {
		hook(ctx)
	}
}

// reconcile brings a task that nothing is running to the state that the transcript has, and settles it.
func (e *execution) reconcile(ctx context.Context, cancel bool) error {
	defer e.close()
	stored, err := e.record.read(e.actor.work.Life)
	if err != nil {
		return fromController(err)
	}
	if state := stored.Status.State; state.Terminal() || (a2atask.AtRest(state) && !cancel) {
		e.settle(ctx, stored, nil) // its process may have died just before
		return nil
	}
	return e.conclude(ctx, e.outcome(stored, cancel), nil)
}

// undo follows a save that failed as it accepted a message. If it landed, nothing ran, and the task must not
// be left working.
func (e *execution) undo(ctx context.Context) error {
	defer e.close()
	<-e.run.Done()
	var stored *a2a.Task
	err := persist(e.actor.work.Life, func() (err error) {
		stored, err = e.record.read(e.actor.work.Life)
		return err
	})
	switch {
	case status.Code(err) == codes.NotFound:
		return nil
	case err != nil || a2atask.AtRest(stored.Status.State):
		return err
	}
	e.record.dispatch = ""
	return e.conclude(ctx, e.outcome(stored, false), nil)
}

// outcome returns what became of a stored task. One that the transcript does not explain has failed, or is canceled.
func (e *execution) outcome(stored *a2a.Task, cancel bool) *a2a.Task {
	ctx := e.actor.work.Life
	turn, err := turnOf(ctx, e.session, stored)
	// A turn that still counts as working is a dead process's: no other execution is active.
	if turn != nil && (turn.State() == transcript.Working || (cancel && turn.State() == transcript.Waiting)) {
		in := e.address(runtime.Input{TaskID: turn.Started().TaskID}, stored.ContextID)
		turn, err = e.session.Withdraw(ctx, e.call.Agent, in)
		if errors.Is(err, runtime.ErrFinished) {
			err = nil
		}
	}
	if turn != nil {
		return e.view(stored.ContextID, turn.Entries...).Snapshot()
	}
	task := *stored
	switch {
	case cancel:
		task.Status = a2a.NewStatusUpdateEvent(stored, a2a.TaskStateCanceled, nil).Status
	case err != nil:
		task.Status = failedStatus(stored, err.Error())
	default:
		task.Status = failedStatus(stored, "the turn was interrupted before it began; nothing was run")
	}
	return &task
}
