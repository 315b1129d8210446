package httpx

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/propagation"
)

// Client returns a client that follows only the redirects that keep a request whole.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case next.Method != via[0].Method:
			return fmt.Errorf("it redirects to %s, which loses the request: use that address", RedactURL(next.URL.String()))
		case len(via) >= 10:
			return errors.New("it redirects in a loop")
		}
		return nil
	}}
}

// SameOrigin reports whether two addresses have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && Port(a) == Port(b)
}

// Port returns the port of an address, or that of its scheme.
func Port(address *url.URL) string {
	if port := address.Port(); port != "" {
		return port
	} else if address.Scheme == "https" {
		return "443"
	}
	return "80"
}

// TrackSent returns a context for an HTTP request. sent is true from the moment the request has a connection.
// It is false again when net/http looks for another, which it does only for a request that was not delivered.
func TrackSent(ctx context.Context, sent *atomic.Bool) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { sent.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { sent.Store(true) },
	})
}

// Prepare adds the trace context to a request of our own, and applies the headers that net/http treats specially.
func Prepare(request *http.Request) {
	propagation.TraceContext{}.Inject(request.Context(), propagation.HeaderCarrier(request.Header))
	if host := request.Header.Get("Host"); host != "" && request.Response == nil {
		request.Host = host
	}
	// With either header, net/http would send the request again after a connection drops.
	if request.Header["Idempotency-Key"] != nil || request.Header["X-Idempotency-Key"] != nil {
		request.GetBody = nil
	}
}
