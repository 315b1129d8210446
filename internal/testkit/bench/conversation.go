package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// turnTimeout bounds one turn, with the start of its process.
const turnTimeout = 2 * time.Minute

// A transport carries a question to a runtime.
type transport interface {
	send(ctx context.Context, session string, s script) (reply, error)
}

// A reply decodes what a transport received. It is called after the clock stops.
type reply func() ([]a2a.Event, error)

// A conversation is one session as its user remembers it.
type conversation struct {
	backend *backend
	agent   agent
	id      string
	turns   int      // that passed verification
	last    script   // the latest of them
	history []string // what the model must be told of them
}

// An exchange is a turn that has ended and awaits verification.
type exchange struct {
	script       script
	began, ended time.Time
	modelAsked   time.Time // set by verification
	reply        reply
	err          error
}

func newConversation(b *backend, a agent) *conversation {
	return &conversation{backend: b, agent: a, id: rand.Text()}
}

func (c *conversation) ask(ctx context.Context, via transport, size shape) *exchange {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	x := &exchange{script: c.backend.open(c.agent, size), began: time.Now()}
	x.script.history = c.history
	x.reply, x.err = via.send(ctx, c.id, x.script)
	x.ended = time.Now()
	return x
}

// turn asks and verifies.
func (c *conversation) turn(ctx context.Context, via transport, size shape) (*exchange, error) {
	x := c.ask(ctx, via, size)
	return x, c.verify(x)
}

// converse runs n verified turns, each in the conversation that next returns.
func converse(ctx context.Context, via transport, n int, size shape, next func() *conversation) (exchanges []*exchange, _ error) {
	for range n {
		x, err := next().turn(ctx, via, size)
		if err != nil {
			return nil, err
		}
		exchanges = append(exchanges, x)
	}
	return exchanges, nil
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// post sends JSON and reads the reply to its end.
func post(ctx context.Context, client *http.Client, url string, header http.Header, body io.Reader, into io.Writer) (http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header.Clone()
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(io.LimitReader(resp.Body, 300))
		return nil, fmt.Errorf("%s: %s: %q", url, resp.Status, strings.TrimSpace(string(reason)))
	}
	_, err = io.Copy(into, resp.Body)
	return resp.Header, err
}
