package runtime

import (
	"context"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// linger is how long a result waits for company before it is committed to a remote store.
// The commit then runs beside the next model call, or is one with the reply if that comes first.
const linger = 15 * time.Millisecond

// A journal is a live turn's way to the store. Entries are staged, and committed in that order.
type journal struct {
	// flushMu is held across a commit.
	flushMu sync.Mutex
	// confirmMu lets calls that start together share one beat.
	confirmMu sync.Mutex

	// The ledger's mutex guards the rest.
	staged [][]byte
	// committed is when the last successful commit was sent.
	committed time.Time
	// broken is why a commit failed. Nothing is committed after that.
	broken  error
	stopped bool
	beat    *time.Timer
	delayed *time.Timer
}

// stage makes entries part of the session in memory, and announces them.
func (t *turn) stage(entries ...*transcript.Entry) error {
	records, err := encodeAll(entries)
	if err != nil {
		return err
	}
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.stageLocked(entries, records)
	return nil
}

func (t *turn) stageLocked(entries []*transcript.Entry, records [][]byte) {
	for i, entry := range entries {
		t.ledger.log.Append(entry, len(records[i]))
		t.feed.write(Event{Entry: entry})
	}
	t.staged = append(t.staged, records...)
}

// flush commits what is staged, and then last, which nobody sees before it is durable. A failure stops the turn.
func (t *turn) flush(last ...*transcript.Entry) error {
	lastRecords, err := encodeAll(last)
	if err != nil {
		return err
	}
	t.flushMu.Lock()
	defer t.flushMu.Unlock()
	l := t.ledger
	l.mu.Lock()
	records, head, err := append(t.staged, lastRecords...), l.head, t.broken
	t.staged = nil
	l.mu.Unlock()
	if err != nil || len(records) == 0 {
		return err
	}

	sent := time.Now()
	head, err = t.session.rt.commit(context.WithoutCancel(t.ctx), l.key, head, records)
	places := snapshot.Places(head, records)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		t.broken = err
		t.logger.Warn("a commit failed", "error", err)
		t.cancel(&failure{transcript.ReasonStore, ForClient(err)})
		return err
	}
	l.advance(t.session.rt.store, head, len(records), places)
	t.committed = sent
	if t.beat != nil && !t.stopped {
		t.beat.Reset(beatInterval)
	}
	return nil
}

// flushSoon commits results, which are worth keeping but which nothing depends on yet.
func (t *turn) flushSoon() {
	if !t.session.rt.store.Remote() || t.stagedBytes() > maxStaged {
		t.flushBehind()
		return
	}
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if t.delayed == nil {
		t.delayed = time.AfterFunc(linger, t.flushBehind)
	} else {
		t.delayed.Reset(linger)
	}
}

// maxStaged is where results stop waiting, so that quick tools cannot outrun a slow store.
const maxStaged = 4 << 20

func (t *turn) stagedBytes() (size int) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	for _, record := range t.staged {
		size += len(record)
	}
	return size
}

// flushBehind is flush for a caller with no use for the error, which the turn's context carries.
func (t *turn) flushBehind() { _ = t.flush() }

func (t *turn) startBeating() {
	if t.session.rt.opts.Exclusive {
		return
	}
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.beat = time.AfterFunc(beatInterval, func() { _ = t.commitBeat() }) // the turn's context carries the error
}

func (t *turn) commitBeat() error {
	entries := []*transcript.Entry{{Beat: &transcript.Beat{}}}
	records, _ := encodeAll(entries) // a beat has nothing that could fail to encode
	t.ledger.mu.Lock()
	if !t.stopped {
		t.stageLocked(entries, records)
	}
	t.ledger.mu.Unlock()
	return t.flush()
}

// stopTimers makes sure that nothing is staged after the turn's last entry.
func (t *turn) stopTimers() {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.stopped = true
	for _, timer := range []*time.Timer{t.beat, t.delayed} {
		if timer != nil {
			timer.Stop()
		}
	}
}
