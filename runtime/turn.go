package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

// A turn is one stretch of work on a task: from the entry that starts or resumes it until it ends, waits or is handed over.
type turn struct {
	rt       *Runtime
	session  *Session
	log      *sessionlog.Writer
	limits   *Limits
	compiled *compiledAgent
	input    *Input
	taskID   string
	// resumable means that the turn outlives this process.
	resumable bool
	noAsk     bool
	// first is this stretch's first entry, began the latest Started or Decided, and startIndex the index of the Started.
	first, began *transcript.Entry
	startIndex   int
	logger       *slog.Logger
	redactor     redact.Redactor

	ctx      context.Context
	cancel   context.CancelCauseFunc
	feed     feed
	finished chan struct{}

	budget  budget
	answers answers
	// scopes has the runs that began before this stretch, and remotes, by call, the tasks that remote agents began for them.
	scopes  map[string]scopeState
	remotes map[string]*transcript.Remote
	sent    sentCalls
	// suspect is nil unless the turn has lost its process more than once.
	suspect *suspect
	// deferred means that a call has been left to the next process.
	deferred atomic.Bool

	asksMu sync.Mutex
	asks   []transcript.Request
}

// A failure is why an agent gave no answer. As the cause of the turn's context, it ends the whole turn.
type failure struct {
	reason  transcript.Reason
	message string
}

func (f *failure) Error() string { return f.message }

func failuref(reason transcript.Reason, format string, args ...any) *failure {
	return &failure{reason, fmt.Sprintf(format, args...)}
}

// A beginError is a failed commit of a turn's first entry. It may have landed, so it is not tried again.
type beginError struct{ error }

func (e beginError) Unwrap() error { return e.error }

// begin commits the entries that start or resume a task, and returns the turn, which is yet to be driven.
func (s *Session) begin(ctx context.Context, l *sessionlog.Locked, compiled *compiledAgent, in *Input, taskID string, entries []*transcript.Entry) (admission, error) {
	if err := context.Cause(ctx); err != nil {
		return admission{}, err
	}
	_, credential, _ := strings.Cut(in.Caller.Header.Get("Authorization"), " ")
	t := &turn{
		rt: s.rt, session: s, limits: &s.rt.opts.Limits, compiled: compiled, input: in, taskID: taskID,
		redactor: s.rt.redactorFor(compiled).With(credential), finished: make(chan struct{}),
	}
	last := entries[len(entries)-1]
	t.resumable = (&transcript.Turn{Entries: []*transcript.Entry{last}}).Runner().Resumable
	marked := func() {}
	if t.resumable && last.Resumed() == nil { // a takeover replaces the mark once it has won
		marked = s.markWorking(ctx, l.Len()+len(entries)-1)
	}
	observed := s.rt.observeStart(ctx, last)
	log, soFar, err := l.Begin(ctx, taskID, entries, t)
	observed()
	marked()
	if err != nil {
		return admission{}, beginError{err}
	}
	t.log = log
	t.logger = t.redactor.Logger(s.rt.opts.Logger.With("agent", s.ref.Agent, "session", in.ContextID, "task", taskID))
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.noAsk = soFar.Started().NoAsk
	t.catchUp(soFar)
	t.catchUpOnWait(soFar)
	return admission{turn: t}, nil
}

// drive yields the first event, and then runs the turn beside the caller's loop. It returns once the turn has finished.
func (t *turn) drive(yield func(Event, error) bool) {
	run := sync.OnceFunc(func() { go t.run() })
	// This also closes the turn when the caller's loop panics.
	defer func() {
		t.cancel(context.Canceled)
		run()
		<-t.finished
	}()
	if yield(Event{Entry: t.first}, nil) {
		run()
		t.feed.read(context.WithoutCancel(t.ctx), true, yield)
	}
}

func (t *turn) run() {
	limit := t.limits.Time
	left := limit
	if t.first.Resumed() != nil {
		left -= t.first.Beat.Elapsed
	}
	if t.resumable {
		defer t.rt.startHeartbeat()()
	}
	timer := time.AfterFunc(left, func() {
		t.cancel(failuref(transcript.ReasonTimeBudget, "the turn used up its time budget of %s", limit))
	})
	defer timer.Stop()

	ctx, end := t.traceTurn()
	root := &agentRun{turn: t, log: t.log, agent: t.compiled.root}
	if t.first.Started != nil {
		root.request = transcript.Join(t.input.Parts)
	} else {
		root.request = t.scopes[""].pendingRequest()
	}
	reply, err := root.run(ctx)
	last := t.lastEntry(reply, err)
	last.Warnings = t.feed.warnings()
	last, err = t.log.Finish(last, t.asks)
	t.suspect.leave()
	if t.resumable {
		t.settleMark(last)
	}
	if t.keepsRemotes() {
		t.session.cancelRemotesIfFailed(t.ctx, nil, *t.input, last)
	}
	if last != nil && last.Handover() != nil {
		last, err = nil, ErrMoved
	}
	if errors.Is(err, ErrMoved) {
		err = errMoved(t.taskID)
	}
	// The span ends before the last event, so that a caller who then flushes telemetry exports it.
	end(last, err)
	if last != nil {
		t.feed.write(Event{Entry: last})
	}
	t.rt.observeStop(t.taskID)
	t.feed.close(err)
	close(t.finished)
}

// lastEntry returns the entry that ends this stretch, given what came of the root agent.
func (t *turn) lastEntry(reply *transcript.Reply, err error) *transcript.Entry {
	var output transcript.JSON
	if t.compiled.output != nil {
		output, err = t.compiled.output.check(reply, err)
	}
	if cause := context.Cause(t.ctx); cause != nil && err != nil {
		err = cause
	}
	ended := &transcript.Ended{State: transcript.Failed}
	var failed *failure
	switch {
	case err == nil:
		ended.State, ended.Output = transcript.Completed, output
	case errors.Is(err, errWaiting) && t.deferred.Load(), errors.Is(err, ErrShutdown) && t.interrupted():
		return t.handover()
	case errors.Is(err, errWaiting):
		return &transcript.Entry{Asked: t.asked()}
	case errors.As(err, &failed):
		ended.Reason, ended.Message = failed.reason, t.redactor.Text(failed.message)
	case errors.Is(err, ErrShutdown):
		ended.Reason, ended.Message = transcript.ReasonInterrupted, ErrShutdown.Error()
	case t.ctx.Err() != nil:
		ended.State, ended.Unfinished = transcript.Canceled, textx.Cut(t.redactor.Text(t.feed.unfinished()), transcript.AbridgedBytes)
	default:
		ended.Reason, ended.Message = transcript.ReasonInternal, t.redactor.Text(ForClient(err))
		t.logger.Error("the turn failed", "error", t.redactor.Text(err.Error()))
	}
	return &transcript.Entry{Ended: ended}
}

// confirm returns nil once a call may start. A resumable turn waits out a store that is too slow to confirm one.
func (t *turn) confirm() error {
	err := t.log.Confirm()
	for errors.Is(err, sessionlog.ErrSlow) && t.resumable && t.ctx.Err() == nil {
		t.logger.Warn("a call waits", "reason", err)
		err = t.log.Confirm()
	}
	if errors.Is(err, sessionlog.ErrSlow) && t.ctx.Err() == nil {
		t.StoreFailed(err)
	}
	return err
}

// Staged implements sessionlog.Turn.
func (t *turn) Staged(entry *transcript.Entry) {
	if entry.Reply != nil {
		t.suspect.replied()
	}
	t.feed.write(Event{Entry: entry})
}

// StoreFailed implements sessionlog.Turn.
func (t *turn) StoreFailed(err error) {
	t.logger.Warn("a commit failed", "error", err)
	t.cancel(&failure{transcript.ReasonStore, ForClient(err)})
}

// running returns the turn that this Runtime runs on a session, or nil.
func running(l *sessionlog.Locked) *turn {
	t, _ := l.Running().(*turn)
	return t
}

func (t *turn) warn(warning string) {
	warning = t.redactor.Text(warning)
	t.logger.Warn(warning)
	t.feed.write(Event{Warning: warning})
}
