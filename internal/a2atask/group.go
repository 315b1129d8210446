package a2atask

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Group is the requests and runs of one server, which it waits for when it stops.
type Group struct {
	Logger *slog.Logger
	// Life ends at Stop, and with it whatever still tries to reach a controller.
	Life context.Context
	Stop context.CancelFunc

	mu   sync.Mutex
	busy int
	idle chan struct{} // closed when busy falls to zero; nil while nobody waits for that
}

// NewGroup returns a group that logs the failures of which no caller is told.
func NewGroup(logger *slog.Logger) *Group {
	g := &Group{Logger: logger}
	g.Life, g.Stop = context.WithCancel(context.Background())
	return g
}

// Go runs work that no client follows. The channel is closed when it has returned.
func (g *Group) Go(work func()) <-chan struct{} {
	return g.Launch(NewRun(), func() error { work(); return nil }).done
}

// Launch drives a run on a goroutine of its own, and finishes it whatever happens there.
func (g *Group) Launch(r *Run, drive func() error) *Run {
	end := g.Begin()
	go func() {
		var err error
		defer end()
		defer func() { r.finish(g.Explain(err)) }()
		defer g.RecoverInto(&err)
		err = drive()
	}()
	return r
}

// Begin counts a piece of work that draining waits for, until end is called.
func (g *Group) Begin() (end func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy++
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.busy--
		if g.busy == 0 && g.idle != nil {
			close(g.idle)
			g.idle = nil
		}
	}
}

// AwaitIdle returns when no work is left, or after a timeout.
func (g *Group) AwaitIdle(timeout time.Duration) {
	g.mu.Lock()
	if g.busy > 0 && g.idle == nil {
		g.idle = make(chan struct{})
	}
	idle := g.idle
	g.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(timeout):
		}
	}
}

// Panicked logs a panic, and returns the error that the caller may see of it.
func (g *Group) Panicked(value any) error {
	g.Logger.Error("panic while serving A2A", "panic", value, "stack", string(debug.Stack()))
	return a2a.NewError(a2a.ErrInternalError, "internal error; the server's log has the cause")
}

// RecoverInto, when deferred, turns a panic into an error.
func (g *Group) RecoverInto(err *error) {
	if value := recover(); value != nil {
		*err = g.Panicked(value)
	}
}

// Invalid returns the error for a request that is malformed.
func Invalid(format string, args ...any) error {
	return a2a.NewError(a2a.ErrInvalidParams, fmt.Sprintf(format, args...))
}

// Explain gives an error of the runtime its A2A code.
func (g *Group) Explain(err error) error {
	if _, explained := errors.AsType[*a2a.Error](err); explained || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	kind := a2a.ErrInternalError
	switch {
	case errors.Is(err, runtime.ErrNotFound):
		kind = a2a.ErrTaskNotFound
	case errors.Is(err, runtime.ErrInvalid), errors.Is(err, runtime.ErrWaiting), errors.Is(err, transcript.ErrDecisions), errors.Is(err, a2a.ErrInvalidParams):
		kind = a2a.ErrInvalidParams
	case errors.Is(err, runtime.ErrBusy), errors.Is(err, runtime.ErrFinished):
		kind = a2a.ErrUnsupportedOperation
	case errors.Is(err, runtime.ErrOverloaded), budget.Exceeded(err):
		kind = a2a.ErrServerError
	case errors.Is(err, runtime.ErrMoved):
	case errors.Is(err, runtime.ErrShutdown):
		return a2a.NewError(kind, "the server is shutting down; try again")
	default:
		g.Logger.Error("an A2A request failed", "error", err)
	}
	return a2a.NewError(kind, runtime.ForClient(err))
}
