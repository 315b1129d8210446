package kagenttest

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bridle/bridle/internal/a2awire"
)

// A Gateway calls one runtime for one Session as kagent's gateway does: over gRPC, with one connection a call.
// It takes a turn's result from the TaskStore, so a call ends only once the runtime has settled.
type Gateway struct {
	Session *Session
	// Addr is the runtime's host:port.
	Addr string
	// User is sent as x-user-id, unless it is empty.
	User string
	// Header has more of the caller's headers.
	Header map[string]string
}

// Last returns the Session's newest task as clients see it, or nil.
func (s *Session) Last() *a2a.Task {
	s.controller.mu.Lock()
	defer s.controller.mu.Unlock()
	if s.last == nil {
		return nil
	}
	return s.last.published
}

// Settled waits until the task has a settled final or waiting state, and returns it.
func (s *Session) Settled(ctx context.Context, id a2a.TaskID) (task *a2a.Task, err error) {
	err = s.controller.await(ctx, func() bool {
		stored := s.tasks[string(id)]
		if stored == nil {
			return false
		}
		task = stored.published
		return task == stored.latest && quiescent(task.Status.State)
	})
	if err != nil {
		return nil, fmt.Errorf("task %s was never settled: %w", id, err)
	}
	return task, nil
}

func (g Gateway) dial() (a2aclient.Transport, a2aclient.ServiceParams, error) {
	conn, err := grpc.NewClient("passthrough:///"+g.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return nil, nil, err
	}
	params := a2aclient.ServiceParams{"a2a-extensions": {a2awire.HITL}}
	for name, value := range g.Header {
		params[name] = []string{value}
	}
	if g.User != "" {
		params[a2awire.HeaderUser] = []string{g.User}
	}
	return a2agrpc.NewGRPCTransport(conn), params, nil
}

// reserve admits a send and returns its dispatch id, which lapses with revoke.
func (s *Session) reserve(message *a2a.Message) (dispatch string, revoke func(), err error) {
	dispatch = uuid.NewString()
	s.controller.change(func() {
		active := s.last != nil && !s.last.published.Status.State.Terminal()
		continues := active && s.last.published.ID == message.TaskID && waiting(s.last.published.Status.State)
		if s.dispatch != "" || s.unsettled || (active && !continues) {
			err = a2a.NewError(a2a.ErrUnsupportedOperation, "the session has active work")
			return
		}
		s.dispatch = dispatch
	})
	return dispatch, func() {
		s.controller.change(func() {
			if s.dispatch == dispatch {
				s.dispatch = ""
			}
		})
	}, err
}

// Stream sends a message and yields the runtime's events, with the stored task in place of the last.
// Leaving the loop early drops the connection.
func (g Gateway) Stream(ctx context.Context, message *a2a.Message) iter.Seq2[a2a.Event, error] {
	return g.send(ctx, message, a2aclient.Transport.SendStreamingMessage)
}

// Send sends a message with the unary call and returns the stored task.
func (g Gateway) Send(ctx context.Context, message *a2a.Message) (*a2a.Task, error) {
	unary := func(t a2aclient.Transport, ctx context.Context, params a2aclient.ServiceParams, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) { yield(t.SendMessage(ctx, params, request)) }
	}
	return Result(g.send(ctx, message, unary))
}

// Result reads a stream to its end and returns the stored task that ends it.
func Result(events iter.Seq2[a2a.Event, error]) (task *a2a.Task, err error) {
	for event, err := range events {
		if err != nil {
			return nil, err
		}
		task, _ = event.(*a2a.Task)
	}
	return task, nil
}

type sendFunc func(a2aclient.Transport, context.Context, a2aclient.ServiceParams, *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error]

func (g Gateway) send(ctx context.Context, message *a2a.Message, call sendFunc) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		dispatch, revoke, err := g.Session.reserve(message)
		if err != nil {
			yield(nil, err)
			return
		}
		defer revoke()
		sent := *message
		sent.ContextID = g.Session.ContextID
		g.observe(ctx, sent.TaskID, yield, func(t a2aclient.Transport, params a2aclient.ServiceParams) iter.Seq2[a2a.Event, error] {
			params[a2awire.HeaderDispatch] = []string{dispatch}
			return call(t, ctx, params, &a2a.SendMessageRequest{Message: &sent})
		})
	}
}

// Subscribe follows a task as Stream does. A task that is not running is answered from the store.
func (g Gateway) Subscribe(ctx context.Context, id a2a.TaskID) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if task := g.Session.Last(); task != nil && task.ID == id && quiescent(task.Status.State) {
			yield(task, nil)
			return
		}
		g.observe(ctx, id, yield, func(t a2aclient.Transport, params a2aclient.ServiceParams) iter.Seq2[a2a.Event, error] {
			return t.SubscribeToTask(ctx, params, &a2a.SubscribeToTaskRequest{ID: id})
		})
	}
}

// Cancel cancels a task and returns it as stored.
func (g Gateway) Cancel(ctx context.Context, id a2a.TaskID) (*a2a.Task, error) {
	if task := g.Session.Last(); task != nil && task.ID == id && task.Status.State.Terminal() {
		return task, nil
	}
	return Result(func(yield func(a2a.Event, error) bool) {
		g.observe(ctx, id, yield, func(t a2aclient.Transport, params a2aclient.ServiceParams) iter.Seq2[a2a.Event, error] {
			return func(yield func(a2a.Event, error) bool) {
				yield(t.CancelTask(ctx, params, &a2a.CancelTaskRequest{ID: id}))
			}
		})
	})
}

func (g Gateway) observe(ctx context.Context, id a2a.TaskID, yield func(a2a.Event, error) bool,
	call func(a2aclient.Transport, a2aclient.ServiceParams) iter.Seq2[a2a.Event, error],
) {
	transport, params, err := g.dial()
	if err != nil {
		yield(nil, err)
		return
	}
	defer func() { _ = transport.Destroy() }() // fails only when already closed
	for event, err := range call(transport, params) {
		if err != nil {
			yield(nil, err)
			return
		}
		info := event.TaskInfo()
		if info.TaskID == "" || info.ContextID != g.Session.ContextID || (id != "" && info.TaskID != id) {
			yield(nil, fmt.Errorf("the runtime sent an event of another task: %+v", info))
			return
		}
		id = info.TaskID
		if quiescent(stateOf(event)) {
			yield(g.Session.Settled(ctx, id))
			return
		}
		if !yield(event, nil) {
			return
		}
	}
	yield(nil, errors.New("the runtime's stream ended before a boundary"))
}

func stateOf(event a2a.Event) a2a.TaskState {
	switch e := event.(type) {
	case *a2a.Task:
		return e.Status.State
	case *a2a.TaskStatusUpdateEvent:
		return e.Status.State
	}
	return a2a.TaskStateUnspecified
}
