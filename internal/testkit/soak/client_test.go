//go:build linux

package soak

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// A client is a2a-go's. It retries nothing.
type client struct {
	*a2aclient.Client
	t           *testing.T
	connections *http.Transport
}

func dial(t *testing.T, url string) *client { return dialOver(t, a2a.TransportProtocolJSONRPC, url) }

func dialOver(t *testing.T, protocol a2a.TransportProtocol, url string) *client {
	t.Helper()
	if protocol == a2a.TransportProtocolGRPC {
		url = strings.TrimPrefix(url, "http://")
	}
	connections := &http.Transport{MaxIdleConnsPerHost: 64}
	sdk, err := a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{a2a.NewAgentInterface(url, protocol)},
		a2aclient.WithJSONRPCTransport(&http.Client{Transport: connections, Timeout: patience}),
		a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())))
	rig.Must(t, err)
	t.Cleanup(func() {
		connections.CloseIdleConnections()
		_ = sdk.Destroy()
	})
	return &client{sdk, t, connections}
}

func message(session, text string) *a2a.Message {
	m := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
	m.ContextID = session
	return m
}

// send returns the task once it has ended or waits.
func (c *client) send(m *a2a.Message) (*a2a.Task, error) {
	return c.request(&a2a.SendMessageRequest{Message: m})
}

// begin returns the task as soon as the message is acknowledged.
func (c *client) begin(m *a2a.Message) *a2a.Task {
	c.t.Helper()
	task, err := c.request(&a2a.SendMessageRequest{Message: m, Config: &a2a.SendMessageConfig{ReturnImmediately: true}})
	rig.Must(c.t, err)
	return task
}

func (c *client) request(request *a2a.SendMessageRequest) (*a2a.Task, error) {
	result, err := c.SendMessage(c.t.Context(), request)
	task, _ := result.(*a2a.Task)
	return task, err
}

// say sends a message whose turn must reach a state.
func (c *client) say(session, text string, state a2a.TaskState) *a2a.Task {
	c.t.Helper()
	task, err := c.send(message(session, text))
	rig.Must(c.t, err)
	wantState(c.t, task, state)
	return task
}

func (c *client) get(id a2a.TaskID) (*a2a.Task, error) {
	return c.GetTask(c.t.Context(), &a2a.GetTaskRequest{ID: id})
}

// want reads a task that must be in a state.
func (c *client) want(id a2a.TaskID, state a2a.TaskState) *a2a.Task {
	c.t.Helper()
	task, err := c.get(id)
	rig.Must(c.t, err)
	wantState(c.t, task, state)
	return task
}

func (c *client) subscribe(ctx context.Context, id a2a.TaskID) iter.Seq2[a2a.Event, error] {
	return c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id})
}

// follow reads a stream to its end and shows seen each state of the task. It returns the last, which may be nil.
func follow(events iter.Seq2[a2a.Event, error], seen func(*a2a.Task)) (task *a2a.Task, err error) {
	for event, err := range events {
		if err != nil {
			return task, err
		}
		next, whole := event.(*a2a.Task)
		if !whole {
			next, err = a2aevent.ApplyUpdate(task, event)
			if err != nil {
				return task, err
			}
		}
		task = next
		seen(task)
	}
	return task, nil
}

// refused tells the server's own error from a broken connection.
func refused(err error) bool { return errors.As(err, new(*a2a.Error)) }

func wantState(t *testing.T, task *a2a.Task, state a2a.TaskState) {
	t.Helper()
	if task.Status.State != state {
		t.Fatalf("the task is %s, want %s: %.500s", task.Status.State, state, a2awire.Answer(task))
	}
}

// reason returns why a task failed.
func reason(task *a2a.Task) string {
	if task.Status.Message == nil {
		return ""
	}
	text, _ := task.Status.Message.Metadata[a2awire.KeyReason].(string)
	return text
}

// settled returns a task once it no longer works, or as it stands when patience has run out.
func (c *client) settled(id a2a.TaskID) (*a2a.Task, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		task, err := c.get(id)
		if err != nil || task.Status.State != a2a.TaskStateWorking || time.Now().After(deadline) {
			return task, err
		}
	}
}
