package runtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const notRun = sessionlog.NotRun

// A pendingCall is a call of the latest reply.
type pendingCall struct {
	transcript.Call
	child *agent // set when the tool is a subagent
	// after is the reply's previous call to the same subagent. They share a history, so they take turns.
	after         *pendingCall
	firstTransfer bool

	done chan struct{}
	// result stays nil when the call waits for a person.
	result *transcript.Result
	// sum is a hash of the result. Once the call is done, result is only an outline.
	sum uint64
}

func (a *agent) pendingCalls(calls []transcript.Call) []*pendingCall {
	pending := make([]*pendingCall, len(calls))
	lastTo := map[*agent]*pendingCall{}
	firstTransfer := slices.IndexFunc(calls, func(call transcript.Call) bool { return a.isTransfer(call.Name) })
	for i, call := range calls {
		child := a.child(call.Name)
		pending[i] = &pendingCall{Call: call, child: child, firstTransfer: i == firstTransfer, done: make(chan struct{})}
		if child != nil && !child.config.Isolated {
			pending[i].after, lastTo[child] = lastTo[child], pending[i]
		}
	}
	return pending
}

// call runs one call, and stages its result.
func (a *agentRun) call(ctx context.Context, call *pendingCall) {
	t := a.turn
	defer close(call.done)
	if call.after != nil {
		<-call.after.done
		if call.after.result == nil && (a.ctx.Err() == nil || t.interrupted()) {
			return
		}
	}
	start := time.Now()
	ctx, end := a.traceCall(ctx, call.Call)
	defer func() {
		end(call.result)
		if call.result != nil {
			call.sum, call.result = sumOf(call.result), history.Outline(&transcript.Entry{Result: call.result}).Result
		}
	}()

	ctx, intake := t.rt.intakes.Intake(ctx, t.input.Caller.User)
	defer intake.Release()
	outcome, err := a.dispatch(ctx, call)
	if err != nil {
		outcome = unsuccessful(transcript.StatusInterrupted, "The call failed, and it may have run: "+err.Error())
	}
	if outcome.Result.Status == transcript.StatusCanceled && t.interrupted() {
		return // the next process answers it
	}
	if outcome.Result.Status == "" {
		t.redactor.RemoteRequests(outcome.Ask)
		t.ask(a.completeRequests(call.Call, outcome.Ask))
		return
	}
	result := outcome.Result
	result.CallID, result.Name, result.Elapsed = call.ID, call.Name, time.Since(start)
	result.Parts, err = asStored(result.Parts)
	if err != nil {
		result.Status, result.Parts = transcript.StatusError, transcript.Text("The tool ran, but its result is not valid JSON: "+err.Error())
	}
	if result.Structured != nil && !validJSON(result.Structured) {
		result.Structured = nil
	}
	t.redactor.Result(&result)
	if err := a.stage(transcript.Entry{Result: &result}); err != nil {
		_ = a.stopTurnOn(err) // the turn's context carries it
		return
	}
	call.result = &result
	a.log.FlushSoon()
}

func validJSON(value transcript.JSON) bool {
	return jsontext.Value(value).IsValid(transcript.Lenient())
}

func unsuccessful(status transcript.Status, text string) toolbridge.Outcome {
	return toolbridge.Outcome{Result: transcript.Result{Status: status, Parts: transcript.Text(text)}}
}

// dispatch returns an outcome with no status when the call waits. The error is a panic.
func (a *agentRun) dispatch(ctx context.Context, call *pendingCall) (_ toolbridge.Outcome, err error) {
	defer a.turn.recoverPanic(&err)
	arguments, valid := call.Object()
	switch {
	case a.orphaned:
		return toolbridge.Errorf(notRun + "the agent that made it is no longer available."), nil
	case !valid:
		return toolbridge.Errorf(notRun+"its arguments are not a valid JSON object. They were: %.500s", call.Arguments), nil
	case call.Searches:
		return a.toolList.search(arguments), nil
	case a.agent.isTransfer(call.Name):
		return a.transfer(call, arguments), nil
	case call.child != nil:
		return a.delegate(ctx, call, arguments), nil
	case call.Name == toolbridge.ReadResultTool:
		return a.readResult(arguments), nil
	}
	return a.runTool(ctx, call.Call, arguments), nil
}

func (a *agentRun) runTool(ctx context.Context, call transcript.Call, arguments transcript.JSON) toolbridge.Outcome {
	if held := a.turn.answers.held[call.ID]; held != nil {
		return toolbridge.Outcome{Ask: held}
	}
	tool, answers := a.toolList.byName[call.Name], a.turn.answersTo(call.ID)
	if a.turn.sent.has(call.ID) {
		return a.rejoin(ctx, tool, call, arguments)
	}
	mustAsk, answered := tool != nil && tool.NeedsApproval, answers != nil
	if answered {
		request, decision := answers[0].Request, answers[0].Decision
		if isLocalApproval(request) {
			if !decision.Approved {
				return denied(decision.Reason)
			}
			answers = nil
		}
		switch {
		case request.Binding != "":
			tool, mustAsk = a.boundTool(request, arguments), false
		case tool != nil && isLocalApproval(request):
			// An earlier release stored it. In doubt the person is asked again, this time with the server's name.
			mustAsk = !a.mustHaveMeant(tool)
		}
		if tool == nil && ctx.Err() == nil {
			return toolbridge.Errorf(notRun+"the answer was given for %s, which has since moved, gone out of reach or been taken away.", request.Tool())
		}
	}
	switch {
	case ctx.Err() != nil:
		return stoppedFirst()
	case tool == nil:
		return toolbridge.Errorf(notRun+"%s", a.toolList.whyMissing(call.Name))
	}
	if err := a.turn.checkAuthority(); err != nil {
		a.turn.cancel(err)
		return stoppedFirst()
	}
	allowed, gated := a.recheck(ctx, tool)
	switch {
	case !allowed:
		return toolbridge.Errorf(notRun + "the agent was changed during this turn, and no longer has that tool as it was.")
	case mustAsk, gated && !answered:
		return a.askFor(tool, arguments, transcript.Request{Server: tool.Server})
	case !answered && a.inDoubt(tool):
		return a.askFor(tool, arguments, transcript.Request{Server: tool.Server, Hint: doubtHint})
	case a.turn.deferCall():
		return toolbridge.Outcome{}
	}
	if err := a.turn.confirm(); err != nil {
		return stoppedFirst()
	}
	if a.turn.deferCall() { // a slow store may have kept it waiting into the drain
		return toolbridge.Outcome{}
	}
	use := a.toolCall(call, arguments)
	use.Answers, use.Approved = answers, answered && answers == nil
	a.turn.sent.add(call.ID)
	outcome := tool.Run(httpx.WithConfirm(ctx, a.turn.confirm), use)
	return a.conclude(ctx, tool, arguments, outcome)
}

// conclude completes what a tool has returned.
func (a *agentRun) conclude(ctx context.Context, tool *toolbridge.Tool, arguments transcript.JSON, outcome toolbridge.Outcome) toolbridge.Outcome {
	switch {
	case len(outcome.Ask) > 0:
		return a.askFor(tool, arguments, outcome.Ask...)
	case ctx.Err() != nil && outcome.Result.Status != transcript.StatusOK:
		return stoppedMidway()
	}
	outcome.Result.Status = cmp.Or(outcome.Result.Status, transcript.StatusOK)
	return outcome
}

func stoppedFirst() toolbridge.Outcome {
	return unsuccessful(transcript.StatusCanceled, notRun+"the turn was stopped first.")
}

func stoppedMidway() toolbridge.Outcome {
	return unsuccessful(transcript.StatusCanceled, "The call was canceled while it ran, so it may have had its effect. Check before you repeat it.")
}

// denied uses the words that kagent's UI shows as a call that was not run.
func denied(reason string) toolbridge.Outcome {
	text := "Tool call was rejected by user."
	if reason != "" {
		text = fmt.Sprintf("%s Reason: %s", text, reason)
	}
	return unsuccessful(transcript.StatusDenied, text)
}

// completeRequests fills in what a tool leaves to the runtime.
func (a *agentRun) completeRequests(call transcript.Call, requests []transcript.Request) []transcript.Request {
	call.Opaque, call.Wrapped = nil, ""
	requests = slices.Clone(requests)
	for i := range requests {
		request := &requests[i]
		request.ID, request.Agent = cmp.Or(request.ID, randomHex(8)), a.agent.path
		if request.Remote != nil {
			remote := *request.Remote
			remote.Call, request.Remote = call, &remote
		}
		if request.Remote == nil || request.Call.Name == "" {
			request.Call = call
		}
	}
	return requests
}
