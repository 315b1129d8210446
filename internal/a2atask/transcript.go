package a2atask

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/clock"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	minAnswerPoll = 100 * time.Millisecond
	maxAnswerPoll = 2 * time.Second
)

// Transcript serves the tasks of a session from its transcript alone, so that any replica can answer for any of them.
type Transcript struct {
	Group  *Group
	Layout func() Layout
}

// A Session is a session with the context id by which clients know it.
type Session struct {
	*runtime.Session
	ContextID string
	// Repin is as in runtime.Input.
	Repin bool
}

// View returns the task of a turn, as far as the entries go.
func (t *Transcript) View(c *Call, contextID string, entries []*transcript.Entry) *View {
	task := a2a.TaskInfo{TaskID: a2a.TaskID(entries[0].Started.TaskID), ContextID: contextID}
	return NewView(c.Encoding, t.Layout(), task, entries...)
}

// Send runs a turn and concludes r.
func (t *Transcript) Send(ctx context.Context, c *Call, session Session, in runtime.Input, r *Run) error {
	last, err := r.Relay(session.Turn(ctx, c.Agent, in), -1, func(first *transcript.Entry) (*View, error) {
		c.NoteSegment(first)
		entries, err := entriesUpTo(ctx, session.Session, first)
		if err != nil {
			return nil, err
		}
		return t.View(c, session.ContextID, entries), nil
	})
	if err == nil {
		r.Conclude(r.Withhold(last))
	}
	return err
}

// entriesUpTo returns a turn as far as the entry that started or resumed it.
func entriesUpTo(ctx context.Context, session *runtime.Session, last *transcript.Entry) ([]*transcript.Entry, error) {
	if last.Started != nil {
		return []*transcript.Entry{last}, nil
	}
	turn, err := session.UpTo(ctx, last.Index)
	if err != nil {
		return nil, err
	}
	return turn.Entries, nil
}

// Get returns a task as it stands.
func (t *Transcript) Get(ctx context.Context, c *Call, session Session, id a2a.TaskID) (*a2a.Task, error) {
	turn, err := session.Task(ctx, string(id))
	if err != nil {
		return nil, err
	}
	return t.View(c, session.ContextID, turn.Entries).Snapshot(), nil
}

// Watch returns the run of a task, for as long as ctx lasts. It follows a task that waits for a person past that wait.
func (t *Transcript) Watch(ctx context.Context, c *Call, session Session, id a2a.TaskID) (*Run, error) {
	turn, err := session.Task(ctx, string(id))
	if err != nil {
		return nil, err
	}
	if turn.State().Final() && c.Version == a2a.Version { // 0.3 leaves this to the server
		return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "the task is already "+string(turn.State())+": GetTask returns it")
	}
	r, v := NewRun(), t.View(c, session.ContextID, turn.Entries)
	if turn.State().Final() {
		r.Conclude(v.Snapshot(), nil)
		r.finish(nil)
		return r, nil
	}
	r.Begin(v)
	// Streamed text follows the last entry other than a beat.
	shown := slices.DeleteFunc(slices.Clone(turn.Entries), func(e *transcript.Entry) bool { return e.Beat != nil })
	return t.Group.Launch(r, func() error {
		if err := awaitAnswer(ctx, session.Session, turn); err != nil {
			return err
		}
		last, err := r.Relay(session.Watch(ctx, string(id)), shown[len(shown)-1].Index, nil)
		if err == nil {
			r.Conclude(r.Withhold(last))
		}
		return err
	}), nil
}

// awaitAnswer returns once a turn that waits for a person has moved on, which any replica may bring about.
// It asks the store less often as the wait grows.
func awaitAnswer(ctx context.Context, session *runtime.Session, seen *transcript.Turn) error {
	start := time.Now()
	for turn := seen; turn.State() == transcript.Waiting && len(turn.Entries) == len(seen.Entries); {
		err := clock.Sleep(ctx, min(max(time.Since(start)/10, minAnswerPoll), maxAnswerPoll))
		if err == nil {
			turn, err = session.Task(ctx, seen.Started().TaskID)
		}
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
	}
	return nil
}

// Cancel ends a task that works or waits.
func (t *Transcript) Cancel(ctx context.Context, c *Call, session Session, id a2a.TaskID) (*a2a.Task, error) {
	turn, err := session.Withdraw(ctx, c.Agent, runtime.Input{TaskID: string(id), Caller: c.Caller, ContextID: session.ContextID, Repin: session.Repin})
	switch {
	case turn != nil && turn.State() == transcript.Canceled: // canceling twice is no error
		return t.View(c, session.ContextID, turn.Entries).Snapshot(), nil
	case errors.Is(err, runtime.ErrFinished):
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, err.Error())
	}
	return nil, err
}
