package frontdoor

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/app/conversation"
)

const (
	headerSession = "Mcp-Session-Id"
	headerVersion = "Mcp-Protocol-Version"
)

// Handler serves Streamable HTTP and keeps nothing between requests, so that any replica can answer.
// The caller guards it and limits its requests' size. The server is built by the first request.
//
// From protocol version 2026-07-28, a client cancels a call by closing its connection. Before, it sends a
// notification, and a connection that drops leaves the turn running.
func (d *Door) Handler() http.Handler {
	return &httpDoor{sdk: sync.OnceValue(func() http.Handler {
		server := d.Server()
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true, PropagateRequestCancellation: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
		})
	})}
}

type httpDoor struct {
	sdk   func() http.Handler
	calls sync.Map // the *context.CancelFunc of each running call, by callKey
}

// A callKey names a call among those of all clients. The session id has no other use.
type callKey struct{ user, session, id string }

func (h *httpDoor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "the request cannot be read: "+err.Error(), http.StatusBadRequest)
		return
	}
	limit, cancel := context.WithCancel(a2aserver.Lifetime(r))
	defer cancel()
	key := callKey{user: a2aserver.Caller(r.Header).User, session: r.Header.Get(headerSession)}
	switch method := gjson.GetBytes(body, "method").Str; {
	case r.Header.Get(headerVersion) >= multiRoundTrip:
	case method == "initialize":
		w.Header().Set(headerSession, rand.Text())
	case key.session == "": // its request ids could be another client's
	case method == "tools/call":
		key.id = gjson.GetBytes(body, "id").Raw
		h.calls.Store(key, &cancel)
		defer h.calls.CompareAndDelete(key, &cancel)
	case method == "notifications/cancelled":
		key.id = gjson.GetBytes(body, "params.requestId").Raw
		if running, ok := h.calls.Load(key); ok {
			(*running.(*context.CancelFunc))()
		}
	}
	r = r.WithContext(Until(conversation.WithSender(r.Context()), limit))
	r.Body = io.NopCloser(bytes.NewReader(body))
	h.sdk().ServeHTTP(w, r)
}
