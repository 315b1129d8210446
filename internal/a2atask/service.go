// Package a2atask shows turns as A2A tasks, and carries their events to clients.
// It is what a server that stands alone shares with one under kagent's controller.
package a2atask

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

// A Service is where the record of tasks is kept: in the transcript alone, or in kagent's controller as well.
type Service interface {
	// Send runs a turn and concludes r. Its context outlives the request.
	Send(ctx context.Context, c *Call, message *a2a.Message, in runtime.Input, r *Run) error
	// Watch returns the run of a task, for as long as ctx lasts.
	Watch(ctx context.Context, c *Call, id a2a.TaskID) (*Run, error)
	Get(ctx context.Context, c *Call, id a2a.TaskID) (*a2a.Task, error)
	Cancel(ctx context.Context, c *Call, id a2a.TaskID) (*a2a.Task, error)
	List(ctx context.Context, c *Call, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error)
}

// A Recoverer is a Service that has work to do for a process that died, as soon as a server starts.
type Recoverer interface {
	Recover(agent *revision.Revision)
}
