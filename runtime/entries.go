package runtime

import (
	"context"
	"fmt"
	"iter"
	"math"

	"github.com/bridle/bridle/runtime/transcript"
)

// Transcript yields the session's entries whole, and holds one large one at a time.
// It never writes, so a turn whose process has died still shows as working.
func (s *Session) Transcript(ctx context.Context) iter.Seq2[*transcript.Entry, error] {
	return s.entries(ctx, func(log *transcript.Log) (int, error) { return log.Len(), nil })
}

// entries yields as many entries as count says.
func (s *Session) entries(ctx context.Context, count func(*transcript.Log) (int, error)) iter.Seq2[*transcript.Entry, error] {
	return func(yield func(*transcript.Entry, error) bool) {
		l := s.rt.ledgers.acquire(s.key)
		defer s.rt.ledgers.release(l)
		l.mu.Lock()
		err := s.load(ctx, l)
		log, length := l.log, 0
		if err == nil {
			length, err = count(log)
		}
		l.mu.Unlock()
		for i := 0; i < length && err == nil; i++ {
			var entry *transcript.Entry
			l.mu.Lock()
			entry, err = log.Entry(i)
			l.mu.Unlock()
			if err != nil {
				break
			}
			if !yield(entry, nil) {
				return
			}
			err = context.Cause(ctx)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Entries returns all that Transcript yields, which takes as much memory as the session has bytes.
func (s *Session) Entries(ctx context.Context) ([]*transcript.Entry, error) {
	return s.Abridged(ctx, math.MaxInt)
}

// Abridged is Entries with no more than limit bytes of each message and result.
func (s *Session) Abridged(ctx context.Context, limit int) (entries []*transcript.Entry, _ error) {
	for entry, err := range s.Transcript(ctx) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry.Abridge(limit))
	}
	return entries, nil
}

// Entry returns the entry at an index, whole.
func (s *Session) Entry(ctx context.Context, index int) (entry *transcript.Entry, err error) {
	err = s.view(ctx, func(l *ledger) error {
		if index < 0 || index >= l.log.Len() {
			return fmt.Errorf("entry %d: %w", index, ErrNotFound)
		}
		entry, err = l.log.Entry(index)
		return err
	})
	return entry, err
}
