package runtime

import (
	"context"
	"errors"
	"iter"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

// Backward yields a session's turns as UpTo returns them, the latest first. A session that does not exist has none.
// It asks the store for news only once.
func (s *Session) Backward(ctx context.Context) iter.Seq2[*transcript.Turn, error] {
	return func(yield func(*transcript.Turn, error) bool) {
		log := s.rt.logs.Acquire(s.key)
		defer log.Release()
		for index := Latest; ; {
			var turn *transcript.Turn
			err := log.Do(func(l *sessionlog.Locked) (err error) {
				if index == Latest || index >= l.Len() { // it may have been deleted meanwhile
					err = s.load(ctx, l)
				} else {
					err = s.checkOwner(l)
				}
				if n := l.TurnAt(index); err == nil && n >= 0 {
					turn, err = l.Turn(n)
				}
				return err
			})
			if errors.Is(err, ErrNotFound) || turn == nil && err == nil || !yield(turn, err) || err != nil {
				return
			}
			index = turn.Entries[0].Index - 1
		}
	}
}
