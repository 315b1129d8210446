package kagent

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bridle/bridle/internal/retry"
)

// The protobuf packages in which kagent has served the services.
const (
	PackageAlpha   = "kagent.api.v1alpha1"
	PackageRuntime = "kagent.runtime.v1"
)

// HeaderIdentity carries "<atespace>/<name>/<uid>" of the calling actor.
const HeaderIdentity = "x-kagent-insecure-runtime-identity"

// placeholder is the authorization that the egress gateway replaces with the actor's token. It never adds the header.
const placeholder = "Bearer placeholder"

// MaxMessage is the size of the largest message that the controller takes or sends.
const MaxMessage = 16 << 20

const (
	callTimeout = 30 * time.Second
	attempts    = 4
	firstWait   = 100 * time.Millisecond
)

// A Client calls the gRPC services of a 1.x controller. It is safe for concurrent use.
//
// An actor is cloned from a snapshot of its memory, so the client learns nothing at start-up: it dials on
// first use, and reads the actor's identity for every call.
type Client struct {
	address string
	secure  bool
	opts    Controller

	mu   sync.Mutex
	conn *grpc.ClientConn // nil until a call needs it
}

// NewClient returns a client of the controller. It does no I/O.
func NewClient(controller *Controller) (*Client, error) {
	u, err := controller.address()
	if err != nil {
		return nil, err
	}
	c := &Client{address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)), secure: u.Scheme == "https", opts: *controller}
	c.opts.IdentityDir = cmp.Or(c.opts.IdentityDir, "/run/kagent/identity")
	return c, nil
}

// Fresh returns a client of the same controller that has a connection of its own.
func (c *Client) Fresh() *Client { return &Client{address: c.address, secure: c.secure, opts: c.opts} }

// Disconnect closes the connection, which would not survive a snapshot. The next call dials again.
func (c *Client) Disconnect() { c.drop(nil) }

// drop closes the current connection if it is conn, or if conn is nil.
func (c *Client) drop(conn *grpc.ClientConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil && (conn == nil || conn == c.conn) {
		_ = c.conn.Close() // fails only when already closed
		c.conn = nil
	}
}

func (c *Client) connect() (*grpc.ClientConn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		return c.conn, nil
	}
	creds := insecure.NewCredentials()
	if c.secure {
		creds = credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12})
	}
	// passthrough leaves the name to the dialler, which spares gRPC's own SRV and TXT lookups.
	conn, err := grpc.NewClient("passthrough:///"+c.address, grpc.WithTransportCredentials(creds), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(MaxMessage), grpc.WithStaticConnWindowSize(MaxMessage),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage)))
	c.conn = conn
	return conn, err
}

// identify returns the Session that this process serves at the moment, and the headers that say who calls.
func (c *Client) identify() (session string, headers []string, err error) {
	read := func(name string) (string, error) {
		data, err := os.ReadFile(filepath.Join(c.opts.IdentityDir, name))
		return strings.TrimSpace(string(data)), err
	}
	name, err := read("name")
	atespace, noAtespace := read("atespace")
	uid, noUID := read("uid")
	if noAtespace == nil && noUID == nil {
		headers = []string{HeaderIdentity, atespace + "/" + name + "/" + uid}
	}
	if c.opts.RuntimeV1 { // the token says the rest, and only early controllers read the header
		headers = append(headers, "authorization", placeholder)
	} else {
		err = cmp.Or(err, noAtespace, noUID)
	}
	if err != nil {
		return "", nil, fmt.Errorf("reading the actor's identity (BRIDLE_IDENTITY_DIR names its folder): %w", err)
	}
	return strings.TrimPrefix(name, "session-"), headers, nil
}

// A call is one unary call. Only one that is safe to repeat is retried.
type call struct {
	method     string // "Service/Method"
	request    func(session string) proto.Message
	response   proto.Message
	headers    []string
	repeatable bool
}

func (c *Client) invoke(ctx context.Context, call call) error {
	session, headers, err := c.identify()
	if err != nil {
		return err
	}
	protoPackage := PackageAlpha
	if c.opts.RuntimeV1 {
		protoPackage = PackageRuntime
	}
	ctx = metadata.NewOutgoingContext(ctx, metadata.Pairs(append(headers, call.headers...)...))
	request := call.request(session)
	retryable := func(err error) bool { return call.repeatable && Transient(err) }
	err = retry.Do(ctx, attempts, retry.Backoff(firstWait, maxBackoff), retryable, func() error {
		return c.attempt(ctx, callTimeout, "/"+protoPackage+"."+call.method, request, call.response)
	})
	if err != nil {
		return fmt.Errorf("kagent's %s: %w", call.method, err)
	}
	return nil
}

func (c *Client) attempt(ctx context.Context, timeout time.Duration, method string, request, response proto.Message) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	attemptCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = conn.Invoke(attemptCtx, method, request, response)
	if ctx.Err() != nil {
		return err
	}
	if status.Code(err) == codes.Canceled { // another call dropped the connection under this one
		return status.Error(codes.Unavailable, "the connection was closed")
	}
	if Transient(err) {
		c.drop(conn) // a fresh connection is not held back by gRPC's own back-off
	}
	return err
}

// Transient reports whether err is a failure of the transport, after which the call may or may not have taken effect.
func Transient(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded
}
