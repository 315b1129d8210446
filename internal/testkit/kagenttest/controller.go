// Package kagenttest stands in for kagent in tests and benchmarks: a strict TaskStore that refuses whatever
// the real one refuses, and a client that calls a runtime as kagent's gateway does.
package kagenttest

import (
	"context"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/kagent/controllerpb"
)

// These are written out again, so that a slip in the client's own shows.
const (
	atespace       = "agents"
	packageAlpha   = "kagent.api.v1alpha1"
	packageRuntime = "kagent.runtime.v1"
	headerIdentity = "x-kagent-insecure-runtime-identity"
	maxMessage     = 16 << 20
)

// Options configures a Controller.
type Options struct {
	// RuntimeV1 serves the package of kagent's later generations, and requires their authorization header.
	RuntimeV1 bool
	// Released is kagent 1.0 and later: RuntimeV1 with a BootstrapService, and an identity that is only a name.
	Released bool
}

// A Controller is kagent's TaskStore on a loopback port. It is safe for concurrent use.
type Controller struct {
	// URL is the value for KAGENT_API_URL, and IdentityDir the one for BRIDLE_IDENTITY_DIR.
	URL, IdentityDir string

	opts   Options
	server *grpc.Server

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced on every change
	sessions  map[string]*Session
	version   int64
	calls     []string
	refusals  []error
	memories  []*controllerpb.MemoryInput
	bundle    *controllerpb.Bundle // of the newest revision
	awake     string               // the actor that the egress gateway gives a token for
	conns     int
	intercept Interceptor
}

// An Interceptor stands around every Bootstrap and TaskStore call, to watch it or make it fail. It may skip apply,
// as when the request is lost, or return an error after it, as when the reply is.
type Interceptor func(method string, apply func() error) error

// Start starts a controller that keeps the actor's identity files in identityDir. opts may be nil.
func Start(identityDir string, opts *Options) (*Controller, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &Controller{
		URL: "http://" + listener.Addr().String(), IdentityDir: identityDir,
		changed: make(chan struct{}), sessions: map[string]*Session{},
	}
	if opts != nil {
		c.opts = *opts
		c.opts.RuntimeV1 = opts.RuntimeV1 || opts.Released
	}
	c.server = grpc.NewServer(grpc.UnknownServiceHandler(c.serve), grpc.MaxRecvMsgSize(maxMessage), grpc.StatsHandler(connCounter{c}))
	go func() { _ = c.server.Serve(listener) }() // ends with Close
	return c, nil
}

// Close stops the controller.
func (c *Controller) Close() { c.server.Stop() }

// Intercept sets the interceptor. Nil removes it.
func (c *Controller) Intercept(intercept Interceptor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = intercept
}

// Calls returns the names of the methods called so far, in order.
func (c *Controller) Calls() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// Refusals returns the errors of the calls that broke a rule. A correct runtime causes none.
func (c *Controller) Refusals() []error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

// AwaitDisconnect waits until no runtime holds a connection to the controller.
func (c *Controller) AwaitDisconnect(ctx context.Context) error {
	return c.await(ctx, func() bool { return c.conns == 0 })
}

// await waits until done, which runs under the lock, returns true.
func (c *Controller) await(ctx context.Context, done func() bool) error {
	for {
		c.mu.Lock()
		ok, changed := done(), c.changed
		c.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// change runs f under the lock and wakes those who wait.
func (c *Controller) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	close(c.changed)
	c.changed = make(chan struct{})
}

// NewSession makes a Session and gives the actor its identity.
func (c *Controller) NewSession() (*Session, error) {
	s := &Session{ID: uuid.NewString(), ContextID: uuid.NewString(), controller: c, uid: uuid.NewString(), tasks: map[string]*storedTask{}}
	c.change(func() { c.sessions[s.ID] = s })
	return s, s.Wake()
}

// Wake rewrites the identity files for this Session, as Substrate does at every restore.
func (s *Session) Wake() error {
	return s.controller.wake("session-"+s.ID, s.uid)
}

func (c *Controller) wake(name, uid string) error {
	c.change(func() { c.awake = name })
	files := map[string]string{"name": name}
	if !c.opts.Released {
		files["atespace"], files["uid"] = atespace, uid
	}
	for file, value := range files {
		if err := os.WriteFile(filepath.Join(c.IdentityDir, file), []byte(value+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}

type sessionRequest interface {
	proto.Message
	GetSessionId() string
}

func (c *Controller) serve(_ any, stream grpc.ServerStream) error {
	fullMethod, _ := grpc.MethodFromServerStream(stream)
	service, method := path.Split(fullMethod)
	request := map[string]sessionRequest{
		"CreateTask": &controllerpb.CreateTaskRequest{}, "GetTask": &controllerpb.GetTaskRequest{},
		"UpdateTask": &controllerpb.UpdateTaskRequest{}, "SettleTask": &controllerpb.SettleTaskRequest{},
		"ListTasks": &controllerpb.ListTasksRequest{},
	}[method]
	protoPackage := packageAlpha
	if c.opts.RuntimeV1 {
		protoPackage = packageRuntime
	}
	if service == "/"+protoPackage+".MemoryService/" && (method == "AddSession" || method == "Search") {
		return c.serveMemory(method, stream)
	}
	if c.opts.Released && fullMethod == "/kagent.runtime.v1.BootstrapService/GetBootstrapConfig" {
		return c.answer(stream, method, &controllerpb.BootstrapRequest{}, func() (proto.Message, error) { return c.bootstrap(stream.Context()) })
	}
	if request == nil || service != "/"+protoPackage+".TaskStoreService/" {
		return status.Errorf(codes.Unimplemented, "unknown method %s", fullMethod)
	}
	return c.answer(stream, method, request, func() (proto.Message, error) { return c.apply(stream.Context(), request) })
}

// answer serves one call. handle runs under the lock.
func (c *Controller) answer(stream grpc.ServerStream, method string, request proto.Message, handle func() (proto.Message, error)) error {
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	var response proto.Message
	apply := func() (err error) {
		c.change(func() {
			response, err = handle()
			if err != nil {
				c.refusals = append(c.refusals, fmt.Errorf("%s: %w", method, err))
			}
		})
		return err
	}
	var intercept Interceptor
	c.change(func() { c.calls, intercept = append(c.calls, method), c.intercept })
	if intercept == nil {
		intercept = func(string, func() error) error { return apply() }
	}
	if err := intercept(method, apply); err != nil {
		return err
	}
	return stream.SendMsg(response)
}

func (c *Controller) apply(ctx context.Context, request sessionRequest) (proto.Message, error) {
	s, err := c.authenticate(ctx, request.GetSessionId())
	if err != nil {
		return nil, err
	}
	switch r := request.(type) {
	case *controllerpb.CreateTaskRequest:
		return s.write(write{request: r, task: r.GetTask(), dispatch: r.DispatchId})
	case *controllerpb.UpdateTaskRequest:
		if r.GetExpectedVersion() <= 0 {
			return nil, status.Error(codes.InvalidArgument, "expected_version must be above 0")
		}
		return s.write(write{request: r, task: r.GetTask(), expected: r.GetExpectedVersion(), event: r.GetEvent(), dispatch: r.DispatchId})
	case *controllerpb.GetTaskRequest:
		return s.get(r.GetTaskId())
	case *controllerpb.ListTasksRequest:
		return s.list(r.GetRequest())
	default:
		return s.settle(request.(*controllerpb.SettleTaskRequest))
	}
}

func (c *Controller) authenticate(ctx context.Context, sessionID string) (*Session, error) {
	identity := metadata.ValueFromIncomingContext(ctx, headerIdentity)
	s := c.sessions[sessionID]
	if c.opts.Released && s != nil { // only the token counts, which is that of the actor that runs
		identity = []string{atespace + "/" + c.awake + "/" + s.uid}
	}
	switch {
	case len(identity) != 1 || strings.Count(identity[0], "/") != 2:
		return nil, status.Error(codes.Unauthenticated, "want exactly one identity of the form atespace/name/uid")
	case hasToken(ctx) != c.opts.RuntimeV1:
		return nil, status.Error(codes.Unauthenticated, "the authorization header does not fit the generation")
	case uuid.Validate(sessionID) != nil:
		return nil, status.Error(codes.InvalidArgument, "session_id must be a UUID")
	case s == nil:
		return nil, status.Error(codes.NotFound, "no such session")
	case identity[0] != atespace+"/session-"+s.ID+"/"+s.uid:
		return nil, status.Error(codes.PermissionDenied, "the actor belongs to another session")
	}
	return s, nil
}

func hasToken(ctx context.Context) bool {
	return slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{"Bearer placeholder"})
}

// connCounter counts the open connections to a controller.
type connCounter struct{ c *Controller }

func (connCounter) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (connCounter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (connCounter) HandleRPC(context.Context, stats.RPCStats)                         {}

func (n connCounter) HandleConn(_ context.Context, event stats.ConnStats) {
	n.c.change(func() {
		if _, opened := event.(*stats.ConnBegin); opened {
			n.c.conns++
		} else {
			n.c.conns--
		}
	})
}
