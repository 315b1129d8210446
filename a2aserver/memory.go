package a2aserver

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/budget"
)

// How many copies of a message's bytes are live at once, at each stage.
const (
	copiesToRead   = 2  // in a buffer that grows
	copiesToRun    = 10 // decoded, stored and sent to the model
	copiesToEncode = 6  // a2a-go encodes each level of a task anew
	copiesToWrite  = 3
)

const handOver = 250 * time.Millisecond

func (s *Server) memoryBudget() int {
	if s.opts.MemoryBudget > 0 {
		return s.opts.MemoryBudget
	}
	return budget.Process() / 2
}

// encodingCost estimates the memory that a transport needs to send events.
func encodingCost[E a2a.Event](events ...E) int {
	var size a2awire.Size
	for _, event := range events {
		size.AddEvent(event)
	}
	return size.Cost(copiesToEncode)
}

// yieldHeld yields an event once there is room to encode it, or else the error. It reports whether to go on.
func (h *handler) yieldHeld(ctx context.Context, event a2a.Event, yield func(a2a.Event, error) bool) bool {
	cost := encodingCost(event)
	release, err := budget.Hold(ctx, cost)
	if err != nil {
		yield(nil, h.unsent(event, err))
		return false
	}
	more := yield(event, nil)
	if cost < budget.Free {
		return more
	}
	// The transport writes on another goroutine, which needs a moment to take a hold of its own.
	time.AfterFunc(handOver, release)
	return more
}

// holdAnswer returns a task once there is room to send it.
func (h *handler) holdAnswer(ctx context.Context, task *a2a.Task) (*a2a.Task, error) {
	if err := budget.Keep(ctx, encodingCost(task)); err != nil {
		return nil, h.unsent(task, err)
	}
	return task, nil
}

// unsent names the task, since the client of a send may not have learned its id.
func (h *handler) unsent(event a2a.Event, err error) error {
	return h.work.Explain(fmt.Errorf("task %s is stored, but cannot be sent now: %w", event.TaskInfo().TaskID, err))
}

// A boundedWriter keeps a client that does not read from holding memory: each write has a deadline, and is paid for.
type boundedWriter struct {
	http.ResponseWriter
	server *Server
	ctx    context.Context

	started bool
	err     error // why the response was given up
}

func (w *boundedWriter) WriteHeader(status int) {
	if w.err == nil {
		w.started = true
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	release, err := budget.Hold(w.ctx, copiesToWrite*len(p))
	if err != nil {
		w.giveUp(err)
		return 0, err
	}
	defer release()
	w.started = true
	w.limitTime()
	defer w.setDeadline(time.Time{}) // a stream may be quiet for as long as it likes
	return w.ResponseWriter.Write(p)
}

// giveUp refuses the request, or else breaks the response off, so that it cannot pass for a whole one.
func (w *boundedWriter) giveUp(err error) {
	w.err = err
	if w.started {
		w.setDeadline(time.Unix(1, 0))
	} else {
		w.server.refuseBody(w.ResponseWriter, err)
	}
}

func (w *boundedWriter) Flush() {
	if w.err != nil {
		return
	}
	w.started = true
	w.limitTime()
	defer w.setDeadline(time.Time{})
	_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write reports a failure
}

func (w *boundedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *boundedWriter) limitTime() {
	if w.err == nil {
		w.setDeadline(time.Now().Add(w.server.opts.WriteTimeout))
	}
}

func (w *boundedWriter) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // not every ResponseWriter has one
}
