// Package testmcp is a real MCP server, built on the go-sdk, for tests and the demo.
// Its tools are Go functions. It records their calls, and can be stopped and started again at the same address.
package testmcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Tool is a tool of the server. Set Run or Result.
type Tool struct {
	Name, Description string
	// Schema is the JSON Schema of the arguments. Empty means any object.
	Schema string
	// Run returns the result's text. Its error becomes a result with isError.
	Run func(ctx context.Context, arguments json.RawMessage) (string, error)
	// Result returns any result. Its error becomes a JSON-RPC error.
	Result func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error)
}

// Echo returns a tool that answers with its arguments.
func Echo(name string) Tool {
	return Tool{Name: name, Description: "Returns its arguments.", Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		return string(arguments), nil
	}}
}

// Fixed returns a tool that always answers with text.
func Fixed(name, text string) Tool {
	return Tool{Name: name, Run: func(context.Context, json.RawMessage) (string, error) { return text, nil }}
}

// A Call is a call that reached a tool.
type Call struct {
	Tool      string
	Arguments string
	// Header is nil over SSE and stdio. Server.Requests has the headers of both HTTP transports.
	Header http.Header
}

// Options configures a Server. The zero value is a stateful server on a free loopback port.
type Options struct {
	// Addr is the address to listen on.
	Addr string
	// Stateless keeps no sessions, and JSONResponse answers in plain JSON. Both apply to Streamable HTTP.
	Stateless, JSONResponse bool
	// PageSize is the number of tools in a page of the list. Zero means 1,000.
	PageSize int
	// Versions limits the protocol versions. Nil means all.
	Versions []string
	// Instructions is what the server wants a model to know.
	Instructions string
	// NoRecord keeps no calls or requests, for benchmarks.
	NoRecord bool
	// Wrap puts a handler in front of the server, to inject faults.
	Wrap func(http.Handler) http.Handler
}

// A Server is an MCP server. It is safe for concurrent use.
type Server struct {
	// URL is the Streamable HTTP endpoint and SSEURL the SSE one. Start sets them.
	URL, SSEURL string
	// MCP is the underlying server, for other transports.
	MCP *mcp.Server

	opts Options

	mu       sync.Mutex
	run      *run // nil while stopped
	calls    []Call
	requests []Request
}

// New returns a server that does not listen yet. opts may be nil.
func New(opts *Options, tools ...Tool) *Server {
	s := &Server{opts: *cmp.Or(opts, &Options{})}
	s.opts.Addr = cmp.Or(s.opts.Addr, "127.0.0.1:0")
	s.MCP = mcp.NewServer(&mcp.Implementation{Name: "testmcp", Version: "1"}, &mcp.ServerOptions{
		Instructions:              s.opts.Instructions,
		PageSize:                  s.opts.PageSize,
		SupportedProtocolVersions: s.opts.Versions,
		Capabilities:              &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
	})
	s.Add(tools...)
	return s
}

// TB is the part of testing.TB that Serve needs.
type TB interface {
	Helper()
	Fatal(...any)
	Cleanup(func())
}

// Serve starts a server that stops with the test. opts may be nil.
func Serve(t TB, opts *Options, tools ...Tool) *Server {
	t.Helper()
	s := New(opts, tools...)
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Add adds or replaces tools.
func (s *Server) Add(tools ...Tool) {
	for _, tool := range tools {
		spec := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: json.RawMessage(cmp.Or(tool.Schema, `{"type":"object"}`))}
		s.MCP.AddTool(spec, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			s.recordCall(request)
			if tool.Result != nil {
				return tool.Result(ctx, request)
			}
			text, err := tool.Run(ctx, request.Params.Arguments)
			if err != nil {
				text = err.Error()
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}, nil
		})
	}
}

func (s *Server) recordCall(request *mcp.CallToolRequest) {
	if s.opts.NoRecord {
		return
	}
	call := Call{Tool: request.Params.Name, Arguments: string(request.Params.Arguments)}
	if request.Extra != nil {
		call.Header = request.Extra.Header
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
}

// Calls returns the calls so far, across restarts, in the order in which they began.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}
