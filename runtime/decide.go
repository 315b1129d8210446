package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// Decide stores what the user named by has decided on the calls that a task waits with. The caller vouches that they may.
// current is the agent's revision, or nil if that is not known. Deciding the same again is no error,
// and a task that has not asked for these decisions and waits for none is ErrNotFound.
//
// It runs nothing: the turn is handed over, and a server takes it on for its requester, so that nothing of the
// approver's request reaches a model or a tool. One that forwards its requester's credentials goes on once they ask for it.
func (s *Session) Decide(ctx context.Context, current *revision.Revision, taskID, by string, decisions []transcript.Decision) error {
	in := &Input{Decisions: decisions, Approver: by}
	if err := s.normalize(in); err != nil {
		return err
	}
	in.redact(s.rt.messageRedactor(ctx, current, s.caller))
	var expired bool
	err := s.change(ctx, func(l *sessionlog.Locked) error {
		n := l.TurnOf(taskID)
		if n < 0 {
			return errNoTask(taskID)
		}
		turn, err := l.Turn(n)
		if err != nil {
			return err
		}
		wait := WaitOf(turn, current)
		if !wait.NeedsApproval() {
			return explainLate(turn, in, errNoTask(taskID))
		}
		if err := wait.Check(decisions); err != nil {
			return explainLate(turn, in, err)
		}
		entry, err := judge(wait, transcript.Decided{Decisions: in.Decisions, Original: in.original, By: by, ByApprover: by != s.ref.User})
		if err != nil {
			return err
		}
		expired = entry.Decided.Expired
		return s.leave(ctx, l, turn, entry)
	})
	if err == nil && expired {
		return ErrExpired
	}
	return asNoTask(err, taskID)
}

// A Pending is a turn that waits for approval.
type Pending struct {
	Ref  Ref
	Turn *transcript.Turn
}

// Approvals yields the turns that wait for approval, as Listing yields their sessions.
func (r *Runtime) Approvals(ctx context.Context, filter Filter) iter.Seq2[Pending, error] {
	filter.State = transcript.Waiting
	return func(yield func(Pending, error) bool) {
		for listed, err := range r.Listing(ctx, filter) {
			pending := Pending{Ref: listed.Ref}
			if err == nil {
				pending.Turn, err = listed.Turn(listed.Turns - 1)
			}
			if (err != nil || pending.Turn.Asked().NeedsApproval()) && !yield(pending, err) {
				return
			}
		}
	}
}

// explainLate says what became of the calls if they have been decided before, and else returns otherwise.
func explainLate(turn *transcript.Turn, in *Input, otherwise error) error {
	same := func(d transcript.Decision) bool { return d.ID == in.Decisions[0].ID }
	for _, entry := range slices.Backward(turn.Entries) {
		switch decided := entry.Decided; {
		case decided == nil || !slices.ContainsFunc(decided.Decisions, same):
		case decided.Expired:
			return ErrExpired
		case decided.By == in.Approver && in.content().same(content{Decisions: decided.Decisions, original: decided.Original}):
			return nil
		default:
			return fmt.Errorf("%w: %s has decided already", transcript.ErrDecisions, decided.Who())
		}
	}
	return otherwise
}

// change is view for a function that commits. It is called again if another process has committed first.
func (s *Session) change(ctx context.Context, commit func(*sessionlog.Locked) error) error {
	for {
		if err := s.view(ctx, commit); !errors.Is(err, snapshot.ErrConflict) {
			return err
		}
	}
}

// leave commits the decision on a waiting turn, with a handover to whichever server comes first.
func (s *Session) leave(ctx context.Context, l *sessionlog.Locked, turn *transcript.Turn, decided *transcript.Entry) error {
	runner := s.rt.logs.Runner()
	runner.Resumable, runner.NeedsCaller = true, turn.Runner().NeedsCaller
	decided.Decided.Runner, decided.Decided.Account = runner, storedAccount(turn.Began())
	handover := &transcript.Handover{}
	for _, open := range turn.Unanswered() {
		handover.Unsent = append(handover.Unsent, open.Result.CallID)
	}
	if s.rt.marks != nil {
		if err := s.rt.marks.Mark(ctx, workingMark(s.key, l.Len())); err != nil {
			return err
		}
	}
	if err := l.Commit(ctx, []*transcript.Entry{decided, {Beat: &transcript.Beat{Handover: handover}}}); err != nil {
		return err
	}
	s.noteDecision(turn.Started().TaskID, turn.Asked(), decided)
	if supervisor := s.rt.supervisor.Load(); supervisor != nil {
		supervisor.resume(s.WithCaller(toolbridge.Caller{}))
	}
	return nil
}
