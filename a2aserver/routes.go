package a2aserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	a2alog "github.com/a2aproject/a2a-go/v2/log"
	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime"
)

const (
	// agentsPath is where kagent's controller serves each agent, as agentsPath + "namespace/name/".
	agentsPath = "/api/a2a/"
	// laterAgentsPath is where kagent 1.x does.
	laterAgentsPath = "/agents/"
	grpcService     = "lf.a2a.v1.A2AService"
	// keepAlive keeps proxies from closing a stream that is quiet while a model or tool works.
	keepAlive = 15 * time.Second
)

// route registers every path. Each transport is built by the first request that needs it.
func (s *Server) route() {
	options := []a2asrv.TransportOption{a2asrv.WithTransportKeepAlive(keepAlive), a2asrv.WithTransportPanicHandler(s.work.Panicked)}
	overJSON := &handler{s, a2awire.JSON}
	current, legacy := a2asrv.NewJSONRPCHandler(overJSON, options...), a2av0.NewJSONRPCHandler(overJSON, options...)
	rest := sync.OnceValue(func() http.Handler { return a2asrv.NewRESTHandler(overJSON, options...) })
	grpcServer := sync.OnceValue(s.newGRPCServer)

	serveREST := func(w http.ResponseWriter, r *http.Request) {
		r, body := s.readRequest(w, r)
		if r == nil {
			return
		}
		arrivalOf(r.Context()).status = r.URL.Query().Get("status")
		if strings.HasSuffix(r.URL.Path, ":stream") || strings.HasSuffix(r.URL.Path, ":subscribe") {
			r = acceptJSON(r)
		}
		http.StripPrefix(basePath(r), rest()).ServeHTTP(restErrors(w, body), r)
	}
	serveRPC := func(w http.ResponseWriter, r *http.Request) {
		r, body := s.readRequest(w, r)
		if r == nil {
			return
		}
		var call rpcCall
		_ = json.Unmarshal(body, &call, textx.LenientJSON(), jsonv1.ReportErrorsWithLegacySemantics(true)) // the transport reports what is wrong
		arrivalOf(r.Context()).status = call.Params.Status
		if call.isLegacy() {
			legacy.ServeHTTP(rpcErrors(w, r, body, true), r)
		} else {
			current.ServeHTTP(rpcErrors(w, r, body, false), acceptJSON(r))
		}
	}
	serveGRPC := func(w http.ResponseWriter, r *http.Request) {
		r = s.arrive(r, "")
		if s.readGRPC(w, r) {
			grpcServer().ServeHTTP(w, r)
		}
	}
	serveSmallGRPC := func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxSmallRequest)
		r.Header.Del("Grpc-Encoding") // a compressed message, which could be of any size, is then refused
		grpcServer().ServeHTTP(w, r)
	}

	cards := s.public
	if s.opts.Guard.Users != nil { // a card would tell one team of another's agents
		cards = s.guarded
	}

	const oneAgent = "{namespace}/{name}"
	for _, base := range []string{"", agentsPath + oneAgent, laterAgentsPath + oneAgent} {
		if base != "" {
			s.guarded("POST "+base, serveRPC)
		}
		s.guarded("POST "+base+"/{$}", serveRPC)
		s.guarded(base+"/", serveREST)
		cards("GET "+base+a2asrv.WellKnownAgentCardPath, s.serveCard)
		cards("GET "+base+"/.well-known/agent.json", s.serveCard)
	}
	s.guarded("POST "+hooksPath+oneAgent, s.serveHook)
	s.guarded("POST "+hooksPath+oneAgent+"/{$}", s.serveHook)
	s.guarded("GET /api/agents", s.serveAgents)
	s.guarded("GET /api/agents/"+oneAgent, s.serveAgent)
	s.guarded("POST /"+grpcService+"/", serveGRPC)
	s.guarded("POST /grpc.reflection.v1.ServerReflection/", serveSmallGRPC)
	s.public("POST /grpc.health.v1.Health/", serveSmallGRPC)
	s.public("GET /readyz", s.serveReadiness)
	for _, path := range []string{"/healthz", "/health"} {
		s.public("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	}
}

func (s *Server) guarded(pattern string, serve http.HandlerFunc) {
	s.guardedBy(s.opts.Guard, pattern, serve)
}

func (s *Server) guardedBy(guard Guard, pattern string, serve http.HandlerFunc) {
	s.mux.Handle(pattern, guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		budget.Assign(r.Context(), Caller(r.Header).User)
		serve(w, r)
	})))
}

// public serves what probes, and clients that have yet to learn how to sign in, must read without the token.
func (s *Server) public(pattern string, serve http.HandlerFunc) {
	s.mux.Handle(pattern, Guard{AnyHost: s.opts.Guard.AnyHost}.Wrap(serve))
}

func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if err := s.ready(r.Context()); err != nil {
		http.Error(w, runtime.ForClient(err), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) ready(ctx context.Context) error {
	switch {
	case s.draining.Err() != nil:
		return errors.New("shutting down")
	case s.opts.Kagent != nil:
		// An actor is made ready before it has a session's store, and a pod's store is the controller.
		return nil
	}
	return s.rt.Ready(ctx)
}

// An arrival is what the A2A transports do not pass on of an HTTP request.
type arrival struct {
	agent  string // "namespace/name"; empty over gRPC, where the tenant names it
	route  string // names the server span
	header http.Header
	cost   int               // the memory that its message takes
	long   a2awire.LongParts // what its message lacks
	status string            // what ListTasks filters by, as it was sent: a2a-go reads an unknown one as no filter
}

type arrivalKey struct{}

func arrivalOf(ctx context.Context) *arrival { return ctx.Value(arrivalKey{}).(*arrival) }

func (s *Server) arrive(r *http.Request, agent string) *http.Request {
	route := r.Method + " " + strings.TrimSuffix(r.Pattern[strings.IndexByte(r.Pattern, '/'):], "{$}")
	if strings.HasPrefix(r.URL.Path, "/"+grpcService) {
		route = r.Method + " " + r.URL.Path
	}
	ctx := context.WithValue(r.Context(), arrivalKey{}, &arrival{agent: agent, route: route, header: r.Header})
	return r.WithContext(a2alog.AttachLogger(ctx, s.opts.Logger))
}

// readRequest returns the request as a transport needs it, and its body. If the request is for no agent or past
// a limit, it answers it and returns nil.
func (s *Server) readRequest(w http.ResponseWriter, r *http.Request) (*http.Request, []byte) {
	agent, err := s.agentAt(r)
	if err != nil {
		refuse(w, http.StatusNotFound, err.Error())
		return nil, nil
	}
	r = s.arrive(r, agent.ID())
	body, cost, err := readBody(w, r, s.opts.MaxRequestBytes, shieldJSON)
	if err != nil {
		s.refuseBody(w, err)
		return nil, nil
	}
	arrived := arrivalOf(r.Context())
	arrived.cost = cost
	body, arrived.long = a2awire.TakeLongParts(body)
	setBody(r, body)
	return r, body
}

// An rpcCall is what the server reads of a JSON-RPC request before a transport does.
type rpcCall struct {
	Method string `json:"method"`
	Params struct {
		Status string `json:"status"`
	} `json:"params"`
}

// isLegacy tells the dialects apart by the method's name, since few 0.3 clients send a version header.
func (c rpcCall) isLegacy() bool { return strings.Contains(c.Method, "/") }

// acceptJSON makes a2a-go answer a stream that is refused before its first event with a plain error, as the other SDKs do.
// Clients of 0.3 read only events, so theirs stays one.
func acceptJSON(r *http.Request) *http.Request {
	r = r.Clone(r.Context())
	r.Header.Add("Accept", "application/json")
	return r
}
