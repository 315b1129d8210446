package runtime

import (
	"context"
	"time"
)

// opened returns when the session of a locked ledger began, or zero if there is none.
func (l *ledger) opened() (time.Time, error) {
	if l.log.Len() == 0 {
		return time.Time{}, nil
	}
	first, err := l.log.Entry(0)
	if err != nil {
		return time.Time{}, err
	}
	return first.Time, nil
}

// opened returns when the turn's session began.
func (t *turn) opened() (time.Time, error) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	return t.ledger.opened()
}

// Deletions lists the store, and returns a function that reports whether a session has been deleted, by any process.
// A session is named by the SessionKey and Opened of its toolbridge.Turn. One whose log has not changed since the
// given time is taken to live on, without being read.
func (r *Runtime) Deletions(ctx context.Context, since time.Time) (func(key string, opened time.Time) (bool, error), error) {
	logs, err := r.list(ctx, Filter{})
	if err != nil {
		return nil, err
	}
	unchanged := map[string]bool{}
	for _, log := range logs {
		unchanged[log.Key] = log.Updated.Before(since)
	}
	return func(key string, opened time.Time) (bool, error) {
		if unchanged[key] {
			return false, nil
		}
		l := r.ledgers.lock(key)
		defer r.ledgers.unlock(l)
		if err := l.refresh(ctx, r.store); err != nil {
			return false, err
		}
		current, err := l.opened()
		return err == nil && !current.Equal(opened), err
	}, nil
}
