package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// AllTurns makes Fork copy every turn that has ended.
const AllTurns = -1

// ForkOptions says what a fork becomes. A nil *ForkOptions gives the defaults.
type ForkOptions struct {
	// ID names the new session. Empty picks one.
	ID string
	// Revision is what the fork runs from its next turn on. Nil keeps the one that the last copied turn ran.
	Revision *revision.Revision
}

// Fork copies the session's first turns, which must have ended, into a new session of the same agent and user.
func (s *Session) Fork(ctx context.Context, turns int, opts *ForkOptions) (*Session, error) {
	if opts == nil {
		opts = &ForkOptions{}
	}
	var entries []*transcript.Entry
	err := s.view(ctx, func(l *ledger) (err error) {
		entries, err = firstTurns(l.log, turns)
		return err
	})
	if err != nil {
		return nil, err
	}
	fork := s.rt.Session(Ref{Agent: s.ref.Agent, ID: opts.ID, User: s.ref.User})
	var pinned string
	for i, entry := range entries {
		entries[i] = fork.adopt(*entry, s.ref.ID)
		pinned = cmp.Or(entry.Revision(), pinned)
	}
	if rev := opts.Revision; rev != nil && rev.Digest != pinned {
		if err := s.rt.blobs.put(ctx, revisionPrefix+rev.Digest, rev.Encode()); err != nil {
			return nil, err
		}
		entries = append(entries, &transcript.Entry{Revised: &transcript.Revised{Revision: rev.Digest}})
	}

	l := s.rt.ledgers.lock(fork.key)
	defer s.rt.ledgers.unlock(l)
	if err := l.refresh(ctx, s.rt.store); err != nil {
		return nil, err
	}
	if err = snapshot.ErrConflict; l.log.Len() == 0 {
		err = s.rt.append(ctx, l, entries)
	}
	if errors.Is(err, snapshot.ErrConflict) {
		return nil, fmt.Errorf("%w: session %q already exists", ErrInvalid, fork.ref.ID)
	}
	return fork, err
}

func firstTurns(log *transcript.Log, turns int) ([]*transcript.Entry, error) {
	ended := log.TurnCount()
	if open, err := log.Open(); err != nil {
		return nil, err
	} else if open != nil {
		ended--
	}
	switch {
	case turns == AllTurns:
		turns = ended
	case turns < 0 || turns > ended:
		return nil, fmt.Errorf("%w: cannot fork after turn %d of a session in which %d have ended", ErrInvalid, turns, ended)
	}
	end := log.Len()
	if turns < log.TurnCount() {
		end = log.TurnStart(turns)
		for log.Label(end-1).Kind == transcript.KindRevised {
			end--
		}
	}
	return log.Entries(0, end)
}

// adopt makes a copy of an entry fit this session. Entries keep their places, which summaries refer to.
func (s *Session) adopt(entry transcript.Entry, from string) *transcript.Entry {
	switch {
	case entry.Opened != nil:
		opened := *entry.Opened
		opened.Session, opened.ForkedFrom = s.ref.ID, from
		return &transcript.Entry{Opened: &opened}
	case entry.Started != nil:
		started := *entry.Started
		started.TaskID, entry.Started = s.newTaskID(), &started
	}
	return &entry
}
