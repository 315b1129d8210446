package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/test/bufconn"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

type anonymous struct{}

func (anonymous) Header(context.Context) (http.Header, error) { return http.Header{}, nil }
func (anonymous) Redact(text string) string                   { return text }
func (anonymous) Redactor([]byte) redact.Redactor             { return redact.New() }
func (anonymous) CatalogueRedactor() redact.Redactor          { return redact.New() }

// inMemory links to a real server through no socket, so that a test can run on synctest's clock.
func inMemory(t *testing.T, settings Server, opts *testmcp.Options, tools ...testmcp.Tool) (*Link, *testmcp.Server) {
	peer, listener := testmcp.New(opts, tools...), bufconn.Listen(1<<16)
	server := &http.Server{Handler: peer.Handler()}
	go func() { _ = server.Serve(listener) }() // it ends at Close
	settings.URL = "http://memory.invalid/mcp"
	if settings.SSE {
		settings.URL = "http://memory.invalid/sse"
	}
	link := NewLink(&settings, anonymous{}, &Options{MaxResult: 1 << 20, Wait: 5 * time.Second, Refresh: time.Minute})
	link.transport = &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) },
		DisableKeepAlives: true, // a bufconn deadline that ended one request can fire during the next
	}
	t.Cleanup(func() {
		link.Close()
		server.Close()
		time.Sleep(time.Hour) // the server's tools and streams run out
	})
	return link, peer
}

// before runs hook ahead of each request for method. The server sees the request unless hook returns false.
func before(method string, hook func(http.ResponseWriter) bool) *testmcp.Options {
	return &testmcp.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if testmcp.Method(r) != method || hook(w) {
				next.ServeHTTP(w, r)
			}
		})
	}}
}

func wantCall(t *testing.T, link *Link, tool, arguments string, status transcript.Status, text string) {
	t.Helper()
	result := link.Call(t.Context(), "the server", tool, transcript.JSON(arguments))
	if got := transcript.Join(result.Parts); result.Status != status || !strings.Contains(got, text) {
		t.Errorf("got %s %.300q, want %s with %.300q", result.Status, got, status, text)
	}
}

func TestTimeoutsAreSeparate(t *testing.T) {
	const timeout = 10 * time.Second
	slow := testmcp.Tool{Name: "slow", Run: func(context.Context, json.RawMessage) (string, error) {
		time.Sleep(2 * timeout)
		return "done", nil
	}}
	for name, c := range map[string]struct {
		sse, opensStream, answered bool
		readTimeout                time.Duration
	}{
		"no response":             {readTimeout: time.Minute},
		"idle stream":             {opensStream: true, readTimeout: time.Minute, answered: true},
		"idle for too long":       {opensStream: true, readTimeout: time.Second},
		"no read timeout":         {opensStream: true},
		"idle SSE stream":         {sse: true, readTimeout: time.Minute, answered: true},
		"SSE with no own timeout": {sse: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				link, peer := inMemory(t, Server{SSE: c.sse, Timeout: timeout, ReadTimeout: c.readTimeout}, before("tools/call", func(w http.ResponseWriter) bool {
					if c.opensStream {
						w.Header().Set("Content-Type", "text/event-stream")
						w.(http.Flusher).Flush()
					}
					return true
				}), slow)
				if c.answered {
					wantCall(t, link, "slow", "{}", transcript.StatusOK, "done")
				} else {
					wantCall(t, link, "slow", "{}", transcript.StatusInterrupted, "no answer in time")
				}
				time.Sleep(2 * timeout)
				if calls := len(peer.Calls()); calls != 1 {
					t.Errorf("the tool ran %d times", calls)
				}
			})
		})
	}
}

func TestAFailedPreviewDoesNotShortenTheFirstTurnsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var up atomic.Bool
		link, _ := inMemory(t, Server{}, before("initialize", func(w http.ResponseWriter) bool {
			if !up.Load() {
				http.Error(w, "starting", http.StatusForbidden)
				return false
			}
			time.Sleep(2 * retryWait)
			return true
		}), testmcp.Echo("echo"))
		if _, failure := link.Preview(t.Context()); failure != "HTTP 403 Forbidden: starting" {
			t.Fatalf("the preview's failure is %q", failure)
		}
		up.Store(true)
		link.Refresh()
		if catalogue, failure := link.Catalogue(t.Context()); catalogue == nil || len(catalogue.Tools) != 1 {
			t.Errorf("got %v, %q", catalogue, failure)
		}
	})
}

func TestInitializedPrecedesTheFirstRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var initialized atomic.Bool
		opts := before("notifications/initialized", func(http.ResponseWriter) bool {
			time.Sleep(time.Second)
			initialized.Store(true)
			return true
		})
		opts.Stateless = true
		link, _ := inMemory(t, Server{}, opts, testmcp.Echo("echo"))
		wantCall(t, link, "echo", `{"n":9007199254740993}`, transcript.StatusOK, `{"n":9007199254740993}`)
		if !initialized.Load() {
			t.Error("the call overtook the notification")
		}
	})
}

func TestTheServersRequestsAreAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link, _ := inMemory(t, Server{}, nil, testmcp.Tool{Name: "ping", Result: func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pong"}}}, request.Session.Ping(ctx, nil)
		}})
		wantCall(t, link, "ping", "{}", transcript.StatusOK, "pong")
	})
}

func TestStatelessCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := before("initialize", func(w http.ResponseWriter) bool {
			w.WriteHeader(http.StatusBadRequest)
			return false
		})
		opts.Stateless = true
		routed := testmcp.Fixed("routed", "accepted")
		routed.Schema = `{"type":"object","properties":{"text":{"type":"string","x-mcp-header":"Text"},"flag":{"type":"boolean","x-mcp-header":"Flag"},
			"any":{},"inner":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}`
		var states []string
		later := testmcp.Tool{Name: "later", Result: func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			states = append(states, request.Params.RequestState)
			if len(states) == 1 {
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{}, RequestState: "half"}, nil
			}
			return nil, errors.New("second round")
		}}
		link, _ := inMemory(t, Server{}, opts, routed, later)
		link.Preview(t.Context())
		// The SDK's server refuses a call whose headers disagree with its arguments.
		for _, arguments := range []string{
			`{}`, `{"text":"plain","flag":false,"inner":{"n":-12},"any":[1]}`, `{"inner":{"n":1e3}}`,
			`{"text":"a\r\nB: c"}`, `{"text":" é "}`, `{"text":"=?base64?YQ==?="}`, `{"text":null}`,
		} {
			wantCall(t, link, "routed", arguments, transcript.StatusOK, "accepted")
		}
		wantCall(t, link, "later", "{}", transcript.StatusError, "second round")
		if !slices.Equal(states, []string{"", "half"}) {
			t.Errorf("the rounds had the states %q", states)
		}
	})
}
