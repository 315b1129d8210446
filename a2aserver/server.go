// Package a2aserver serves agents over A2A on one port: version 1.0 over gRPC, JSON-RPC and REST, and version 0.3
// over JSON-RPC at the same URL.
//
// A context id is a session, and a task is a view of one turn of its transcript, so the server keeps nothing of
// its own and any replica can answer for any task. With [Options.Kagent] set, it is the runtime of one kagent
// actor, and reports each turn to the controller's TaskStore.
package a2aserver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/push"
	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	tracerName = "github.com/bridle/bridle/a2aserver"

	defaultMaxRequest = 10 << 20
	// defaultDrain leaves interrupted turns 1 s of the 5 s that kagent allows. If a store or a client hangs,
	// closeTimeout and flushTimeout come on top of it, and shutdown takes up to 7.2 s.
	defaultDrain = 4 * time.Second
	// closeTimeout bounds the wait for interrupted turns to store and report their final state.
	closeTimeout = 3 * time.Second
	// flushTimeout bounds the wait for the last bytes of finished responses.
	flushTimeout = 200 * time.Millisecond
	readTimeout  = time.Minute
	idleTimeout  = 5 * time.Minute
)

// Options configures a Server.
type Options struct {
	// Root is the "namespace/name" of the agent served at "/". Empty means the only agent, if there is just one.
	Root string
	// Broken, unless nil, reports whether the agent "namespace/name" is meant to be served and cannot be for now.
	// Its hook then asks the sender to try again.
	Broken func(agentID string) bool
	// Guard says who may call. Its zero value admits only requests that are addressed to loopback.
	Guard Guard
	// PublicURL is the address that cards announce. Empty means the one that each request came to.
	PublicURL string
	// MaxRequestBytes caps a request's body. Zero means 10 MiB.
	MaxRequestBytes int
	// MemoryBudget is how many bytes large requests and responses may hold at once. One user may hold half of it.
	// Zero means half of Go's memory limit, or 512 MiB if there is none.
	MemoryBudget int
	// WriteTimeout is how long a client may take to read a response or one event. Zero means a minute.
	WriteTimeout time.Duration
	// DrainTimeout is how long running turns get to finish at shutdown. Zero means 4 s.
	DrainTimeout time.Duration
	// Push configures notifications.
	Push Push
	// Kagent makes the server a kagent actor's runtime. Nil means that it stands alone.
	Kagent *Kagent
	// Logger gets the failures that no caller is told of. Nil discards them.
	Logger *slog.Logger
	// TracerProvider receives the spans of requests. Nil records none.
	TracerProvider trace.TracerProvider
}

// Kagent locates kagent's controller.
type Kagent struct {
	// URL is the controller's, as in KAGENT_API_URL or KAGENT_URL.
	URL string
	// PodAgent is the agent's "namespace/name" under a 0.x controller. Empty means that the server is a 1.x actor.
	PodAgent string
	// IdentityDir holds the actor's identity files. Empty means /run/kagent/identity.
	IdentityDir string
	// RuntimeV1 selects kagent's later generations, which compile the config as {"runtime", "agent"}.
	RuntimeV1 bool
	// CatchUp is for kagent 1.0 and later, where a Session can have tasks that its data lacks, after an upgrade from
	// another runtime or a revert. Before its first turn, a process then imports those from the controller.
	CatchUp bool
	// BeforeSettle runs when a turn is stored and its spans have ended, just before the process may be frozen.
	// It is the place to flush telemetry and drop connections. It may be nil.
	BeforeSettle func(context.Context)
}

// A Server is an [http.Handler] for A2A. It is safe for concurrent use.
type Server struct {
	rt     *runtime.Runtime
	agents func() []*revision.Revision
	opts   Options
	tracer trace.Tracer
	mux    *http.ServeMux
	tasks  a2atask.Service
	work   *a2atask.Group
	cards  cardTimes
	memory *budget.Budget
	// supervisor is nil under a controller, which recovers turns in its own way.
	supervisor *runtime.Supervisor
	held       *sidelog.Worker // nil under a controller
	pusher     *push.Pusher    // nil for no notifications

	// turns ends, with the cause runtime.ErrShutdown, when the time to drain is up.
	turns     context.Context
	interrupt context.CancelCauseFunc
	// draining ends when the server stops taking messages.
	draining   context.Context
	beginDrain context.CancelFunc
}

// New returns a server of the agents that the function lists. It is called for every request, so the list may
// change, and it must be quick. New does no I/O. opts may be nil.
//
// Unless it is kagent's, the server gives rt a [runtime.Supervisor], so that every turn of these agents is drained,
// handed over and taken over, whichever handler began it.
func New(rt *runtime.Runtime, agents func() []*revision.Revision, opts *Options) (*Server, error) {
	s := &Server{rt: rt, agents: agents, opts: *cmp.Or(opts, &Options{}), mux: http.NewServeMux()}
	s.opts.MaxRequestBytes = cmp.Or(s.opts.MaxRequestBytes, defaultMaxRequest)
	s.opts.WriteTimeout = cmp.Or(s.opts.WriteTimeout, readTimeout)
	s.opts.DrainTimeout = cmp.Or(s.opts.DrainTimeout, defaultDrain)
	s.opts.Logger = cmp.Or(s.opts.Logger, slog.New(slog.DiscardHandler))
	s.tracer = cmp.Or[trace.TracerProvider](s.opts.TracerProvider, noop.NewTracerProvider()).Tracer(tracerName)
	s.work = a2atask.NewGroup(s.opts.Logger)
	s.tasks = &standalone{s, &a2atask.Transcript{Group: s.work, Layout: a2atask.NewAnswerLayout}}
	if s.opts.Kagent != nil {
		var err error
		s.tasks, err = (*kagent.Controller)(s.opts.Kagent).Tasks(rt, s.work)
		if err != nil {
			return nil, err
		}
	} else {
		s.supervisor = rt.Supervise(agents)
	}
	s.turns, s.interrupt = context.WithCancelCause(context.Background())
	s.draining, s.beginDrain = context.WithCancel(context.Background())
	s.cards.since = map[string]cardTime{}
	s.memory = budget.New(s.memoryBudget)
	if err := s.observeTurns(); err != nil {
		return nil, err
	}
	s.route()
	return s, nil
}

// Only returns the list of agents for a server of just one.
func Only(agent *revision.Revision) func() []*revision.Revision {
	agents := []*revision.Revision{agent}
	return func() []*revision.Revision { return agents }
}

// A Refuser is a handler for [Server.Handle] whose protocol has a shape of its own for errors.
type Refuser interface {
	// Refuse answers a request that the server's guard or limits keep from the handler.
	Refuse(w http.ResponseWriter, status int, message string)
}

// A UserNamer is a handler for [Server.Handle] whose clients name the user in another way than x-user-id.
type UserNamer interface {
	// User returns that name, or "". It counts only if the request's token may name users.
	User(header http.Header) string
}

// Handle serves a further handler behind the server's guard and limits, with each request's body read first.
// The pattern is as for [http.ServeMux].
// When the time to drain is up, its requests' contexts end with the cause [runtime.ErrShutdown].
func (s *Server) Handle(pattern string, handler http.Handler) {
	guard, answer := s.opts.Guard, refuse
	if refuser, ok := handler.(Refuser); ok {
		guard.refuser, answer = refuser, refuser.Refuse
	}
	s.guardedBy(guard, pattern, func(w http.ResponseWriter, r *http.Request) {
		if namer, ok := handler.(UserNamer); ok {
			id := access.From(r.Context()).For(namer.User(r.Header))
			r = withIdentity(r, id)
			budget.Assign(r.Context(), id.User)
		}
		if _, _, err := readBody(w, r, s.opts.MaxRequestBytes, checkJSON); err != nil {
			s.refuseBodyWith(answer, w, err)
			return
		}
		ctx, cancel := s.untilShutdown(r.Context())
		defer cancel()
		handler.ServeHTTP(w, r.WithContext(context.WithValue(ctx, lifetimeKey{}, s.turns)))
	})
}

type lifetimeKey struct{}

// Lifetime returns, for a request to a handler given to [Server.Handle], a context that outlives its client:
// it ends only when the time to drain is up. For any other request it never ends.
func Lifetime(r *http.Request) context.Context {
	if lifetime, ok := r.Context().Value(lifetimeKey{}).(context.Context); ok {
		return lifetime
	}
	return context.Background()
}

// ServeHTTP implements [http.Handler]. gRPC needs HTTP/2, which Serve turns on.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer s.work.Begin()()
	ctx, end := s.memory.Attach(r.Context(), "") // until the guard knows the user
	defer end()
	bounded := &boundedWriter{ResponseWriter: w, server: s, ctx: ctx}
	defer bounded.limitTime() // for what is still buffered
	s.mux.ServeHTTP(bounded, r.WithContext(ctx))
}

// Serve answers on the listener, in HTTP/1.1 and cleartext HTTP/2, until ctx ends. Then it drains and returns nil.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s, Protocols: new(http.Protocols), ReadHeaderTimeout: readTimeout, IdleTimeout: idleTimeout,
		HTTP2:    &http.HTTP2Config{WriteByteTimeout: s.opts.WriteTimeout},
		ErrorLog: slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	if tasks, ok := s.tasks.(a2atask.Recoverer); ok {
		if agent, err := s.agent(access.With(ctx, access.Operator()), ""); err == nil {
			s.work.Go(func() { tasks.Recover(agent) })
		}
	}
	if s.supervisor != nil {
		s.work.Go(s.supervisor.Run)
		s.scanSideLogs()
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// The listener stays open meanwhile: probes learn that the server is not ready, and Cancel still works.
	s.Drain()
	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if server.Shutdown(flush) != nil {
		return errors.Join(err, server.Close())
	}
	return err
}

// Drain refuses new messages and waits for running turns. One that needs another tool call, or outlasts the drain
// timeout, is handed over to the next process on the store. Under a controller it runs on, and then ends as interrupted.
// Serve calls it; a program that runs its own [http.Server] calls it before shutting that down.
func (s *Server) Drain() {
	if s.supervisor != nil {
		s.supervisor.Drain()
		s.work.Go(s.supervisor.Wait)
	}
	s.beginDrain()
	s.work.AwaitIdle(s.opts.DrainTimeout)
	if s.supervisor != nil {
		s.supervisor.Interrupt() // before the requests, whose end would cancel their turns
	}
	s.interrupt(runtime.ErrShutdown)
	s.work.AwaitIdle(closeTimeout)
	s.work.Stop()
}

// Readiness answers 200 until the server drains. It is for a port that serves nothing else, such as kagent's 8081.
func (s *Server) Readiness() http.Handler { return http.HandlerFunc(s.serveReadiness) }

// untilShutdown returns a context that also ends when the time to drain is up.
func (s *Server) untilShutdown(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.turns, func() { cancel(runtime.ErrShutdown) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
