package mcpclient

import (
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

// RoundTrip adds the session's headers and limits to a request of either HTTP transport, and turns a refusal into an error.
func (s *session) RoundTrip(original *http.Request) (*http.Response, error) {
	ctx := original.Context()
	x := exchangeOf(ctx)
	if x != nil && original.Method == http.MethodPost {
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
	s.cookies.keep(request, response)
	if x == nil {
		response.Body = s.lines(response.Body, nil)
		return response, nil
	}
	stream := strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	if stream || s.link.server.SSE {
		x.extendDeadline()
	}
	response.Body = &answerBody{ReadCloser: response.Body, x: x, stream: stream, limit: s.link.opts.MaxResult}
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
		header.Set(versionHeader, *version)
	}
	s.cookies.addTo(request)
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
