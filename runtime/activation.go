package runtime

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// An activation is the work on one request: the root's in a turn, or a subagent's on a call.
type activation struct {
	turn *turn
	// owner is whose thread it is. agent is the one at work, which a transfer changes.
	owner, agent *agent
	transfers    int
	// orphaned means that the open step's calls were made by an agent that is gone.
	orphaned bool

	thread, scope string
	// request is what the agent was asked. It is empty when the activation resumes after a wait.
	request string

	ctx      context.Context
	toolTurn *toolbridge.Turn
	tools    []*toolbridge.Tool
	offer    *offer

	savedOffer  *offer
	offerDigest func() (string, error)

	// calls is the open step. callCtx is what they run under, and endCalls ends its span.
	calls    []*pendingCall
	byID     map[string]*pendingCall
	callCtx  context.Context
	endCalls func()

	// streamed means that an attempt at the next reply has shown text, which another attempt would show again.
	streamed bool

	begun   bool
	repeats repeats
	answer  *transcript.Reply
	next    *agent // takes over once this agent has stopped
}

// run returns the final reply, or errWaiting.
func (a *activation) run(ctx context.Context) (*transcript.Reply, error) {
	a.owner = a.agent
	if err := a.findAgent(); err != nil {
		return nil, err
	}
	for {
		if err := a.work(ctx); err != nil || a.answer != nil {
			return a.answer, err
		}
		a.agent, a.calls, a.endCalls = a.next, nil, nil
		a.transfers++
	}
}

// work runs one agent until it has answered or transferred.
func (a *activation) work(ctx context.Context) (err error) {
	t := a.turn
	var end func(error)
	a.ctx, end = a.traceAgent(ctx)
	defer func() { end(err) }()
	defer t.recoverPanic(&err)

	loop, err := t.session.rt.loop()
	if err != nil {
		return err
	}
	// After a wake this decodes the history, while tool servers are still connecting.
	if _, err := a.history(); err != nil {
		return err
	}
	if err := a.gatherTools(); err != nil {
		return err
	}
	return loop.run(a, t.session.rt.opts.Limits.ParallelCalls)
}

func (t *turn) recoverPanic(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("internal error: %v", value)
		t.logger.Error("recovered from a panic", "error", *err, "stack", string(debug.Stack()))
	}
}

func (a *activation) gatherTools() error {
	t := a.turn
	if err := context.Cause(a.ctx); err != nil {
		return err
	}
	opened, err := t.opened()
	if err != nil {
		return err
	}
	a.toolTurn = &toolbridge.Turn{
		Agent: a.agent.path, App: t.session.ref.Agent, Session: t.input.ContextID, SessionKey: t.session.key, Opened: opened,
		Task: t.taskID, Thread: a.branch(), Request: a.request, Caller: t.input.Caller, Needs: a.needs(),
	}
	offered := a.agent.toolbox.Offer(a.ctx, a.toolTurn)
	a.tools = offered.Tools
	for _, warning := range offered.Warnings {
		t.warn(warning)
	}
	if len(offered.Notes) == 0 || a.request == "" {
		return nil
	}
	return t.stage(a.entry(transcript.Entry{Note: &transcript.Note{Text: t.redactor.Text(strings.Join(offered.Notes, "\n\n"))}}))
}

func (a *activation) entry(e transcript.Entry) *transcript.Entry {
	e.Thread, e.Scope, e.Agent = a.thread, a.scope, a.handedTo()
	return &e
}

// history returns the thread's history. Only this activation reads or changes it until it finishes.
func (a *activation) history() (*thread, error) {
	l := a.turn.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.thread(a.thread, a.turn.session.rt.opts.Limits.ExcerptBytes)
}

// step returns the calls to run next, which are durable by then. It returns none once the agent has answered or transferred.
func (a *activation) step() ([]*pendingCall, error) {
	if err := a.closeStep(); err != nil {
		return nil, err
	}
	if resuming := !a.begun && a.request == ""; resuming {
		a.begun = true
		history, err := a.history()
		if err != nil {
			return nil, err
		}
		a.offer = a.agent.offer(a.tools, history.excerpted)
		return a.openStep(history.unanswered()), nil
	}
	next, err := a.nextAgent()
	if err != nil || next != a.agent {
		a.next = next
		return nil, err
	}
	a.orphaned = false
	reply, err := a.reply()
	if err != nil {
		return nil, err
	}
	if len(reply.Calls) == 0 {
		a.answer = reply
		return nil, nil
	}
	if err := a.turn.flush(); err != nil {
		return nil, err
	}
	return a.openStep(reply.Calls), nil
}

func (a *activation) openStep(calls []transcript.Call) []*pendingCall {
	a.calls, a.byID = make([]*pendingCall, len(calls)), make(map[string]*pendingCall, len(calls))
	lastTo := map[*agent]*pendingCall{}
	for i, call := range calls {
		pending := &pendingCall{Call: call, child: a.agent.child(call.Name), done: make(chan struct{})}
		if child := pending.child; child != nil && !child.config.Isolated {
			pending.after, lastTo[child] = lastTo[child], pending
		}
		a.calls[i], a.byID[call.ID] = pending, pending
	}
	a.callCtx, a.endCalls = a.traceCalls(len(calls))
	return a.calls
}

// closeStep decides, once all calls of a step have returned, whether the agent goes on.
func (a *activation) closeStep() error {
	if a.endCalls != nil {
		a.endCalls()
	}
	if err := context.Cause(a.ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(a.calls, func(call *pendingCall) bool { return call.result == nil }) {
		return errWaiting
	}
	return a.stopTurnOn(a.repeats.check(a.calls, a.turn.session.rt.opts.Limits.Repeats))
}

// stopTurnOn cancels the whole turn if there is an error, and returns it.
func (a *activation) stopTurnOn(err error) error {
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
