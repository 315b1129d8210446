package sidelog

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/snapshot"
)

const (
	// scanInterval is how soon a worker learns of another process's marks.
	scanInterval = 15 * time.Second
	// A task is visited less often as it stays quiet.
	minPause, maxPause = time.Second, time.Minute
	maxVisits          = 32
)

// A Process is the server in which a Worker runs.
type Process struct {
	Store  snapshot.Store
	Logger *slog.Logger
	// Go runs work that a shutdown waits for.
	Go func(work func()) <-chan struct{}
	// Draining ends when no more is to be waited for, and Life when the visits under way must stop.
	Draining, Life context.Context
}

// A Visit does what is due for a task, which has been quiet for some time. Several processes may make one at once.
type Visit func(ctx context.Context, taskID string, quiet time.Duration) (done bool, err error)

// A Worker visits each marked task until it is done, and then removes its mark.
// A task's name is its id, or "GROUP/" and its id if the tasks of one group are to be listed.
type Worker struct {
	Process
	kind   Kind
	visit  Visit
	marks  snapshot.Marker // nil if the store keeps none; a restart then forgets the tasks
	visits *semaphore.Weighted

	mu    sync.Mutex
	tasks map[string]chan struct{} // by name; each wakes a task's goroutine
}

// NewWorker returns a worker that has no tasks yet.
func NewWorker(process Process, kind Kind, visit Visit) *Worker {
	w := &Worker{Process: process, kind: kind, visit: visit, visits: semaphore.NewWeighted(maxVisits), tasks: map[string]chan struct{}{}}
	w.marks, _ = process.Store.(snapshot.Marker)
	return w
}

// Mark makes a task known to the other processes, and to this one's successor.
func (w *Worker) Mark(ctx context.Context, name string) error {
	if w.marks == nil {
		return nil
	}
	return w.marks.Mark(ctx, w.kind.Mark(name))
}

// Marked returns the names with a prefix: of all processes' tasks, or only this one's if the store keeps no marks.
func (w *Worker) Marked(ctx context.Context, prefix string) ([]string, error) {
	if w.marks == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.DeleteFunc(slices.Collect(maps.Keys(w.tasks)), func(name string) bool { return !strings.HasPrefix(name, prefix) }), nil
	}
	names, err := w.marks.Marks(ctx, w.kind.Mark(prefix))
	for i, mark := range names {
		names[i] = strings.TrimPrefix(mark, string(w.kind))
	}
	return names, err
}

// Add has a task visited now, and until it is done.
func (w *Worker) Add(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.start(name) {
		chanx.Signal(w.tasks[name])
	}
}

// Wake has the tasks of a session visited now, if the worker has any.
func (w *Worker) Wake(sessionKey string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, wake := range w.tasks {
		if strings.HasPrefix(path.Base(name), sessionKey) {
			chanx.Signal(wake)
		}
	}
}

// Scan takes on the tasks that are marked in the store, until the process drains.
func (w *Worker) Scan() {
	if w.marks == nil {
		return
	}
	retry.Poll(w.Draining, scanInterval, w.startMarked, func(err error) {
		w.Logger.Warn("held messages or notifications may be left waiting", "error", err)
	})
}

func (w *Worker) startMarked() error {
	names, err := w.Marked(w.Draining, "")
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		w.start(name)
	}
	return err
}

// start reports whether a task is new. The caller holds mu.
func (w *Worker) start(name string) bool {
	if w.tasks[name] != nil {
		return false
	}
	wake := make(chan struct{}, 1)
	w.tasks[name] = wake
	w.Go(func() { w.follow(name, wake) })
	return true
}

func (w *Worker) follow(name string, wake chan struct{}) {
	for since, failing := time.Now(), false; ; {
		done, err := w.visitOnce(name, time.Since(since))
		if err != nil && !failing && w.Draining.Err() == nil {
			w.Logger.Warn("a task's held messages or notifications are delayed", "task", path.Base(name), "error", err)
		}
		failing = err != nil
		if done && w.forget(name) {
			return
		}
		select {
		case <-wake:
			since = time.Now()
		case <-time.After(min(max(time.Since(since)/10, minPause), maxPause)):
		case <-w.Draining.Done():
			if w.forget(name) {
				return
			}
			<-wake
		}
	}
}

func (w *Worker) visitOnce(name string, quiet time.Duration) (done bool, err error) {
	if err := w.visits.Acquire(w.Life, 1); err != nil {
		return false, err
	}
	defer w.visits.Release(1)
	done, err = w.visit(w.Life, path.Base(name), quiet)
	if errors.Is(err, snapshot.ErrCorrupt) {
		w.Logger.Error("a task's held messages or notifications are lost", "task", path.Base(name), "error", err)
		done, err = true, nil
	}
	if done && err == nil && w.marks != nil {
		err = w.marks.Unmark(w.Life, w.kind.Mark(name))
	}
	return done && err == nil, err
}

// forget drops a task, unless it has been woken since its last visit began.
func (w *Worker) forget(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.tasks[name]) > 0 {
		return false
	}
	delete(w.tasks, name)
	return true
}
