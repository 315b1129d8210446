// Package retry has the project's one back-off, and a sleep that a context can cut short.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Backoff returns the waits between attempts, whose upper bound doubles from first to longest.
// Each wait is random within the upper half of its bound, so that clients that failed together spread out.
func Backoff(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: first / 4 * 3, MaxInterval: longest / 4 * 3, Multiplier: 2, RandomizationFactor: 1.0 / 3,
	}
}

// Sleep waits for a duration. It returns ctx's error if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
