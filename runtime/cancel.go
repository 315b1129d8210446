package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// Cancel ends a turn that works or waits, and returns it. If another process runs the turn, the end is stored at
// once and that process stops at its next commit or heartbeat. For a turn that had ended it returns the turn and ErrFinished.
//
// It then cancels the tasks that remote agents had for the turn. An agent that cannot be reached is logged,
// and the turn is canceled all the same.
func (s *Session) Cancel(ctx context.Context, taskID string) (*transcript.Turn, error) {
	return s.Withdraw(ctx, nil, Input{TaskID: taskID})
}

// Withdraw is Cancel for a caller who has what remote agents may need: rev and the Caller and ContextID of in are as for Turn.
func (s *Session) Withdraw(ctx context.Context, rev *revision.Revision, in Input) (turn *transcript.Turn, err error) {
	err = s.rt.logs.Do(s.key, func(l *sessionlog.Locked) error {
		turn, err = s.cancel(ctx, l, in.TaskID)
		return err
	})
	if err != nil {
		return turn, err
	}
	s.rt.observeStop(in.TaskID)
	s.cancelRemotes(ctx, rev, in, turn)
	return turn, nil
}

func (s *Session) cancel(ctx context.Context, l *sessionlog.Locked, taskID string) (*transcript.Turn, error) {
	marked := false
	defer func() {
		if marked {
			s.rt.unmark(cancelMark(taskID))
		}
	}()
	for acted := false; ; acted = true {
		turn, err := s.findTask(ctx, l, taskID) // a cut turn is canceled as it is
		switch live := running(l); {
		case err != nil:
			return nil, err
		case acted && turn.State() == transcript.Canceled:
			return turn, nil
		case turn.State().Final():
			return turn, fmt.Errorf("%w: it is %s", ErrFinished, turn.State())
		case live != nil:
			live.cancel(context.Canceled)
			err = l.Wait(ctx, time.Hour, live.finished)
		default:
			if !marked && s.rt.marks != nil && turn.State() == transcript.Working {
				marked = true
				_ = s.rt.marks.Mark(ctx, cancelMark(taskID)) // the commit reports a store that fails
			}
			err = l.Commit(ctx, sessionlog.CloseCanceled(turn))
		}
		if err != nil && !errors.Is(err, snapshot.ErrConflict) {
			return nil, err
		}
	}
}
