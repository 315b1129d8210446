package runtime

import (
	"context"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/annex"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// An Observer learns of the turns of a Runtime, whoever starts them.
type Observer struct {
	// Started is called beside the commit that starts a task, and the turn waits for both. The commit may yet fail.
	// It may be nil.
	Started func(ctx context.Context, taskID string)
	// Stopped is called when a turn that ran here has stopped, for any reason, or was canceled here. It must not block.
	Stopped func(taskID string)
}

// Observe sets the runtime's one observer. Package a2aserver calls it.
func (r *Runtime) Observe(observer Observer) { r.observer.Store(&observer) }

// observeStart calls the observer if an entry starts a task, and returns what waits for that.
func (r *Runtime) observeStart(ctx context.Context, entry *transcript.Entry) (wait func()) {
	var calling sync.WaitGroup
	if observer := r.observer.Load(); observer != nil && observer.Started != nil && entry.Started != nil {
		calling.Go(func() { observer.Started(ctx, entry.Started.TaskID) })
	}
	return calling.Wait
}

func (r *Runtime) observeStop(taskID string) {
	if observer := r.observer.Load(); observer != nil {
		observer.Stopped(taskID)
	}
}

// Store returns the store that the runtime was made with.
func (r *Runtime) Store() snapshot.Store { return r.store }

// endedJustNow reports whether a log has a task's end, so recently that the session cannot well have been deleted since.
func endedJustNow(log *transcript.Log, taskID string) bool {
	n := log.TurnOf(taskID)
	if n < 0 {
		return false
	}
	turn, err := log.Turn(n)
	return err == nil && turn.State().Final() && time.Since(turn.Updated()) < 5*time.Second
}

// FindTask returns the session that a task's id names, whoever owns it, or ErrNotFound.
// The turn is nil if the session has no such task. It never writes.
func (r *Runtime) FindTask(ctx context.Context, taskID string) (ref Ref, turn *transcript.Turn, err error) {
	err = r.logs.Do(annex.SessionKey(taskID), func(l *sessionlog.Locked) error {
		if !endedJustNow(l.Log, taskID) { // reading the store would hold up the session's next turn
			if err := l.Refresh(ctx); err != nil {
				return err
			}
		}
		if l.Len() == 0 {
			return errNoTask(taskID)
		}
		first, err := l.Entry(0)
		if err != nil {
			return err
		}
		ref = Ref{Agent: first.Opened.Agent, ID: first.Opened.Session, User: first.Opened.User}
		if n := l.TurnOf(taskID); n >= 0 {
			turn, err = l.Turn(n)
		}
		return err
	})
	return ref, turn, err
}
