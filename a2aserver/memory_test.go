package a2aserver_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// The tests of internal/testkit/soak measure what the binary holds.

func TestATurnHoldsItsUsersShareOfMemory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(a2aserver.Options{MemoryBudget: 4 << 20})
	large := func(prompt string) *a2a.Message {
		message := text("", prompt)
		message.Metadata = map[string]any{"padding": strings.Repeat("x", 200<<10)}
		return message
	}
	c := s.client()
	held := c.start(large("stall"))
	<-w.held
	response, body := s.exchange("POST", "/", legacyText(strings.Repeat("x", 200<<10)))
	rig.Equal(t, "status and Retry-After", fmt.Sprint(response.StatusCode, response.Header["Retry-After"]), "429 [5]")
	rig.Contains(t, body, "all the memory that one user may")
	rig.Contains(t, fmt.Sprint(errorOf(s.dial("gRPC", "").send(large("say no")))), "all the memory that one user may")
	wantAnswer(t, rig.Value(c.send(text("", "say small"))), "small")
	wantAnswer(t, rig.Value(c.as("bob").send(large("say mine"))), "mine")
	rig.Value(c.cancel(held.ID))
	wantAnswer(t, rig.Value(c.send(large("say again"))), "again")
}

// It measures the heap, so it runs alone.
func TestARequestKeepsNoBodyThatHasBeenRead(t *testing.T) {
	const size = 8 << 20
	heapInUse := func() int {
		goruntime.GC()
		var stats goruntime.MemStats
		goruntime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	s := newWorld(t).serve(a2aserver.Options{})
	s.Handle("/read", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before := heapInUse()
		read, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, read == size, before-heapInUse() > size/2, r.Body.Close())
	}))
	body := strings.Repeat("x", size)
	_, answer := s.request("POST", "/read", body)
	goruntime.KeepAlive(body)
	rig.Equal(t, "read whole, freed, closed", answer, "true true <nil>")
}

func TestAClientThatDoesNotReadIsCutOff(t *testing.T) {
	t.Parallel()
	for _, http2 := range []bool{false, true} {
		s := newWorld(t).serve(a2aserver.Options{WriteTimeout: 50 * time.Millisecond})
		failed := make(chan error)
		s.Handle("/endless", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			var err error
			for err == nil {
				_, err = io.WriteString(w, strings.Repeat("x", 64<<10))
			}
			failed <- err
		}))
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetHTTP1(!http2)
		transport.Protocols.SetUnencryptedHTTP2(http2)
		response := rig.Value((&http.Client{Transport: transport}).Get(s.url + "/endless"))
		select {
		case <-failed:
		case <-time.After(time.Minute):
			t.Fatal("the write has no deadline")
		}
		response.Body.Close()
		transport.CloseIdleConnections()
	}
}

func TestAQuietStreamHasNoDeadline(t *testing.T) {
	t.Parallel()
	const timeout = 500 * time.Millisecond
	w := newWorld(t)
	c := w.serve(a2aserver.Options{WriteTimeout: timeout}).dial("gRPC", "")
	time.AfterFunc(3*timeout, w.release)
	wantAnswer(t, fold(c.stream(text("", "stall")), nil), "Half and half.")
}

func TestACompressedRequestCountsAsWhatItHolds(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{MaxRequestBytes: 1 << 20})
	c := client{ctx: t.Context(), Client: rig.Value(a2aclient.NewFromEndpoints(t.Context(), []*a2a.AgentInterface{a2a.NewAgentInterface(s.addr, a2a.TransportProtocolGRPC)},
		a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))))}
	t.Cleanup(func() { _ = c.Destroy() })
	wantAnswer(t, rig.Value(c.send(text("", "say hello"))), "hello")
	rig.Contains(t, fmt.Sprint(errorOf(c.send(text("", strings.Repeat("x", 2<<20))))), "limit of 1048576 bytes")
	nulls := a2a.NewDataPart(map[string]any{"items": make([]any, a2awire.MaxValues)})
	rig.Contains(t, fmt.Sprint(errorOf(c.send(a2a.NewMessage(a2a.MessageRoleUser, nulls)))), "100000 values")
}

// serveOnce returns when the server's handler has, which a client over the network cannot know.
func serveOnce(ctx context.Context, s *server, body string) {
	s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, "POST", s.url+"/", strings.NewReader(body)))
}

func TestAWaitingMessageEndsWithItsRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(a2aserver.Options{})
	c := s.client()
	c.start(text("busy", "stall"))
	<-w.held
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		ctx, leave := context.WithTimeout(t.Context(), 50*time.Millisecond)
		serveOnce(ctx, s, rpc(method, `{"message":{"contextId":"busy","parts":[{"text":"too late"}]}}`))
		leave()
	}
	w.release()
	wantAnswer(t, rig.Value(c.send(text("busy", "next"))), "You said stall, next")
}
