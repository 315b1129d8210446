package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/httpx"
)

// handshakeVersion is the last protocol version that begins with initialize. Asking for it first saves
// the probe for a later one, which most servers refuse and some never answer.
const handshakeVersion = "2025-11-25"

// A session is one connection to a server. It sits between the SDK's client and the SDK's transport, where it
// takes results before the client would decode their numbers as float64.
type session struct {
	mcp.Connection
	link    *Link
	client  *mcp.ClientSession
	process *process // nil over HTTP
	// life ends with the session. An SSE stream lasts as long as the context that opened it.
	life               context.Context
	end                context.CancelFunc
	broken, overflowed atomic.Bool
	version            atomic.Pointer[string]

	mu      sync.Mutex
	pending map[jsonrpc.ID]pending
}

type pending struct {
	*exchange
	method string
	lifted []byte // the result, if it was too large to go through the SDK
}

// connect opens a session with whichever generation of the protocol the server speaks.
func (l *Link) connect(ctx context.Context) (*session, error) {
	s, err := l.handshake(ctx, handshakeVersion)
	if refusesInitialize(err) {
		if s, err := l.handshake(ctx, ""); err == nil {
			return s, nil
		}
	}
	return s, err
}

func refusesInitialize(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.code == http.StatusBadRequest || status.rpc != nil && status.code == http.StatusNotFound
	}
	return serverError(err) != nil
}

func (l *Link) handshake(ctx context.Context, version string) (*session, error) {
	s := &session{link: l, pending: map[jsonrpc.ID]pending{}}
	s.life, s.end = context.WithCancel(context.Background())
	x := newExchange(ctx, l.startTimeout(), 0)
	stop := context.AfterFunc(x.ctx, s.end)
	client := mcp.NewClient(&mcp.Implementation{Name: "bridle", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	var err error
	s.client, err = client.Connect(x.ctx, s, &mcp.ClientSessionOptions{ProtocolVersion: version})
	stop()
	if _, err = x.finish(err); err != nil {
		s.end()
		return nil, s.process.explain(err)
	}
	return s, nil
}

// Connect implements mcp.Transport.
func (s *session) Connect(context.Context) (_ mcp.Connection, err error) {
	var transport mcp.Transport
	switch server := s.link.server; {
	case server.Command != "":
		if s.process, err = start(server); err != nil {
			return nil, err
		}
		transport = &mcp.IOTransport{Reader: s.lines(s.process, s.stdoutLine), Writer: s.process, MaxLineLength: -1}
	case server.SSE:
		transport = &mcp.SSEClientTransport{Endpoint: server.URL, HTTPClient: httpx.Client(s), MaxEventSize: 2 * s.link.opts.MaxResult}
	default:
		transport = &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: httpx.Client(s), MaxEventSize: -1, MaxRetries: 2, DisableStandaloneSSE: true}
	}
	s.Connection, err = transport.Connect(s.life)
	return s, err
}

// Write implements mcp.Connection.
func (s *session) Write(ctx context.Context, message jsonrpc.Message) error {
	request, _ := message.(*jsonrpc.Request)
	x := exchangeOf(ctx)
	switch {
	case request == nil || x == nil || request.Method == "notifications/cancelled":
		ctx, cancel := context.WithTimeout(context.WithValue(ctx, exchangeKey{}, nil), goodbyeTime)
		defer cancel()
		_ = s.write(ctx, message) // nobody waits on it, and an error would end the session
		return nil
	case request.IsCall():
		s.mu.Lock()
		s.pending[request.ID] = pending{exchange: x, method: request.Method}
		s.mu.Unlock()
		context.AfterFunc(x.ctx, func() { s.take(request.ID) })
	case s.streamable() && s.SessionID() == "":
		// A server without sessions cannot depend on the order, so the first request need not wait for this notice.
		go func() { _ = s.write(ctx, message) }()
		return nil
	}
	err := s.write(ctx, message)
	if s.process != nil {
		x.sent.Store(err == nil || ctx.Err() != nil) // a line that a closed pipe cut short is no message
	}
	if err != nil && ctx.Err() == nil && !s.streamable() {
		s.broken.Store(true)
	}
	return err
}

func (s *session) streamable() bool { return s.process == nil && !s.link.server.SSE }

func (s *session) write(ctx context.Context, message jsonrpc.Message) error {
	if s.process == nil {
		return s.Connection.Write(ctx, message)
	}
	// A write to a child that has stopped reading blocks, whatever the context says.
	written := make(chan error, 1)
	go func() { written <- s.Connection.Write(ctx, message) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) take(id jsonrpc.ID) pending {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.pending[id]
	delete(s.pending, id)
	return p
}

// Read implements mcp.Connection.
func (s *session) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := s.Connection.Read(ctx)
	// The SDK's SSE transport decodes every event as a message, keep-alives included.
	for s.link.server.SSE && err != nil && !isEOF(err) && ctx.Err() == nil {
		message, err = s.Connection.Read(ctx)
	}
	switch message := message.(type) {
	case *jsonrpc.Request:
		if message.Method == "notifications/tools/list_changed" {
			s.link.invalidate()
		}
	case *jsonrpc.Response:
		if p := s.take(message.ID); p.exchange != nil && message.Error == nil {
			message.Result = s.intercept(p, message.Result)
		}
	default:
		if s.broken.Store(true); s.overflowed.Load() {
			err = overflow(s.link.opts.MaxResult)
		}
	}
	return message, err
}

// intercept keeps a result for its exchange, and returns as little of it as the SDK's client needs.
func (s *session) intercept(p pending, result []byte) []byte {
	if p.lifted != nil {
		result = p.lifted
	}
	switch p.method {
	case "initialize":
		var reply struct {
			Version string `json:"protocolVersion"`
		}
		if decode(result, &reply) == nil {
			s.version.Store(&reply.Version)
		}
	case "tools/list":
		p.keep(result)
		return forClient(result, "x-mcp-header") // the client copies arguments so marked into headers
	case "tools/call":
		p.keep(result)
		if s.version.Load() == nil {
			return forClient(result, "input_required") // the client goes on with a call that takes several rounds
		}
		return []byte("{}")
	}
	return result
}

// close waits for the calls that are running, and ends the session.
func (s *session) close() {
	_ = s.client.Close() // a server that has gone needs no goodbye
	s.end()
}

// startTimeout leaves a command the time to install itself, however short its requests must be.
func (l *Link) startTimeout() time.Duration {
	if l.server.Command != "" {
		return max(l.server.Timeout, defaultListTimeout)
	}
	return l.listTimeout()
}

func (l *Link) listTimeout() time.Duration { return cmp.Or(l.server.Timeout, defaultListTimeout) }
