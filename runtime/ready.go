package runtime

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/snapshot"
)

const (
	// A check that has passed stands for checkInterval, or until a write fails.
	checkInterval = 30 * time.Second
	checkTimeout  = 5 * time.Second
)

type readiness struct {
	writeFailed atomic.Bool

	mu      sync.Mutex
	checked time.Time
	err     error
}

// Ready returns an error while the store cannot be written. Turns never wait for it.
func (r *Runtime) Ready(ctx context.Context) error {
	checker, ok := r.store.(snapshot.Checker)
	if !ok {
		return nil
	}
	state, asked := &r.readiness, time.Now()
	state.mu.Lock()
	defer state.mu.Unlock()
	if state.checked.After(asked) { // callers that waited for a check share it
		return state.err
	}
	doubted := state.writeFailed.Swap(false)
	if !doubted && state.err == nil && time.Since(state.checked) < checkInterval {
		return nil
	}
	// A slow store's answer is kept for the next caller, even if this one has given up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	err := checker.Check(ctx)
	switch {
	case err != nil && state.err == nil:
		r.opts.Logger.Error("not ready: the store cannot be written", "error", err)
	case err == nil && state.err != nil:
		r.opts.Logger.Info("ready: the store can be written again")
	}
	state.checked, state.err = time.Now(), err
	return err
}
