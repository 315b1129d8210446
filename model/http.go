package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	maxErrorBody = 64 << 10
	// A stream's last event comes just before its end. Reading on that far keeps the connection.
	drainBytes = 64 << 10
	drainTime  = 50 * time.Millisecond
)

// NewHTTPClient returns the client that an adapter gives to its SDK. It does no I/O.
//
// The client applies the model's TLS settings, timeouts and headers, which replace the SDK's of the same
// name, and limits the reply's size. A status of 400 or more comes back as an error that wraps a
// *ProviderError, not as a response, so that every SDK fails alike. Its message never repeats the bearer token.
func NewHTTPClient(cfg *revision.Model, opts *Options) *http.Client {
	filled := opts.withDefaults()
	seconds := func(n int) time.Duration { return time.Duration(max(n, 0)) * time.Second }
	return &http.Client{Transport: &transport{
		next:      httpx.Transport(cfg.TLS),
		headers:   cfg.Headers,
		keepKey:   cfg.APIKeyPassthrough,
		noReuse:   filled.Retries <= 0,
		connect:   seconds(cfg.ConnectTimeout),
		firstByte: cmp.Or(filled.FirstByteTimeout, seconds(cfg.ReadTimeout), seconds(cfg.Timeout), 10*time.Minute),
		idle:      cmp.Or(filled.IdleTimeout, seconds(cfg.ReadTimeout), 5*time.Minute),
		total:     cmp.Or(seconds(cfg.Timeout), max(30*time.Minute, seconds(cfg.ReadTimeout))),
		maxBytes:  filled.MaxReplyBytes,
	}}
}

// Key returns the key to send: the caller's token for a model with key passthrough, else the configured key.
// Passthrough without a token is an error, so that a caller never acts under someone else's key.
func Key(cfg *revision.Model, callerToken string) (string, error) {
	switch {
	case !cfg.APIKeyPassthrough:
		return strings.TrimSpace(cfg.APIKey), nil // a Secret made with echo ends in a newline
	case callerToken == "":
		return "", errors.New("the model uses the caller's token as its key (tokenPassthrough), and the request has no bearer token")
	}
	return callerToken, nil
}

type transport struct {
	next                            http.RoundTripper
	headers                         map[string]string
	keepKey                         bool // the key is the caller's token, which no configured header may replace
	noReuse                         bool // with no retry, a connection that the server has closed would fail a request
	connect, firstByte, idle, total time.Duration
	maxBytes                        int64
}

// A timeout is an ErrTimeout that names the limit.
type timeout struct {
	what  string
	limit time.Duration
}

func (t timeout) Error() string { return fmt.Sprintf("%v: %s %v", ErrTimeout, t.what, t.limit) }
func (t timeout) Unwrap() error { return ErrTimeout }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{limits: t, ctx: ctx, cancel: cancel}
	body.whole = body.abortAfter("no whole reply within", t.total)
	body.silence = body.abortAfter("no reply within", t.firstByte)
	if t.connect > 0 {
		dialing := body.abortAfter("no connection within", t.connect)
		defer dialing.Stop()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { dialing.Stop() }})
	}
	var reused atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { reused.Store(info.Reused) }})
	sent := t.withHeaders(ctx, request)
	sent.Close = t.noReuse
	// net/http sends a POST again only on proof that the server did not take it. Any other failure is left to WithRetries.
	response, err := t.next.RoundTrip(sent)
	if err != nil {
		defer body.release()
		address := httpx.RedactURL(request.URL.String())
		switch cause := context.Cause(ctx); {
		case cause == nil:
			return nil, &ConnectionError{Address: address, Err: err, reused: reused.Load()}
		case errors.Is(cause, ErrTimeout):
			return nil, &ConnectionError{Address: address, Err: cause}
		default:
			return nil, cause
		}
	}
	body.source, response.Body = response.Body, body
	body.binary = response.Header.Get("Content-Type") == "application/vnd.amazon.eventstream"
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer body.Close()
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status is the news, even if the body is cut
	failure := ParseError(response.StatusCode, text)
	failure.Redact(httpx.BearerToken(request.Header.Get("Authorization")), request.Header.Get("X-Amz-Security-Token"))
	failure.Address = httpx.RedactURL(request.URL.String())
	failure.RetryAfter = cmp.Or(retryAfter(response.Header), failure.RetryAfter)
	return nil, failure
}

func isKeyHeader(name string) bool {
	return slices.Contains([]string{"authorization", "api-key", "x-api-key", "x-goog-api-key"}, strings.ToLower(name))
}

func (t *transport) withHeaders(ctx context.Context, request *http.Request) *http.Request {
	if len(t.headers) == 0 {
		return request.WithContext(ctx)
	}
	request = request.Clone(ctx)
	for name, value := range t.headers {
		if t.keepKey && isKeyHeader(name) && request.Header.Get(name) != "" {
			continue
		}
		request.Header.Set(name, strings.TrimSpace(value))
	}
	// net/http ignores a Host header.
	if host := request.Header.Get("Host"); host != "" && request.Response == nil {
		request.Host = host
	}
	return request
}

// retryAfter reads Retry-After, in seconds or as a date, and the finer header of OpenAI and Azure.
func retryAfter(header http.Header) time.Duration {
	const longest = 24 * time.Hour
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms*float64(time.Millisecond), float64(longest)))
	}
	value := header.Get("Retry-After")
	if s, err := strconv.ParseFloat(value, 64); err == nil && s > 0 {
		return time.Duration(min(s*float64(time.Second), float64(longest)))
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// A watchedBody is a response's body under the transport's limits of time and size.
type watchedBody struct {
	source         io.ReadCloser
	limits         *transport
	ctx            context.Context
	cancel         context.CancelCauseFunc
	whole, silence *time.Timer
	size           int64
	// binary is set for a stream that has no lines.
	binary bool
	lines  budget.LongLines
}

func (b *watchedBody) abortAfter(what string, limit time.Duration) *time.Timer {
	return time.AfterFunc(limit, func() { b.cancel(timeout{what, limit}) })
}

// Read times only the wait for the provider, and not what the caller does between reads.
func (b *watchedBody) Read(p []byte) (int, error) {
	if b.size > 0 {
		b.silence.Reset(b.limits.idle)
	}
	n, err := b.source.Read(p)
	b.silence.Stop()
	if b.size == 0 && n > 0 {
		b.silence = b.abortAfter("silent in mid-reply for", b.limits.idle)
		b.silence.Stop()
	}
	b.size += int64(n)
	if !b.binary {
		if err := roomForContent(b.ctx, b.lines.Add(p[:n]), b.limits.maxBytes); err != nil {
			return 0, err
		}
	}
	switch {
	case b.size > b.limits.maxBytes:
		return 0, fmt.Errorf("%w: over %d bytes", ErrReplyTooLarge, b.limits.maxBytes)
	case err != nil && err != io.EOF:
		return n, cmp.Or(context.Cause(b.ctx), fmt.Errorf("%w: %w", ErrCutShort, err))
	}
	return n, err
}

// roomForContent waits until there is memory for so much of a reply's content. maxBody is Options.MaxReplyBytes.
func roomForContent(ctx context.Context, size int, maxBody int64) error {
	if limit := max(maxBody/8, 16<<20); int64(size) > limit {
		return fmt.Errorf("%w: over %d bytes of content", ErrReplyTooLarge, limit)
	}
	return budget.IntakeOf(ctx).Grow(ctx, size)
}

func (b *watchedBody) Close() error {
	b.whole.Reset(drainTime)
	_, _ = io.CopyN(io.Discard, b.source, drainBytes)
	defer b.release()
	return b.source.Close()
}

func (b *watchedBody) release() {
	b.whole.Stop()
	b.silence.Stop()
	b.cancel(nil)
}
