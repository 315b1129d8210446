package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/modeltest"
)

// A backend is what a runtime calls: a scripted model and an MCP server. While the clock runs it only keeps
// evidence, which is judged afterwards.
type backend struct {
	url     string
	server  *http.Server
	buffers sync.Pool
	lastID  atomic.Int64

	mu    sync.Mutex
	turns map[int]*evidence
}

// evidence is what the backend saw of one turn.
type evidence struct {
	steps      []step          // what ought to happen
	requests   []*bytes.Buffer // bodies sent to the model
	modelAsked time.Time       // when the first of them came
	toolRuns   []string        // names of the tools that ran
}

func startBackend(ctx context.Context) (*backend, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &backend{url: "http://" + listener.Addr().String(), turns: map[int]*evidence{}}
	b.buffers.New = func() any { return new(bytes.Buffer) }

	mux := http.NewServeMux()
	for _, size := range []int{usualTools, manyTools} {
		tools := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "v1"}, nil)
		for _, tool := range catalogue(size) {
			tools.AddTool(tool, b.runTool)
		}
		mux.Handle(mcpPath(size), mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	}
	mux.HandleFunc("POST "+summariserPath+"/", summarise)
	mux.Handle("/", providertest.SAPDeployments(http.HandlerFunc(b.complete)))
	b.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go b.server.Serve(listener) //nolint:errcheck // A server that stops shows as failed turns.
	return b, nil
}

const summariserPath = "/summariser"

func mcpPath(tools int) string { return fmt.Sprint("/mcp/", tools) }

func (b *backend) close() { _ = b.server.Close() }

// open prepares a turn, whose evidence is kept until take.
func (b *backend) open(a agent, size shape) script {
	s := newScript(int(b.lastID.Add(1)), size)
	seen := &evidence{steps: a.plan(s)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turns[s.id] = seen
	return s
}

func (b *backend) record(s script, add func(*evidence)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seen := b.turns[s.id]; seen != nil {
		add(seen)
	}
}

func (b *backend) take(s script) *evidence {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen := b.turns[s.id]
	delete(b.turns, s.id)
	return seen
}

// recycle keeps the page faults and collections of large requests out of later turns' time.
func (b *backend) recycle(seen *evidence) {
	for _, body := range seen.requests {
		body.Reset()
		b.buffers.Put(body)
	}
}

func (b *backend) runTool(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var args struct {
		Query string `json:"query"`
	}
	if err := json.Unmarshal(call.Params.Arguments, &args); err != nil {
		return nil, err
	}
	var s script
	if _, err := fmt.Sscanf(args.Query, "query~%d~", &s.id); err != nil {
		return nil, fmt.Errorf("the model never sent the query %q: %w", args.Query, err)
	}
	b.record(s, func(seen *evidence) { seen.toolRuns = append(seen.toolRuns, call.Params.Name) })
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s.result()}}}, nil
}

// complete is the model. It gives a turn's replies in order, whatever it is sent, and the last from then on: so a
// faulty turn ends, and verification can name the fault.
func (b *backend) complete(w http.ResponseWriter, r *http.Request) {
	asked := time.Now()
	body := b.buffers.Get().(*bytes.Buffer)
	body.Grow(int(r.ContentLength) + bytes.MinRead)
	if _, err := body.ReadFrom(r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	next := step{response: modeltest.JSON(http.StatusBadRequest, `{"error":"the request holds no open question"}`)}
	s, _ := lastQuestion(body.Bytes())
	b.record(s, func(seen *evidence) {
		if len(seen.requests) == 0 {
			seen.modelAsked = asked
		}
		next = seen.steps[min(len(seen.requests), len(seen.steps)-1)]
		seen.requests = append(seen.requests, body)
	})
	maps.Copy(w.Header(), next.response.Header)
	w.WriteHeader(cmp.Or(next.response.Status, http.StatusOK))
	if next.pace != (pace{}) {
		next.pace.play(r.Context(), w, next.response.Frames)
		return
	}
	_, _ = w.Write(next.response.Frames[0]) // A flush would end the response in a second write.
}

// summarise names the last turn that it was given.
func summarise(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A summary of less fails verification.
	s, _ := lastQuestion(body)
	chatStream(modeltest.Answer{Text: []string{s.summary()}}, true).ServeHTTP(w, r)
}
