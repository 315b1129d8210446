package playground_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// TestBrowserMishaps has testdata/mishaps.mjs slip, open more tabs, and break the model and the tools.
func TestBrowserMishaps(t *testing.T) {
	t.Parallel()
	actors := &mishaps{cast: cast{release: make(chan struct{})}}
	tools := testmcp.Serve(t, nil, actors.tools()...)
	actor := scripted.New(actors.play)

	mux := http.NewServeMux()
	mux.Handle("/release", actors.handler())
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		actor.ServeHTTP(holdingWriter{cachingWriter{w}, func() { actors.hold(r.Context()) }}, r)
	})
	mux.HandleFunc("/model/{fault}", func(_ http.ResponseWriter, r *http.Request) { actors.fault.Store(r.PathValue("fault")) })
	mux.HandleFunc("/tools/down", func(http.ResponseWriter, *http.Request) { tools.Close() })
	mux.HandleFunc("/tools/up", func(http.ResponseWriter, *http.Request) { rig.Must(t, tools.Start()) })
	mux.HandleFunc("/tools/calls", func(w http.ResponseWriter, _ *http.Request) { rig.Must(t, json.NewEncoder(w).Encode(tools.Calls())) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	browse(t, t.TempDir(), "mishaps.mjs", server.URL, tools.URL, "")
}

// A cachingWriter adds to a reply's usage the tokens written to a cache, as LiteLLM counts them.
type cachingWriter struct{ http.ResponseWriter }

func (w cachingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w cachingWriter) Write(chunk []byte) (int, error) {
	_, err := w.ResponseWriter.Write(bytes.Replace(chunk, []byte(`"usage":{`), []byte(`"usage":{"cache_creation_input_tokens":100,`), 1))
	return len(chunk), err
}

// mishaps is the cast with more lines, and a model that fails when it is told to.
type mishaps struct {
	cast
	fault atomic.Value
}

func (m *mishaps) play(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
	prompt, results := request.Prompt(), request.Results()
	switch fault := m.fault.Load(); {
	case fault == "down":
		panic(http.ErrAbortHandler)
	case fault == "throttled":
		return nil, &model.ProviderError{Status: http.StatusTooManyRequests, RetryAfter: 50 * time.Second}
	case fault == "locked", strings.HasPrefix(prompt, "doomed"):
		return nil, &model.ProviderError{Status: http.StatusUnauthorized, Message: "no such key"}
	}
	var reply *transcript.Reply
	switch step := stepsSoFar(request); {
	case prompt == "File one after another" && step == 0:
		reply = call("tickets", "request", "in turn")
	case prompt == "in turn" && step < 2:
		reply = call("create_ticket", "title", []string{"first", "second"}[step])
	case prompt == "Fail twice" && step < 2:
		reply = call("cluster", "request", []string{"doomed once", "doomed again"}[step])
	case prompt == "Warn, then ask" && step == 0:
		reply = call("tickets", "request", "Say nothing much")
	case prompt == "Ask one thing" && step == 0, prompt == "Warn, then ask" && step == 1:
		reply = scripted.Call("ask_user", `{"questions":[{"question":"Which cluster?"}]}`)
	case prompt == "Think, then file" && step == 0:
		m.hold(ctx)
		reply = call("tickets", "request", "later")
	case prompt == "Use the catalogue" && step == 0:
		reply = call("cluster", "request", "wrapped")
	case prompt == "wrapped" && step == 0:
		reply = scripted.Call("call_tool", `{"name":"list_pods","arguments":{}}`)
	case prompt == "wrapped":
		reply = scripted.Say("Listed.")
	case prompt == "Relay" && step == 0:
		reply = call("tickets", "request", "Speak slowly")
	case prompt == "Speak slowly":
		reply = scripted.Say("Tickets speaks, and " + holdWord + " ends.")
	case prompt == "Hand over" && len(results) == 0:
		reply = call("transfer_to_agent", "agent_name", "cluster")
	case prompt == "Hand over":
		reply = scripted.Say("Cluster here.")
	default:
		reply = m.reply(request)
	}
	reply.Usage = transcript.Usage{Input: 1000, CachedInput: 800, Output: 20}
	return reply, nil
}

// stepsSoFar counts the replies to the latest request.
func stepsSoFar(request *scripted.Request) (steps int) {
	for _, message := range request.Messages {
		switch {
		case message.User != nil:
			steps = 0
		case message.Reply != nil:
			steps++
		}
	}
	return steps
}
