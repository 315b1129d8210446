package a2aclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
)

const (
	// cancelTime bounds the wait for the id of a task that is to be canceled, and again the request to cancel it.
	cancelTime     = 2 * time.Second
	cancelAttempts = 5 // whose waits fit in cancelTime
)

// ErrNotDelivered marks an error of Send after which the agent has certainly not acted on the message.
var ErrNotDelivered = errors.New("the message was not delivered")

type notDelivered struct{ error }

func (e notDelivered) Unwrap() []error { return []error{e.error, ErrNotDelivered} }

// Send sends a message once, and returns the task when it has ended or waits for input. An agent that answers
// with a bare message gives a completed task with no id. a2awire.Answer and a2awire.ReadRequests read the task.
//
// observe, which may be nil, sees each event as it comes. If the stream breaks, Send reconnects, and observe sees
// a Rejoined and then what follows it. When ctx ends, the task is canceled. With an error, the task is what was known by then, or nil.
func (c *Client) Send(ctx context.Context, message *a2a.Message, observe func(a2a.Event)) (*a2a.Task, error) {
	conn, err := c.connect(ctx)
	if err == nil {
		err = cmp.Or(ctx.Err(), httpx.Confirm(ctx))
	}
	if err != nil {
		return nil, notDelivered{err}
	}
	ctx = withHITL(ctx)
	progress := &progress{limit: c.opts.MaxAnswerBytes}
	err = conn.stream(ctx, message, progress, observe)
	task := progress.task
	switch {
	case task == nil:
		c.resolved.Store(nil) // the agent may have been replaced by one with another card
		return nil, err
	case err == nil && settled(task):
		return task, nil
	}
	return conn.await(ctx, task, progress, observe, err)
}

// Await is Send for a task that has begun: it returns the task when it has ended or waits for input.
func (c *Client) Await(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn.await(withHITL(ctx), &a2a.Task{ID: id}, &progress{limit: c.opts.MaxAnswerBytes}, nil, nil)
}

func withHITL(ctx context.Context) context.Context {
	return sdk.AttachServiceParams(ctx, sdk.ServiceParams{a2a.SvcParamExtensions: {a2awire.HITL}})
}

type keepKey struct{}

// WithKeep returns a context whose end cancels no task if keep, which may be nil, then says so.
func WithKeep(ctx context.Context, keep func() bool) context.Context {
	return context.WithValue(ctx, keepKey{}, keep)
}

// await follows a task whose stream has ended with err, and cancels it if it is no longer wanted.
func (conn *connection) await(ctx context.Context, task *a2a.Task, progress *progress, observe func(a2a.Event), err error) (*a2a.Task, error) {
	if ctx.Err() == nil && !errors.Is(err, ErrTooLarge) {
		task, err = conn.rejoin(ctx, task, progress, observe)
		if err == nil || settled(task) {
			return task, err
		}
	}
	if keep, _ := ctx.Value(keepKey{}).(func() bool); ctx.Err() != nil && keep != nil && keep() {
		return task, ctx.Err()
	}
	if ctx.Err() != nil || errors.Is(err, ErrTooLarge) {
		return conn.cancel(ctx, task), cmp.Or(ctx.Err(), err)
	}
	return task, err
}

// stream returns an error unless it saw a task.
func (conn *connection) stream(ctx context.Context, message *a2a.Message, progress *progress, observe func(a2a.Event)) error {
	// The stream outlives ctx until it has named the task, which could not be canceled otherwise.
	streamCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	named := make(chan struct{})
	name := sync.OnceFunc(func() { close(named) })
	defer name()
	var sent atomic.Bool
	sent.Store(conn.grpc) // which does not say when a request has left
	defer context.AfterFunc(ctx, func() {
		if sent.Load() {
			select {
			case <-named:
			case <-time.After(cancelTime):
			}
		}
		hangUp()
	})()
	for event, err := range conn.SendStreamingMessage(httpx.TrackSent(streamCtx, &sent), &a2a.SendMessageRequest{Message: message}) {
		if err != nil {
			err = httpx.Cause(err)
			if progress.task == nil && (!sent.Load() || refused(err)) {
				return notDelivered{err}
			}
			return err
		}
		if err := progress.apply(event); err != nil {
			return err
		}
		name()
		if observe != nil {
			observe(event)
		}
		// The stream that answers a waiting task may begin with that task as it was.
		if _, snapshot := event.(*a2a.Task); progress.task.Status.State.Terminal() || !snapshot && progress.waitsAnew {
			return nil
		}
	}
	if progress.task == nil {
		return errors.New("the agent closed the stream without an answer")
	}
	return nil
}

// cancel returns the canceled task, or the same one if the agent would not or could not cancel it.
func (conn *connection) cancel(ctx context.Context, task *a2a.Task) *a2a.Task {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
	defer stop()
	if canceled, err := conn.CancelTask(ctx, &a2a.CancelTaskRequest{ID: task.ID}); err == nil {
		return canceled
	}
	return task
}

// Task returns a task as it stands, such as one that waits for an answer.
func (c *Client) Task(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	task, err := conn.GetTask(ctx, &a2a.GetTaskRequest{ID: id})
	return task, httpx.Cause(err)
}

// Cancel cancels a task that runs or waits.
func (c *Client) Cancel(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	// An agent built on a2a-go refuses while the run that left the task waiting is still winding down.
	var task *a2a.Task
	retryable := func(err error) bool { return !permanent(err) }
	err = retry.Do(ctx, cancelAttempts, retry.Backoff(firstPoll, slowestPoll), retryable, func() (err error) {
		task, err = conn.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id})
		return err
	})
	return task, httpx.Cause(err)
}

// Waiting returns the tasks of a context that wait for input, with their history. An empty id means any context.
func (c *Client) Waiting(ctx context.Context, contextID string) ([]*a2a.Task, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	var tasks []*a2a.Task
	request := &a2a.ListTasksRequest{ContextID: contextID, Status: a2a.TaskStateInputRequired}
	for {
		list, err := conn.ListTasks(ctx, request)
		if err != nil {
			return nil, httpx.Cause(err)
		}
		tasks = append(tasks, list.Tasks...)
		if list.NextPageToken == "" || list.NextPageToken == request.PageToken {
			break
		}
		request.PageToken = list.NextPageToken
	}
	// An agent may ignore a filter.
	return slices.DeleteFunc(tasks, func(task *a2a.Task) bool {
		return task == nil || contextID != "" && task.ContextID != contextID || task.Status.State != a2a.TaskStateInputRequired
	}), nil
}
