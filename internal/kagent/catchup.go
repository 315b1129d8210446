package kagent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// maxPage is the most tasks that the controller lists at once.
const maxPage = 100

// catchUp imports the Session's tasks that the actor's data lacks: those that another runtime ran, and those that
// a revert to an older snapshot lost. Nothing in the data shows the second kind, so each process asks once for the
// number of tasks. If that fails the message is refused, since the model would answer without its history.
func (e *execution) catchUp(ctx context.Context, message *a2a.Message) error {
	if !e.client.opts.CatchUp || e.actor.caughtUp == message.ContextID {
		return nil
	}
	info, err := e.session.Info(ctx)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return nil // the turn reports a log that cannot be read
	}
	count, err := e.client.ListTasks(ctx, &a2apb.ListTasksRequest{PageSize: new(int32(1)), HistoryLength: new(int32(0))})
	// The gateway sends no new request while a task waits, so that wait has ended without this data.
	waitEnded := info.State == transcript.Waiting && message.TaskID == ""
	if err == nil && (int(count.GetTotalSize()) > info.Turns || waitEnded) {
		err = e.importTasks(ctx, message)
	}
	if err != nil {
		return fromController(fmt.Errorf("reading the Session's history: %w", err))
	}
	e.actor.caughtUp = message.ContextID
	return nil
}

func (e *execution) importTasks(ctx context.Context, message *a2a.Message) error {
	turns, err := listTurns(ctx, e.client)
	if err != nil {
		return err
	}
	entries, err := e.session.Abridged(ctx, transcript.AbridgedBytes)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return err
	}
	var own []*transcript.Started
	for _, entry := range entries {
		if entry.Started != nil {
			own = append(own, entry.Started)
		}
	}
	turns = sinceLast(own, turns)
	if len(own) > 0 && len(turns) == 1 && message.TaskID != "" {
		return nil // the newest task is ours, and this is its answer
	}
	return e.session.Import(ctx, e.call.Agent, turns)
}

// sinceLast returns the turns from the last of our own on. That one is included, under our id for it, since it
// may have ended elsewhere. A fork renames tasks, so a turn is also known by its message or else by its position.
func sinceLast(own []*transcript.Started, turns []*transcript.Turn) []*transcript.Turn {
	if len(own) == 0 {
		return turns
	}
	last := own[len(own)-1]
	from := slices.IndexFunc(turns, func(t *transcript.Turn) bool { return t.Started().TaskID == last.TaskID })
	if from < 0 {
		from = min(len(own)-1, len(turns)) // no earlier: the controller has a task for each of our turns
		from += max(0, slices.IndexFunc(turns[from:], func(t *transcript.Turn) bool { return t.Started().MessageID == last.MessageID }))
	}
	if from < len(turns) {
		turns[from].Started().TaskID = last.TaskID
	}
	return turns[from:]
}

// listTurns returns all the Session's tasks as turns, oldest first.
func listTurns(ctx context.Context, client *Client) ([]*transcript.Turn, error) {
	var turns []*transcript.Turn
	request := &a2apb.ListTasksRequest{PageSize: new(int32(maxPage)), IncludeArtifacts: new(true)}
	for {
		page, err := client.ListTasks(ctx, request)
		if status.Code(err) == codes.ResourceExhausted && request.GetPageSize() > 1 { // larger than a message may be
			request.PageSize = new(max(1, request.GetPageSize()/4))
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, wire := range page.GetTasks() {
			task, err := pbconv.FromProtoTask(wire)
			if err != nil {
				return nil, fmt.Errorf("task %s: %w", wire.GetId(), err)
			}
			turns = append(turns, turnFromTask(task))
		}
		if page.GetNextPageToken() == "" || len(page.GetTasks()) == 0 {
			return turns, nil
		}
		request.PageToken = page.GetNextPageToken()
	}
}
