package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

func errNoTask(id string) error { return fmt.Errorf("task %.100q: %w", id, ErrNotFound) }

func errMoved(id string) error {
	return fmt.Errorf("%w: subscribe to task %s, or send the same message again", ErrMoved, id)
}

// asNoTask hides whether it is the session or the task that is missing.
func asNoTask(err error, id string) error {
	if errors.Is(err, ErrNotFound) {
		return errNoTask(id)
	}
	return err
}

// view calls read with the session as it stands, or returns ErrNotFound. read must not keep the log.
func (s *Session) view(ctx context.Context, read func(*sessionlog.Locked) error) error {
	return s.rt.logs.Do(s.key, func(l *sessionlog.Locked) error {
		if err := s.load(ctx, l); err != nil {
			return err
		}
		return read(l)
	})
}

// load brings a log up to date, and returns ErrNotFound unless it holds a session of this user.
func (s *Session) load(ctx context.Context, l *sessionlog.Locked) error {
	if err := l.Refresh(ctx); err != nil {
		return err
	}
	if l.Len() == 0 {
		return s.errNotFound()
	}
	return s.checkOwner(l)
}

func (s *Session) errNotFound() error { return fmt.Errorf("session %.100q: %w", s.ref.ID, ErrNotFound) }

func (s *Session) checkOwner(l *sessionlog.Locked) error {
	first, err := l.Entry(0)
	if err == nil && first.Opened.User != s.ref.User {
		return s.errNotFound()
	}
	return err
}

// task returns a turn by its id. If its process has died it is closed first or resumed, so that none works for ever.
func (s *Session) task(ctx context.Context, l *sessionlog.Locked, id string) (*transcript.Turn, error) {
	turn, err := s.findTask(ctx, l, id)
	if err == nil {
		s.resumeIfCut(l, turn)
	}
	return turn, err
}

// findTask is task, but resumes nothing.
func (s *Session) findTask(ctx context.Context, l *sessionlog.Locked, id string) (*transcript.Turn, error) {
	for {
		if err := s.load(ctx, l); err != nil {
			return nil, asNoTask(err, id)
		}
		n := l.TurnOf(id)
		if n < 0 {
			return nil, errNoTask(id)
		}
		turn, err := l.Turn(n)
		if err != nil || !s.mustClose(l, turn) {
			return turn, err
		}
		if err := l.Commit(ctx, sessionlog.CloseAbandoned(turn)); err != nil && !errors.Is(err, snapshot.ErrConflict) {
			return nil, err
		}
	}
}

// Task returns a turn by its task id. A turn whose process has died is closed as interrupted first, but see [Supervisor].
// Here and in Watch, UpTo and Cancel, a large message or result may be Abridged: Entry returns it whole.
func (s *Session) Task(ctx context.Context, id string) (turn *transcript.Turn, err error) {
	err = s.rt.logs.Do(s.key, func(l *sessionlog.Locked) error {
		turn, err = s.task(ctx, l, id)
		return err
	})
	return turn, err
}

// Watch yields a turn from its Started entry, and then what happens until it ends or waits.
// Of a turn that another process runs it yields entries as they are committed, and no deltas.
// Leaving the loop does not affect the turn.
func (s *Session) Watch(ctx context.Context, taskID string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		log := s.rt.logs.Acquire(s.key)
		defer log.Release()
		s.follow(ctx, log, taskID, 0, yield)
	}
}

// follow yields a turn's events, from the entry at an index of the session.
func (s *Session) follow(ctx context.Context, log *sessionlog.Log, taskID string, from int, yield func(Event, error) bool) {
	for polled := false; ; polled = true {
		var task *transcript.Turn
		var live *turn
		err := log.Do(func(l *sessionlog.Locked) (err error) {
			if polled {
				err = l.Wait(ctx, l.PollInterval(), nil)
			}
			if err == nil {
				task, err = s.task(ctx, l, taskID)
				live = running(l)
			}
			return err
		})
		if err != nil {
			yield(Event{}, err)
			return
		}
		here := live != nil && live.taskID == taskID
		for _, entry := range task.Entries {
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
		if task.State() != transcript.Working {
			return
		}
		if s.rt.supervisor.Load().drains() {
			yield(Event{}, errMoved(taskID))
			return
		}
	}
}

// SoFar returns a task up to the first event of Turn. For an answer to a waiting turn, that is all that came before it too.
func (s *Session) SoFar(ctx context.Context, first *transcript.Entry) (*transcript.Turn, error) {
	if first.Started != nil {
		return &transcript.Turn{Entries: []*transcript.Entry{first}}, nil
	}
	return s.UpTo(ctx, first.Index)
}

// Latest makes UpTo return the last turn, as far as it has come.
const Latest = math.MaxInt

// UpTo returns the turn that holds the entry at an index, as far as that entry. It decodes no other turn, and never writes.
func (s *Session) UpTo(ctx context.Context, index int) (turn *transcript.Turn, err error) {
	err = s.view(ctx, func(l *sessionlog.Locked) error {
		n := l.TurnAt(index)
		if n < 0 {
			return fmt.Errorf("a turn of session %.100q: %w", s.ref.ID, ErrNotFound)
		}
		turn, err = l.Turn(n)
		if err == nil {
			turn.Entries = slices.DeleteFunc(turn.Entries, func(entry *transcript.Entry) bool { return entry.Index > index })
		}
		return err
	})
	return turn, err
}
