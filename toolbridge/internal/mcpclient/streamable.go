package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/retry"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	// maxResumes bounds the attempts in a row to resume a stream that bring no new event.
	maxResumes = 2
	// listenWait is how long a call waits for the server's own stream to open.
	listenWait = 50 * time.Millisecond
	// A server that ends its own stream sooner than minListenTime is not asked for another.
	minListenTime = 5 * time.Second
)

// A streamable is an mcp.Connection over Streamable HTTP. The SDK's opens the server's own stream only for the
// SDK's Client, and scans each result three times.
type streamable struct {
	session   *session
	client    *http.Client
	incoming  chan jsonrpc.Message
	life      context.Context
	end       context.CancelFunc
	id        atomic.Value // a string
	listening atomic.Bool
	goodbye   sync.Once
}

func newStreamable(s *session) *streamable {
	c := &streamable{session: s, client: httpx.Client(s), incoming: make(chan jsonrpc.Message)}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

func (c *streamable) SessionID() string {
	id, _ := c.id.Load().(string)
	return id
}

func (c *streamable) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.life.Done():
		return nil, mcp.ErrConnectionClosed
	}
}

func (c *streamable) deliver(message jsonrpc.Message) {
	select {
	case c.incoming <- message:
	case <-c.life.Done():
	}
}

// Write returns once the server has accepted the message. Whatever then goes wrong with a request is its response.
func (c *streamable) Write(ctx context.Context, message jsonrpc.Message) error {
	body, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	request, isRequest := message.(*jsonrpc.Request)
	if isRequest && c.session.stateless() && request.Method != "initialize" {
		header.Set(versionHeader, statelessVersion)
		header.Set("Mcp-Method", request.Method)
	}
	if isRequest && request.Method == "tools/call" {
		c.listen()
	}
	response, err := c.do(ctx, http.MethodPost, header, body) //nolint:bodyclose // readAnswer closes it.
	if err != nil {
		return err
	}
	if !isRequest || !request.IsCall() {
		response.Body.Close()
		return nil
	}
	if request.Method == "initialize" {
		c.id.Store(response.Header.Get(sessionHeader))
	}
	go func() {
		if err := c.readAnswer(ctx, request.ID, response); err != nil {
			c.deliver(&jsonrpc.Response{ID: request.ID, Error: err})
		}
		if x := exchangeOf(ctx); x != nil && request.Method == "tools/call" { // which is its exchange's only request
			x.noteDrained()
		}
	}()
	return nil
}

func (c *streamable) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.session.link.server.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its address is not a URL") // the error would quote it
	}
	request.Header = header
	if id := c.SessionID(); id != "" {
		header.Set(sessionHeader, id)
	}
	return c.client.Do(request)
}

// readAnswer delivers the response to a request, and the messages before it.
func (c *streamable) readAnswer(ctx context.Context, id jsonrpc.ID, response *http.Response) error {
	defer response.Body.Close()
	switch mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); mediaType {
	case "text/event-stream":
		return c.follow(ctx, id, response.Body)
	case "application/json":
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		answered, err := c.receive(body, id)
		if err == nil && !answered {
			return errors.New("it sent something other than the answer")
		}
		return err
	default:
		return fmt.Errorf("unsupported content type %q", mediaType)
	}
}

// follow reads a stream until it has the response, and resumes it for as long as that brings new events.
func (c *streamable) follow(ctx context.Context, id jsonrpc.ID, body io.ReadCloser) error {
	stream := &eventStream{retry: time.Second}
	answered, err := c.readEvents(stream, body, id)
	for idle := 0; !answered; idle++ {
		if stream.lastID == "" || idle == maxResumes {
			// It is not wrapped, since the status of an attempt to resume says nothing of whether the call ran.
			return fmt.Errorf("the stream ended without an answer: %s", c.session.link.describe(err))
		}
		if err := retry.Sleep(ctx, stream.retry); err != nil {
			return err
		}
		from := stream.lastID
		var response *http.Response
		response, err = c.do(ctx, http.MethodGet, http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {from}}, nil) //nolint:bodyclose // readEvents does
		if err == nil {
			answered, err = c.readEvents(stream, response.Body, id)
		}
		if stream.lastID != from {
			idle = -1
		}
	}
	return nil
}

// readEvents delivers the messages of a body and closes it. The error says why it ended, and is never nil.
func (c *streamable) readEvents(stream *eventStream, body io.ReadCloser, id jsonrpc.ID) (answered bool, _ error) {
	defer body.Close()
	defer context.AfterFunc(c.life, func() { body.Close() })()
	lines := c.session.lines(body, nil)
	for {
		data, err := stream.next(lines)
		if err != nil {
			return answered, err
		}
		isAnswer, err := c.receive(data, id)
		if err != nil {
			return answered, err
		}
		answered = answered || isAnswer
	}
}

// receive delivers a message, and reports whether it is the response to id.
func (c *streamable) receive(data []byte, id jsonrpc.ID) (bool, error) {
	message, err := decodeMessage(data)
	if err != nil {
		return false, fmt.Errorf("it sent a malformed message: %w", err)
	}
	c.deliver(message)
	response, isResponse := message.(*jsonrpc.Response)
	return isResponse && response.ID == id, nil
}

// decodeMessage reads a result, which can be megabytes long, in one pass.
func decodeMessage(data []byte) (jsonrpc.Message, error) {
	var success struct {
		ID     any            `json:"id"`
		Result jsontext.Value `json:"result"`
	}
	if decode(data, &success) != nil || success.Result.Kind() != '{' {
		return jsonrpc.DecodeMessage(data)
	}
	id, err := jsonrpc.MakeID(success.ID)
	return &jsonrpc.Response{ID: id, Result: []byte(success.Result)}, err
}

// listen opens the server's own stream. Servers send progress and requests there during a call, and would wait for
// an answer to those. A turn without a call needs no such stream.
func (c *streamable) listen() {
	if c.SessionID() == "" || c.listening.Swap(true) {
		return
	}
	opened := make(chan struct{})
	go func() {
		response, err := c.do(c.life, http.MethodGet, http.Header{"Accept": {"text/event-stream"}}, nil) //nolint:bodyclose // readEvents does
		close(opened)
		if err != nil {
			return // a server need not have one
		}
		start := time.Now()
		_, _ = c.readEvents(&eventStream{}, response.Body, jsonrpc.ID{}) // no call fails with this stream
		c.listening.Store(time.Since(start) < minListenTime)
	}()
	select {
	case <-opened:
	case <-time.After(listenWait):
	}
}

func (c *streamable) Close() error {
	c.goodbye.Do(func() {
		defer c.end()
		if c.SessionID() == "" || c.session.link.server.KeepSession {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeTime)
		defer cancel()
		if response, err := c.do(ctx, http.MethodDelete, http.Header{}, nil); err == nil {
			response.Body.Close()
		}
	})
	return nil
}
