package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/runtime/transcript"
)

const session = "outage"

// A server is a running "bridle serve".
type server struct {
	cmd  *exec.Cmd
	url  string
	took time.Duration
}

// startServer returns once the server has logged its address.
func startServer(ctx context.Context, bridle string, flags []string) (*server, error) {
	cmd := exec.CommandContext(ctx, bridle, append([]string{"serve", "--port", "0", "--log-level", "info"}, flags...)...)
	cmd.Env = append(os.Environ(), "BRIDLE_LOG_FORMAT=json", "BRIDLE_TOKEN=")
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var line struct{ Msg, URL string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "serving" {
			go io.Copy(io.Discard, log) //nolint:errcheck // The pipe closes when the server is killed.
			return &server{cmd, line.URL, time.Since(began)}, nil
		}
		said.WriteString("\n" + lines.Text())
	}
	return nil, fmt.Errorf("the server did not start (%w):%s", cmd.Wait(), &said)
}

func (s *server) pid() int { return s.cmd.Process.Pid }

func (s *server) kill() error {
	err := s.cmd.Process.Kill()
	_ = s.cmd.Wait() // it reports the kill
	return err
}

// A caller is the A2A client, which keeps one context id from server to server.
type caller struct {
	printer *console.Printer
	remote  conversation.Remote
}

func (c *caller) connect(url string) {
	c.remote.Client, c.remote.Session = a2aclient.New(url, nil), session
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
	outcome, err := c.remote.Send(ctx, message, c.printer.Progress)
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
