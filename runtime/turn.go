package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A turn is one stretch of work on a task: from its Started or Decided entry until it ends or waits.
type turn struct {
	session *Session
	ledger  *ledger
	program *program
	input   *Input
	taskID  string
	// earlier is the task's entries up to first, which is the Started or Decided.
	earlier  *transcript.Turn
	first    *transcript.Entry
	logger   *slog.Logger
	redactor redact.Redactor

	ctx      context.Context
	cancel   context.CancelCauseFunc
	feed     feed
	finished chan struct{}

	journal
	budget  budget
	answers answers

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

func newTurn(ctx context.Context, s *Session, l *ledger, program *program, in *Input, earlier *transcript.Turn) *turn {
	t := &turn{
		session: s, ledger: l, program: program, input: in, earlier: earlier,
		taskID:   earlier.Started().TaskID,
		first:    earlier.Entries[len(earlier.Entries)-1],
		redactor: program.redactor.With(callerCredential(in.Caller)),
		answers:  answersOf(earlier),
		finished: make(chan struct{}),
	}
	t.logger = t.redactor.Logger(s.rt.opts.Logger.With("agent", s.ref.Agent, "session", in.ContextID, "task", t.taskID))
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.budget.resume(&s.rt.opts.Limits, earlier)
	return t
}

// drive yields the first event, and then runs the turn beside the caller's loop. It returns once the turn has finished.
func (t *turn) drive(yield func(Event, error) bool) {
	t.startBeating()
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
	limit := t.session.rt.opts.Limits.Time
	timer := time.AfterFunc(limit, func() {
		t.cancel(failuref(transcript.ReasonTimeBudget, "the turn used up its time budget of %s", limit))
	})
	defer timer.Stop()

	ctx, end := t.traceTurn()
	root := &agentRun{turn: t, agent: t.program.root}
	if t.first.Started != nil {
		root.request = transcript.Join(t.input.Parts)
	}
	reply, err := root.run(ctx)
	last, err := t.finish(t.closing(reply, err))
	// The span ends before the last event, so that a caller who then flushes telemetry exports it.
	end(last, err)
	if last != nil {
		t.feed.write(Event{Entry: last})
	}
	t.feed.close(err)
	close(t.finished)
}

// closing returns the entry that ends this stretch, given what came of the root agent.
func (t *turn) closing(reply *transcript.Reply, err error) *transcript.Entry {
	var output transcript.JSON
	if t.program.output != nil {
		output, err = t.program.output.check(reply, err)
	}
	if cause := context.Cause(t.ctx); cause != nil && err != nil {
		err = cause
	}
	ended := &transcript.Ended{State: transcript.Failed}
	var failed *failure
	switch {
	case err == nil:
		ended.State, ended.Output = transcript.Completed, output
	case errors.Is(err, errWaiting):
		return &transcript.Entry{Asked: t.asked()}
	case errors.As(err, &failed):
		ended.Reason, ended.Message = failed.reason, t.redactor.Text(failed.message)
	case errors.Is(err, ErrShutdown):
		ended.Reason, ended.Message = transcript.ReasonInterrupted, ErrShutdown.Error()
	case t.ctx.Err() != nil:
		ended.State = transcript.Canceled
	default:
		ended.Reason, ended.Message = transcript.ReasonInternal, t.redactor.Text(ForClient(err))
		t.logger.Error("the turn failed", "error", t.redactor.Text(err.Error()))
	}
	return &transcript.Entry{Ended: ended}
}

// finish commits the last entry and frees the session. It returns the entry that the store then ends the turn with.
func (t *turn) finish(last *transcript.Entry) (*transcript.Entry, error) {
	t.stopTimers()
	err := t.closeCalls(last.Ended)
	if err == nil {
		err = t.flush(last)
	}
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	defer claim(t.taskID, -1)
	l.live = nil
	if err == nil {
		l.log.Append(last, 0)
		return last, nil
	}
	return t.salvage(err)
}

// closeCalls gives every call a result before the turn ends.
func (t *turn) closeCalls(ended *transcript.Ended) error {
	if ended == nil || ended.State == transcript.Completed && t.first.Started != nil {
		return nil
	}
	waiting := t.asks
	if ended.State == transcript.Completed {
		// Calls are left only if they waited in a subagent that has since been taken away.
		waiting = t.answers.all
	}
	t.ledger.mu.Lock()
	open, err := t.ledger.log.Open()
	t.ledger.mu.Unlock()
	if err != nil {
		return err
	}
	entries := closeTurn(open, ended, waiting)
	return t.stage(entries[:len(entries)-1]...)
}

// salvage finds out from the store what became of a turn whose commit failed, and closes it if it is still open.
// The ledger is locked.
func (t *turn) salvage(cause error) (*transcript.Entry, error) {
	l, rt, ctx := t.ledger, t.session.rt, context.WithoutCancel(t.ctx)
	known, _ := l.log.Entries(l.stored, l.log.Len()) // all were made here, so none needs decoding
	l.forget()
	if err := l.refresh(ctx, rt.store); err != nil {
		return nil, cause
	}
	n := l.log.TurnOf(t.taskID)
	if n < 0 {
		return nil, fmt.Errorf("the session was deleted or replaced during the turn: %w", cause)
	}
	stored, err := l.log.Turn(n)
	if err != nil {
		return nil, err
	}
	if stored.State() != transcript.Working {
		return stored.Entries[len(stored.Entries)-1], nil
	}
	if errors.Is(cause, snapshot.ErrConflict) {
		return nil, cause
	}
	ended := &transcript.Ended{State: transcript.Failed, Reason: transcript.ReasonStore, Message: ForClient(cause)}
	entries := closeTurn(stored, ended, t.asks)
	for i, entry := range entries[:len(entries)-1] {
		arrived := func(e *transcript.Entry) bool { return e.Result != nil && e.Result.CallID == entry.Result.CallID }
		if j := slices.IndexFunc(known, arrived); j >= 0 {
			entries[i].Result = known[j].Result
		}
	}
	if rt.append(ctx, l, entries) != nil {
		// A result may be the very thing that the store has no room for.
		if entries = closeTurn(stored, ended, t.asks); len(entries) == 1 || rt.append(ctx, l, entries) != nil {
			return nil, cause
		}
	}
	return entries[len(entries)-1], nil
}

func (t *turn) warn(warning string) {
	warning = t.redactor.Text(warning)
	t.logger.Warn(warning)
	t.feed.write(Event{Warning: warning})
}
