package kagent

import (
	"context"
	"errors"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// conversation is the id of an actor's only session. A fork keeps the data and changes the context id.
const conversation = "conversation"

// An actor serves one kagent Session, whose tasks the controller keeps. Between turns it holds nothing,
// since the next message may reach a clone of it over other data.
type actor struct {
	rt           *runtime.Runtime
	work         *a2atask.Group
	beforeSettle func(context.Context)
	client       *Client // never dialled itself
	orphan       orphan
	// caughtUp is the context id of the Session whose tasks this process has compared with its data.
	// It belongs to the active execution.
	caughtUp string

	mu     sync.Mutex
	active *execution // at most one runs
}

func (a *actor) newExecution(c *a2atask.Call, id a2a.TaskID, r *a2atask.Run) *execution {
	client := a.client.Fresh()
	return &execution{
		actor: a, call: c, run: r, client: client, record: record{store: client, id: id}, released: make(chan struct{}),
		session: a.session(c.Agent),
	}
}

func (a *actor) session(agent *revision.Revision) *runtime.Session {
	return a.rt.Session(runtime.Ref{Agent: agent.ID(), ID: conversation})
}

// tryAcquire makes e the active execution, or else returns the one that is.
func (a *actor) tryAcquire(e *execution) (holder *execution) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.active != nil {
		return a.active
	}
	a.active = e
	return nil
}

func (a *actor) release(e *execution) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.active == e {
		a.active = nil
		close(e.released)
	}
}

func errActive() error {
	return a2a.NewError(a2a.ErrUnsupportedOperation, "the session already has active work")
}

func (a *actor) Send(ctx context.Context, c *a2atask.Call, message *a2a.Message, in runtime.Input, r *a2atask.Run) error {
	if message.ContextID == "" || message.ID == "" {
		return a2atask.Invalid("under kagent a message needs an id and the Session's context id")
	}
	e := a.newExecution(c, message.TaskID, r)
	ctx, e.stop = context.WithCancel(ctx)
	defer e.stop()
	e.assign(message)
	a.settleOrphan(c.Agent, e.record.dispatch)
	for holder := a.tryAcquire(e); holder != nil; holder = a.tryAcquire(e) {
		if !chanx.IsClosed(holder.run.Done()) { // otherwise it is only undoing a send that failed
			return errActive()
		}
		<-holder.released
	}
	return e.send(ctx, message, in)
}

// takeOver returns the run of a task. If this process is not running it, the run ends it as the transcript has it:
// the process that did has died, or the task waits.
func (a *actor) takeOver(ctx context.Context, c *a2atask.Call, id a2a.TaskID, cancel bool) (*a2atask.Run, error) {
	e := a.newExecution(c, id, a2atask.NewRun())
	holder := a.tryAcquire(e)
	switch {
	case holder == nil:
		return a.work.Launch(e.run, func() error { return e.reconcile(context.WithoutCancel(ctx), cancel) }), nil
	case holder.record.id != id:
		return nil, a2a.NewError(a2a.ErrTaskNotFound, "the session is running another task")
	case !cancel:
		return holder.run, nil
	case holder.stop != nil:
		holder.stop()
	}
	// The turn may come to wait all the same, so its task is looked at again.
	select {
	case <-holder.run.Done():
		<-holder.released
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if task := holder.run.Task(); task != nil && task.Status.State.Terminal() {
		return holder.run, nil
	}
	return a.takeOver(ctx, c, id, cancel)
}

func (a *actor) Watch(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2atask.Run, error) {
	return a.takeOver(ctx, c, id, false)
}

func (a *actor) Cancel(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	r, err := a.takeOver(ctx, c, id, true)
	if err != nil {
		return nil, err
	}
	return r.Wait(ctx, false)
}

func (a *actor) Get(ctx context.Context, _ *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	client := a.client.Fresh()
	defer client.Disconnect()
	stored := record{store: client, id: id}
	task, err := stored.read(ctx)
	if err != nil {
		return nil, fromController(err)
	}
	return task, nil
}

func (*actor) List(context.Context, *a2atask.Call, *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "kagent's gateway lists a Session's tasks")
}

// turnOf returns the turn of a stored task, or nil. A fork may rename the task that waits.
func turnOf(ctx context.Context, session *runtime.Session, task *a2a.Task) (*transcript.Turn, error) {
	turn, err := session.Task(ctx, string(task.ID))
	if errors.Is(err, runtime.ErrNotFound) {
		turn, err = session.UpTo(ctx, runtime.Latest)
		if err == nil && (turn.Asked() == nil || task.Status.State != a2a.TaskStateInputRequired) {
			return nil, nil
		}
	}
	if errors.Is(err, runtime.ErrNotFound) {
		return nil, nil
	}
	return turn, err
}
