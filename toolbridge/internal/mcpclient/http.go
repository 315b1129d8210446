package mcpclient

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/httpx"
)

// goodbyeTime bounds a request that ends a session or a call.
const goodbyeTime = time.Second

// RoundTrip turns every refusal into an error. The SDK fails only the one request for an error,
// where it would end the session, and every call on it, for a status.
func (s *session) RoundTrip(original *http.Request) (*http.Response, error) {
	ctx := original.Context()
	x := exchangeOf(ctx)
	if original.Method == http.MethodDelete {
		if s.link.server.KeepSession {
			return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), goodbyeTime)
		defer cancel()
	} else if x != nil && original.Method == http.MethodPost {
		ctx = httpx.TrackSent(ctx, &x.sent)
	}
	request, err := s.prepare(ctx, original)
	if err != nil {
		return nil, err
	}
	response, err := s.link.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return nil, readStatus(request, response)
	}
	if x == nil {
		response.Body = s.lines(response.Body, nil)
		return response, nil
	}
	stream := strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	if stream || s.link.server.SSE {
		x.extendDeadline()
	}
	body := &answerBody{ReadCloser: response.Body, x: x, stream: stream, limit: s.link.opts.MaxResult}
	if stream {
		response.Body = body
		return response, nil
	}
	// The SDK also ends the session when a plain body is cut short.
	defer body.Close()
	whole, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(whole))
	return response, nil
}

func (s *session) prepare(ctx context.Context, original *http.Request) (*http.Request, error) {
	// An SSE server names the address for messages, and must not draw our headers to another.
	if home, err := url.Parse(s.link.server.URL); err == nil && original.Response == nil && !httpx.SameOrigin(home, original.URL) {
		return nil, fmt.Errorf("it asks for messages at another origin, %s", httpx.RedactURL(original.URL.String()))
	}
	header, err := s.link.credentials.Header(original.Context())
	if err != nil {
		return nil, err
	}
	request := original.WithContext(ctx)
	request.Header = header
	maps.Copy(header, original.Header)
	if x := exchangeOf(ctx); x != nil {
		maps.Copy(header, x.header)
	}
	if version := s.version.Load(); version != nil {
		header.Set("Mcp-Protocol-Version", *version)
	}
	httpx.Prepare(request)
	return request, nil
}

// An answerBody applies the size limit and the read timeout to one response.
type answerBody struct {
	io.ReadCloser
	x           *exchange
	stream      bool
	read, limit int
}

func (b *answerBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += n
	if b.read > b.limit {
		err = tooLarge(b.limit)
		b.x.cancel(err)
		return 0, err
	}
	if err := b.x.makeRoom(b.read); err != nil {
		return 0, err
	}
	if n > 0 && b.stream {
		b.x.extendDeadline()
	}
	return n, err
}
