package testmcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Request is an HTTP request that reached the server.
type Request struct {
	// Method is the JSON-RPC method, or the HTTP method of a request that has none.
	Method string
	Header http.Header
}

// A run is the server's life from one Start to the next Close.
type run struct {
	http   *http.Server
	cancel context.CancelFunc
	conns  sync.Map // *net.TCPConn to a channel that is closed with it
}

// Start listens. After Close it listens at the same address again, and knows none of the earlier sessions.
func (s *Server) Start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.opts.Addr)
	if err != nil {
		cancel()
		return err
	}
	if s.URL == "" {
		s.opts.Addr = listener.Addr().String()
		s.URL, s.SSEURL = "http://"+s.opts.Addr+"/mcp", "http://"+s.opts.Addr+"/sse"
	}
	r := &run{cancel: cancel}
	r.http = &http.Server{
		Handler:           s.Handler(),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnState:         r.track,
	}
	s.run = r
	go func() { _ = r.http.Serve(listener) }() // it returns when Close closes the listener
	return nil
}

func (r *run) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		r.conns.Store(conn, make(chan struct{}))
	case http.StateClosed, http.StateHijacked:
		if closed, ok := r.conns.LoadAndDelete(conn); ok {
			close(closed.(chan struct{}))
		}
	}
}

// Close drops every connection and session, as the end of a process would.
func (s *Server) Close() {
	s.mu.Lock()
	r := s.run
	s.run = nil
	s.mu.Unlock()
	if r == nil {
		return
	}
	// A real restart is slow enough for clients to see their sockets close. Give them that moment.
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for conn, closed := range r.conns.Range {
		_ = conn.(*net.TCPConn).CloseWrite()
		select {
		case <-closed.(chan struct{}):
		case <-grace.Done():
		}
	}
	_ = r.http.Close()
	r.cancel()
	for session := range s.MCP.Sessions() {
		go func() { _ = session.Close() }() // it waits for running tools
	}
}

// Restart is Close and then Start.
func (s *Server) Restart() error {
	s.Close()
	return s.Start()
}

// Handler serves SSE at /sse and Streamable HTTP at every other path, for use with another listener.
func (s *Server) Handler() http.Handler {
	server := func(*http.Request) *mcp.Server { return s.MCP }
	mux := http.NewServeMux()
	mux.Handle("/sse", mcp.NewSSEHandler(server, nil))
	mux.Handle("/", mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		Stateless: s.opts.Stateless, JSONResponse: s.opts.JSONResponse, PropagateRequestCancellation: true,
	}))
	var handler http.Handler = mux
	if s.opts.Wrap != nil {
		handler = s.opts.Wrap(handler)
	}
	if s.opts.NoRecord {
		return handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := Request{Method: Method(r), Header: r.Header.Clone()}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		handler.ServeHTTP(w, r)
	})
}

// Requests returns the HTTP requests so far, across restarts.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Method returns the JSON-RPC method of a request, or else its HTTP method. The body can still be read.
func Method(r *http.Request) string {
	body, _ := io.ReadAll(r.Body) // a cut body fails in the server's own handler
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct{ Method string }
	if json.Unmarshal(body, &message) != nil || message.Method == "" {
		return r.Method
	}
	return message.Method
}
