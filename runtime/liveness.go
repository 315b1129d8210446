package runtime

import (
	"context"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

// checkLiveness says in a description whether anything runs a turn that is stored as working. It never writes to the session.
func (r *Runtime) checkLiveness(ctx context.Context, key string, info *Info) error {
	if info.State != transcript.Working {
		return nil
	}
	return r.logs.Do(key, func(l *sessionlog.Locked) error {
		if err := l.Refresh(ctx); err != nil {
			return err
		}
		if l.TurnCount() == 0 {
			return ErrNotFound
		}
		last, err := l.Turn(l.TurnCount() - 1)
		if err != nil {
			return err
		}
		if last.State() == transcript.Working { // else it has only just stopped
			life := l.Liveness(ctx, last)
			info.Cut, info.Unconfirmed = life == sessionlog.Dead, life == sessionlog.Unconfirmed
		}
		return nil
	})
}
