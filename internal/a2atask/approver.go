package a2atask

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// Outline returns what an approver sees of another user's task: its state, whose it is, and the calls that wait.
// It has no message, result or answer of the session.
func (t *Transcript) Outline(c *Call, ref runtime.Ref, turn *transcript.Turn) *View {
	v := NewView(c.Encoding, t.Layout(), a2a.TaskInfo{TaskID: a2a.TaskID(turn.Started().TaskID), ContextID: ref.ID})
	v.started = turn.Started()
	var message *a2a.Message
	switch wait := runtime.WaitOf(turn, c.Agent); {
	case wait.NeedsApproval():
		message = c.Encoding.Ask(withoutDelegation(wait.Requests))
	case wait != nil:
		message = a2a.NewMessage(a2a.MessageRoleAgent, a2awire.TextPart("The task waits for an answer from its requester."))
	case awaitsRequester(turn):
		message = a2a.NewMessage(a2a.MessageRoleAgent, a2awire.TextPart("The task passes on its requester's credentials, so it goes on once they ask for it."))
	}
	last := turn.Last()
	if message != nil {
		v.Attach(last, v.ID("outline", last.Index), message)
	}
	v.SetStatus(last, State(turn.State()), message)
	DescribeWait(&v.task, c, ref, turn)
	return v
}

// DescribeWait adds to a task whose it is, and when its wait expires.
func DescribeWait(task *a2a.Task, c *Call, ref runtime.Ref, turn *transcript.Turn) {
	task.SetMeta(a2awire.KeyRequester, ref.User)
	if wait := runtime.WaitOf(turn, c.Agent); wait != nil && !wait.Expires.IsZero() {
		task.SetMeta(a2awire.KeyExpires, wait.Expires.UTC().Format(time.RFC3339))
	}
}

// withoutDelegation leaves out what a remote agent was told. Only its own call is to be decided.
func withoutDelegation(requests []transcript.Request) []transcript.Request {
	requests = slices.Clone(requests)
	for i, request := range requests {
		if request.Remote != nil {
			remote := *request.Remote
			remote.Call.Arguments, requests[i].Remote = "{}", &remote
		}
	}
	return requests
}

func awaitsRequester(turn *transcript.Turn) bool {
	return turn.Handover() != nil && turn.Runner().NeedsCaller
}

// Review is Get for an approver, who sees another user's task while it waits for approval and once they have decided in it.
func (t *Transcript) Review(ctx context.Context, c *Call, session *runtime.Session, id a2a.TaskID) (*a2a.Task, error) {
	turn, err := reviewable(ctx, c, session, string(id))
	if err != nil {
		return nil, err
	}
	if err := budget.Keep(ctx, Cost(turn.Entries)); err != nil {
		return nil, err
	}
	return t.Outline(c, session.Ref(), turn).Snapshot(), nil
}

func reviewable(ctx context.Context, c *Call, session *runtime.Session, id string) (*transcript.Turn, error) {
	turn, err := session.Task(ctx, id)
	if err != nil {
		return nil, err
	}
	decided := func(e *transcript.Entry) bool {
		return e.Decided != nil && e.Decided.ByApprover && e.Decided.By == c.Caller.User
	}
	if !turn.Asked().NeedsApproval() && !slices.ContainsFunc(turn.Entries, decided) {
		return nil, fmt.Errorf("task %.100q: %w", id, runtime.ErrNotFound)
	}
	return turn, nil
}

// Decide is Send for an approver. Of the message it takes only the decisions, and it concludes r with an outline.
func (t *Transcript) Decide(ctx context.Context, c *Call, session *runtime.Session, in runtime.Input, r *Run) error {
	if len(in.Decisions) == 0 {
		if _, err := reviewable(ctx, c, session, in.TaskID); err != nil {
			return err
		}
		return Invalid("the task is another user's, so a message can only approve or reject its calls, with the extension %s", a2awire.HITL)
	}
	if err := session.Decide(ctx, c.Agent, in.TaskID, c.Caller.User, in.Decisions); err != nil {
		return err
	}
	turn, err := session.Task(ctx, in.TaskID)
	if err != nil {
		return err
	}
	if turn.State() == transcript.Working && !awaitsRequester(turn) {
		r.Begin(t.Outline(c, session.Ref(), turn))
		turn = awaitRest(ctx, session, turn, in.Gone)
	}
	v := t.Outline(c, session.Ref(), turn)
	r.Conclude(v.Snapshot(), []a2a.Event{v.statusEvent()})
	return nil
}

// awaitRest returns a turn once it has ended or waits, or as far as it has been seen if it can be followed no further.
func awaitRest(ctx context.Context, session *runtime.Session, turn *transcript.Turn, gone <-chan struct{}) *transcript.Turn {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-gone:
			cancel()
		case <-ctx.Done():
		}
	}()
	rested, err := runtime.Collect(session.Watch(ctx, turn.Started().TaskID))
	if err != nil || len(rested.Entries) == 0 {
		return turn // the decision is stored all the same
	}
	return rested
}
