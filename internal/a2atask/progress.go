package a2atask

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/chanx"
)

// progressInterval is the least time between two saves of a working task. Each is a write to kagent's database.
const progressInterval = 500 * time.Millisecond

// BeforeShowing has save called with the task before clients see it begin, and before they see it at rest.
// Only the goroutine that drives the run may call it.
func (r *Run) BeforeShowing(save func(*a2a.Task)) { r.beforeShowing = save }

// OnProgress calls save, beside the run, when its task has gained replies or results. That lets a page that is
// reloaded show the calls so far. Once stop has returned, save is not running.
func (r *Run) OnProgress(g *Group, save func()) (stop func()) {
	stopped := make(chan struct{})
	returned := g.Go(func() {
		for ok := await(r.started, stopped); ok && await(r.changed, stopped); ok = await(time.After(progressInterval), stopped) {
			save()
		}
	})
	return func() {
		close(stopped)
		<-returned
	}
}

// await reports whether c delivered before stopped was closed.
func await[T any](c <-chan T, stopped <-chan struct{}) bool {
	select {
	case <-c:
		return !chanx.IsClosed(stopped)
	case <-stopped:
		return false
	}
}
