package toolbridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func TestMain(m *testing.M) {
	if mode := os.Getenv(childMode); mode != "" {
		runChild(mode)
		return
	}
	goleak.VerifyTestMain(m)
}

// A fixture is one agent's toolbox, as one caller uses it.
type fixture struct {
	testing.TB
	bridge *toolbridge.Bridge
	box    toolbridge.Toolbox
	turn   *toolbridge.Turn
}

// setUp waits longer for servers than the default, so that no test depends on how fast one starts.
func setUp(t testing.TB, opts toolbridge.Options, agent *revision.Agent) fixture {
	if opts.ConnectWait == 0 {
		opts.ConnectWait = time.Minute
	}
	bridge := toolbridge.New(&opts)
	t.Cleanup(bridge.Close)
	agent.BuiltinTools.DisableAskUser = true
	return fixture{t, bridge, bridge.Toolbox(agent), &toolbridge.Turn{App: "kagent/root", Session: "s1"}}
}

func entry(url string) revision.MCPServer {
	return revision.MCPServer{Name: "ops", Params: revision.MCPParams{URL: url}}
}

func over(entries ...revision.MCPServer) *revision.Agent { return &revision.Agent{HTTPTools: entries} }

// as returns the fixture for a caller who sends these names and values.
func (f fixture) as(header ...string) fixture {
	turn := *f.turn
	turn.Caller.Header = http.Header{}
	for pair := range slices.Chunk(header, 2) {
		turn.Caller.Header[pair[0]] = append(turn.Caller.Header[pair[0]], pair[1])
	}
	f.turn = &turn
	return f
}

func (f fixture) offer() toolbridge.Offer { return f.box.Offer(f.Context(), f.turn) }

func (f fixture) names() string {
	var names []string
	for _, tool := range f.offer().Tools {
		names = append(names, tool.Spec.Name)
	}
	return strings.Join(names, " ")
}

func (f fixture) wantNames(want string) {
	f.Helper()
	if got := f.names(); got != want {
		f.Fatalf("tools %q, want %q; warnings %q", got, want, f.offer().Warnings)
	}
}

// awaitNames takes turns until the tools are these.
func (f fixture) awaitNames(want string) {
	rig.Eventually(f, "the server and the list agree", func() bool { return f.names() == want })
}

func (f fixture) tool(name string) *toolbridge.Tool {
	f.Helper()
	offer := f.offer()
	i := slices.IndexFunc(offer.Tools, func(tool *toolbridge.Tool) bool { return tool.Spec.Name == name })
	if i < 0 {
		f.Fatalf("no tool %s among %q; warnings %q", name, f.names(), offer.Warnings)
	}
	return offer.Tools[i]
}

func (f fixture) run(ctx context.Context, tool *toolbridge.Tool, arguments string) transcript.Result {
	return tool.Run(ctx, &toolbridge.Call{Turn: f.turn, ID: "call-1", Arguments: transcript.JSON(arguments)}).Result
}

func (f fixture) call(name, arguments string) transcript.Result {
	f.Helper()
	return f.run(f.Context(), f.tool(name), arguments)
}

// want calls a tool and checks its status and a piece of its text.
func (f fixture) want(name, arguments string, status transcript.Status, text string) {
	f.Helper()
	check(f, f.call(name, arguments), status, text)
}

func check(t testing.TB, result transcript.Result, status transcript.Status, text string) {
	t.Helper()
	if got := transcript.Join(result.Parts); result.Status != status || !strings.Contains(got, text) {
		t.Fatalf("got %s %.500q, want %s with %q", result.Status, got, status, text)
	}
}

func count(server *testmcp.Server, method string) int {
	return len(slices.DeleteFunc(server.Requests(), func(r testmcp.Request) bool { return r.Method != method }))
}

// on returns server options that hand requests of one JSON-RPC method to fault.
func on(method string, fault func(w http.ResponseWriter, r *http.Request, next http.Handler)) *testmcp.Options {
	return &testmcp.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if testmcp.Method(r) == method {
				fault(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}}
}

// answering returns server options that answer one method with this result, byte for byte.
func answering(method, result string) *testmcp.Options {
	return on(method, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, requestID(r), result)
	})
}

func requestID(r *http.Request) json.RawMessage {
	var request struct{ ID json.RawMessage }
	_ = json.NewDecoder(r.Body).Decode(&request)
	return request.ID
}

// blocking returns a tool that reports its start and then waits for release or for its call's end.
func blocking(name string) (tool testmcp.Tool, started chan context.Context, release chan struct{}) {
	started, release = make(chan context.Context, 8), make(chan struct{})
	return testmcp.Tool{Name: name, Run: func(ctx context.Context, _ json.RawMessage) (string, error) {
		started <- ctx
		select {
		case <-release:
		case <-ctx.Done():
		}
		return "released", nil
	}}, started, release
}

// eachTransport runs a test against the same tools on every kind of HTTP server.
func eachTransport(t *testing.T, test func(t *testing.T, serve func(...testmcp.Tool) (*testmcp.Server, *revision.Agent))) {
	for name, opts := range map[string]testmcp.Options{
		"stream": {}, "json": {JSONResponse: true}, "stateless": {Stateless: true}, "sse": {},
		"2026-07-28": {Stateless: true, Wrap: refuseInitialize},
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(tools ...testmcp.Tool) (*testmcp.Server, *revision.Agent) {
				server := testmcp.Serve(t, &opts, tools...)
				if name == "sse" {
					return server, &revision.Agent{SSETools: []revision.MCPServer{entry(server.SSEURL)}}
				}
				return server, over(entry(server.URL))
			})
		})
	}
}

// refuseInitialize makes a server speak only the protocol versions that have no handshake.
func refuseInitialize(next http.Handler) http.Handler {
	return on("initialize", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32022,"message":"Unsupported protocol version"}}`, requestID(r))
	}).Wrap(next)
}

const (
	ok          = transcript.StatusOK
	failed      = transcript.StatusError
	interrupted = transcript.StatusInterrupted
)
