package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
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
	fork := s.rt.Session(Ref{Agent: s.ref.Agent, ID: opts.ID, User: s.ref.User})
	w := &forkWriter{fork: fork}
	err := w.copy(ctx, s, turns, opts.Revision)
	if forked := s.rt.opts.Forked; err == nil && forked != nil {
		err = forked(ctx, s.toolTurn(w.source.Time, w.turns), fork.toolTurn(w.opened.Time, w.turns))
	}
	switch {
	case err == nil:
		return fork, nil
	case w.head != snapshot.Head{}:
		return nil, errors.Join(err, s.rt.deleted(ctx, fork.key, s.rt.store.Delete(context.WithoutCancel(ctx), sessionlog.Prefix+fork.key, w.head)))
	case errors.Is(err, snapshot.ErrConflict):
		return nil, fmt.Errorf("%w: session %q already exists", ErrInvalid, fork.ref.ID)
	}
	return nil, err
}

func (s *Session) toolTurn(opened time.Time, number int) *toolbridge.Turn {
	return &toolbridge.Turn{
		App: s.ref.Agent, Session: s.ref.ID, SessionKey: s.key, Opened: opened, Number: number, Caller: toolbridge.Caller{User: s.ref.User},
	}
}

// forkBatch is how much of a fork goes into one commit, so that a large session is never all in memory.
const forkBatch = 16 << 20

type forkWriter struct {
	fork    *Session
	head    snapshot.Head
	records [][]byte
	size    int
	waits   bool // the last record asks a person

	source, opened *transcript.Entry // the first entry of the session, and of the fork
	turns          int
}

func (w *forkWriter) copy(ctx context.Context, from *Session, turns int, rev *revision.Revision) error {
	var pinned string
	for entry, err := range from.entries(ctx, func(log *transcript.Log) (int, error) { return firstTurns(log, turns) }) {
		// A crash must not leave a fork that waits for an approval which has been given already.
		if err == nil && w.size > forkBatch && !w.waits {
			err = w.commit(ctx)
		}
		if err == nil {
			w.source = cmp.Or(w.source, entry)
			err = w.add(w.fork.adopt(*entry, from.ref.ID))
		}
		if err != nil {
			return err
		}
		pinned = cmp.Or(entry.Revision(), pinned)
	}
	if rev != nil && rev.Digest != pinned {
		if err := w.fork.rt.blobs.put(ctx, revisionPrefix+rev.Digest, rev.Encode()); err != nil {
			return err
		}
		if err := w.add(&transcript.Entry{Revised: &transcript.Revised{Revision: rev.Digest}}); err != nil {
			return err
		}
	}
	return w.commit(ctx)
}

func (w *forkWriter) add(entry *transcript.Entry) error {
	records, err := sessionlog.Encode(entry)
	if err != nil {
		return err
	}
	w.opened = cmp.Or(w.opened, entry)
	if entry.Started != nil {
		w.turns++
	}
	w.records, w.size, w.waits = append(w.records, records[0]), w.size+len(records[0]), entry.Asked != nil
	return nil
}

func (w *forkWriter) commit(ctx context.Context) error {
	head, err := w.fork.rt.logs.Append(ctx, w.fork.key, w.head, w.records)
	if err == nil {
		w.head, w.records, w.size = head, nil, 0
	}
	return err
}

// firstTurns returns how many entries the first turns have.
func firstTurns(log *transcript.Log, turns int) (int, error) {
	ended := log.TurnCount()
	open, err := log.Open()
	if err != nil {
		return 0, err
	}
	if open != nil {
		ended--
	}
	switch {
	case turns == AllTurns:
		turns = ended
	case turns < 0 || turns > ended:
		return 0, fmt.Errorf("%w: cannot fork after turn %d of a session in which %d have ended", ErrInvalid, turns, ended)
	}
	end := log.Len()
	if turns < log.TurnCount() {
		end = log.TurnStart(turns)
		for log.Label(end-1).Kind == transcript.KindRevised {
			end--
		}
	}
	return end, nil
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
		started.TaskID, entry.Started = s.NewTaskID(), &started
	}
	return &entry
}
