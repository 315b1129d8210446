package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// loop asks the model and runs its calls, until the agent answers or transfers.
// It returns the answer or the next agent, or errWaiting if a call needs a person.
func (a *agentRun) loop() (answer *transcript.Reply, next *agent, err error) {
	calls, err := a.waitingCalls()
	if err != nil {
		return nil, nil, err
	}
	for {
		if err := a.runCalls(calls); err != nil {
			return nil, nil, err
		}
		next, err := a.nextAgent()
		if err != nil || next != a.agent {
			return nil, next, err
		}
		relayed, err := a.relay()
		if err != nil || relayed != nil {
			return relayed, nil, err
		}
		reply, err := a.replyWithinMemory()
		if err != nil || len(reply.Calls) == 0 {
			return reply, nil, err
		}
		// A call is on record before it runs, so that no crash can run it twice.
		if err := a.turn.commitCalls(); err != nil {
			return nil, nil, err
		}
		calls = reply.Calls
	}
}

// replyWithinMemory is reply, and pays for a large one until it is stored.
func (a *agentRun) replyWithinMemory() (*transcript.Reply, error) {
	outer := a.ctx
	ctx, intake := a.turn.rt.intakes.Intake(outer, a.turn.input.Caller.User)
	defer intake.Release()
	a.ctx = ctx
	reply, err := a.reply()
	a.ctx = outer
	if err == nil && intake.Large() {
		err = a.log.Flush()
	}
	return reply, err
}

// An agentRun is the work on one request: the root's in a turn, or a subagent's on a call.
type agentRun struct {
	turn *turn
	log  *sessionlog.Writer
	// owner is whose thread it is. agent is the one at work, which a transfer changes.
	owner, agent *agent
	transfers    int
	// orphaned means that the calls which waited were made by an agent that is gone.
	orphaned bool

	thread, scope string
	// relayed means that this subagent's answer is to be the turn's.
	relayed bool
	// request is what the agent was asked. It is empty when the run resumes after a reply.
	request string

	ctx      context.Context
	toolTurn *toolbridge.Turn
	tools    []*toolbridge.Tool
	toolList *toolList
	// restored, if set, stands in for the list while a server is down.
	restored *toolList
	// system is the agent's prompt and then the instructions, which its tools' servers add.
	system, instructions string

	savedTools *toolList
	savedOffer func() (history.Offer, error)

	// streamed means that an attempt at the next reply has shown text, which another attempt would show again.
	streamed bool

	begun   bool
	repeats repeats
}

// run returns the final reply, or errWaiting.
func (a *agentRun) run(ctx context.Context) (*transcript.Reply, error) {
	a.owner = a.agent
	if answer, err := a.finished(); err != nil || answer != nil {
		return answer, err
	}
	if err := a.findAgent(); err != nil {
		return nil, err
	}
	for {
		answer, next, err := a.runAgent(ctx)
		if err != nil || answer != nil {
			return answer, err
		}
		a.agent = next
		a.transfers++
	}
}

// runAgent runs the loop for the agent in charge.
func (a *agentRun) runAgent(ctx context.Context) (answer *transcript.Reply, next *agent, err error) {
	var end func(error)
	a.ctx, end = a.traceAgent(ctx)
	defer func() { end(err) }()
	defer a.turn.recoverPanic(&err)

	// After a wake this decodes the history, while tool servers are still connecting.
	if _, err := a.history(); err != nil {
		return nil, nil, err
	}
	if err := a.turn.checkAuthority(); err != nil {
		a.turn.cancel(err) // the loop then only closes the calls that waited, as not run
	} else if err := a.gatherTools(); err != nil {
		return nil, nil, err
	}
	return a.loop()
}

// waitingCalls returns the calls that a resumed run begins with. Any other run has none.
func (a *agentRun) waitingCalls() ([]transcript.Call, error) {
	if a.begun || a.request != "" {
		return nil, nil
	}
	a.begun = true
	thread, err := a.history()
	if err != nil {
		return nil, err
	}
	a.toolList = a.listFor(thread)
	return thread.Unanswered(), nil
}

// runCalls runs the calls of one reply, and returns nil if the agent may go on.
func (a *agentRun) runCalls(calls []transcript.Call) error {
	limits := a.turn.limits
	pending := a.agent.pendingCalls(calls)
	ctx, end := a.traceCalls(len(calls))
	var group errgroup.Group
	group.SetLimit(limits.ParallelCalls)
	for _, call := range pending {
		group.Go(func() (err error) {
			defer a.turn.recoverPanic(&err)
			a.call(ctx, call)
			return nil
		})
	}
	panicked := group.Wait()
	end()
	a.orphaned = false
	switch {
	case panicked != nil:
		return a.stopTurnOn(panicked)
	case a.ctx.Err() != nil:
		return context.Cause(a.ctx)
	case slices.ContainsFunc(pending, func(call *pendingCall) bool { return call.result == nil }):
		return errWaiting
	}
	return a.stopTurnOn(a.repeats.check(pending, limits.Repeats))
}

func (t *turn) recoverPanic(err *error) {
	value := recover()
	if value != nil {
		*err = fmt.Errorf("internal error: %v", value)
		t.logger.Error("recovered from a panic", "error", *err, "stack", string(debug.Stack()))
	}
}

func (a *agentRun) gatherTools() error {
	t := a.turn
	if err := context.Cause(a.ctx); err != nil {
		return err
	}
	opened, err := a.log.Opened()
	if err != nil {
		return err
	}
	var number int
	if err := a.log.Read(func(log *transcript.Log) error { number = log.TurnCount(); return nil }); err != nil {
		return err
	}
	a.toolTurn = &toolbridge.Turn{
		Agent: a.agent.path, App: t.session.ref.Agent, Session: t.input.ContextID, SessionKey: t.session.key, Opened: opened,
		Task: t.taskID, Number: number, Thread: a.branch(), Request: a.request, Caller: t.input.Caller, Needs: a.needs(),
	}
	a.toolTurn.Files, err = a.attachedFiles()
	if err != nil {
		return err
	}
	offered := a.agent.toolbox.Offer(a.ctx, a.toolTurn)
	a.takeOffer(offered)
	for _, warning := range offered.Warnings {
		t.warn(warning)
	}
	if len(offered.Notes) == 0 || a.request == "" || t.scopes[a.scope].noted && a.transfers == 0 {
		return nil
	}
	return a.stage(transcript.Entry{Note: &transcript.Note{Text: t.redactor.Text(strings.Join(offered.Notes, "\n\n"))}})
}

// attachedFiles returns the files of the message that is being worked on. After a takeover, a run that has had no reply
// gets them from the log, since neither they nor the note about them need have been saved.
func (a *agentRun) attachedFiles() ([]transcript.Part, error) {
	t := a.turn
	parts := t.input.Parts
	if t.first.Resumed() != nil && t.began.Started != nil && a.request != "" {
		err := a.log.Read(func(log *transcript.Log) error {
			whole, err := log.Entry(t.startIndex)
			if err == nil {
				parts = whole.Started.Parts
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var files []transcript.Part
	for _, part := range parts {
		if part.Bytes != nil {
			files = append(files, part)
		}
	}
	return files, nil
}

func (a *agentRun) entry(e transcript.Entry) *transcript.Entry {
	e.Thread, e.Scope, e.Agent = a.thread, a.scope, a.handedTo()
	return &e
}

// history returns the thread's history. Only this run reads or changes it until it finishes.
func (a *agentRun) history() (*history.Thread, error) { return a.log.Thread(a.thread) }

func (a *agentRun) stage(e transcript.Entry) error { return a.log.Stage(a.entry(e)) }

// stopTurnOn cancels the whole turn if there is an error, and returns it.
func (a *agentRun) stopTurnOn(err error) error {
	if err == nil {
		return nil
	}
	if failed := (*failure)(nil); errors.As(err, &failed) {
		a.turn.cancel(failed)
	} else {
		a.turn.cancel(&failure{transcript.ReasonInternal, ForClient(err)})
	}
	return err
}
