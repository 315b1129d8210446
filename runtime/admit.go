package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// An admission is a turn that has been claimed, or else where an earlier send of the same message is.
type admission struct {
	turn       *turn
	resentTask string
	resentAt   int
}

// admit commits the entry that starts or resumes a turn. That commit is the claim on the session.
func (s *Session) admit(ctx context.Context, l *ledger, rev *revision.Revision, in *Input, place *ticket) (admission, error) {
	defer s.rt.queue.advance(place)
	if err := s.normalize(in); err != nil {
		return admission{}, err
	}
	// Tool servers connect while the log loads. If this fails, the session's own revision may still work.
	if current, err := s.rt.program(ctx, rev, rev.Digest); err == nil {
		current.root.toolbox.Warm(in.Caller)
	}
	s.rt.blobs.recall(ctx, revisionPrefix+rev.Digest)
	deadline := place.arrived.Add(s.rt.opts.Limits.BusyWait)

	l.mu.Lock()
	defer l.mu.Unlock()
	// The first try trusts the cache, which saves a round trip: the store refuses a commit on a stale head.
	for fresh := l.log.Len() == 0 && !s.minted; ; fresh = true {
		if fresh {
			if err := l.refresh(ctx, s.rt.store); err != nil {
				return admission{}, err
			}
			place.horizon = min(place.horizon, l.log.Len())
		}
		admitted, err := s.tryAdmit(ctx, l, rev, in, place)
		switch {
		case admitted.turn != nil:
			return admitted, nil
		case errors.Is(err, ErrBusy) && fresh && time.Now().Before(deadline):
			if err := awaitTurn(ctx, l, in, place, time.Until(deadline)); err != nil {
				return admission{}, err
			}
		case errors.Is(err, snapshot.ErrConflict):
			if fresh && time.Now().After(deadline) {
				return admission{}, ErrBusy
			}
		case fresh, errors.As(err, new(claimError)):
			return admitted, err
		}
	}
}

// awaitTurn gives up the ledger's lock until it is worth trying a message again. It fails if the sender has gone.
func awaitTurn(ctx context.Context, l *ledger, in *Input, place *ticket, limit time.Duration) error {
	ctx, stop := whileAwaited(ctx, in)
	defer stop()
	var changed <-chan struct{}
	switch {
	case place.behind:
		changed = place.front
	case l.live != nil:
		changed = l.live.finished
	default:
		limit = min(limit, pollInterval)
	}
	l.mu.Unlock()
	err := pause(ctx, limit, changed)
	l.mu.Lock()
	if isClosed(in.Gone) {
		return context.Canceled
	}
	return err
}

// whileAwaited returns a context that also ends when the sender of a message has gone.
func whileAwaited(ctx context.Context, in *Input) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-in.Gone:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// A claimError is a failed commit of a turn's first entry. It may have landed, so it is not tried again.
type claimError struct{ error }

func (e claimError) Unwrap() error { return e.error }

func (s *Session) tryAdmit(ctx context.Context, l *ledger, rev *revision.Revision, in *Input, place *ticket) (admission, error) {
	if l.log.Len() > 0 {
		if err := s.checkOwner(l); err != nil {
			return admission{}, err
		}
	}
	if resent, err := findResend(l.log, in); err != nil || resent.resentTask != "" {
		return resent, err
	}
	open, err := l.log.Open()
	if err != nil {
		return admission{}, err
	}
	if err := checkAnswerable(l.log, open, in); err != nil {
		return admission{}, err
	}
	var entries []*transcript.Entry
	place.behind = !isClosed(place.front)
	switch {
	case l.live != nil, place.behind:
		return admission{}, ErrBusy
	case open == nil:
	case open.Asked() != nil && in.NewTaskID == "" && len(in.Decisions) == 0 && s.askedSince(open, place):
		return admission{}, fmt.Errorf("%w: task %s asked for it after this message had arrived, so the message is not that answer", ErrWaiting, open.Started().TaskID)
	case open.Asked() != nil && in.NewTaskID == "":
		return s.resume(ctx, l, rev, in, open)
	case open.Asked() != nil:
		entries = closeTurn(open, &transcript.Ended{State: transcript.Canceled}, waitingCalls(open))
	case !s.rt.abandoned(open):
		return admission{}, ErrBusy
	default:
		entries = closeAbandoned(open)
	}
	if in.TaskID != "" || len(in.Decisions) > 0 {
		return admission{}, fmt.Errorf("%w: it was interrupted", ErrFinished)
	}
	return s.start(ctx, l, rev, in, entries)
}

// askedSince reports whether a turn began to wait after a message had arrived. Only this process's times are compared.
func (s *Session) askedSince(open *transcript.Turn, place *ticket) bool {
	asked := open.Entries[len(open.Entries)-1]
	return asked.Index >= place.horizon || open.Runner() == s.rt.runner() && asked.Time.After(place.arrived)
}

// findResend looks for an earlier send of the same message. One that came to nothing is tried again.
func findResend(log *transcript.Log, in *Input) (admission, error) {
	index, found := log.Message(in.MessageID)
	if !found || in.NewTaskID != "" {
		return admission{}, nil
	}
	turn, err := log.Turn(log.TurnAt(index))
	if err != nil {
		return admission{}, err
	}
	sent, err := log.Entry(index)
	if err != nil {
		return admission{}, err
	}
	var same bool
	switch {
	case sent.Started != nil:
		called := slices.ContainsFunc(turn.Entries, func(e *transcript.Entry) bool { return e.Result != nil })
		futile := turn.State().Final() && turn.State() != transcript.Completed && !called
		same = !futile && in.Decisions == nil && reflect.DeepEqual(sent.Started.Parts, in.Parts)
	case in.Decisions != nil:
		same = reflect.DeepEqual(sent.Decided.Decisions, in.Decisions)
	default:
		same = reflect.DeepEqual(sent.Decided.Parts, in.Parts)
	}
	if !same {
		return admission{}, nil
	}
	return admission{resentTask: turn.Started().TaskID, resentAt: index}, nil
}

// checkAnswerable refuses an answer that is meant for a turn other than the open one.
func checkAnswerable(log *transcript.Log, open *transcript.Turn, in *Input) error {
	switch {
	case in.TaskID == "" && len(in.Decisions) > 0 && open == nil:
		return fmt.Errorf("%w: nothing is pending", transcript.ErrDecisions)
	case in.TaskID == "", open != nil && open.Started().TaskID == in.TaskID:
		return nil
	case log.TurnOf(in.TaskID) < 0:
		return errNoTask(in.TaskID)
	}
	return fmt.Errorf("%w: send the message without its task id to go on", ErrFinished)
}

func (s *Session) start(ctx context.Context, l *ledger, rev *revision.Revision, in *Input, entries []*transcript.Entry) (admission, error) {
	digest := rev.Digest
	var pin *transcript.Entry
	if l.log.Len() == 0 {
		pin = &transcript.Entry{Opened: &transcript.Opened{Session: s.ref.ID, Agent: s.ref.Agent, User: s.ref.User, Revision: digest}}
	} else if pinned, err := l.log.Revision(); err != nil {
		return admission{}, err
	} else if !in.Repin {
		digest = pinned
	} else if pinned != digest {
		pin = &transcript.Entry{Revised: &transcript.Revised{Revision: digest}}
	}
	program, err := s.rt.program(ctx, rev, digest)
	if err != nil {
		return admission{}, err
	}
	// A session that has just woken stores its revision too, which repairs a damaged copy.
	if pin != nil || digest == rev.Digest && l.threads == nil {
		if err := s.rt.blobs.put(ctx, revisionPrefix+digest, program.encoded()); err != nil {
			return admission{}, err
		}
	}
	if pin != nil {
		entries = append(entries, pin)
	}
	started := &transcript.Started{
		TaskID: cmp.Or(in.NewTaskID, s.newTaskID()), MessageID: in.MessageID, Parts: in.Parts, Runner: s.rt.runner(),
	}
	if program.output != nil {
		started.OutputSHA256 = program.output.sha256
	}
	return s.claim(ctx, l, program, in, started.TaskID, append(entries, &transcript.Entry{Started: started}))
}

func (s *Session) resume(ctx context.Context, l *ledger, rev *revision.Revision, in *Input, open *transcript.Turn) (admission, error) {
	asked, taskID, decisions := open.Asked(), open.Started().TaskID, in.Decisions
	if len(decisions) == 0 {
		if decisions = asked.FromText(in.Parts); decisions == nil {
			return admission{}, fmt.Errorf("%w: task %s needs an explicit decision on %s, or to be canceled; plain text is not one",
				ErrWaiting, taskID, asked.Requests[0].Call.Name)
		}
	}
	if err := asked.Check(decisions); err != nil {
		return admission{}, err
	}
	digest, err := l.log.Revision()
	if err != nil {
		return admission{}, err
	}
	if in.Repin {
		digest = rev.Digest
	}
	program, err := s.rt.program(ctx, rev, digest)
	if err != nil {
		return admission{}, err
	}
	decided := &transcript.Decided{MessageID: in.MessageID, Parts: in.Parts, Decisions: decisions, Runner: s.rt.runner()}
	return s.claim(ctx, l, program, in, taskID, []*transcript.Entry{{Decided: decided}})
}

func (s *Session) claim(ctx context.Context, l *ledger, program *program, in *Input, taskID string, entries []*transcript.Entry) (admission, error) {
	if err := context.Cause(ctx); err != nil {
		return admission{}, err
	}
	claim(taskID, 1)
	sent := time.Now()
	err := s.rt.append(ctx, l, entries)
	var soFar *transcript.Turn
	if err == nil {
		soFar, err = l.log.Open()
	}
	if err != nil {
		claim(taskID, -1)
		return admission{}, claimError{err}
	}
	l.live = newTurn(ctx, s, l, program, in, soFar)
	l.live.committed = sent
	return admission{turn: l.live}, nil
}
