package runtime

import (
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// Import appends turns that another runtime ran, so that the model reads them as history. Nothing in them is run.
//
// Each turn has a Started entry, then Reply and Result entries of the root agent, and perhaps an Ended one. A turn
// without that counts as interrupted. One whose task the session already has is left out, so Import can be repeated.
// The session is opened on rev if it is new, and a turn that waits is canceled, since the conversation has moved on.
// If that turn is among those given, with an end, it may have been answered: its calls then count as interrupted.
func (s *Session) Import(ctx context.Context, rev *revision.Revision, turns []*transcript.Turn) error {
	return s.rt.logs.Do(s.key, func(l *sessionlog.Locked) error { return s.importTurns(ctx, l, rev, turns) })
}

func (s *Session) importTurns(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, turns []*transcript.Turn) error {
	if err := l.Refresh(ctx); err != nil {
		return err
	}
	open, err := l.Open()
	if err != nil {
		return err
	}
	var imported []*transcript.Entry
	redactor := s.rt.messageRedactor(ctx, rev, s.caller)
	endedElsewhere := false
	taken := map[string]bool{}
	isTaken := func(id string) bool {
		_, used := l.Call(id)
		used, taken[id] = used || taken[id], true
		return used
	}
	for i, turn := range turns {
		if len(turn.Entries) == 0 || turn.Started() == nil {
			return fmt.Errorf("%w: turn %d does not begin with a Started entry", ErrInvalid, i+1)
		}
		switch id := turn.Started().TaskID; {
		case l.TurnOf(id) < 0:
			imported = append(imported, repairTurn(turn, isTaken, redactor)...)
		case open != nil && open.Asked() != nil && open.Started().TaskID == id:
			endedElsewhere = turn.Ended() != nil
		}
	}
	if len(imported) == 0 && !endedElsewhere {
		return nil
	}
	before, err := s.makeWay(ctx, l, rev, endedElsewhere)
	if err != nil {
		return err
	}
	return l.Commit(ctx, append(before, imported...))
}

// makeWay returns the entries after which a session takes whole turns.
func (s *Session) makeWay(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, endedElsewhere bool) ([]*transcript.Entry, error) {
	if l.Len() == 0 {
		opened := &transcript.Opened{Session: s.ref.ID, Agent: s.ref.Agent, User: s.ref.User, Revision: rev.Digest}
		return []*transcript.Entry{{Opened: opened}}, s.rt.blobs.put(ctx, revisionPrefix+rev.Digest, rev.Encode())
	}
	if err := s.checkOwner(l); err != nil {
		return nil, err
	}
	open, err := l.Open()
	switch {
	case l.Running() != nil:
		return nil, ErrBusy
	case err != nil || open == nil:
		return nil, err
	case endedElsewhere:
		return sessionlog.CloseAbandoned(open), nil
	case open.Asked() != nil:
		return sessionlog.CloseCanceled(open), nil
	case l.Abandoned(open):
		return sessionlog.CloseAbandoned(open), nil
	}
	return nil, ErrBusy
}

// repairTurn copies a turn so that it holds what every turn of ours does: an end, calls with ids of their own,
// one result for each call, and no credential in its message or replies.
func repairTurn(turn *transcript.Turn, isTaken func(callID string) bool, redactor redact.Redactor) []*transcript.Entry {
	first := turn.Entries[0]
	started := *first.Started
	started.Parts = redactor.Parts(started.Parts)
	repaired := &transcript.Turn{Entries: []*transcript.Entry{{Time: first.Time, Started: &started}}}
	awaited := map[string][]transcript.Call{} // by the id that the other runtime gave
	for _, entry := range turn.Entries {
		switch {
		case entry.Reply != nil:
			reply := *entry.Reply
			reply.Text, reply.Calls = redactor.Text(reply.Text), slices.Clone(reply.Calls)
			for i, call := range reply.Calls {
				reply.Calls[i].ID = sessionlog.CallID(call.ID, isTaken(call.ID))
				awaited[call.ID] = append(awaited[call.ID], reply.Calls[i])
			}
			repaired.Entries = append(repaired.Entries, &transcript.Entry{Time: entry.Time, Reply: &reply})
		case entry.Result != nil && len(awaited[entry.Result.CallID]) > 0:
			result, calls := *entry.Result, awaited[entry.Result.CallID]
			awaited[result.CallID] = calls[1:]
			result.CallID, result.Name = calls[0].ID, calls[0].Name
			repaired.Entries = append(repaired.Entries, &transcript.Entry{Time: entry.Time, Result: &result})
		}
	}
	if ended := turn.Ended(); ended != nil {
		return append(repaired.Entries, sessionlog.CloseTurn(repaired, ended, nil)...)
	}
	return append(repaired.Entries, sessionlog.CloseAbandoned(repaired)...)
}
