package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A ledger is what this process knows of one session. It is only a cache: the store's head has the last word.
type ledger struct {
	key  string
	pool *largePool
	// cached is false for a listing's ledger, which keeps no large records at hand.
	cached bool

	// mu guards the rest. It is held across store calls, except those of the live turn, which is then the only writer.
	mu      sync.Mutex
	log     *transcript.Log
	head    snapshot.Head
	stored  int // how many of the log's entries the store has
	threads map[string]*thread
	live    *turn
	// charged is the ledger's share of the pool. waking is set while a thread reads the log.
	charged int
	waking  bool

	// These two belong to the ledgerCache.
	users, weight int
}

func (l *ledger) forget() {
	l.log, l.head, l.stored, l.threads = &transcript.Log{}, snapshot.Head{}, 0, nil
	l.account()
}

// refresh catches up with the store.
func (l *ledger) refresh(ctx context.Context, store snapshot.Store) error {
	if l.live != nil {
		return nil
	}
	tail, err := l.read(ctx, store)
	if err != nil {
		return fmt.Errorf("reading the session: %w", err)
	}
	if tail.Reset {
		l.forget()
	}
	if err := l.log.Load(tail.Records); err != nil {
		l.forget()
		return fmt.Errorf("reading %s%s: %w", sessionPrefix, l.key, err)
	}
	l.advance(store, tail.Head, len(tail.Records), tail.Places)
	return nil
}

// await gives up the lock until the live turn has finished, for at most limit.
func (l *ledger) await(ctx context.Context, limit time.Duration) error {
	var finished <-chan struct{}
	if l.live != nil {
		finished = l.live.finished
	}
	l.mu.Unlock()
	defer l.mu.Lock()
	return pause(ctx, limit, finished)
}

// thread returns a thread's history, brought up to date.
func (l *ledger) thread(name string, excerptBytes int) (*thread, error) {
	history := l.threads[name]
	if history == nil {
		if l.threads == nil {
			l.threads = map[string]*thread{}
		}
		history = &thread{name: name, excerptBytes: excerptBytes}
		l.threads[name] = history
	}
	defer l.account()
	if err := l.catchUp(history); err != nil {
		delete(l.threads, name)
		return nil, err
	}
	return history, nil
}

// catchUp reads the log into a live turn's thread. Fetching large records takes time, so it lets the turn's heartbeats in between.
func (l *ledger) catchUp(history *thread) error {
	const entriesAtOnce = 8
	if err := history.skipToSummary(l.log, l.log.Len()); err != nil {
		return err
	}
	for history.next < l.log.Len() {
		l.waking = true
		err := history.read(l.log, min(history.next+entriesAtOnce, l.log.Len()))
		l.waking = false
		if err != nil {
			return err
		}
		// Whoever has waited long for the lock gets it in between.
		l.mu.Unlock()
		l.mu.Lock()
	}
	return nil
}

// append commits entries to a locked ledger that has no live turn.
func (r *Runtime) append(ctx context.Context, l *ledger, entries []*transcript.Entry) error {
	records, err := encodeAll(entries)
	if err != nil {
		return err
	}
	// A commit that has begun is seen through, so that its caller knows whether it landed.
	head, err := r.commit(context.WithoutCancel(ctx), l.key, l.head, records)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		l.log.Append(entry, len(records[i]))
	}
	l.advance(r.store, head, len(records), snapshot.Places(head, records))
	return nil
}

func (r *Runtime) commit(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	start := time.Now()
	head, err := r.store.Append(ctx, sessionPrefix+key, after, records)
	r.meters.committed(ctx, time.Since(start), err)
	if err != nil {
		if !errors.Is(err, snapshot.ErrConflict) {
			r.readiness.writeFailed.Store(true)
		}
		return head, fmt.Errorf("saving the session: %w", err)
	}
	return head, nil
}

// encodeAll stamps entries that have no time, and returns their records.
func encodeAll(entries []*transcript.Entry) ([][]byte, error) {
	records := make([][]byte, len(entries))
	for i, entry := range entries {
		if entry.Time.IsZero() {
			entry.Time = time.Now().UTC()
		}
		var err error
		if records[i], err = entry.Encode(); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Idle sessions are kept up to these bounds, so that memory is flat in the number of sessions served.
const (
	cachedSessions = 256
	cachedBytes    = 16 << 20 // of records; in memory a session takes about three times that
)

type ledgerCache struct {
	pool *largePool

	mu        sync.Mutex
	inUse     map[string]*ledger
	idle      *simplelru.LRU[string, *ledger]
	idleBytes int
}

func newLedgerCache() *ledgerCache {
	return &ledgerCache{pool: newLargePool(), inUse: map[string]*ledger{}, idle: newLRU[string, *ledger](cachedSessions + 1)}
}

// lock is acquire for a caller that holds the ledger's mutex from start to end.
func (c *ledgerCache) lock(key string) *ledger {
	l := c.acquire(key)
	l.mu.Lock()
	return l
}

func (c *ledgerCache) unlock(l *ledger) {
	l.mu.Unlock()
	c.release(l)
}

func (c *ledgerCache) acquire(key string) *ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.inUse[key]
	if l == nil {
		if l, _ = c.idle.Peek(key); l != nil {
			c.idle.Remove(key)
			c.idleBytes -= l.weight
			l.account()
		} else {
			l = &ledger{key: key, pool: c.pool, cached: true, log: &transcript.Log{}}
		}
		c.inUse[key] = l
	}
	l.users++
	return l
}

func (c *ledgerCache) release(l *ledger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.users--; l.users > 0 {
		return
	}
	delete(c.inUse, l.key)
	l.charge(0)
	l.weight = l.log.Bytes() + l.attached()
	for _, history := range l.threads {
		l.weight += history.excerpts
	}
	if l.weight == 0 {
		return
	}
	c.idle.Add(l.key, l)
	c.idleBytes += l.weight
	// The latest session stays whatever its size, or each turn of a long one would load it again.
	for c.idle.Len() > cachedSessions || c.idleBytes > cachedBytes && c.idle.Len() > 1 {
		_, oldest, _ := c.idle.RemoveOldest()
		c.idleBytes -= oldest.weight
	}
}
