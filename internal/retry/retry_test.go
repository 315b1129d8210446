package retry_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/retry"
)

func TestWaitsDoubleUpToTheLongest(t *testing.T) {
	for range 100 {
		exact, jittered := retry.Backoff(time.Second, 5*time.Second), retry.Jittered(time.Second, 5*time.Second)
		for _, seconds := range []int{1, 2, 4, 5, 5} {
			want, got, cut := time.Duration(seconds)*time.Second, exact.NextBackOff(), jittered.NextBackOff()
			if got != want || cut < want/2-time.Microsecond || cut > want+time.Microsecond {
				t.Fatalf("got %v, and %v with jitter, want %v", got, cut, want)
			}
		}
	}
}

func TestDoReturnsTheLastError(t *testing.T) {
	busy, refused := errors.New("busy"), errors.New("refused")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx     context.Context
		results []error
	}{
		{t.Context(), []error{busy, nil}}, {t.Context(), []error{busy, refused}}, {t.Context(), []error{busy, busy, busy}}, {ended, []error{busy}},
	} {
		calls := 0
		err := retry.Do(c.ctx, 3, retry.Backoff(1, 1), func(err error) bool { return errors.Is(err, busy) }, func() error {
			calls++
			return c.results[calls-1]
		})
		if calls != len(c.results) || !errors.Is(err, c.results[calls-1]) {
			t.Errorf("%v: got %v after %d calls", c.results, err, calls)
		}
	}
}

func TestPollReportsEachOutageOnce(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	results := []error{first, first, nil, second, second, nil, context.Canceled}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var reported []error
	retry.Poll(ctx, time.Millisecond, func() error {
		err := results[0]
		if len(results) == 1 {
			cancel()
		} else {
			results = results[1:]
		}
		return err
	}, func(err error) { reported = append(reported, err) })
	if !slices.Equal(reported, []error{first, second}) {
		t.Errorf("reported %v, want the first error of each outage, and none after the end", reported)
	}
}
