package a2atask

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/retry"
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
		turn, err := session.SoFar(ctx, first)
		if err != nil {
			return nil, err
		}
		return t.View(c, session.ContextID, turn.Entries), nil
	})
	if err == nil {
		r.Conclude(r.Withhold(last))
	}
	return err
}

// Get returns a task as it stands.
func (t *Transcript) Get(ctx context.Context, c *Call, session Session, id a2a.TaskID) (*a2a.Task, error) {
	turn, err := session.Task(ctx, string(id))
	if err != nil {
		return nil, err
	}
	return t.Snapshot(ctx, c, session.ContextID, turn)
}

// Snapshot returns the task of a turn once there is memory for it, which the request then holds.
func (t *Transcript) Snapshot(ctx context.Context, c *Call, contextID string, turn *transcript.Turn) (*a2a.Task, error) {
	if err := budget.Keep(ctx, Cost(turn.Entries)); err != nil {
		return nil, err
	}
	return t.View(c, contextID, turn.Entries).Snapshot(), nil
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
	if err := budget.Keep(ctx, Cost(turn.Entries)); err != nil {
		return nil, err
	}
	r, v := NewRun(), t.View(c, session.ContextID, turn.Entries)
	if turn.State().Final() {
		r.Conclude(v.Snapshot(), nil)
		r.finish(nil)
		return r, nil
	}
	r.Begin(v)
	// Streamed text follows the last entry other than a heartbeat.
	shown := slices.DeleteFunc(slices.Clone(turn.Entries), func(e *transcript.Entry) bool { return e.Beat != nil })
	return t.Group.Launch(r, func() error {
		if err := awaitAnswer(ctx, session.Session, turn); err != nil {
			return err
		}
		last, err := r.Relay(metered(ctx, session.Watch(ctx, string(id))), shown[len(shown)-1].Index, nil)
		if err == nil {
			r.Conclude(r.Withhold(last))
		}
		return err
	}), nil
}

// metered pays for a turn's events as they come, since each subscriber makes a view of its own.
func metered(ctx context.Context, events iter.Seq2[runtime.Event, error]) iter.Seq2[runtime.Event, error] {
	const copiesOfDelta = 3 // in the draft, which grows, and in the feed
	return func(yield func(runtime.Event, error) bool) {
		var meter budget.Meter
		defer meter.Release()
		cost := 0
		for event, err := range events {
			if event.Entry != nil {
				cost += Cost([]*transcript.Entry{event.Entry})
			} else if event.Delta != nil {
				cost += copiesOfDelta * len(event.Delta.Text)
			}
			if err == nil {
				err = meter.GrowTo(ctx, cost)
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

// awaitAnswer returns once a turn that waits for a person has moved on, which any replica may bring about.
// It asks the store less often as the wait grows.
func awaitAnswer(ctx context.Context, session *runtime.Session, seen *transcript.Turn) error {
	start := time.Now()
	for turn := seen; turn.State() == transcript.Waiting && len(turn.Entries) == len(seen.Entries); {
		err := retry.Sleep(ctx, min(max(time.Since(start)/10, minAnswerPoll), maxAnswerPoll))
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
		return t.Snapshot(ctx, c, session.ContextID, turn)
	case errors.Is(err, runtime.ErrFinished):
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, err.Error())
	}
	return nil, err
}
