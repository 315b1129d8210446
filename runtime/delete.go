package runtime

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/snapshot"
)

// Delete removes the session. It returns ErrBusy while a turn is working.
func (s *Session) Delete(ctx context.Context) error {
	return s.view(ctx, func(l *sessionlog.Locked) error { return s.rt.deleted(ctx, s.key, l.Delete(ctx)) })
}

// deleted removes what is kept beside a session, unless its deletion has failed with err.
func (r *Runtime) deleted(ctx context.Context, key string, err error) error {
	if err != nil {
		return err
	}
	marked := r.markChanged(ctx, key)
	defer marked(nil)
	err = sidelog.Remove(context.WithoutCancel(ctx), r.store, key) // no later deletion would find what this one left
	if r.opts.Deleted != nil {
		err = errors.Join(err, r.opts.Deleted(key))
	}
	return err
}

// Expire deletes the sessions that have been idle for longer than ttl, and returns how many.
// It looks at those of the agents that are named, as in Ref.Agent, or else at all in the store.
func (r *Runtime) Expire(ctx context.Context, ttl time.Duration, agents ...string) (deleted int, err error) {
	logs, err := r.list(ctx, "")
	named := map[string]bool{}
	for _, agent := range agents {
		named[agentKey(agent)] = true
	}
	cutoff := time.Now().Add(-ttl)
	logs = slices.DeleteFunc(logs, func(log snapshot.Info) bool {
		return len(agents) > 0 && !named[agentOfKey(log.Key)] || log.Updated.After(cutoff)
	})
	var mu sync.Mutex
	inParallel(ctx, len(logs), r.readers()/2, func(i int) {
		key := logs[i].Key
		expireErr := r.logs.Do(key, func(l *sessionlog.Locked) error { return r.expire(ctx, l, key, cutoff) })
		mu.Lock()
		defer mu.Unlock()
		if expireErr == nil {
			deleted++
		} else if !errors.Is(expireErr, ErrBusy) && !errors.Is(expireErr, errNotIdle) {
			err = errors.Join(err, expireErr)
		}
	})
	return deleted, err
}

// errNotIdle means that a listed session has been used since, or was deleted already.
var errNotIdle = errors.New("no idle session")

func (r *Runtime) expire(ctx context.Context, l *sessionlog.Locked, key string, cutoff time.Time) error {
	err := r.deleteIdle(ctx, l, key, cutoff)
	if !IsDamage(err) {
		return err
	}
	// Only the store can say how long a damaged session has been idle.
	for log, err := range r.store.List(ctx, sessionlog.Prefix+key) {
		if err != nil || log.Updated.After(cutoff) {
			return cmp.Or(err, errNotIdle)
		}
	}
	return r.deleted(ctx, key, l.Discard(ctx))
}

func (r *Runtime) deleteIdle(ctx context.Context, l *sessionlog.Locked, key string, cutoff time.Time) error {
	if err := l.Refresh(ctx); err != nil {
		return err
	}
	if l.Len() == 0 { // a deletion was interrupted, and left content behind
		return cmp.Or(r.deleted(ctx, key, l.Delete(ctx)), errNotIdle)
	}
	info, err := r.infoOf(l.Log)
	if err != nil || info.Updated.After(cutoff) {
		return cmp.Or(err, errNotIdle)
	}
	held, err := r.makeWayForPosts(ctx, l, info.ID, key)
	if err != nil || held {
		return cmp.Or(err, errNotIdle)
	}
	return r.deleted(ctx, key, l.Delete(ctx))
}

// Discard deletes a damaged session, whoever owns it.
func (r *Runtime) Discard(ctx context.Context, damaged *DamagedError) error {
	return r.logs.Do(damaged.key, func(l *sessionlog.Locked) error { return r.deleted(ctx, damaged.key, l.Discard(ctx)) })
}

// Deletions lists the store, and returns a function that reports whether a session has been deleted, by any process.
// A session is named by the SessionKey and Opened of its toolbridge.Turn. One whose log has not changed since the
// given time is taken to live on, without being read.
func (r *Runtime) Deletions(ctx context.Context, since time.Time) (func(key string, opened time.Time) (bool, error), error) {
	logs, err := r.list(ctx, "")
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
		var current time.Time
		err := r.logs.Do(key, func(l *sessionlog.Locked) error {
			err := l.Refresh(ctx)
			if err == nil {
				current, err = l.Opened()
			}
			return err
		})
		return err == nil && !current.Equal(opened), err
	}, nil
}
