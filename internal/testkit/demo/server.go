package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

const session = "outage"

// A server is a running "bridle serve".
type server struct {
	*rig.Process
	url  string
	took time.Duration
}

// startServer returns once the server has logged its address.
func startServer(ctx context.Context, bridle, port string, flags []string) (*server, error) {
	cmd := exec.CommandContext(ctx, bridle, append([]string{"serve", "--port", port, "--log-level", "info"}, flags...)...)
	cmd.Env = append(os.Environ(), "BRIDLE_LOG_FORMAT=json", "BRIDLE_TOKEN=")
	process, err := rig.Launch(cmd)
	if err != nil {
		return nil, err
	}
	url, err := process.Match(ctx, rig.Serving)
	if err != nil {
		process.Stop()
		return nil, fmt.Errorf("the server did not start: %w", err)
	}
	return &server{process, url, time.Since(process.Started)}, nil
}

// A caller is the A2A client, which keeps one context id from server to server.
type caller struct {
	// mu guards the printer while a turn runs.
	mu      sync.Mutex
	printer *console.Printer
	remote  conversation.Remote
}

func (c *caller) connect(url string) {
	c.remote.Client, c.remote.Session = a2aclient.New(url, nil), session
}

func (c *caller) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printer.Note(format, args...)
}

func (c *caller) progress(progress conversation.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printer.Progress(progress)
}

func (c *caller) ask(ctx context.Context, text string) error {
	c.printer.Note("> %s", text)
	return c.send(ctx, conversation.Message{Text: text, Task: c.remote.Task})
}

func (c *caller) approve(ctx context.Context) error {
	waiting, err := c.remote.Waiting(ctx)
	if err != nil {
		return err
	}
	if waiting == nil || !waiting.NeedsApproval() {
		c.printer.Note("The model has asked for no approval.")
		return nil
	}
	message := conversation.Message{Task: waiting.Task}
	for _, request := range waiting.Requests {
		c.printer.Note("> (approves %s)", console.Line(request.Call.Name))
		message.Decisions = append(message.Decisions, transcript.Decision{ID: request.ID, Approved: true})
	}
	return c.send(ctx, message)
}

func (c *caller) send(ctx context.Context, message conversation.Message) error {
	outcome, err := c.remote.Send(ctx, message, c.progress)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		return err
	}
	c.printer.Finish(outcome.Answer)
	c.printer.Requests(outcome.Requests)
	if outcome.State != transcript.Completed && outcome.State != transcript.Waiting {
		return fmt.Errorf("the turn has %s: %s", outcome.State, outcome.Error)
	}
	return nil
}
