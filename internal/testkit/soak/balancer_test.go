//go:build linux

package soak

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A balancer is a round-robin proxy. While no replica is up, requests wait.
type balancer struct {
	url string

	mu       sync.Mutex
	changed  *sync.Cond
	replicas []*process
	requests int
	closed   bool
}

func newBalancer(t *testing.T) *balancer {
	b := &balancer{}
	b.changed = sync.NewCond(&b.mu)
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", b.next() },
		Transport: &http.Transport{MaxIdleConnsPerHost: 64},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick first event closes the request's body under the transport, which then drops the stream.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client has left
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	b.url = server.URL
	t.Cleanup(func() {
		b.update(func() { b.closed = true })
		server.Close()
	})
	return b
}

func (b *balancer) next() (host string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.replicas) == 0 {
		if b.closed {
			return ""
		}
		b.changed.Wait()
	}
	b.requests++
	return strings.TrimPrefix(b.replicas[b.requests%len(b.replicas)].url, "http://")
}

func (b *balancer) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.changed.Broadcast()
}

func (b *balancer) add(p *process) *process {
	b.update(func() { b.replicas = append(b.replicas, p) })
	return p
}

func (b *balancer) remove(p *process) {
	b.update(func() { b.replicas = slices.DeleteFunc(b.replicas, func(q *process) bool { return q == p }) })
}

// kill takes a replica out first, since its port may go to another program.
func (b *balancer) kill(p *process) {
	b.remove(p)
	p.kill()
}
