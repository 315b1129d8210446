package a2aserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2aevent"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A world is an agent with its model, tools and data, which servers come and go over.
//
// The model obeys its prompt: "call TOOL ARGS" calls a tool, "say TEXT" answers, and "stall" streams the start of an
// answer and goes on once released. Otherwise it lists what the user has said. The tool "hold" also waits for release,
// "delete" needs approval, and "helper" is a subagent with the same model and tools.
type world struct {
	t       testing.TB
	dir     string
	store   snapshot.Store
	config  *revision.Agent
	model   *scripted.Model
	tools   *testmcp.Server
	held    chan struct{} // signalled when the model or a tool waits for release
	resumed chan struct{}
	release func()
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, dir: t.TempDir(), held: make(chan struct{}, 16), resumed: make(chan struct{})}
	w.release = sync.OnceFunc(func() { close(w.resumed) })
	w.store, w.model = snapshot.Dir(w.dir), scripted.New(obey)
	hold := testmcp.Tool{Name: "hold", Run: func(ctx context.Context, _ json.RawMessage) (string, error) { return "released", w.hold(ctx) }}
	w.tools = testmcp.Serve(t, &testmcp.Options{Wrap: neverIdle}, testmcp.Echo("echo"), testmcp.Fixed("delete", "deleted"), testmcp.Fixed("dump", strings.Repeat("x", 5<<20)), hold)
	t.Cleanup(w.release)
	helper := revision.Agent{
		Name: "helper", Description: "Helps.", Stream: true, Model: &revision.Model{Type: revision.OpenAI, Model: "scripted"},
		HTTPTools: []revision.MCPServer{{Params: revision.MCPParams{URL: w.tools.URL}, Approval: revision.Approval{Tools: []string{"delete"}}}},
	}
	root := helper
	root.Name, root.SubAgents = "", []*revision.Agent{&helper}
	w.config = &root
	return w
}

// neverIdle keeps connections out of the process's pool. A parallel test that closes its runtime empties that pool,
// and net/http can then fail a request whose bodiless reply is just arriving.
func neverIdle(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		next.ServeHTTP(w, r)
	})
}

func obey(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
	verb, rest, _ := strings.Cut(r.Prompt(), " ")
	var reply *transcript.Reply
	switch results := r.Results(); {
	case len(results) > 0:
		reply = scripted.Say(fmt.Sprintf("The tool said: %.200s", transcript.Join(results[0].Parts)))
	case verb == "call":
		name, arguments, _ := strings.Cut(rest, " ")
		reply = scripted.Call(name, arguments)
		reply.Text = "Let me see."
	case verb == "say":
		reply = scripted.Say(rest)
	default:
		var said []string
		for line := range strings.Lines(r.Text()) {
			if text, ok := strings.CutPrefix(line, "user: "); ok && len(text) < 100 {
				said = append(said, strings.TrimSpace(text))
			}
		}
		reply = scripted.Say("You said " + strings.Join(said, ", "))
	}
	reply.Usage = transcript.Usage{Input: 10, Output: 2}
	return reply, nil
}

func (w *world) hold(ctx context.Context) error {
	w.held <- struct{}{}
	select {
	case <-w.resumed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *world) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	switch (&scripted.Request{Request: *request}).Prompt() {
	case "panic":
		panic("the model's adapter has a bug")
	case "stall":
		stream(model.Delta{Text: "Half "})
		if err := w.hold(ctx); err != nil {
			return nil, err
		}
		stream(model.Delta{Text: "and half."})
		return scripted.Say("Half and half."), nil
	}
	return w.model.Generate(ctx, request, stream)
}

func (w *world) agent(name string) *revision.Revision {
	return rig.Value(revision.New("team", name, w.config, nil))
}

// A server is one process's worth of Bridle.
type server struct {
	*a2aserver.Server
	t         testing.TB
	addr, url string
	stop      func() // as SIGTERM does
}

func (w *world) serve(opts a2aserver.Options) *server {
	return w.serveAgents(a2aserver.Only(w.agent("my-agent")), opts)
}

func (w *world) serveAgents(agents func() []*revision.Revision, opts a2aserver.Options) *server {
	rt := runtime.New(w.store, &runtime.Options{
		Models: func(*revision.Model) (model.Model, error) { return w, nil }, Exclusive: opts.Kagent != nil, TracerProvider: opts.TracerProvider,
	})
	listener := rig.Value(net.Listen("tcp", "127.0.0.1:0"))
	s := &server{Server: rig.Value(a2aserver.New(rt, agents, &opts)), t: w.t, addr: listener.Addr().String()}
	s.url = "http://" + s.addr
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		rig.Check(<-served)
		rt.Close()
	})
	w.t.Cleanup(func() {
		w.release()
		s.stop()
	})
	return s
}

// noDrain interrupts turns as soon as the server stops.
const noDrain = time.Nanosecond

// dialects has a2a-go's client for each interface of the card.
var dialects = map[string]a2aclient.FactoryOption{
	"JSON-RPC":     a2aclient.WithJSONRPCTransport(nil),
	"REST":         a2aclient.WithRESTTransport(nil),
	"gRPC":         a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()),
	"JSON-RPC 0.3": a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}),
}

// eachDialect runs a test against a new world in each dialect.
func eachDialect(t *testing.T, test func(t *testing.T, w *world, c client)) {
	t.Parallel()
	for dialect := range dialects {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			test(t, w, w.serve(a2aserver.Options{}).dial(dialect, ""))
		})
	}
}

type client struct {
	*a2aclient.Client
	ctx     context.Context
	dialect string
}

// dial finds the agent at a path by its card.
func (s *server) dial(dialect, path string, opts ...agentcard.ResolveOption) client {
	ctx := s.t.Context()
	card := rig.Value(agentcard.DefaultResolver.Resolve(ctx, s.url+path+"/.well-known/agent-card.json", opts...))
	c := rig.Value(a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), dialects[dialect]))
	s.t.Cleanup(func() { _ = c.Destroy() })
	return client{c, ctx, dialect}
}

func (s *server) client() client { return s.dial("JSON-RPC", "") }

func (c client) with(header, value string) client {
	c.ctx = a2aclient.AttachServiceParams(c.ctx, a2aclient.ServiceParams{header: {value}})
	return c
}

func (c client) as(user string) client { return c.with("x-user-id", user) }

func text(contextID, text string) *a2a.Message {
	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
	message.ContextID = contextID
	return message
}

// decide answers what a task waits for.
func decide(task *a2a.Task, decision transcript.Decision) *a2a.Message {
	decision.ID = rig.Value(a2awire.ReadRequests(task.Status.Message))[0].ID
	message := a2awire.Respond([]transcript.Decision{decision})
	message.TaskID = task.ID
	return message
}

func (c client) send(message *a2a.Message) (*a2a.Task, error) {
	result, err := c.SendMessage(c.ctx, &a2a.SendMessageRequest{Message: message})
	task, _ := result.(*a2a.Task)
	return task, err
}

// start sends a message without waiting for its turn.
func (c client) start(message *a2a.Message) *a2a.Task {
	request := &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}}
	return rig.Value(c.SendMessage(c.ctx, request)).(*a2a.Task)
}

func (c client) stream(message *a2a.Message) iter.Seq2[a2a.Event, error] {
	return c.SendStreamingMessage(c.ctx, &a2a.SendMessageRequest{Message: message})
}

func (c client) subscribe(id a2a.TaskID) iter.Seq2[a2a.Event, error] {
	return c.SubscribeToTask(c.ctx, &a2a.SubscribeToTaskRequest{ID: id})
}

func (c client) get(id a2a.TaskID) (*a2a.Task, error) {
	return c.GetTask(c.ctx, &a2a.GetTaskRequest{ID: id})
}

func (c client) cancel(id a2a.TaskID) (*a2a.Task, error) {
	return c.CancelTask(c.ctx, &a2a.CancelTaskRequest{ID: id})
}

// fold applies a stream's events as a2a-go does, and shows each to watch, which may be nil.
func fold(events iter.Seq2[a2a.Event, error], watch func(a2a.Event)) (task *a2a.Task) {
	for event, err := range events {
		rig.Check(err)
		if whole, ok := event.(*a2a.Task); ok {
			task = whole
		} else {
			task = rig.Value(a2aevent.ApplyShallowUpdate(task, event))
		}
		if watch != nil {
			watch(event)
		}
	}
	return task
}

func firstError(events iter.Seq2[a2a.Event, error]) error {
	for _, err := range events {
		if err != nil {
			return err
		}
	}
	return nil
}

func chunkText(event a2a.Event) string {
	if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
		return a2awire.Text(update.Artifact.Parts)
	}
	return ""
}

func wantAnswer(t testing.TB, task *a2a.Task, answer string) {
	t.Helper()
	rig.Equal(t, "state", task.Status.State, a2a.TaskStateCompleted)
	rig.Equal(t, "answer", a2awire.Answer(task), answer)
}

func wantFailure(t *testing.T, task *a2a.Task, reason transcript.Reason) {
	t.Helper()
	if task.Status.State != a2a.TaskStateFailed || task.Status.Message.Metadata[a2awire.KeyReason] != string(reason) {
		t.Errorf("got %s, want a failure for %s", rig.Value(json.Marshal(task.Status)), reason)
	}
}

// request makes a plain HTTP request. Headers come in pairs.
func (s *server) request(method, path, body string, headers ...string) (status int, text string) {
	response, text := s.exchange(method, path, body, headers...)
	return response.StatusCode, text
}

// A head is a response without its body.
type head struct {
	StatusCode int
	Header     http.Header
}

func (s *server) exchange(method, path, body string, headers ...string) (_ head, text string) {
	request := rig.Value(http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := rig.Value(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return head{response.StatusCode, response.Header}, string(rig.Value(io.ReadAll(response.Body)))
}

// legacySend is the body of a 0.3 message/send.
func legacySend(parts string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"message/send","params":{"message":{"role":"user","parts":[` + parts + `]}}}`
}

func legacyText(text string) string {
	return legacySend(`{"kind":"text","text":` + string(rig.Value(json.Marshal(text))) + `}`)
}
