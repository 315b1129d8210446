package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

const bucketLatency = 20 * time.Millisecond

// A bucket is MinIO behind a proxy that can slow requests down, and that notes when each began and ended.
// Both start on first use.
type bucket struct {
	scratch string
	stop    func()
	server  *rig.S3Server
	proxy   *httptest.Server
	slow    atomic.Bool

	mu       sync.Mutex
	requests []request // in the order of their ends
}

type request struct{ began, ended time.Time }

// env leads a process through the proxy to a prefix of the bucket.
func (b *bucket) env(prefix string) ([]string, error) {
	if b.proxy == nil {
		if err := b.start(); err != nil {
			return nil, err
		}
	}
	return append(b.server.Env(), "AWS_ENDPOINT_URL="+b.proxy.URL, "BRIDLE_STORE="+b.server.Location(prefix)), nil
}

func (b *bucket) start() (err error) {
	b.server, b.stop, err = rig.StartS3(b.scratch)
	if err != nil {
		return err
	}
	target, err := url.Parse(b.server.URL)
	if err != nil {
		return err
	}
	forward := httputil.NewSingleHostReverseProxy(target) // It keeps the Host header, which is signed.
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	forward.ErrorLog = log.New(io.Discard, "", 0) // A killed process leaves requests behind.
	// A request ends with its response's headers, since a client may act on those before the handler has returned.
	forward.ModifyResponse = func(response *http.Response) error {
		if began, timed := response.Request.Context().Value(b).(time.Time); timed {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requests = append(b.requests, request{began, time.Now()})
		}
		return nil
	}
	b.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.slow.Load() {
			r = r.WithContext(context.WithValue(r.Context(), b, time.Now()))
			time.Sleep(bucketLatency)
		}
		forward.ServeHTTP(w, r)
	}))
	return nil
}

func (b *bucket) close() {
	if b.proxy != nil {
		b.proxy.Close()
		b.stop()
	}
}

// slowDown adds the latency until the function that it returns is called.
func (b *bucket) slowDown() (restore func()) {
	b.slow.Store(true)
	return func() { b.slow.Store(false) }
}

// trips returns the longest chain of requests in a stretch of time in which each began after the one before had ended.
// It can only overstate what a process waited for, as when a pack is written in the background.
func (b *bucket) trips(from, to time.Time) (count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.requests {
		if !r.began.Before(from) && !r.ended.After(to) {
			count, from = count+1, r.ended
		}
	}
	return count
}
