package a2atask

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Run is a task in motion, with the clients that follow it. One goroutine drives it, and never waits for them.
type Run struct {
	started       chan struct{} // closed once there is a task to show
	done          chan struct{}
	changed       chan struct{}   // signalled when the task has a new entry
	beforeShowing func(*a2a.Task) // nil for none

	mu sync.Mutex
	// view is nil before the run has begun, and again once its last entry has been withheld.
	view           *View
	feeds, joining []*Feed
	result         *a2a.Task
	err            error
	recaps         bool
}

// NewRun returns a run that has no task yet.
func NewRun() *Run {
	return &Run{started: make(chan struct{}), done: make(chan struct{}), changed: make(chan struct{}, 1)}
}

// Started is closed once there is a task to show.
func (r *Run) Started() <-chan struct{} { return r.started }

// Done is closed once the run has finished.
func (r *Run) Done() <-chan struct{} { return r.done }

// Touch counts as progress.
func (r *Run) Touch() { chanx.Signal(r.changed) }

// Follow returns a feed that opens with the task as it stands.
func (r *Run) Follow() *Feed {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := newFeed()
	r.joining = append(r.joining, f)
	r.admit()
	if chanx.IsClosed(r.done) {
		f.close(r.err)
	}
	return f
}

// Recap is for clients that draw updates and not tasks: one that joins a task at rest also gets its last updates.
func (r *Run) Recap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recaps = true
}

func recap(task *a2a.Task) (events []a2a.Event) {
	for _, artifact := range task.Artifacts {
		events = append(events, &a2a.TaskArtifactUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Artifact: artifact, LastChunk: true})
	}
	return append(events, &a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status})
}

// admit gives the task to the feeds that wait for it, if there is one to show.
func (r *Run) admit() {
	var opening []a2a.Event
	var dialect Dialect
	switch {
	case len(r.joining) == 0:
		return
	case r.result != nil:
		opening = []a2a.Event{r.result}
		if r.recaps {
			opening = append(opening, recap(r.result)...)
		}
	case r.view != nil:
		opening = r.view.opening()
		dialect, _ = r.view.layout.(Dialect)
	default:
		return
	}
	for _, f := range r.joining {
		f.open(dialect, opening)
	}
	r.feeds, r.joining = append(r.feeds, r.joining...), nil
}

// Begin shows the task to those who follow it.
func (r *Run) Begin(v *View) {
	if r.beforeShowing != nil {
		r.beforeShowing(v.Snapshot())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.view = v
	r.admit()
	close(r.started)
}

// update changes the view, and sends the events that result.
func (r *Run) update(change func(*View) []a2a.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := change(r.view)
	for _, f := range r.feeds {
		f.add(events...)
	}
}

// Relay shows the events of a turn that come after the entry at index shown. open makes the view of the first one,
// unless the run has begun. The entry that brings the task to rest is not shown but returned.
func (r *Run) Relay(events iter.Seq2[runtime.Event, error], shown int, open func(*transcript.Entry) (*View, error)) (last *transcript.Entry, err error) {
	caughtUp := false
	for event, err := range events {
		if err != nil {
			return nil, err
		}
		if delta := event.Delta; delta != nil && delta.ForUser() && caughtUp {
			r.update(func(v *View) []a2a.Event { return v.stream(delta.Scope, delta.Text) })
		}
		if event.RetryIn > 0 && caughtUp {
			r.update(func(v *View) []a2a.Event { return retryNotice(v, event.Warning) })
		}
		entry := event.Entry
		if entry == nil {
			continue
		}
		if last != nil { // a wait that has been answered since, which would end a client's stream
			r.update(func(v *View) []a2a.Event { v.apply(last); return nil })
			last = nil
		}
		caughtUp = entry.Index >= shown
		switch {
		case entry.Index <= shown:
		case !chanx.IsClosed(r.started):
			v, err := open(entry)
			if err != nil {
				return nil, err
			}
			r.Begin(v)
		case entry.Ended != nil || entry.Asked != nil:
			last = entry
		default:
			r.update(func(v *View) []a2a.Event { return v.apply(entry) })
			if entry.Reply != nil || entry.Result != nil {
				chanx.Signal(r.changed)
			}
		}
	}
	if last == nil {
		return nil, fmt.Errorf("the turn was left before its end: %w", context.Canceled)
	}
	return last, nil
}

// retryNotice has no message, since clients keep those in the history or show them as the agent's words.
func retryNotice(v *View, text string) []a2a.Event {
	update := v.statusEvent()
	update.Status.Message, update.Metadata = nil, map[string]any{a2awire.KeyRetry: text}
	return []a2a.Event{update}
}

// Withhold applies the last entry without showing it, and returns the task and the events for conclude.
func (r *Run) Withhold(last *transcript.Entry) (*a2a.Task, []a2a.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := r.view
	r.view = nil
	events := v.apply(last)
	return v.Snapshot(), events
}

// Conclude shows the task at rest.
func (r *Run) Conclude(task *a2a.Task, events []a2a.Event) {
	if r.beforeShowing != nil {
		r.beforeShowing(task)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.feeds {
		f.add(events...)
	}
	r.result = task
	r.admit()
}

// finish ends every feed. The error counts only if the run was not concluded.
func (r *Run) finish(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.result == nil {
		r.err = err
	}
	for _, f := range append(r.feeds, r.joining...) {
		f.close(r.err)
	}
	close(r.done)
}

// Task returns the task as clients may see it. It is nil while there is none.
func (r *Run) Task() *a2a.Task {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.result == nil && r.view != nil {
		return r.view.Snapshot()
	}
	return r.result
}

// Wait returns the task once the run is done or, if early is set, as soon as there is one.
func (r *Run) Wait(ctx context.Context, early bool) (*a2a.Task, error) {
	var started chan struct{}
	if early {
		started = r.started
	}
	for {
		select {
		case <-started:
			if task := r.Task(); task != nil {
				return task, nil
			}
			started = nil
		case <-r.done:
			return r.result, r.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
