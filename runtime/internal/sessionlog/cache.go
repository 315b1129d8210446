package sessionlog

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/semaphore"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// Idle sessions are kept up to these bounds, so that memory is flat in the number of sessions served.
const (
	cachedSessions = 256
	cachedBytes    = 16 << 20 // of records; in memory a session takes about three times that
)

// Options configures a Cache.
type Options struct {
	// Exclusive promises that no other process uses the store, so that turns need no heartbeat.
	Exclusive bool
	// ExcerptBytes is how much of each result a thread shows.
	ExcerptBytes int
	// Process is ThisProcess, but in tests.
	Process string
	// LockDir is where processes keep the locks that show them to be alive. It may be empty.
	LockDir string
	// Committing, if it is set, starts what is to be written beside a commit, and returns what waits for that.
	Committing func(ctx context.Context, key string) (wait func(commitErr error))
	// Committed is told of every attempt at a commit.
	Committed func(ctx context.Context, elapsed time.Duration, err error)
}

// A Cache holds the logs of one store that are in use, and the latest idle ones.
type Cache struct {
	Options
	// Large accounts for the large records of the logs in use.
	Large Pool
	store snapshot.Store

	// id tells the caches of one process apart.
	id       string
	lockOnce sync.Once
	lock     *flock.Flock

	mu        sync.Mutex
	sightings *simplelru.LRU[string, sighting] // by task id
	// alive has the runners that the last listing showed to be alive, and lag is how long it took.
	alive     map[string]bool
	lag       time.Duration
	inUse     map[string]*Log
	idle      *simplelru.LRU[string, *Log]
	idleBytes int
}

// NewCache returns an empty cache. It does no I/O.
func NewCache(store snapshot.Store, opts Options) *Cache {
	idle, _ := simplelru.NewLRU[string, *Log](cachedSessions+1, nil) // fails only for a size below 1
	sightings, _ := simplelru.NewLRU[string, sighting](watchedTurns, nil)
	return &Cache{Options: opts, id: newID(), sightings: sightings, Large: Pool{fetching: semaphore.NewWeighted(maxFetching)}, store: store, inUse: map[string]*Log{}, idle: idle}
}

// Acquire returns the log of a session, which need not exist. The caller must Release it.
func (c *Cache) Acquire(key string) *Log {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.inUse[key]
	if l == nil {
		l, _ = c.idle.Peek(key)
		if l == nil {
			l = c.newLog(key, true)
		}
		c.idle.Remove(key)
		c.idleBytes -= l.weight
		c.inUse[key] = l
		l.state.account()
	}
	l.users++
	return l
}

// Release ends a use that began with Acquire.
func (l *Log) Release() {
	c, state := l.state.cache, &l.state
	c.mu.Lock()
	defer c.mu.Unlock()
	l.users--
	if l.users > 0 {
		return
	}
	delete(c.inUse, state.key)
	state.charge(0)
	l.weight = state.Bytes()
	for _, thread := range state.threads {
		l.weight += thread.Bytes()
	}
	if l.weight == 0 {
		return
	}
	c.idle.Add(state.key, l)
	c.idleBytes += l.weight
	// The latest session stays whatever its size, or each turn of a long one would load it again.
	for c.idle.Len() > cachedSessions || c.idleBytes > cachedBytes && c.idle.Len() > 1 {
		_, oldest, _ := c.idle.RemoveOldest()
		c.idleBytes -= oldest.weight
	}
}

// Do acquires a session's log for one call of Log.Do.
func (c *Cache) Do(key string, f func(*Locked) error) error {
	l := c.Acquire(key)
	defer l.Release()
	return l.Do(f)
}

// Peek reads a session past the cache, so that a listing does not push out the sessions in use.
func (c *Cache) Peek(ctx context.Context, key string) (*transcript.Log, error) {
	l := &c.newLog(key, false).state
	err := l.Refresh(ctx)
	return l.Log, err
}

// Append commits records past the cache. A commit that has begun is seen through, so that its caller knows whether it landed.
func (c *Cache) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	ctx, start := context.WithoutCancel(ctx), time.Now()
	wait := func(error) {}
	if c.Committing != nil {
		wait = c.Committing(ctx, key)
	}
	head, err := c.store.Append(ctx, Prefix+key, after, records)
	wait(err)
	c.Committed(ctx, time.Since(start), err)
	if err != nil {
		return head, fmt.Errorf("saving the session: %w", err)
	}
	return head, nil
}

// Encode returns the records of entries. It gives the present time to those that have none.
func Encode(entries ...*transcript.Entry) ([][]byte, error) {
	records := make([][]byte, len(entries))
	for i, entry := range entries {
		if entry.Time.IsZero() {
			entry.Time = time.Now().UTC()
		}
		record, err := entry.Encode()
		if err != nil {
			return nil, err
		}
		records[i] = record
	}
	return records, nil
}
