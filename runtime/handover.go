package runtime

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// interrupted reports whether a shutdown has stopped a turn that will go on elsewhere.
func (t *turn) interrupted() bool {
	return t.resumable && errors.Is(context.Cause(t.ctx), ErrShutdown)
}

// deferCall reports whether a call is left to the next process, and notes that.
func (t *turn) deferCall() bool {
	draining := t.resumable && t.rt.supervisor.Load().drains()
	if draining {
		t.deferred.Store(true)
	}
	return draining
}

// sentCalls holds the ids of the calls that may have reached their tools, here or in an earlier process.
type sentCalls struct{ ids sync.Map }

func (s *sentCalls) add(id string) { s.ids.Store(id, true) }

func (s *sentCalls) has(id string) bool {
	_, sent := s.ids.Load(id)
	return sent
}

// handover returns the entry that leaves the turn to another process.
func (t *turn) handover() *transcript.Entry {
	handover := &transcript.Handover{Held: t.asks}
	_ = t.log.Read(func(log *transcript.Log) error { // labels need no decoding, so nothing fails
		for _, id := range t.callIDs(log) {
			if result, _ := log.Call(id); result == 0 && !t.sent.has(id) {
				handover.Unsent = append(handover.Unsent, id)
			}
		}
		return nil
	})
	return &transcript.Entry{Beat: &transcript.Beat{Handover: handover}}
}

// A scopeState is how far the root or a subagent had come when this process took the turn on.
type scopeState struct {
	request string
	noted   bool
	// reply is the latest that has text or calls, or was cut short.
	reply *transcript.Reply
}

// catchUp takes from the task's entries all that carries over a wait or a change of process. Nothing else reads them for that.
func (t *turn) catchUp(soFar *transcript.Turn) {
	t.startIndex, t.first = soFar.Entries[0].Index, soFar.Last()
	t.began, t.budget.limits = soFar.Began(), t.limits
	if t.first.Started != nil {
		return
	}
	t.budget.tokens.Add(int64(soFar.Usage().Total()))
	t.scopes = map[string]scopeState{"": {request: transcript.Join(soFar.Started().Parts)}}
	for i, entry := range soFar.Entries {
		scope := t.scopes[entry.Scope]
		if entry.AskedModel() {
			t.budget.steps.Add(1)
		}
		switch {
		case entry.Reply != nil:
			if !history.IsEmpty(entry.Reply) || entry.Reply.Finish != "" {
				scope.reply = entry.Reply
			}
		case entry.Delegated != nil:
			scope.request = entry.Delegated.Request
		case entry.Note != nil:
			scope.noted = true
		case entry.Decided != nil:
			t.answers = answersOf(soFar.Entries[i-1].Asked, entry.Decided)
		}
		t.scopes[entry.Scope] = scope
	}
	if t.first.Resumed() != nil {
		t.catchUpOnCalls(soFar)
	}
}

// catchUpOnCalls takes every open call as sent, unless the process before said in a handover that it was not,
// or a person had denied it.
func (t *turn) catchUpOnCalls(soFar *transcript.Turn) {
	var unsent []string
	if handover := soFar.Entries[len(soFar.Entries)-2].Handover(); handover != nil {
		unsent = handover.Unsent
		held := answersOf(&transcript.Asked{Held: handover.Held}, nil).held
		maps.Copy(held, t.answers.held)
		t.answers.held = held
	}
	for _, open := range soFar.Unanswered() {
		id := open.Result.CallID
		if !slices.Contains(unsent, id) && !slices.ContainsFunc(t.answers.given[id], isDenial) {
			t.sent.add(id)
		}
	}
	t.remotes = map[string]*transcript.Remote{}
	for _, entry := range soFar.Entries {
		if entry.Beat != nil && entry.Beat.Remote != nil {
			t.remotes[entry.Beat.Remote.Call.ID] = entry.Beat.Remote
		}
	}
}

func isDenial(answer toolbridge.Answer) bool {
	return isLocalApproval(answer.Request) && !answer.Decision.Approved
}

// finished returns what came of a run whose last reply was stored before its process stopped. Both are nil for any other.
func (a *agentRun) finished() (*transcript.Reply, error) {
	last := a.turn.scopes[a.scope].reply
	switch {
	case last == nil:
		return nil, nil
	case last.Finish != "":
		thread, err := a.history()
		if err != nil {
			return nil, err
		}
		return nil, a.refuseCutReply(&transcript.Reply{Finish: last.Finish, Calls: thread.Unanswered()})
	case len(last.Calls) == 0:
		return last, nil
	}
	return nil, nil
}

// pendingRequest returns the request of a scope that has had no reply, so that its run begins as a new one does.
func (s scopeState) pendingRequest() string {
	if s.reply != nil {
		return ""
	}
	return s.request
}

// rejoin answers a call that an earlier process may have sent, without sending it. tool may be nil.
func (a *agentRun) rejoin(ctx context.Context, tool *toolbridge.Tool, call transcript.Call, arguments transcript.JSON) toolbridge.Outcome {
	remote := a.turn.remotes[call.ID]
	if remote == nil || tool == nil || tool.Rejoin == nil {
		return unsuccessful(transcript.StatusInterrupted, sessionlog.OutcomeUnknown)
	}
	return a.conclude(ctx, tool, arguments, tool.Rejoin(ctx, a.toolCall(call, arguments), remote.TaskID))
}

// toolCall returns what a tool is given of a call.
func (a *agentRun) toolCall(call transcript.Call, arguments transcript.JSON) *toolbridge.Call {
	use := &toolbridge.Call{Turn: a.toolTurn, ID: call.ID, Arguments: arguments, HandedOver: a.turn.keepsRemotes}
	if !a.turn.resumable {
		return use
	}
	use.Accepted = func(taskID string) {
		remote := &transcript.Remote{Call: transcript.Call{ID: call.ID, Name: call.Name}, TaskID: taskID}
		_ = a.stage(transcript.Entry{Beat: &transcript.Beat{Remote: remote}}) // it has nothing that could fail to encode
		a.log.FlushSoon()
	}
	return use
}
