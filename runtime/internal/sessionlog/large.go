package sessionlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bridle/bridle/snapshot"
)

// Large records stay in the store and are read when they are needed. These bound the bytes of those in memory.
const (
	// sessionRoom is how much of them one session keeps at hand, while all sessions in use hold less than sharedRoom.
	sessionRoom = 8 << 20
	sharedRoom  = 48 << 20
	// Past maxHeld, a session that holds large messages or files for its model is refused more of them.
	maxHeld = 96 << 20
	// maxFetching is how much is being read again and decoded at once.
	maxFetching = 24 << 20
	// mediumRoom is how much of its medium records a long log keeps, beside those that a model still sees.
	mediumRoom = 2 << 20
)

var errHeld = fmt.Errorf("%w: the sessions in use hold %d MiB of large messages and files; try again", ErrOverloaded, maxHeld>>20)

// A Pool accounts for the large records of the sessions in use.
type Pool struct {
	Held     atomic.Int64
	fetching *semaphore.Weighted
}

// read returns what the store has after the log's head, with as many large records as there is room for.
func (l *Locked) read(ctx context.Context) (snapshot.Tail, error) {
	store := l.cache.store
	skimmer, ok := store.(snapshot.Skimmer)
	if !ok {
		return store.Read(ctx, Prefix+l.key, l.head)
	}
	room := 0
	if l.cached {
		held := l.cache.Large.Held.Add(sessionRoom)
		if held <= sharedRoom {
			room = sessionRoom
			defer l.cache.Large.Held.Add(-sessionRoom)
		} else {
			l.cache.Large.Held.Add(-sessionRoom)
		}
	}
	read := skimmer.Skim
	if follower := l.follower(); follower != nil {
		read = follower.Follow
		defer func(start time.Time) { l.followTime = time.Since(start) }(time.Now())
	}
	tail, err := read(ctx, Prefix+l.key, l.head, room)
	detachSmall(tail)
	return tail, err
}

// detachSmall copies the small records of a tail that is mostly large ones, whose memory they would keep alive.
func detachSmall(tail snapshot.Tail) {
	if len(tail.Places) == 0 {
		return
	}
	var all, large int
	for i, record := range tail.Records {
		all += len(record)
		if tail.Places[i].Size > 0 {
			large += len(record)
		}
	}
	for i, record := range tail.Records {
		if large > all/2 && tail.Places[i].Size == 0 {
			tail.Records[i] = bytes.Clone(record)
		}
	}
}

// long reports whether the log is to shelve its medium records too.
func (l *Locked) long() bool { return l.Bytes() > mediumRoom }

// advance notes that records which are in the log are in the store too.
func (l *Locked) advance(head snapshot.Head, records int, places map[int]snapshot.Place) {
	first := l.stored
	l.head, l.stored = head, first+records
	skimmer, ok := l.cache.store.(snapshot.Skimmer)
	if !ok || len(places) == 0 {
		return
	}
	for _, i := range slices.Sorted(maps.Keys(places)) {
		at := places[i]
		fetch := func(use func([]byte) error) error { return l.fetch(skimmer, at, use) }
		switch {
		case first+i >= l.Len(): // a turn's last entry joins the log later
		case at.Size > snapshot.LargeRecord:
			l.Shelve(first+i, at.Size, fetch)
		default:
			l.ShelveMedium(first+i, at.Size, fetch)
		}
	}
	if l.cache.Large.Held.Load() < sharedRoom {
		l.Shed(sessionRoom)
	} else {
		l.Shed(0)
	}
	l.account()
}

// fetch reads a large record again. Several callers may be waiting for the log, so only the store's own timeouts apply.
func (l *Locked) fetch(store snapshot.Skimmer, at snapshot.Place, use func([]byte) error) error {
	ctx, weight := context.Background(), int64(min(at.Size, maxFetching))
	if err := l.cache.Large.fetching.Acquire(ctx, weight); err != nil {
		return err
	}
	defer l.cache.Large.fetching.Release(weight)
	l.account()
	if l.waking && l.attached() > 0 && l.cache.Large.Held.Load() > maxHeld {
		return errHeld
	}
	record, err := store.Record(ctx, Prefix+l.key, at)
	if errors.Is(err, snapshot.ErrNotFound) {
		return fmt.Errorf("the session has been deleted: %w", ErrNotFound)
	}
	if err != nil {
		return err
	}
	return use(record)
}

// attached returns the size of the large messages and files that the session's models see.
func (l *Locked) attached() (size int) {
	for _, thread := range l.threads {
		size += thread.Attached()
	}
	return size
}

// account tells the pool what a log in use holds.
func (l *Locked) account() {
	if l.cached {
		l.charge(l.Held() + l.attached())
	}
}

func (l *Locked) charge(size int) {
	l.cache.Large.Held.Add(int64(size - l.charged))
	l.charged = size
}
