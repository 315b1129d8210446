package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// An admission is a turn that has begun, or else where an earlier send of the same message is.
type admission struct {
	turn       *turn
	resentTask string
	resentAt   int
}

// admit commits the entry that starts or resumes a turn. Of two processes that try, the store admits one.
func (s *Session) admit(ctx context.Context, log *sessionlog.Log, rev *revision.Revision, in *Input, queued *ticket) (admitted admission, err error) {
	defer s.rt.queue.advance(queued)
	if err := s.normalize(in); err != nil {
		return admission{}, err
	}
	// Tool servers connect while the log loads. If this fails, the session's own revision may still work.
	current, err := s.rt.compile(ctx, rev, rev.Digest)
	if err == nil && rev.Halted() == nil {
		current.root.toolbox.Warm(in.Caller)
	}
	s.rt.blobs.prefetch(ctx, revisionPrefix+rev.Digest)
	in.redact(s.rt.messageRedactor(ctx, rev, in.Caller))
	err = log.Do(func(l *sessionlog.Locked) (err error) {
		admitted, err = s.admitWhenFree(ctx, l, rev, in, queued)
		return err
	})
	return admitted, err
}

// admitWhenFree tries to admit a message until it is in, is refused or has waited for Limits.BusyWait.
func (s *Session) admitWhenFree(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, in *Input, queued *ticket) (admission, error) {
	deadline := queued.arrived.Add(s.rt.opts.Limits.BusyWait)
	// The first try trusts the cache, which saves a round trip: the store refuses a commit on a stale head.
	for fresh := l.Len() == 0 && !s.minted; ; fresh = true {
		if fresh {
			if err := l.Refresh(ctx); err != nil {
				return admission{}, err
			}
			queued.horizon = min(queued.horizon, l.Len())
		}
		admitted, err := s.tryAdmit(ctx, l, rev, in, queued)
		switch {
		case admitted.turn != nil:
			return admitted, nil
		case errors.Is(err, ErrBusy) && fresh && time.Now().Before(deadline):
			if err := awaitTurn(ctx, l, in, queued, time.Until(deadline)); err != nil {
				return admission{}, err
			}
		case errors.Is(err, snapshot.ErrConflict):
			if fresh && time.Now().After(deadline) {
				return admission{}, ErrBusy
			}
		case fresh, errors.As(err, new(beginError)):
			return admitted, err
		}
	}
}

// awaitTurn gives up the log's lock until it is worth trying a message again. It fails if the sender has gone.
func awaitTurn(ctx context.Context, l *sessionlog.Locked, in *Input, queued *ticket, limit time.Duration) error {
	ctx, stop := whileAwaited(ctx, in)
	defer stop()
	var changed <-chan struct{}
	switch {
	case queued.behind:
		changed = queued.front
	case l.Running() != nil:
		changed = running(l).finished
	default:
		limit = min(limit, l.PollInterval())
	}
	err := l.Wait(ctx, limit, changed)
	if chanx.IsClosed(in.Gone) {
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

func (s *Session) tryAdmit(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, in *Input, queued *ticket) (admission, error) {
	if l.Len() > 0 {
		if err := s.checkOwner(l); err != nil {
			return admission{}, err
		}
	}
	if resent, err := s.screenPost(l, in.Post); err != nil || resent.resentTask != "" {
		return resent, err
	}
	if resent, err := findResend(l.Log, in); err != nil || resent.resentTask != "" {
		return resent, err
	}
	open, err := l.Open()
	if err != nil {
		return admission{}, err
	}
	if err := checkAnswerable(l.Log, open, in); err != nil {
		return admission{}, err
	}
	var entries []*transcript.Entry
	queued.behind = !chanx.IsClosed(queued.front)
	switch {
	case l.Running() != nil, queued.behind:
		return admission{}, ErrBusy
	case open == nil:
	case open.Asked() != nil && in.NewTaskID == "" && len(in.Decisions) == 0 && s.askedSince(open, queued):
		return admission{}, fmt.Errorf("%w: task %s asked for it after this message had arrived, so the message is not that answer", ErrWaiting, open.Started().TaskID)
	case open.Asked() != nil && in.NewTaskID == "":
		return s.resume(ctx, l, rev, in, open)
	case open.Asked() != nil:
		entries = sessionlog.CloseCanceled(open)
	case !s.mustClose(l, open):
		s.resumeIfCut(l, open)
		return admission{}, ErrBusy
	default:
		entries = sessionlog.CloseAbandoned(open)
	}
	if in.TaskID != "" || len(in.Decisions) > 0 {
		return admission{}, fmt.Errorf("%w: it was interrupted", ErrFinished)
	}
	return s.start(ctx, l, rev, in, entries)
}

// askedSince reports whether a turn began to wait after a message had arrived. Only this process's times are compared.
func (s *Session) askedSince(open *transcript.Turn, queued *ticket) bool {
	asked := open.Last()
	return asked.Index >= queued.horizon || open.Runner().ID == s.rt.logs.Runner().ID && asked.Time.After(queued.arrived)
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
		same = !futile && in.content().same(content{Parts: sent.Started.Parts, original: sent.Started.Original})
	case in.Decisions != nil:
		same = sent.Decided.Expired || in.content().same(content{Decisions: sent.Decided.Decisions, original: sent.Decided.Original})
	default:
		same = in.content().same(content{Parts: sent.Decided.Parts, original: sent.Decided.Original})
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

func (s *Session) start(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, in *Input, entries []*transcript.Entry) (admission, error) {
	if err := rev.Halted(); err != nil {
		return admission{}, err
	}
	digest, noAsk := rev.Digest, in.NoAsk
	var pin *transcript.Entry
	if l.Len() == 0 {
		pin = &transcript.Entry{Opened: &transcript.Opened{Session: s.ref.ID, Agent: s.ref.Agent, User: s.ref.User, Revision: digest, NoAsk: noAsk}}
	} else {
		first, err := l.Entry(0)
		if err != nil {
			return admission{}, err
		}
		// A tool that came and went between turns would void the provider's cache each time.
		noAsk = noAsk || first.Opened.NoAsk
		pinned, err := l.Revision()
		switch {
		case err != nil:
			return admission{}, err
		case !in.Repin:
			digest = pinned
		case pinned != digest:
			pin = &transcript.Entry{Revised: &transcript.Revised{Revision: digest}}
		}
	}
	compiled, err := s.rt.compile(ctx, rev, digest)
	if err != nil {
		return admission{}, err
	}
	// A session that has just woken stores its revision too, which repairs a damaged copy.
	if pin != nil || digest == rev.Digest && l.Cold() {
		if err := s.rt.blobs.put(ctx, revisionPrefix+digest, compiled.encoded()); err != nil {
			return admission{}, err
		}
	}
	if pin != nil {
		entries = append(entries, pin)
	}
	started := &transcript.Started{
		TaskID: cmp.Or(in.NewTaskID, s.NewTaskID()), MessageID: in.MessageID, Parts: in.Parts, Original: in.original, Runner: s.runner(compiled, in),
	}
	started.NoAsk, started.Account = noAsk, AccountOf(ctx)
	if in.Post != nil {
		started.TaskID, started.Posts = cmp.Or(in.Post.TaskID, started.TaskID), in.Post.Digests
	}
	if compiled.output != nil {
		started.OutputSHA256 = compiled.output.sha256
	}
	entries = append(entries, &transcript.Entry{Started: started})
	if in.Post != nil && in.Post.Canceled {
		return s.storeCanceled(ctx, l, entries)
	}
	return s.begin(ctx, l, compiled, in, started.TaskID, entries)
}

func (s *Session) resume(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, in *Input, open *transcript.Turn) (admission, error) {
	if err := rev.Halted(); err != nil {
		return admission{}, err
	}
	asked, taskID, decisions := open.Asked(), open.Started().TaskID, in.Decisions
	if len(decisions) == 0 {
		decisions = asked.FromText(in.Parts)
		if decisions == nil {
			return admission{}, fmt.Errorf("%w: task %s needs an explicit decision on %s, or to be canceled; plain text is not one",
				ErrWaiting, taskID, asked.Requests[0].Call.Name)
		}
	}
	if err := asked.Check(decisions); err != nil {
		return admission{}, err
	}
	compiled, err := s.compileOpen(ctx, l, rev, in)
	if err != nil {
		return admission{}, err
	}
	by := cmp.Or(in.Approver, in.Caller.User)
	decided, err := judge(waitOf(open, s.rt.configsOf(compiled)...), transcript.Decided{
		MessageID: in.MessageID, Parts: in.Parts, Decisions: decisions, Original: in.original,
		Account: AccountOf(ctx), Runner: s.runner(compiled, in), By: by, ByApprover: by != in.Caller.User,
	})
	if err != nil {
		return admission{}, err
	}
	return s.begin(ctx, l, compiled, in, taskID, []*transcript.Entry{decided})
}

// compileOpen returns the agent with which an open turn goes on.
func (s *Session) compileOpen(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, in *Input) (*compiledAgent, error) {
	digest, err := l.Revision()
	if err != nil {
		return nil, err
	}
	if in.Repin {
		digest = rev.Digest
	}
	return s.rt.compile(ctx, rev, digest)
}
