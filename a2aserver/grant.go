package a2aserver

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

var errGrantEnded = a2a.NewError(a2a.ErrUnauthenticated, "the request's token has been revoked or has expired")

// serveWhileGranted serves a request as if its client left when the grant ends: its context ends, and no more is read
// or written. The connection is then broken off. A 401 would tell the client that nothing was done, and to send it again.
func serveWhileGranted(next http.Handler, w http.ResponseWriter, r *http.Request, grant *Grant) {
	if grant.Lifetime == nil && grant.Deadline.IsZero() {
		next.ServeHTTP(w, r)
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	end := func() { cancel(errGrantEnded) }
	if grant.Lifetime != nil {
		defer context.AfterFunc(grant.Lifetime, end)()
	}
	if !grant.Deadline.IsZero() {
		defer time.AfterFunc(time.Until(grant.Deadline), end).Stop()
	}
	r = r.WithContext(ctx)
	r.Body = grantedBody{r.Body, grant}
	next.ServeHTTP(grantedWriter{w, grant}, r)
	if hasEnded(grant) {
		panic(http.ErrAbortHandler)
	}
}

func hasEnded(grant *Grant) bool {
	return grant.Lifetime != nil && grant.Lifetime.Err() != nil || !grant.Deadline.IsZero() && !time.Now().Before(grant.Deadline)
}

// A grantedBody keeps a request that was opened in time from saying too late what it wants.
type grantedBody struct {
	io.ReadCloser
	grant *Grant
}

func (b grantedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if hasEnded(b.grant) {
		return 0, errGrantEnded
	}
	return n, err
}

// A grantedWriter is for handlers whose work outlives their request's context.
type grantedWriter struct {
	http.ResponseWriter
	grant *Grant
}

func (w grantedWriter) Write(p []byte) (int, error) {
	if hasEnded(w.grant) {
		return 0, errGrantEnded
	}
	return w.ResponseWriter.Write(p)
}

func (w grantedWriter) Flush() {
	if !hasEnded(w.grant) {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write reports a failure
	}
}

func (w grantedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
