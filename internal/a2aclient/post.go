package a2aclient

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/httpx"
)

// Post sends a message, and returns its task as soon as the agent has taken it.
func (c *Client) Post(ctx context.Context, message *a2a.Message) (*a2a.Task, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	result, err := conn.SendMessage(withHITL(ctx), &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}})
	if err != nil {
		return nil, httpx.Cause(err)
	}
	task, ok := result.(*a2a.Task)
	if !ok {
		return nil, errors.New("the agent answered with no task")
	}
	return task, nil
}
