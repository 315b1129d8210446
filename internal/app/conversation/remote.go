package conversation

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/transcript"
)

// Remote is a conversation with an A2A agent.
type Remote struct {
	Client *a2aclient.Client
	// Session is the context id. Empty lets the agent choose, and is filled in by the first answer.
	Session string
	// Task is the task that was last seen waiting, if any.
	Task string
}

// Send implements Conversation.
func (r *Remote) Send(ctx context.Context, message Message, observe func(Progress)) (*Outcome, error) {
	sent := a2a.NewMessage(a2a.MessageRoleUser, a2awire.TextPart(message.Text))
	if len(message.Decisions) > 0 {
		sent = a2awire.Respond(message.Decisions)
	}
	sent.ContextID, sent.TaskID = r.Session, a2a.TaskID(message.Task)
	task, err := r.Client.Send(ctx, sent, newReporter(observe).event)
	if err != nil && (task == nil || task.Status.State != a2a.TaskStateCanceled) {
		return nil, WithTokenHint(err)
	}
	return r.outcome(task)
}

// FindWaiting sets Task to the task of the session that waits, if there is one.
func (r *Remote) FindWaiting(ctx context.Context) error {
	waiting, err := r.Client.Waiting(ctx, r.Session)
	switch {
	case err != nil:
		return fmt.Errorf("listing the session's tasks: %w", WithTokenHint(err))
	case len(waiting) > 1:
		return fmt.Errorf("%d tasks of the session wait for an answer", len(waiting))
	case len(waiting) == 1:
		r.Task = string(waiting[0].ID)
	}
	return nil
}

// Waiting implements Conversation.
func (r *Remote) Waiting(ctx context.Context) (*Outcome, error) {
	if r.Task == "" {
		return nil, nil
	}
	task, err := r.Client.Task(ctx, a2a.TaskID(r.Task))
	if err != nil {
		return nil, fmt.Errorf("task %s: %w", r.Task, WithTokenHint(err))
	}
	outcome, err := r.outcome(task)
	if err != nil || outcome.State != transcript.Waiting {
		return nil, err
	}
	return outcome, nil
}

// Cancel implements Conversation.
func (r *Remote) Cancel(ctx context.Context, id string) (*Outcome, error) {
	task, err := r.Client.Cancel(ctx, a2a.TaskID(id))
	if err != nil {
		return nil, err
	}
	return r.outcome(task)
}

func (r *Remote) outcome(task *a2a.Task) (*Outcome, error) {
	r.Session, r.Task = cmp.Or(task.ContextID, r.Session), ""
	outcome := &Outcome{Session: r.Session, Task: string(task.ID), State: transcript.Working}
	var err error
	switch status := task.Status; status.State {
	case a2a.TaskStateCompleted:
		outcome.State, outcome.Answer = transcript.Completed, a2awire.Answer(task)
	case a2a.TaskStateInputRequired, a2a.TaskStateAuthRequired:
		outcome.State, r.Task = transcript.Waiting, outcome.Task
		outcome.Requests, err = a2awire.ReadRequests(status.Message)
		if outcome.Requests == nil {
			outcome.Answer = a2awire.Answer(task)
		}
	case a2a.TaskStateCanceled:
		outcome.State = transcript.Canceled
	case a2a.TaskStateFailed, a2a.TaskStateRejected:
		outcome.State, outcome.Error = transcript.Failed, cmp.Or(a2awire.Answer(task), "the agent gave no reason")
		if status.Message != nil {
			reason, _ := status.Message.Metadata[a2awire.KeyReason].(string)
			outcome.Reason = transcript.Reason(reason)
		}
	}
	return outcome, err
}

// WithTokenHint adds the way out to the error of a server that wants a token.
func WithTokenHint(err error) error {
	if httpx.Status(err) == http.StatusUnauthorized {
		return fmt.Errorf("%w; set BRIDLE_TOKEN to the server's token", err)
	}
	return err
}
