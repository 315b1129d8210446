package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/toolbridge/internal/child"
)

// A session sends requests over a transport, and matches the responses to them.
type session struct {
	link    *Link
	conn    mcp.Connection
	process *child.Process // nil over HTTP
	// life ends with the session. An SSE stream lasts as long as the context that opened it.
	life               context.Context
	end                context.CancelFunc
	broken, overflowed atomic.Bool
	// version is what initialize agreed on. It stays nil in a protocol version that has no initialize.
	version atomic.Pointer[string]
	// instructions is set by the handshake.
	instructions string
	cookies      *cookies
	// readErr is set before readDone is closed.
	readErr  error
	readDone chan struct{}
	// sending counts the calls and the notices that close waits for.
	sending sync.WaitGroup

	mu      sync.Mutex
	closing bool
	lastID  int
	pending map[jsonrpc.ID]*pendingRequest
	// watched holds the calls that want to hear of progress, by their token.
	watched map[int]*exchange
}

type pendingRequest struct {
	x         *exchange
	responses chan *jsonrpc.Response
}

// open connects the transport and starts to read from it.
func (s *session) open() (err error) {
	var transport mcp.Transport
	switch server := s.link.server; {
	case server.Command != "":
		s.process, err = child.Start(server.Command, server.Args, server.Env, server.Dir, server.Start)
		if err != nil {
			return err
		}
		transport = &mcp.IOTransport{Reader: s.lines(s.process, messageLine), Writer: s.process, MaxLineLength: -1}
	case server.SSE:
		transport = &mcp.SSEClientTransport{Endpoint: server.URL, HTTPClient: httpx.Client(s), MaxEventSize: 2 * s.link.opts.MaxResult}
	default:
		s.conn = newStreamable(s)
	}
	if transport != nil {
		s.conn, err = transport.Connect(s.life)
	}
	if err == nil {
		go s.read()
	}
	return err
}

// call sends a request once, and returns its result as the server wrote it.
func (s *session) call(x *exchange, method string, params any) ([]byte, error) {
	encoded, err := json.Marshal(params, textx.LenientJSON(), jsonv1.OmitEmptyWithLegacySemantics(true)) // the SDK's tags are encoding/json's
	if err != nil {
		return nil, err
	}
	if !s.beginSend() {
		return nil, mcp.ErrConnectionClosed
	}
	defer s.sending.Done()
	id, responses := s.register(x)
	defer s.unregister(id)

	var result []byte
	err = s.send(x, &jsonrpc.Request{ID: id, Method: method, Params: encoded})
	if err == nil {
		result, err = s.await(x.ctx, responses)
	}
	if err == nil {
		return result, nil
	}
	if x.ctx.Err() != nil && method != "initialize" {
		reason, _ := json.Marshal(&mcp.CancelledParams{RequestID: id.Raw(), Reason: x.ctx.Err().Error()}) // a number and a string
		s.sending.Go(func() { s.sendBestEffort(x.ctx, &jsonrpc.Request{Method: "notifications/cancelled", Params: reason}) })
	}
	return nil, fmt.Errorf("calling %q: %w", method, err)
}

// beginSend adds to s.sending, unless the session is broken or closing.
func (s *session) beginSend() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing || s.broken.Load() {
		return false
	}
	s.sending.Add(1)
	return true
}

func (s *session) register(x *exchange) (jsonrpc.ID, <-chan *jsonrpc.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	id, _ := jsonrpc.MakeID(float64(s.lastID)) // any number is an id
	responses := make(chan *jsonrpc.Response, 1)
	s.pending[id] = &pendingRequest{x, responses}
	return id, responses
}

// unregister returns nil if nobody waits for the response.
func (s *session) unregister(id jsonrpc.ID) *pendingRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	request := s.pending[id]
	delete(s.pending, id)
	return request
}

// watchProgress returns a token under which the server's reports restart the exchange's timeout, until stop.
func (s *session) watchProgress(x *exchange) (token int, stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	token = s.lastID
	s.watched[token] = x
	return token, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watched, token)
	}
}

func (s *session) noteProgress(params []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.watched[int(gjson.GetBytes(params, "progressToken").Int())]; x != nil {
		x.noteProgress()
	}
}

func (s *session) await(ctx context.Context, responses <-chan *jsonrpc.Response) ([]byte, error) {
	var err error
	select {
	case response := <-responses:
		return response.Result, response.Error
	case <-s.readDone:
		err = s.readErr
	case <-ctx.Done():
		err = ctx.Err()
	}
	select {
	case response := <-responses: // it came just before the end
		return response.Result, response.Error
	default:
		return nil, err
	}
}

// send writes a message of an exchange, and notes whether the server may have it and the session is still usable.
func (s *session) send(x *exchange, message jsonrpc.Message) error {
	err := s.write(x.ctx, message)
	if s.process != nil {
		x.sent.Store(err == nil || x.ctx.Err() != nil) // a line that a closed pipe cut short is no message
	}
	_, requestFailed := errors.AsType[*url.Error](err)
	stillUsable := s.link.server.streamable() && requestFailed
	if err != nil && x.ctx.Err() == nil && !stillUsable {
		s.broken.Store(true)
	}
	return err
}

// sendBestEffort writes a message that nobody waits on.
func (s *session) sendBestEffort(ctx context.Context, message jsonrpc.Message) {
	ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), exchangeKey{}, nil), goodbyeTime)
	defer cancel()
	_ = s.write(ctx, message)
}

func (s *session) write(ctx context.Context, message jsonrpc.Message) error {
	if s.process == nil {
		return s.conn.Write(ctx, message)
	}
	// A write to a child that has stopped reading blocks, whatever the context says.
	written := make(chan error, 1)
	go func() { written <- s.conn.Write(ctx, message) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// read dispatches the server's messages until the connection ends.
func (s *session) read() {
	for s.readErr == nil {
		message, err := s.conn.Read(context.WithoutCancel(s.life))
		switch message := message.(type) {
		case *jsonrpc.Request:
			s.handle(message)
		case *jsonrpc.Response:
			if request := s.unregister(message.ID); request != nil {
				// On a stream that calls share, only now is it known whose answer this is. The next ones stay unread.
				if !s.link.server.streamable() {
					_ = request.x.makeRoom(len(message.Result)) // the caller sees that its context has ended
				}
				request.responses <- message
			}
		default:
			// The SDK's SSE transport decodes every event as a message, keep-alives included.
			if !s.link.server.SSE || errors.Is(err, io.EOF) {
				s.readErr = err
			}
		}
	}
	if s.overflowed.Load() {
		s.readErr = overflow(s.link.opts.MaxResult)
	}
	s.broken.Store(true)
	close(s.readDone)
	_ = s.conn.Close() // ends a child that is still running
}

// handle acts on a notification or a request from the server.
func (s *session) handle(request *jsonrpc.Request) {
	switch request.Method {
	case "notifications/tools/list_changed":
		s.link.invalidate()
	case "notifications/progress":
		s.noteProgress(request.Params)
	}
	if !request.IsCall() || !s.beginSend() {
		return
	}
	response := &jsonrpc.Response{ID: request.ID}
	switch request.Method {
	case "ping":
		response.Result = []byte(`{}`)
	case "roots/list":
		response.Result = []byte(`{"roots":[]}`)
	default:
		response.Error = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the client does not support " + request.Method}
	}
	go func() {
		defer s.sending.Done()
		s.sendBestEffort(s.life, response)
	}()
}

// close waits for the calls that are running, and ends the session.
func (s *session) close() {
	defer s.end()
	if s.conn == nil {
		return
	}
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.sending.Wait()
	_ = s.conn.Close() // a server that has gone needs no goodbye
	<-s.readDone
}

// explain adds how a child ended to an error that is not the server's own.
func (s *session) explain(err error) error {
	if s.process == nil || serverError(err) != nil {
		return err
	}
	return s.process.Explain(err)
}
