package scripted

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
)

// The dialects that an Agent can speak.
const (
	JSONRPC = "1.0 JSON-RPC"
	REST    = "1.0 REST"
	Legacy  = "0.3 JSON-RPC"
	GRPC    = "1.0 gRPC" // on a port of its own
)

// A Turn is one message to an Agent. Emit sends an event to the caller.
type Turn struct {
	*a2asrv.ExecutorContext
	Emit func(a2a.Event)
}

// Text returns the message's first part.
func (t Turn) Text() string { return t.Message.Parts[0].Text() }

// Status sends a state, with an agent's message unless text is empty.
func (t Turn) Status(state a2a.TaskState, text string) {
	var message *a2a.Message
	if text != "" {
		message = a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))
	}
	t.Emit(a2a.NewStatusUpdateEvent(t, state, message))
}

// Answer streams an artifact in chunks and completes the task.
func (t Turn) Answer(chunks ...string) {
	first := a2a.NewArtifactEvent(t, a2a.NewTextPart(chunks[0]))
	t.Emit(first)
	for _, chunk := range chunks[1:] {
		t.Emit(a2a.NewArtifactUpdateEvent(t, first.Artifact.ID, a2a.NewTextPart(chunk)))
	}
	t.Status(a2a.TaskStateCompleted, "")
}

// An Agent describes a server, and records what reaches it.
type Agent struct {
	Dialect string // empty means JSONRPC
	// NoStreaming leaves streaming out of the card.
	NoStreaming bool
	Run         func(context.Context, Turn)
	// Wrap puts a handler in front of the server, to inject faults.
	Wrap func(http.Handler) http.Handler

	mu      sync.Mutex
	headers []http.Header
}

// Headers returns the headers of each POST so far.
func (a *Agent) Headers() []http.Header {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.headers
}

// Serve starts the agent until the test ends, and returns its address. Like many real cards, its own names
// a port that the agent cannot be reached at.
func (a *Agent) Serve(t testing.TB) string {
	handler := a2asrv.NewHandler(a2asrv.AgentExecutorFunc(a.execute), a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	const interfaces = `"supportedInterfaces":[{"url":"http://127.0.0.1:0/a2a","protocolBinding":%q,"protocolVersion":"1.0"}]`
	endpoint, cardName, where := a2asrv.NewJSONRPCHandler(handler), "agent-card.json", fmt.Sprintf(interfaces, "JSONRPC")
	switch a.Dialect {
	case REST:
		endpoint, where = http.StripPrefix("/a2a", a2asrv.NewRESTHandler(handler)), fmt.Sprintf(interfaces, "HTTP+JSON")
	case Legacy:
		endpoint, cardName, where = a2av0.NewJSONRPCHandler(handler), "agent.json", `"url":"http://127.0.0.1:0/a2a","protocolVersion":"0.3.0"`
	case GRPC:
		where = fmt.Sprintf(`"supportedInterfaces":[{"url":"0.0.0.0:%d","protocolBinding":"GRPC","protocolVersion":"1.0"}]`, a.serveGRPC(t, handler))
	}
	if a.Wrap != nil {
		endpoint = a.Wrap(endpoint)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/.well-known/"+cardName:
			fmt.Fprintf(w, `{"name":"test","capabilities":{"streaming":%t},%s}`, !a.NoStreaming, where)
		case strings.HasPrefix(r.URL.Path, "/a2a") && !strings.Contains(r.URL.Path, ".well-known"):
			a.record(r)
			endpoint.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (a *Agent) record(r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.headers = append(a.headers, r.Header.Clone())
}

func (a *Agent) serveGRPC(t testing.TB, handler a2asrv.RequestHandler) (port int) {
	service := grpc.NewServer()
	a2agrpc.NewHandler(handler).RegisterWith(service)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.record(r)
		service.ServeHTTP(w, r)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func (a *Agent) execute(ctx context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		open := true
		turn := Turn{request, func(event a2a.Event) { open = open && yield(event, nil) }}
		if request.StoredTask == nil {
			turn.Emit(a2a.NewSubmittedTask(request, request.Message))
		}
		turn.Status(a2a.TaskStateWorking, "")
		a.Run(ctx, turn)
	}
}
