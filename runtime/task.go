package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// pollInterval is how often the store is asked about a turn that another process runs.
const pollInterval = 200 * time.Millisecond

func errNoTask(id string) error { return fmt.Errorf("task %.100q: %w", id, ErrNotFound) }

// asNoTask hides whether it is the session or the task that is missing.
func asNoTask(err error, id string) error {
	if errors.Is(err, ErrNotFound) {
		return errNoTask(id)
	}
	return err
}

// view calls read with the session as it stands, or returns ErrNotFound. read must not keep the ledger.
func (s *Session) view(ctx context.Context, read func(*ledger) error) error {
	l := s.rt.ledgers.lock(s.key)
	defer s.rt.ledgers.unlock(l)
	if err := s.load(ctx, l); err != nil {
		return err
	}
	return read(l)
}

// load brings a locked ledger up to date, and returns ErrNotFound unless it holds a session of this user.
func (s *Session) load(ctx context.Context, l *ledger) error {
	if err := l.refresh(ctx, s.rt.store); err != nil {
		return err
	}
	if l.log.Len() == 0 {
		return s.errNotFound()
	}
	return s.checkOwner(l)
}

func (s *Session) errNotFound() error { return fmt.Errorf("session %.100q: %w", s.ref.ID, ErrNotFound) }

func (s *Session) checkOwner(l *ledger) error {
	first, err := l.log.Entry(0)
	if err == nil && first.Opened.User != s.ref.User {
		return s.errNotFound()
	}
	return err
}

// task returns a turn of a locked ledger. If its process has died it is closed first, so that none works for ever.
func (s *Session) task(ctx context.Context, l *ledger, id string) (*transcript.Turn, error) {
	for {
		if err := s.load(ctx, l); err != nil {
			return nil, asNoTask(err, id)
		}
		n := l.log.TurnOf(id)
		if n < 0 {
			return nil, errNoTask(id)
		}
		turn, err := l.log.Turn(n)
		if err != nil || l.live != nil || !s.rt.abandoned(turn) {
			return turn, err
		}
		if err := s.rt.append(ctx, l, closeAbandoned(turn)); err != nil && !errors.Is(err, snapshot.ErrConflict) {
			return nil, err
		}
	}
}

// Task returns a turn by its task id. A turn whose process has died is closed as interrupted first.
// Here and in Watch, UpTo and Cancel, a large message or result may be Abridged: Entry returns it whole.
func (s *Session) Task(ctx context.Context, id string) (*transcript.Turn, error) {
	l := s.rt.ledgers.lock(s.key)
	defer s.rt.ledgers.unlock(l)
	return s.task(ctx, l, id)
}

// Watch yields a turn from its Started entry, and then what happens until it ends or waits.
// Of a turn that another process runs it yields entries as they are committed, and no deltas.
// Leaving the loop does not affect the turn.
func (s *Session) Watch(ctx context.Context, taskID string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		l := s.rt.ledgers.acquire(s.key)
		defer s.rt.ledgers.release(l)
		s.follow(ctx, l, taskID, 0, yield)
	}
}

// follow yields a turn's events, from the entry at an index of the session.
func (s *Session) follow(ctx context.Context, l *ledger, taskID string, from int, yield func(Event, error) bool) {
	for {
		l.mu.Lock()
		turn, err := s.task(ctx, l, taskID)
		live := l.live
		l.mu.Unlock()
		if err != nil {
			yield(Event{}, err)
			return
		}
		here := live != nil && live.taskID == taskID
		for _, entry := range turn.Entries {
			if here && entry.Index > live.first.Index {
				break
			}
			if entry.Index >= from && !yield(Event{Entry: entry}, nil) {
				return
			}
			from = max(from, entry.Index+1)
		}
		if here {
			live.feed.read(ctx, false, yield)
			return
		}
		if turn.State() != transcript.Working {
			return
		}
		if err := pause(ctx, pollInterval, nil); err != nil {
			yield(Event{}, err)
			return
		}
	}
}

// Cancel ends a turn that works or waits, and returns it. If another process runs the turn, the end is stored at
// once and that process stops at its next commit or beat. For a turn that had ended it returns the turn and ErrFinished.
func (s *Session) Cancel(ctx context.Context, taskID string) (*transcript.Turn, error) {
	l := s.rt.ledgers.lock(s.key)
	defer s.rt.ledgers.unlock(l)
	for acted := false; ; acted = true {
		turn, err := s.task(ctx, l, taskID)
		switch {
		case err != nil:
			return nil, err
		case acted && turn.State() == transcript.Canceled:
			return turn, nil
		case turn.State().Final():
			return turn, fmt.Errorf("%w: it is %s", ErrFinished, turn.State())
		case l.live != nil:
			l.live.cancel(context.Canceled)
			err = l.await(ctx, time.Hour)
		default:
			err = s.rt.append(ctx, l, closeTurn(turn, &transcript.Ended{State: transcript.Canceled}, waitingCalls(turn)))
		}
		if err != nil && !errors.Is(err, snapshot.ErrConflict) {
			return nil, err
		}
	}
}

// Latest makes UpTo return the last turn, as far as it has come.
const Latest = math.MaxInt

// UpTo returns the turn that holds the entry at an index, as far as that entry. It decodes no other turn, and never writes.
func (s *Session) UpTo(ctx context.Context, index int) (turn *transcript.Turn, err error) {
	err = s.view(ctx, func(l *ledger) error {
		n := l.log.TurnAt(index)
		if n < 0 {
			return fmt.Errorf("a turn of session %.100q: %w", s.ref.ID, ErrNotFound)
		}
		if turn, err = l.log.Turn(n); err == nil {
			turn.Entries = slices.DeleteFunc(turn.Entries, func(entry *transcript.Entry) bool { return entry.Index > index })
		}
		return err
	})
	return turn, err
}

// pause waits for a duration, or until early is closed.
func pause(ctx context.Context, duration time.Duration, early <-chan struct{}) error {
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
