package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/budget"
)

// drainTime is how long a response stream may stay open after its answer. Cutting it at once would
// cost the connection.
const drainTime = time.Second

var (
	errTimeout  = errors.New("no answer in time")
	errTooLarge = errors.New("the answer is too large")
	errClosed   = errors.New("the runtime is shutting down")
)

// An exchange is one request and its answer. It travels in the context, through the transport, to RoundTrip.
type exchange struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	detach  func() bool
	started time.Time
	// readTimeout replaces the deadline once the answer's stream is open. Zero keeps the deadline.
	readTimeout time.Duration
	// sent is set from the moment when the server may have the request.
	sent atomic.Bool
	// header is added to the HTTP request.
	header http.Header

	mu       sync.Mutex
	timer    *time.Timer
	allowed  time.Duration
	answered bool
	drained  bool
}

type exchangeKey struct{}

func newExchange(parent context.Context, timeout, readTimeout time.Duration) *exchange {
	x := &exchange{started: time.Now(), readTimeout: readTimeout, allowed: timeout}
	x.ctx, x.cancel = context.WithCancelCause(context.WithValue(context.WithoutCancel(parent), exchangeKey{}, x))
	x.detach = context.AfterFunc(parent, func() { x.cancel(context.Cause(parent)) })
	x.timer = time.AfterFunc(timeout, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.cancel(fmt.Errorf("%w (%v)", errTimeout, x.allowed))
	})
	return x
}

// exchangeOf returns nil for traffic that nobody waits on.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// extendDeadline restarts the read timeout, when the stream that will carry the answer opens or has data.
func (x *exchange) extendDeadline() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.readTimeout > 0 && !x.answered {
		x.allowed = x.readTimeout
		x.timer.Reset(x.readTimeout)
	}
}

// makeRoom waits until there is memory for an answer of a size. The wait is not the server's, so its time starts again.
func (x *exchange) makeRoom(size int) error {
	intake := budget.IntakeOf(x.ctx)
	if intake.TryGrow(size) {
		return nil
	}
	x.mu.Lock()
	if !x.answered {
		x.timer.Stop()
	}
	x.mu.Unlock()
	err := intake.Grow(x.ctx, size)
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.answered {
		x.timer.Reset(x.allowed)
	}
	return err
}

// noteProgress restarts the timeout, unless the server has been reporting progress for too long.
func (x *exchange) noteProgress() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.answered && time.Since(x.started) < maxProgressTime {
		x.timer.Reset(x.allowed)
	}
}

// noteDrained says that the answer's stream has ended. Waiting for drainTime would keep the whole turn in memory.
func (x *exchange) noteDrained() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.drained = true
	if x.answered {
		x.timer.Stop()
		x.cancel(nil)
	}
}

// finish ends the exchange, and returns the real cause of err.
func (x *exchange) finish(err error) error {
	x.detach()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.answered = true
	if err == nil && !x.drained {
		x.timer.Reset(drainTime)
		return nil
	}
	if err != nil && x.ctx.Err() != nil {
		err = context.Cause(x.ctx)
	}
	x.timer.Stop()
	x.cancel(nil)
	return err
}

func tooLarge(limit int) error { return fmt.Errorf("%w: the limit is %d bytes", errTooLarge, limit) }

// overflow ends a stream that all calls share. Nothing says whose answer was too large.
func overflow(limit int) error {
	return fmt.Errorf("it sent a message that is too large: the limit is %d bytes", limit)
}
