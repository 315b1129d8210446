package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// twoClusters has the servers staging and prod, each with a gated wipe. Its session waits to wipe staging, while prod is down.
func twoClusters(t *testing.T, store func(snapshot.Store) snapshot.Store) (w *world, staging, prod *testmcp.Server, asked *transcript.Turn) {
	w = newWorld(t, scripted.New(callsThenSays("wipe", `{}`)))
	w.store = store(w.store)
	staging, prod = testmcp.Serve(t, nil, testmcp.Echo("wipe")), testmcp.Serve(t, nil, testmcp.Echo("wipe"))
	w.config.HTTPTools = []revision.MCPServer{gatedServer("staging", staging), gatedServer("prod", prod)}
	prod.Close()
	asked = w.send(w.session(), say("wipe it"), transcript.Waiting)
	isError(t, prod.Restart(), nil)
	return w, staging, prod, asked
}

func gatedServer(name string, server *testmcp.Server) revision.MCPServer {
	params := revision.MCPParams{URL: server.URL, Headers: map[string]string{"X-Api-Key": "the-first-key", "X-Cluster": "east"}}
	return revision.MCPServer{Name: name, Params: params, Approval: revision.Approval{All: true}}
}

func asItIs(store snapshot.Store) snapshot.Store { return store }

func TestApprovalBindsTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		change func(entry *revision.MCPServer, staging, prod *testmcp.Server)
		runs   int
	}{
		"both are up":   {func(*revision.MCPServer, *testmcp.Server, *testmcp.Server) {}, 1},
		"a rotated key": {func(e *revision.MCPServer, _, _ *testmcp.Server) { e.Params.Headers["X-Api-Key"] = "the-second-key" }, 1},
		"it is down":    {func(_ *revision.MCPServer, staging, _ *testmcp.Server) { staging.Close() }, 0},
		"it has moved":  {func(e *revision.MCPServer, _, prod *testmcp.Server) { e.Params.URL = prod.URL }, 0},
		"a new route":   {func(e *revision.MCPServer, _, _ *testmcp.Server) { e.Params.Headers["X-Cluster"] = "west" }, 0},
		"revoked":       {func(e *revision.MCPServer, _, _ *testmcp.Server) { e.Tools = []string{"read"} }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w, staging, prod, asked := twoClusters(t, asItIs)
			equal(t, asked.Asked().Requests[0].Tool(), "wipe on staging")
			c.change(&w.config.HTTPTools[0], staging, prod)
			answer := w.send(w.session(), approveAll(asked), transcript.Completed).Answer()
			equal(t, len(staging.Calls()), c.runs)
			equal(t, len(prod.Calls()), 0)
			equal(t, strings.Contains(answer, "not run: the answer was given for wipe on staging"), c.runs == 0)
		})
	}
}

// An unbindingStore writes its first request as releases did that knew no servers and no bindings.
type unbindingStore struct {
	snapshot.Store
	done *atomic.Bool
}

func unbinding(store snapshot.Store) snapshot.Store { return unbindingStore{store, new(atomic.Bool)} }

func (s unbindingStore) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	if last := len(records) - 1; bytes.HasPrefix(records[last], []byte("asked ")) && !s.done.Swap(true) {
		records[last] = regexp.MustCompile(`,"(server|binding)":"[^"]*"`).ReplaceAll(records[last], nil)
	}
	return s.Store.Append(ctx, key, after, records)
}

func TestApprovalStoredWithoutABinding(t *testing.T) {
	w, staging, prod, asked := twoClusters(t, unbinding)
	staging.Close()
	asked = w.send(w.session(), approveAll(asked), transcript.Waiting)
	equal(t, asked.Asked().Requests[0].Tool(), "wipe on prod")
	equal(t, len(prod.Calls()), 0)

	w = gatedWorld(t, scripted.New(callsThenSays("write", `{}`)))
	w.store = unbinding(w.store)
	asked = w.send(w.session(), say("go"), transcript.Waiting)
	w.config.Instruction = "An edit that moves no server."
	w.send(w.session(), approveAll(asked), transcript.Completed)
	equal(t, w.ran(), "write {}")
}

// slowServer returns a server with a gated wipe, which calls hook before it handles a request.
func slowServer(t *testing.T, w *world, hook func(method string)) {
	w.mcp = testmcp.Serve(t, &testmcp.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			hook(testmcp.Method(r))
			next.ServeHTTP(rw, r)
		})
	}}, testmcp.Echo("wipe"))
	w.config.HTTPTools = []revision.MCPServer{gatedServer("staging", w.mcp)}
}

func TestApprovedCallWaitsForASlowList(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("wipe", `{}`)))
	slowServer(t, w, func(method string) {
		if method == "tools/list" {
			time.Sleep(100 * time.Millisecond)
		}
	})
	asked := w.send(w.session(), say("go"), transcript.Waiting)
	impatient := toolbridge.New(&toolbridge.Options{ConnectWait: time.Millisecond})
	defer impatient.Close()
	w.opts.Tools = impatient.Toolbox
	equal(t, w.send(w.session(), approveAll(asked), transcript.Completed).Answer(), "ok: {}")
}

func TestNoCallStartsAfterASlowHandshake(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("wipe", `{}`)))
	var cancel atomic.Pointer[func()]
	slowServer(t, w, func(string) {
		if cancel := cancel.Swap(nil); cancel != nil {
			(*cancel)()
		}
	})
	bridge := toolbridge.New(nil)
	defer bridge.Close()
	w.opts.Tools = bridge.Toolbox
	asked, other := w.send(w.session(), say("go"), transcript.Waiting), w.session()
	bridge.Disconnect() // the list is kept, so the next handshake is the call's own
	decided := make(chan struct{})
	cancel.Store(new(func() {
		<-decided
		_, err := other.Cancel(t.Context(), asked.Started().TaskID)
		isError(t, err, nil)
		time.Sleep(1100 * time.Millisecond)
	}))
	var last *transcript.Entry
	for event, err := range w.session().Turn(t.Context(), w.revision(), approveAll(asked)) {
		isError(t, err, nil)
		last = event.Entry
		if last != nil && last.Decided != nil {
			close(decided)
		}
	}
	equal(t, last.Ended.State, transcript.Canceled)
	equal(t, w.ran(), "")
}

// A countingBox has a gated wipe that counts its runs.
type countingBox struct{ runs atomic.Int64 }

func (*countingBox) Warm(toolbridge.Caller) {}

func (b *countingBox) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	run := func(context.Context, *toolbridge.Call) toolbridge.Outcome {
		return toolbridge.Text(fmt.Sprint(b.runs.Add(1)))
	}
	return toolbridge.Offer{Tools: []*toolbridge.Tool{{Spec: &transcript.ToolSpec{Name: "wipe"}, NeedsApproval: true, Run: run}}}
}

func TestCallStartsOnlySoonAfterACommit(t *testing.T) {
	for name, c := range map[string]struct {
		// delays is how late the answers to the commits come, from the decision on.
		delays     []time.Duration
		canceled   bool
		state      transcript.State
		runs       int64
		heartbeats int
	}{
		"a quick store":             {state: transcript.Completed, runs: 1},
		"a slow store":              {delays: []time.Duration{2 * time.Second, 2 * time.Second}, state: transcript.Completed, runs: 1, heartbeats: 1},
		"canceled":                  {delays: []time.Duration{3 * time.Second}, canceled: true, state: transcript.Canceled},
		"canceled when long silent": {delays: []time.Duration{23 * time.Second}, canceled: true, state: transcript.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, box := newWorld(t, scripted.New(callsThenSays("wipe", `{}`))), &countingBox{}
				w.store, w.opts.Tools = snapshot.Memory(), func(*revision.Agent) toolbridge.Toolbox { return box }
				asked, other := w.send(w.session(), say("go"), transcript.Waiting), w.session()
				var commits atomic.Int64
				w.store = lateStore{w.store, func() {
					if n := int(commits.Add(1)); n <= len(c.delays) {
						time.Sleep(c.delays[n-1])
					}
					if c.canceled {
						_, _ = other.Cancel(t.Context(), asked.Started().TaskID) // the state tells how it went
					}
				}}
				turn := w.send(w.session(), approveAll(asked), c.state)
				equal(t, box.runs.Load(), c.runs)
				if c.state == transcript.Completed {
					equal(t, len(slices.DeleteFunc(turn.Entries, func(e *transcript.Entry) bool { return e.Beat == nil })), c.heartbeats)
				}
			})
		})
	}
}

// A lateStore calls a function between a commit and its answer.
type lateStore struct {
	snapshot.Store
	landed func()
}

func (s lateStore) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	defer s.landed()
	return s.Store.Append(ctx, key, after, records)
}

func TestSessionGetsTheStricterOfTwoRevisions(t *testing.T) {
	w := newWorld(t, scripted.New(followOrders), testmcp.Echo("a"), testmcp.Echo("b"), testmcp.Echo("c"), testmcp.Echo("d"))
	w.config.HTTPTools[0].Tools, w.config.HTTPTools[0].Approval.Tools = []string{"a", "b", "c"}, []string{"a"}
	w.config.RemoteAgents = []revision.RemoteAgent{{Name: "far", URL: w.mcp.URL}}
	w.addChild("old")
	w.complete(w.session(), "hello")
	prompt := w.lastRequest().System

	moved := testmcp.Serve(t, nil, testmcp.Echo("a"), testmcp.Echo("b"), testmcp.Echo("c"), testmcp.Echo("d"))
	w.config = agentConfig("", "Another prompt.")
	w.config.BuiltinTools.DisableAskUser = true
	w.config.HTTPTools = []revision.MCPServer{{
		Params: revision.MCPParams{URL: moved.URL}, Tools: []string{"a", "b", "d"}, Approval: revision.Approval{Tools: []string{"b"}},
	}}
	w.addChild("new")
	asked := w.send(w.session(), say("a {} && b {} && c {} && d {}"), transcript.Waiting)
	equal(t, strings.Join(w.lastRequest().ToolNames(), " "), "a b read_tool_result")
	equal(t, w.lastRequest().System, prompt)
	equal(t, len(asked.Asked().Requests), 2)
	w.send(w.session(), approveAll(asked), transcript.Completed)
	equal(t, len(moved.Calls()), 2)
	equal(t, w.ran(), "")
}

func TestSubagentTakenAwayWhileItWaits(t *testing.T) {
	w := newDesk(t)
	w.addChild("clerk")
	asked := w.send(w.session(), say(`clerk {"request":"wipe {}"}`), transcript.Waiting)
	children := w.config.SubAgents
	w.config.SubAgents = nil
	w.send(w.session(), approveAll(asked), transcript.Completed)
	equal(t, w.ran(), "")
	w.config.SubAgents = children
	w.complete(w.session(), `clerk {"request":"hello"}`)
	for _, request := range w.model.Requests() {
		checkPairs(t, request)
	}
}

func TestUpgrade(t *testing.T) {
	w := newDesk(t)
	asked := w.send(w.session(), say("wipe {}"), transcript.Waiting)
	first := w.revision()
	w.config.Instruction, w.config.Model.Model = "The new prompt.", "successor"
	_, err := w.session().Upgrade(t.Context(), w.revision())
	isError(t, err, runtime.ErrWaiting)

	working := w.model
	w.model = scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return nil, errors.New("no such model")
	})
	ended := w.send(w.session(), approveAll(asked), transcript.Failed).Ended()
	contains(t, ended.Message, "no such model", "bridle session upgrade")

	equal(t, must(w.session().Upgrade(t.Context(), w.revision())), true)
	equal(t, must(w.session().Upgrade(t.Context(), w.revision())), false)
	w.config.Instruction = "The newest prompt."
	equal(t, must(w.session().Upgrade(t.Context(), w.revision())), true)
	equal(t, must(w.session().Info(t.Context())).Turns, 1)
	w.model = working
	w.complete(w.session(), "hello")
	equal(t, w.lastRequest().System, "The newest prompt.")
	equal(t, must(must(w.session().Fork(t.Context(), 1, nil)).Info(t.Context())).Revision, first.Digest)
}

// A bloblessStore loses every blob.
type bloblessStore struct{ snapshot.Store }

func (bloblessStore) PutBlob(context.Context, string, []byte) error { return nil }

func TestRepinNeedsNoBlob(t *testing.T) {
	w := newDesk(t)
	w.store, w.opts.Repin = bloblessStore{w.store}, true
	asked := w.send(w.session(), say(">billing ;; wipe {}"), transcript.Waiting)
	w.config.SubAgents[0].Instruction = "The new prompt."
	w.send(w.session(), approveAll(asked), transcript.Completed)
	w.complete(w.session(), "hello")
	equal(t, w.lastRequest().System+w.ran(), "The new prompt.wipe {}")
}

func TestExpireSparesOtherAgents(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	rt := w.runtime()
	other := rt.Session(runtime.Ref{Agent: "kagent/other", ID: "s"})
	w.complete(other, "hello")
	w.complete(rt.Session(ref), "hello")
	equal(t, must(rt.Expire(t.Context(), -time.Hour, ref.Agent)), 1)
	equal(t, must(other.Info(t.Context())).Turns, 1)
}

func TestEditDuringATurn(t *testing.T) {
	var edited atomic.Pointer[revision.Revision]
	w := newWorld(t, scripted.New(followOrders), testmcp.Echo("kept"), testmcp.Echo("gated"), testmcp.Echo("revoked"))
	w.opts.Current = func(*revision.Revision) *revision.Revision { return edited.Load() }
	begun := w.revision()
	w.config.HTTPTools[0].Tools, w.config.HTTPTools[0].Approval.Tools = []string{"kept", "gated"}, []string{"gated"}
	edited.Store(w.revision())
	asked := must(runtime.Collect(w.session().Turn(t.Context(), begun, say("revoked {} ;; kept {} ;; gated {}"))))
	equal(t, w.ran(), "kept {}")
	w.send(w.session(), approveAll(asked), transcript.Completed)
	equal(t, w.ran(), "kept {}; gated {}")

	edited.Store(nil)
	w.complete(w.session(), "kept {}")
	contains(t, outcomes(w.lastRequest().Results()), "changed during this turn")
}
