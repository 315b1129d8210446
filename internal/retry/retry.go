// Package retry has the project's one back-off, and a sleep and a polling loop that a context can cut short.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Backoff returns the waits between attempts, which double from first to longest.
func Backoff(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2}
}

// Jittered is Backoff with each wait cut by up to half at random, so that clients that failed together spread out.
func Jittered(first, longest time.Duration) *backoff.ExponentialBackOff {
	waits := Backoff(first-first/4, longest-longest/4)
	waits.RandomizationFactor = 1.0 / 3
	return waits
}

// Do runs step until it succeeds, fails in a way that is not retryable, or has had its attempts, or until ctx ends.
// It returns step's last error.
func Do(ctx context.Context, attempts uint, waits backoff.BackOff, retryable func(error) bool, step func() error) error {
	var last error
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		last = step()
		if last != nil && !retryable(last) {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(attempts))
	return last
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

// Poll runs step now, and after each interval until ctx ends. Of several errors in a row, report gets only the first.
func Poll(ctx context.Context, interval time.Duration, step func() error, report func(error)) {
	failing := false
	for {
		err := step()
		if err != nil && !failing && ctx.Err() == nil {
			report(err)
		}
		failing = err != nil
		if Sleep(ctx, interval) != nil {
			return
		}
	}
}
