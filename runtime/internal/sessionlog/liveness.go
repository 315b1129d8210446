package sessionlog

import (
	"context"
	"fmt"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A turn with nothing to commit writes a heartbeat, so that other hosts can tell it from one whose process has died.
// Being wrong about that is safe: the store fences the turn that was given up on.
const (
	heartbeatInterval = 5 * time.Second
	// staleAfter is how long this process must have seen a turn stand still before it takes it for dead.
	staleAfter = 11 * time.Second
	// maxPatience is that time at most: when the store is slow, or the turn's process is known to live.
	maxPatience = time.Minute
	// watchedTurns bounds the sightings. Forgetting one only makes the wait longer.
	watchedTurns = 1 << 14
)

// A sighting is when this process first saw a task end in the entry at an index.
type sighting struct {
	index int
	since time.Time
}

// Abandoned reports whether a turn of the session has lost its process. It goes by this process's monotonic clock.
func (l *Locked) Abandoned(turn *transcript.Turn) bool {
	if l.writer != nil || turn.State() != transcript.Working {
		return false
	}
	return l.cache.Left(turn) || l.cache.silence(turn, 0) > l.cache.patienceWith(turn)
}

// Patience returns how long a silence may last, given the time that the store has just taken for a request.
func Patience(lag time.Duration) time.Duration { return min(staleAfter+3*lag, maxPatience) }

// NoteAlive tells the cache which runners a listing has shown to be alive, and how long it took.
func (c *Cache) NoteAlive(alive map[string]bool, lag time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alive, c.lag = alive, lag
}

func (c *Cache) patienceWith(turn *transcript.Turn) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive[turn.Runner().ID] {
		return maxPatience
	}
	return Patience(c.lag)
}

// Backdate counts the time for which a turn's process has been silent as the turn's own silence, as far as the store confirms it.
func (l *Locked) Backdate(ctx context.Context, turn *transcript.Turn, silence time.Duration) {
	age, _ := l.age(ctx) // zero only makes the wait longer
	l.cache.silence(turn, min(age, silence))
}

// Idle returns how long a working turn is known to have stood still: by the store's clock, or else by this process's.
func (l *Locked) Idle(ctx context.Context, turn *transcript.Turn) time.Duration {
	age, err := l.age(ctx)
	if err != nil {
		return l.cache.silence(turn, 0)
	}
	return age
}

// Liveness is what one look can tell of a turn's process.
type Liveness int

// A turn on another machine is Unconfirmed until it has been silent for long enough to be Dead.
const (
	Unconfirmed Liveness = iota
	Alive
	Dead
)

// Liveness judges the session's working turn at once. It is for display, and decides nothing about the turn.
func (l *Locked) Liveness(ctx context.Context, turn *transcript.Turn) Liveness {
	switch runner := turn.Runner().ID; {
	case l.writer != nil:
		return Alive
	case l.cache.Left(turn), l.Idle(ctx, turn) > staleAfter:
		return Dead
	case l.cache.isLocal(runner):
		return Alive
	default:
		return l.cache.readLock(runner)
	}
}

// Left reports whether there is proof that nothing runs a working turn.
func (c *Cache) Left(turn *transcript.Turn) bool {
	runner := turn.Runner().ID
	switch {
	case c.Exclusive, turn.Handover() != nil:
		return true
	case c.isLocal(runner):
		return !running.has(turn.Started().TaskID)
	}
	return c.hasExited(runner)
}

// awaitSilence times the silence of a turn that seems dead, for a caller who will not ask again.
// It returns ErrBusy for any other, or if the log has moved meanwhile.
func (l *Locked) awaitSilence(ctx context.Context, turn *transcript.Turn) error {
	if l.Liveness(ctx, turn) != Dead {
		return ErrBusy
	}
	head := l.head
	if err := l.Wait(ctx, staleAfter-l.cache.silence(turn, 0), nil); err != nil {
		return err
	}
	if l.head != head {
		return ErrBusy
	}
	return nil
}

// silence returns for how long this process has seen a turn stand still, which from now on is at least known.
func (c *Cache) silence(turn *transcript.Turn, known time.Duration) time.Duration {
	taskID, index := turn.Started().TaskID, turn.Last().Index
	c.mu.Lock()
	defer c.mu.Unlock()
	seen, found := c.sightings.Get(taskID)
	if !found || seen.index != index || time.Since(seen.since) < known {
		seen = sighting{index, time.Now().Add(-known)}
		c.sightings.Add(taskID, seen)
	}
	return time.Since(seen.since)
}

func (w *Writer) commitHeartbeat() error {
	entries := []*transcript.Entry{{Beat: &transcript.Beat{}}}
	records, _ := Encode(entries...) // a heartbeat has nothing that could fail to encode
	l := w.lock()
	if !w.stopped {
		w.stage(l, entries, records)
	}
	w.unlock()
	return w.Flush()
}

// Another process can end a task at any time, and only a commit proves that none had. So a call starts
// within confirmWindow of the start of a commit, or within slowConfirmWindow of one that was made for it.
// Both are far below staleAfter, so a turn that was given up for dead starts none.
const (
	confirmWindow     = time.Second
	slowConfirmWindow = 5 * time.Second
	confirmAttempts   = 3
)

// ErrSlow means that Confirm could not be sure. The turn has not been stopped.
var ErrSlow = fmt.Errorf("the store takes over %s for a commit, too long to be sure that the task still runs", slowConfirmWindow)

// Confirm returns nil if a call may start now. It is free when the turn has just committed, as it usually has.
func (w *Writer) Confirm() error {
	if w.cache.Exclusive {
		return nil
	}
	w.confirmMu.Lock()
	defer w.confirmMu.Unlock()
	if w.sinceCommit() <= confirmWindow {
		return nil
	}
	for range confirmAttempts {
		if err := w.commitHeartbeat(); err != nil {
			return err
		}
		if w.sinceCommit() <= slowConfirmWindow {
			return nil
		}
	}
	return ErrSlow
}

// sinceCommit returns the time since the last successful commit was sent. Of the two clocks it takes the one that
// has gone further: the monotonic one stands still while a machine is suspended, and the wall clock can be set back.
func (w *Writer) sinceCommit() time.Duration {
	w.lock()
	defer w.unlock()
	return max(time.Since(w.committed), time.Since(w.committed.Round(0)))
}
