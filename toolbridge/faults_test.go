package toolbridge_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func TestOneBadServerAmongSeveral(t *testing.T) {
	for fault, cause := range map[string]string{"down": "refused", "hangs": "not answered", "forbids": "HTTP 403 Forbidden: bad key [redacted] [redacted]"} {
		t.Run(fault, func(t *testing.T) {
			healed := make(chan struct{})
			bad := testmcp.Serve(t, on("initialize", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				select {
				case <-healed:
				default:
					if fault == "forbids" {
						http.Error(w, "bad key "+r.Header.Get("X-Key")+" "+r.URL.Query().Get("key"), http.StatusForbidden)
						return
					}
					<-healed
				}
				next.ServeHTTP(w, r)
			}), testmcp.Echo("late"))
			if fault == "down" {
				bad.Close()
			}
			broken := revision.MCPServer{Params: revision.MCPParams{
				URL: strings.Replace(bad.URL, "//", "//user:secret-1@", 1) + "?key=secret-2", Headers: map[string]string{"X-Key": "secret-3"},
			}}
			good := testmcp.Serve(t, nil, testmcp.Echo("echo"))
			f := setUp(t, toolbridge.Options{ConnectWait: 50 * time.Millisecond}, over(broken, entry(good.URL)))
			var offer toolbridge.Offer
			rig.Eventually(t, "the server and the list agree", func() bool {
				offer = f.offer()
				return len(offer.Tools) == 1 && strings.Contains(offer.Warnings[0], cause)
			})
			f.want("echo", "{}", ok, "{}")
			if !strings.Contains(offer.Notes[0], bad.URL) || !strings.Contains(offer.Warnings[0], bad.URL) || strings.Contains(fmt.Sprint(offer), "secret") {
				t.Errorf("notes %q, warnings %q", offer.Notes, offer.Warnings)
			}
			close(healed)
			if fault == "down" {
				if err := bad.Start(); err != nil {
					t.Fatal(err)
				}
			}
			f.awaitNames("late echo")
			if offer := f.offer(); offer.Notes != nil || offer.Warnings != nil {
				t.Errorf("after recovery: %+v", offer)
			}
		})
	}
}

func TestHangingServerIsWaitedForOnce(t *testing.T) {
	server := testmcp.Serve(t, on("initialize", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }))
	e := entry(server.URL)
	e.Params.Timeout = 0.15
	// ConnectWait is a minute here, so a turn that waited would see its own attempt fail and start no other.
	f := setUp(t, toolbridge.Options{}, over(e))
	if warnings := f.offer().Warnings; !strings.Contains(warnings[0], "no answer in time (150ms)") {
		t.Fatalf("warnings %q", warnings)
	}
	const turns = 50
	for range turns {
		f.offer()
	}
	if attempts := count(server, "initialize"); attempts >= turns {
		t.Errorf("%d turns waited for %d attempts", turns, attempts)
	}
}

func TestServerRestart(t *testing.T) {
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		server, agent := serve(testmcp.Echo("echo"))
		f := setUp(t, toolbridge.Options{}, agent)
		tool := f.tool("echo")
		server.Close()
		check(t, f.run(t.Context(), tool, "{}"), failed, "did not run on MCP server ops")
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		check(t, f.run(t.Context(), tool, "{}"), ok, "{}")
		if len(server.Calls()) != 1 {
			t.Errorf("calls: %v", server.Calls())
		}
	})
}

func TestRefusedCalls(t *testing.T) {
	const rpc = `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`
	for _, c := range []struct {
		code     int
		body     string
		times    int32
		want     transcript.Status
		sent     int
		sessions int
	}{
		{404, "", 1, ok, 2, 2},
		{404, fmt.Sprintf(rpc, -32001, "Not found"), 1, ok, 2, 2},
		{400, "Bad Request", 1, interrupted, 1, 2},
		{403, "user session expired", 1, interrupted, 1, 2},
		{401, "user session expired", 1, interrupted, 1, 2},
		{400, fmt.Sprintf(rpc, -32000, "The session's answer broke a policy"), 1, interrupted, 1, 2},
		{415, "", 1, failed, 1, 1},
		{400, fmt.Sprintf(rpc, -32000, "Bad Request: No valid session ID provided"), 1, ok, 2, 2},
		{401, "Unauthorized: Session not found", 1, ok, 2, 2}, // https://github.com/modelcontextprotocol/rust-sdk/issues/689
		{404, "", 2, failed, 2, 3},
		{400, fmt.Sprintf(rpc, -32602, "Invalid params"), 1, failed, 1, 1},
		{403, "not this tool", 1, interrupted, 1, 1},
		{429, "slow down", 1, interrupted, 1, 1},
		{502, "upstream reset", 1, interrupted, 1, 1},
		{500, "unknown session", 1, interrupted, 1, 2},
	} {
		t.Run(fmt.Sprint(c.code, " ", c.body), func(t *testing.T) {
			var seen atomic.Int32
			server := testmcp.Serve(t, on("tools/call", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if seen.Add(1) <= c.times {
					http.Error(w, c.body, c.code)
				} else {
					next.ServeHTTP(w, r)
				}
			}), testmcp.Echo("echo"))
			f := setUp(t, toolbridge.Options{}, over(entry(server.URL)))
			f.want("echo", "{}", c.want, "")
			sent := count(server, "tools/call")
			f.want("echo", "{}", ok, "{}")
			if sessions := count(server, "initialize"); sent != c.sent || sessions != c.sessions {
				t.Errorf("sent %d times on %d sessions, want %d on %d", sent, sessions, c.sent, c.sessions)
			}
		})
	}
}

func TestLostAnswerIsNeverResent(t *testing.T) {
	for name, start := range map[string][2]string{
		"nothing": {}, "half a body": {"application/json", `{"jsonrpc":`}, "an open stream": {"text/event-stream", ": hello\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			slow, started, release := blocking("slow")
			var drop atomic.Bool
			server := testmcp.Serve(t, on("tools/call", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if !drop.Swap(false) {
					next.ServeHTTP(w, r)
					return
				}
				next.ServeHTTP(httptest.NewRecorder(), r)
				if start[0] != "" {
					w.Header().Set("Content-Type", start[0])
					_, _ = io.WriteString(w, start[1])
					w.(http.Flusher).Flush()
				}
				panic(http.ErrAbortHandler)
			}), testmcp.Echo("write"), slow)
			e := entry(server.URL)
			e.Params.Headers = map[string]string{"Idempotency-Key": "k"} // net/http takes it as leave to resend
			f := setUp(t, toolbridge.Options{}, over(e))
			neighbour := make(chan transcript.Result)
			go func() { neighbour <- f.call("slow", "{}") }()
			<-started
			f.want("write", "{}", ok, "{}") // it leaves a connection to reuse
			drop.Store(true)
			f.want("write", "{}", interrupted, "outcome is unknown")
			close(release)
			check(t, <-neighbour, ok, "released")
			if len(server.Calls()) != 3 {
				t.Errorf("calls: %v", server.Calls())
			}
		})
	}
}

func TestBrokenStreamIsResumedButNotResent(t *testing.T) {
	for want, text := range map[transcript.Status]string{ok: "resumed", interrupted: "outcome is unknown"} {
		id := make(chan string, 2)
		server := testmcp.Serve(t, &testmcp.Options{Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch method := testmcp.Method(r); {
				case method == "tools/call":
					id <- string(requestID(r))
					w.Header().Set("Content-Type", "text/event-stream")
					fmt.Fprint(w, "id: e1\nretry: 1\ndata:\n\n")
				case r.Header.Get("Last-Event-ID") != "e1":
					next.ServeHTTP(w, r)
				case want == ok:
					w.Header().Set("Content-Type", "text/event-stream")
					fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"resumed"}]}}`+"\n\n", <-id)
				default: // this 404 says nothing of whether the call ran
					http.Error(w, "session not found", http.StatusNotFound)
				}
			})
		}}, testmcp.Echo("write"))
		setUp(t, toolbridge.Options{}, over(entry(server.URL))).want("write", "{}", want, text)
		if count(server, "tools/call") != 1 {
			t.Errorf("sent %d times", count(server, "tools/call"))
		}
	}
}

func TestServerDiesInMidCall(t *testing.T) {
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		tool, started, release := blocking("slow")
		defer close(release)
		server, agent := serve(tool)
		restarted := make(chan error)
		go func() {
			<-started
			restarted <- server.Restart()
		}()
		setUp(t, toolbridge.Options{}, agent).want("slow", "{}", interrupted, "MCP server ops")
		if err := <-restarted; err != nil || len(server.Calls()) != 1 {
			t.Errorf("%v; calls: %v", err, server.Calls())
		}
	})
}

func TestCancelAndCloseEndACall(t *testing.T) {
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		tool, started, release := blocking("slow")
		defer close(release)
		_, agent := serve(tool)
		f := setUp(t, toolbridge.Options{}, agent)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan transcript.Result)
		go func() { result <- f.run(ctx, f.tool("slow"), "{}") }()
		running := <-started
		f.bridge.Disconnect() // it leaves a session in use alone
		cancel()
		check(t, <-result, transcript.StatusCanceled, "may have had an effect")
		if !strings.HasSuffix(t.Name(), "stateless") { // such a server cannot tell which request a notice is about
			<-running.Done()
		}

		go func() { result <- f.call("slow", "{}") }()
		<-started
		f.bridge.Close()
		check(t, <-result, interrupted, "shutting down")
		if offer := f.offer(); len(offer.Tools) != 0 {
			t.Errorf("a closed bridge offers %+v", offer)
		}
	})
}
