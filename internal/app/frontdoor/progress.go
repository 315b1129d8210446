package frontdoor

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
)

// heartbeat is well within the minute after which clients commonly give up on a silent call.
const heartbeat = 10 * time.Second

// reportProgress tells a client that asked for progress of each call, result and retry, and now and then that the turn goes on.
// Nothing is sent after stop has returned.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest, agent Agent) (observe func(conversation.Progress), stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func(conversation.Progress) {}, func() {}
	}
	messages := make(chan string)
	var sending sync.WaitGroup
	sending.Go(func() {
		working := agent.ID() + " is working"
		for count, message, open := 1, working, true; open; count++ {
			// A client that cannot be told also cannot be answered, which ends the call.
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(count), Message: message})
			select {
			case message, open = <-messages:
			case <-time.After(heartbeat):
				message = working
			}
		}
	})
	observe = func(progress conversation.Progress) {
		switch {
		case progress.Retry:
			messages <- console.Line(progress.Warning)
		case progress.Call != nil || progress.Result != nil:
			messages <- strings.TrimSpace(console.Describe(progress))
		}
	}
	return observe, func() {
		close(messages)
		sending.Wait()
	}
}
