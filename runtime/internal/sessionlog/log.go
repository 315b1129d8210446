// Package sessionlog keeps what a process knows of each session, and is the runtime's only way to commit to one.
//
// A Cache hands out a Log for each session. Between turns a Log is read and changed inside Log.Do. Locked.Begin
// starts a turn, whose Writer is then the only one to commit. No mutex leaves this package.
package sessionlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// Prefix starts the store's key of every session.
const Prefix = "sessions/"

// Package runtime exports and documents these errors.
var (
	ErrNotFound   = errors.New("not found")
	ErrBusy       = errors.New("the session is busy with another turn")
	ErrMoved      = errors.New("the turn goes on in another process")
	ErrOverloaded = errors.New("too many turns at once")
)

// A Log is what this process knows of one session. It is only a cache: the store's head has the last word.
type Log struct {
	// mu is held across store calls, except the commits of a Writer.
	mu    sync.Mutex
	state Locked

	// The Cache's mutex guards these two.
	users, weight int
}

// Locked is a Log inside Do. It must not be kept, and its entries grow only through Refresh, Commit and Begin.
type Locked struct {
	*transcript.Log
	owner *Log
	cache *Cache
	key   string
	// cached is false for a listing's log, which keeps no large records at hand.
	cached bool

	head    snapshot.Head
	stored  int // how many of the entries the store has
	threads map[string]*history.Thread
	writer  *Writer
	// charged is the log's share of the pool. waking is set while a thread reads the log.
	charged int
	waking  bool
	// refreshed is when the store was last read, and followTime how long that took if the log was being followed.
	refreshed  time.Time
	followTime time.Duration
}

func (c *Cache) newLog(key string, cached bool) *Log {
	l := &Log{}
	l.state = Locked{Log: &transcript.Log{}, owner: l, cache: c, key: key, cached: cached}
	return l
}

// Do calls f with the log locked.
func (l *Log) Do(f func(*Locked) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return f(&l.state)
}

// Wait gives up the lock for a duration, or until early is closed.
func (l *Locked) Wait(ctx context.Context, duration time.Duration, early <-chan struct{}) error {
	l.owner.mu.Unlock()
	defer l.owner.mu.Lock()
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
	case <-early:
	}
	return nil
}

// Running returns the turn that this Cache runs on the session, or nil.
func (l *Locked) Running() Turn {
	if l.writer == nil {
		return nil
	}
	return l.writer.turn
}

// Cold reports whether no turn has read the log since it was loaded.
func (l *Locked) Cold() bool { return l.threads == nil }

// Opened returns when the session began, or zero if there is none.
func (l *Locked) Opened() (time.Time, error) {
	if l.Len() == 0 {
		return time.Time{}, nil
	}
	first, err := l.Entry(0)
	if err != nil {
		return time.Time{}, err
	}
	return first.Time, nil
}

func (l *Locked) forget() {
	l.Log, l.head, l.stored, l.threads = &transcript.Log{}, snapshot.Head{}, 0, nil
	l.account()
}

// Refresh catches up with the store. While a turn runs here, the log is ahead of the store and stays as it is.
func (l *Locked) Refresh(ctx context.Context) error {
	if l.writer != nil {
		return nil
	}
	tail, err := l.read(ctx)
	if err != nil {
		return fmt.Errorf("reading the session: %w", err)
	}
	if tail.Reset {
		l.forget()
	}
	if err := l.Load(tail.Records); err != nil {
		l.forget()
		return fmt.Errorf("reading %s%s: %w", Prefix, l.key, err)
	}
	l.advance(tail.Head, len(tail.Records), tail.Places)
	l.refreshed = time.Now()
	return nil
}

// Commit appends entries to a session on which no turn runs here. If the log is stale it returns snapshot.ErrConflict.
func (l *Locked) Commit(ctx context.Context, entries []*transcript.Entry) error {
	records, err := Encode(entries...)
	if err != nil {
		return err
	}
	head, err := l.cache.Append(ctx, l.key, l.head, records)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		l.Append(entry, len(records[i]))
	}
	l.advance(head, len(records), snapshot.Places(head, records, l.long()))
	return nil
}

// Delete removes the session, or returns ErrBusy while a turn works.
func (l *Locked) Delete(ctx context.Context) error {
	open, err := l.Open()
	if err != nil {
		return err
	}
	if l.writer != nil {
		return ErrBusy
	}
	if open != nil && open.State() == transcript.Working && !l.Abandoned(open) {
		if err := l.awaitSilence(ctx, open); err != nil {
			return err
		}
	}
	return l.deleted(l.cache.store.Delete(ctx, Prefix+l.key, l.head))
}

// Discard removes a session that cannot be read.
func (l *Locked) Discard(ctx context.Context) error {
	if l.writer != nil {
		return ErrBusy
	}
	l.forget()
	tail, err := l.read(ctx)
	discarder, ok := l.cache.store.(snapshot.Discarder)
	switch {
	case err == nil: // the commits are intact, and some record in them is not
		err = l.cache.store.Delete(ctx, Prefix+l.key, tail.Head)
	case ok:
		err = discarder.Discard(ctx, Prefix+l.key)
	}
	return l.deleted(err)
}

// deleted finishes a deletion, given what the store said.
func (l *Locked) deleted(err error) error {
	switch {
	case errors.Is(err, snapshot.ErrConflict):
		return ErrBusy
	case err != nil:
		return fmt.Errorf("deleting the session: %w", err)
	}
	l.forget()
	return nil
}
