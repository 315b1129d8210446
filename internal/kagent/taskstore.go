package kagent

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
)

// CreateTask stores a new task and returns its version. dispatch is the id of the gateway's send, or empty.
func (c *Client) CreateTask(ctx context.Context, task *a2apb.Task, dispatch string) (int64, error) {
	return c.save(ctx, "CreateTask", func(session string) proto.Message {
		return &controllerpb.CreateTaskRequest{SessionId: session, Task: task, DispatchId: optional(dispatch)}
	})
}

// UpdateTask replaces the given version of a task and returns the new version.
// With a nil event, task is a full snapshot; otherwise it must be the result of that event.
func (c *Client) UpdateTask(ctx context.Context, task *a2apb.Task, version int64, event *a2apb.StreamResponse, dispatch string) (int64, error) {
	return c.save(ctx, "UpdateTask", func(session string) proto.Message {
		return &controllerpb.UpdateTaskRequest{
			SessionId: session, Task: task, ExpectedVersion: version, Event: event, DispatchId: optional(dispatch),
		}
	})
}

// GetTask returns a task and its version.
func (c *Client) GetTask(ctx context.Context, id string) (*controllerpb.StoredTask, error) {
	response := &controllerpb.GetTaskResponse{}
	err := c.taskStore(ctx, "GetTask", response, func(session string) proto.Message {
		return &controllerpb.GetTaskRequest{SessionId: session, TaskId: id}
	})
	return response.GetStored(), err
}

// ListTasks returns a page of the Session's tasks, oldest first.
func (c *Client) ListTasks(ctx context.Context, page *a2apb.ListTasksRequest) (*a2apb.ListTasksResponse, error) {
	response := &controllerpb.ListTasksResponse{}
	err := c.taskStore(ctx, "ListTasks", response, func(session string) proto.Message {
		return &controllerpb.ListTasksRequest{SessionId: session, Request: page}
	})
	return response.GetResult(), err
}

// SettleTask publishes the version of a task that ended its turn. The process may be frozen before it returns.
func (c *Client) SettleTask(ctx context.Context, id string, version int64) error {
	return c.taskStore(ctx, "SettleTask", &controllerpb.SettleTaskResponse{}, func(session string) proto.Message {
		return &controllerpb.SettleTaskRequest{SessionId: session, TaskId: id, Version: version}
	})
}

func (c *Client) save(ctx context.Context, method string, request func(session string) proto.Message) (int64, error) {
	response := &controllerpb.SaveResponse{}
	err := c.taskStore(ctx, method, response, request)
	return response.GetVersion(), err
}

// taskStore retries, because the controller answers a repeated request with its first result.
func (c *Client) taskStore(ctx context.Context, method string, response proto.Message, request func(session string) proto.Message) error {
	return c.invoke(ctx, call{method: "TaskStoreService/" + method, request: request, response: response, repeatable: true})
}

func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
