package kagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/uuid"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// An execution takes one task to a settled state. An actor runs one at a time.
type execution struct {
	actor    *actor
	call     *a2atask.Call
	run      *a2atask.Run
	session  *runtime.Session
	client   *Client // a connection of its own, so that none is used again after a snapshot
	record   record
	stop     context.CancelFunc // cancels the turn; nil if it runs none
	released chan struct{}
}

// assign takes the dispatch id of a send, and chooses the id of a new task.
func (e *execution) assign(message *a2a.Message) {
	if dispatch := e.call.Caller.Header.Get(a2awire.HeaderDispatch); uuid.Validate(dispatch) == nil {
		e.record.dispatch = dispatch
	}
	// The gateway finds a Session by task id alone, and clones of one snapshot may draw the same random bytes.
	seed := rand.Text() + e.record.dispatch + message.ContextID + message.ID
	e.record.id = cmp.Or(e.record.id, a2a.TaskID(uuid.NewSHA1(uuid.NameSpaceOID, []byte(seed)).String()))
}

func (e *execution) view(contextID string, entries ...*transcript.Entry) *a2atask.View {
	return a2atask.NewView(a2awire.Protobuf, newActorLayout(), a2a.TaskInfo{TaskID: e.record.id, ContextID: contextID}, entries...)
}

// close lets the next execution start, and drops the connection that would not survive a snapshot.
func (e *execution) close() {
	e.actor.release(e)
	e.client.Disconnect()
}

// address completes an input with who sends it, and in which Session.
func (e *execution) address(in runtime.Input, contextID string) runtime.Input {
	in.ContextID, in.Repin, in.Caller = contextID, true, e.call.Caller
	in.Caller.User = cmp.Or(in.Caller.User, anonymous(contextID))
	return in
}

func (e *execution) send(ctx context.Context, message *a2a.Message, in runtime.Input) error {
	undoing := false
	defer func() {
		if !undoing {
			e.close()
		}
	}()
	if err := e.catchUp(ctx, message); err != nil {
		return err
	}
	in = e.address(in, message.ContextID)
	waiting, earlier, first, err := e.prepare(message, &in)
	if err != nil {
		return err
	}
	e.call.NoteSegment(first)

	// The controller accepts the message before the transcript does, so one that the gateway sends again is there once.
	accepted := e.view(message.ContextID, slices.Concat(earlier, []*transcript.Entry{first})...)
	if err := e.accept(waiting, whole(accepted, message, in.Parts)); err != nil {
		// The save may have landed. The caller is answered first, which revokes the dispatch and so fences a late one.
		undoing = mayHaveLanded(err)
		if undoing {
			e.actor.work.Launch(a2atask.NewRun(), func() error { return e.undo(context.WithoutCancel(ctx)) })
		}
		return fromController(err)
	}

	last, err := e.work(ctx, in, first.Started != nil, func(first *transcript.Entry) (*a2atask.View, error) {
		return e.view(message.ContextID, slices.Concat(earlier, []*transcript.Entry{first})...), nil
	})
	if !chanx.IsClosed(e.run.Started()) {
		e.run.Begin(accepted)
	}
	if err != nil {
		last = e.endFor(ctx, err)
	}
	task, events := e.run.Withhold(last)
	return e.conclude(ctx, task, events)
}

// prepare returns the entry that the message will become and, for an answer, the stored task and the turn so far.
// An answer that does not fit is refused here, which leaves its task waiting.
func (e *execution) prepare(message *a2a.Message, in *runtime.Input) (waiting *a2a.Task, earlier []*transcript.Entry, first *transcript.Entry, err error) {
	first = &transcript.Entry{Time: time.Now()}
	if message.TaskID == "" {
		if len(in.Decisions) > 0 {
			return nil, nil, nil, a2atask.Invalid("an answer needs the id of the task that waits for it")
		}
		in.NewTaskID = string(e.record.id)
		first.Started = &transcript.Started{TaskID: in.NewTaskID, MessageID: in.MessageID, Parts: in.Parts}
		return nil, nil, first, nil
	}
	waiting, turn, err := e.waitingTurn()
	if err != nil {
		return nil, nil, nil, err
	}
	if len(in.Decisions) == 0 {
		in.Decisions = turn.Asked().FromText(in.Parts)
	}
	in.TaskID = turn.Started().TaskID
	first.Decided = &transcript.Decided{MessageID: in.MessageID, Parts: in.Parts, Decisions: in.Decisions}
	return waiting, turn.Entries, first, turn.Asked().Check(in.Decisions)
}

// waitingTurn returns the stored task and its turn, if both wait for an answer.
func (e *execution) waitingTurn() (*a2a.Task, *transcript.Turn, error) {
	stored, err := e.record.read(e.actor.work.Life)
	if err != nil {
		return nil, nil, fromController(err)
	}
	if stored.Status.State != a2a.TaskStateInputRequired {
		return nil, nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task is not waiting for an answer")
	}
	turn, err := turnOf(e.actor.work.Life, e.session, stored)
	if err == nil && (turn == nil || turn.Asked() == nil) {
		err = a2atask.Invalid("another runtime asked this, or the data that held it is lost: cancel the task, and send the request again")
	}
	return stored, turn, err
}

// accept has the controller take a message: as the answer to a task that waits or, if that is nil, as a new task.
func (e *execution) accept(waiting *a2a.Task, message *a2a.Message) error {
	if waiting != nil {
		return e.record.saveAnswer(e.actor.work.Life, waiting, message)
	}
	task := &a2a.Task{ID: message.TaskID, ContextID: message.ContextID, History: []*a2a.Message{message}}
	task.Status = a2a.NewStatusUpdateEvent(task, a2a.TaskStateSubmitted, nil).Status
	return e.record.save(e.actor.work.Life, task, nil)
}

// whole returns the message that a view ends with, unclipped and as it was sent, since the controller keeps
// the first copy of each.
func whole(v *a2atask.View, message *a2a.Message, parts []transcript.Part) *a2a.Message {
	task := v.Snapshot()
	shown, kept := task.History[len(task.History)-1], *message
	kept.TaskID, kept.Role, kept.Metadata = task.ID, a2a.MessageRoleUser, nil
	for key, value := range message.Metadata {
		kept.SetMeta(key, a2awire.Protobuf.Unshielded(value))
	}
	kept.SetMeta(a2awire.KeyTimeline, shown.Metadata[a2awire.KeyTimeline])
	kept.Parts = a2awire.Protobuf.Parts(parts)
	if len(parts) == 0 {
		kept.Parts = shown.Parts
	}
	return &kept
}

// work runs the turn, and saves its progress beside it. Nothing runs or saves once it has returned.
func (e *execution) work(ctx context.Context, in runtime.Input, isNew bool, open func(*transcript.Entry) (*a2atask.View, error)) (_ *transcript.Entry, err error) {
	if isNew {
		e.run.Touch() // from submitted to working
	}
	defer e.run.OnProgress(e.actor.work, e.saveProgress)()
	defer e.actor.work.RecoverInto(&err)
	return e.run.Relay(e.session.Turn(ctx, e.call.Agent, in), -1, open)
}

// saveProgress does not stop the turn if it fails.
func (e *execution) saveProgress() {
	if err := e.record.saveProgress(e.actor.work.Life, e.run.Task()); err != nil {
		e.actor.work.Logger.Warn("a task's progress was not saved", "task", e.record.id, "error", err)
	}
}

// endFor returns an end for a task whose turn could not begin, or could not store its own.
func (e *execution) endFor(ctx context.Context, err error) *transcript.Entry {
	ended := &transcript.Ended{State: transcript.Failed, Reason: transcript.ReasonInternal, Message: runtime.ForClient(err)}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, runtime.ErrShutdown):
		ended.Reason, ended.Message = transcript.ReasonInterrupted, cause.Error()
	case cause != nil:
		ended = &transcript.Ended{State: transcript.Canceled}
	default:
		e.actor.work.Logger.Error("a turn failed outside its transcript", "task", e.record.id, "error", err)
	}
	return &transcript.Entry{Time: time.Now(), Ended: ended}
}
