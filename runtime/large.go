package runtime

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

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
)

var errHeld = fmt.Errorf("%w: the sessions in use hold %d MiB of large messages and files; try again", ErrOverloaded, maxHeld>>20)

// A largePool accounts for the large records of the sessions in use.
type largePool struct {
	held     atomic.Int64
	fetching *semaphore.Weighted
}

func newLargePool() *largePool { return &largePool{fetching: semaphore.NewWeighted(maxFetching)} }

// read returns what the store has after the ledger's head, with as many large records as there is room for.
func (l *ledger) read(ctx context.Context, store snapshot.Store) (snapshot.Tail, error) {
	skimmer, ok := store.(snapshot.Skimmer)
	if !ok {
		return store.Read(ctx, sessionPrefix+l.key, l.head)
	}
	room := 0
	if l.cached {
		if l.pool.held.Add(sessionRoom) <= sharedRoom {
			room = sessionRoom
			defer l.pool.held.Add(-sessionRoom)
		} else {
			l.pool.held.Add(-sessionRoom)
		}
	}
	tail, err := skimmer.Skim(ctx, sessionPrefix+l.key, l.head, room)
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

// advance notes that records which are in the log are in the store too.
func (l *ledger) advance(store snapshot.Store, head snapshot.Head, records int, places map[int]snapshot.Place) {
	first := l.stored
	l.head, l.stored = head, first+records
	skimmer, ok := store.(snapshot.Skimmer)
	if !ok || len(places) == 0 {
		return
	}
	for _, i := range slices.Sorted(maps.Keys(places)) {
		if at := places[i]; first+i < l.log.Len() { // a turn's last entry joins the log later
			l.log.Shelve(first+i, at.Size, func(use func([]byte) error) error { return l.fetch(skimmer, at, use) })
		}
	}
	if l.pool.held.Load() < sharedRoom {
		l.log.Shed(sessionRoom)
	} else {
		l.log.Shed(0)
	}
	l.account()
}

// fetch reads a large record again. Several callers may be waiting for the ledger, so only the store's own timeouts apply.
func (l *ledger) fetch(store snapshot.Skimmer, at snapshot.Place, use func([]byte) error) error {
	ctx, weight := context.Background(), int64(min(at.Size, maxFetching))
	if err := l.pool.fetching.Acquire(ctx, weight); err != nil {
		return err
	}
	defer l.pool.fetching.Release(weight)
	l.account()
	if l.waking && l.attached() > 0 && l.pool.held.Load() > maxHeld {
		return errHeld
	}
	record, err := store.Record(ctx, sessionPrefix+l.key, at)
	if errors.Is(err, snapshot.ErrNotFound) {
		return fmt.Errorf("the session has been deleted: %w", ErrNotFound)
	}
	if err != nil {
		return err
	}
	return use(record)
}

// attached returns the size of the large messages and files that the session's models see.
func (l *ledger) attached() (size int) {
	for _, history := range l.threads {
		size += history.attached
	}
	return size
}

// account tells the pool what a ledger in use holds.
func (l *ledger) account() {
	if l.cached {
		l.charge(l.log.Held() + l.attached())
	}
}

func (l *ledger) charge(size int) {
	l.pool.held.Add(int64(size - l.charged))
	l.charged = size
}
