package sessionlog

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A turn with nothing to commit writes a heartbeat, so that other hosts can tell it from one whose process has died.
// Being wrong about that is safe: the store fences the turn that was given up on.
const (
	heartbeatInterval = 5 * time.Second
	// staleAfter is how long this process must have seen a turn stand still before it takes it for dead.
	staleAfter = 11 * time.Second
	// watchedTurns bounds the sightings. Forgetting one only makes the wait longer.
	watchedTurns = 1 << 14
)

// A sighting is when this process first saw a task end in the entry at an index.
type sighting struct {
	index int
	since time.Time
}

// Abandoned reports whether a turn of the session has lost its process. It reads no clock but this process's monotonic one.
func (l *Locked) Abandoned(turn *transcript.Turn) bool {
	if l.writer != nil || turn.State() != transcript.Working {
		return false
	}
	return l.cache.Left(turn) || l.cache.silence(turn) > staleAfter
}

// Left reports whether there is proof that nothing runs a working turn.
func (c *Cache) Left(turn *transcript.Turn) bool {
	runner := turn.Runner().ID
	switch {
	case c.Exclusive, turn.Handover() != nil:
		return true
	case strings.HasPrefix(runner, c.Process+"-"):
		return !running.has(turn.Started().TaskID)
	}
	return c.hasExited(runner)
}

// SeemsSilent goes by the clock of the turn's host, which may be off. It decides nothing about the turn.
func SeemsSilent(turn *transcript.Turn) bool { return time.Since(turn.Updated()) > staleAfter }

// awaitSilence times the silence of a turn that seems dead, for a caller who will not ask again.
// It returns ErrBusy for any other, or if the log has moved meanwhile.
func (l *Locked) awaitSilence(ctx context.Context, turn *transcript.Turn) error {
	if !SeemsSilent(turn) {
		return ErrBusy
	}
	head := l.head
	if err := l.Wait(ctx, staleAfter-l.cache.silence(turn), nil); err != nil {
		return err
	}
	if l.head != head {
		return ErrBusy
	}
	return nil
}

// silence returns for how long this process has seen a turn stand still.
func (c *Cache) silence(turn *transcript.Turn) time.Duration {
	taskID, index := turn.Started().TaskID, turn.Entries[len(turn.Entries)-1].Index
	c.mu.Lock()
	defer c.mu.Unlock()
	seen, found := c.sightings.Get(taskID)
	if !found || seen.index != index {
		seen = sighting{index, time.Now()}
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
	slow := fmt.Errorf("the store takes over %s for a commit, too long to be sure that the task still runs", slowConfirmWindow)
	w.turn.StoreFailed(slow)
	return slow
}

// sinceCommit returns the time since the last successful commit was sent. Of the two clocks it takes the one that
// has gone further: the monotonic one stands still while a machine is suspended, and the wall clock can be set back.
func (w *Writer) sinceCommit() time.Duration {
	w.lock()
	defer w.unlock()
	return max(time.Since(w.committed), time.Since(w.committed.Round(0)))
}
