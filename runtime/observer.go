package runtime

import (
	"context"
	"sync"

	"github.com/bridle/bridle/runtime/transcript"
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
