// Package a2aclient talks to any A2A agent, of version 1.0 or 0.3, over JSON-RPC or REST, and to one of 1.0 over gRPC.
package a2aclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	defaultMaxAnswer = 16 << 20
	getTimeout       = 30 * time.Second
	maxErrorBody     = 1 << 10
)

// Options configures a Client. The zero value is ready to use.
type Options struct {
	// Token is sent as a bearer token.
	Token string
	// Header is sent with every request.
	Header http.Header
	TLS    revision.TLS
	// MaxAnswerBytes limits the artifacts of one task. Zero means 16 MiB.
	MaxAnswerBytes int
}

// A Client talks to one agent. It sets no time limit on a turn, and is safe for concurrent use.
type Client struct {
	address  string
	opts     Options
	http     *http.Client
	resolved atomic.Pointer[connection]
}

// New returns a client of the agent at address, which may also be the address of its card. It does no I/O.
// opts may be nil.
func New(address string, opts *Options) *Client {
	c := &Client{address: address, opts: *cmp.Or(opts, &Options{})}
	c.opts.MaxAnswerBytes = cmp.Or(c.opts.MaxAnswerBytes, defaultMaxAnswer)
	c.http = httpx.Client(a2awire.ShieldResponses(transport{&c.opts}))
	return c
}

func (c *Client) base() (*url.URL, error) {
	base, err := httpx.ParseURL(c.address)
	if err != nil {
		return nil, fmt.Errorf("an agent's address: %w", err)
	}
	return base, nil
}

// Get decodes the JSON at a path below the client's address, such as a server's list of agents.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	base, err := c.base()
	if err != nil {
		return err
	}
	return c.getJSON(ctx, base.JoinPath(path), c.opts.MaxAnswerBytes, into)
}

func (c *Client) getJSON(ctx context.Context, address *url.URL, limit int, into any) error {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return httpx.Cause(err)
	}
	request.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	response, err := httpx.Client(transport{&c.opts}).Do(request)
	if err != nil {
		return httpx.Cause(err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(http.MaxBytesReader(nil, response.Body, int64(limit))).Decode(into); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
		}
		return fmt.Errorf("the response is not the JSON that was expected: %w", err)
	}
	return nil
}

type headerKey struct{}

// WithHeader returns a context whose requests carry header, over and above the client's own.
func WithHeader(ctx context.Context, header http.Header) context.Context {
	return context.WithValue(ctx, headerKey{}, header)
}

type transport struct{ opts *Options }

func (t transport) addHeaders(request *http.Request) {
	if t.opts.Token != "" {
		request.Header.Set("Authorization", "Bearer "+t.opts.Token)
	}
	perCall, _ := request.Context().Value(headerKey{}).(http.Header)
	maps.Copy(request.Header, t.opts.Header)
	maps.Copy(request.Header, perCall)
	httpx.Prepare(request)
}

func (t transport) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	t.addHeaders(request)
	response, err := httpx.Transport(t.opts.TLS).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		response.Body = &meteredBody{ReadCloser: response.Body, ctx: request.Context()}
		return response, nil
	}
	// a2a-go would drop the body, and keep the status only as text.
	status := httpx.ReadStatus(response, maxErrorBody)
	status.Text = redact.New(t.opts.Token).Text(strings.Join(strings.Fields(status.Text), " "))
	return nil, status
}

// A meteredBody is read no faster than there is memory for it.
type meteredBody struct {
	io.ReadCloser
	ctx   context.Context
	lines budget.LongLines
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	return n, cmp.Or(budget.IntakeOf(b.ctx).Grow(b.ctx, b.lines.Add(p[:n])), err)
}
