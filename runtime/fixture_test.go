package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(closingIdle{m})
}

type closingIdle struct{ *testing.M }

func (m closingIdle) Run() int {
	defer httpx.CloseIdle()
	return m.M.Run()
}

// A world is an agent with a scripted model, a real MCP server and a store. Each session() is a new process's view.
type world struct {
	t      testing.TB
	model  *scripted.Model
	mcp    *testmcp.Server
	dir    string
	store  snapshot.Store
	config *revision.Agent
	opts   runtime.Options
}

func newWorld(t testing.TB, m *scripted.Model, tools ...testmcp.Tool) *world {
	w := &world{t: t, model: m, dir: t.TempDir(), config: agentConfig("", "Be brief about {repo} and ${HOME}.")}
	w.store = snapshot.Dir(w.dir)
	w.opts.Models = func(*revision.Model) (model.Model, error) { return w.model, nil }
	if len(tools) > 0 {
		w.mcp = testmcp.Serve(t, nil, tools...)
		w.config.HTTPTools = []revision.MCPServer{{Params: revision.MCPParams{URL: w.mcp.URL}}}
	}
	return w
}

func agentConfig(name, instruction string) *revision.Agent {
	return &revision.Agent{
		Name: name, Description: "An agent.", Instruction: instruction, Stream: true,
		Model: &revision.Model{Type: revision.Ollama, Model: "scripted"},
	}
}

// addChild gives the agent a subagent with the same tools.
func (w *world) addChild(name string) *revision.Agent {
	child := agentConfig(name, "You are "+name+".")
	child.HTTPTools = append(child.HTTPTools, w.config.HTTPTools...)
	w.config.SubAgents = append(w.config.SubAgents, child)
	return child
}

func (w *world) revision() *revision.Revision {
	w.t.Helper()
	return must(revision.New("kagent", "helper", w.config, nil))
}

func (w *world) runtime() *runtime.Runtime {
	rt := runtime.New(w.store, &w.opts)
	w.t.Cleanup(rt.Close)
	return rt
}

var ref = runtime.Ref{Agent: "kagent/helper", ID: "s", User: "ada"}

func (w *world) session() *runtime.Session { return w.runtime().Session(ref) }

func say(text string) runtime.Input { return runtime.Input{Parts: transcript.Text(text)} }

func (w *world) try(s *runtime.Session, in runtime.Input) (*transcript.Turn, error) {
	return runtime.Collect(s.Turn(w.t.Context(), w.revision(), in))
}

// send runs a turn and checks the state in which it stops.
func (w *world) send(s *runtime.Session, in runtime.Input, want transcript.State) *transcript.Turn {
	w.t.Helper()
	turn, err := w.try(s, in)
	if err != nil {
		w.t.Fatal(err)
	}
	if turn.State() != want {
		w.t.Fatalf("the turn is %s, want %s: %+v", turn.State(), want, turn.Ended())
	}
	return turn
}

func (w *world) complete(s *runtime.Session, text string) *transcript.Turn {
	w.t.Helper()
	return w.send(s, say(text), transcript.Completed)
}

func (w *world) fail(s *runtime.Session, text string, reason transcript.Reason, mentions ...string) {
	w.t.Helper()
	ended := w.send(s, say(text), transcript.Failed).Ended()
	equal(w.t, ended.Reason, reason)
	contains(w.t, ended.Message, mentions...)
}

func (w *world) lastRequest() *scripted.Request {
	requests := w.model.Requests()
	return requests[len(requests)-1]
}

// ran returns the calls that reached the MCP server, as "tool arguments".
func (w *world) ran() string {
	var calls []string
	for _, call := range w.mcp.Calls() {
		calls = append(calls, call.Tool+" "+call.Arguments)
	}
	return strings.Join(calls, "; ")
}

// callsThenSays is a script that makes the given calls for each request, and then repeats their results.
func callsThenSays(name, arguments string, more ...string) scripted.Script {
	return func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if len(r.Results()) == 0 {
			return scripted.Call(name, arguments, more...), nil
		}
		return scripted.Say(outcomes(r.Results())), nil
	}
}

func outcomes(results []*transcript.Result) string {
	var texts []string
	for _, result := range results {
		texts = append(texts, fmt.Sprintf("%s: %.200s", result.Status, transcript.Join(result.Parts)))
	}
	return strings.Join(texts, " | ")
}

// byAgent routes requests by the subagent's path. The root's is "".
func byAgent(scripts map[string]scripted.Script) *scripted.Model {
	return scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		return scripts[r.Agent](ctx, r)
	})
}

func echoPrompt(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
	return scripted.Say("re: " + r.Prompt()), nil
}

// checkPairs fails unless each call in a request is followed by its result, and ids are distinct.
func checkPairs(t testing.TB, r *scripted.Request) {
	t.Helper()
	var due []transcript.Call
	seen := map[string]bool{}
	for _, message := range r.Messages {
		if result := message.Result; result != nil {
			if len(due) == 0 || due[0].ID != result.CallID || seen[result.CallID] {
				t.Errorf("result %s is out of place in\n%s", result.CallID, r.Text())
				return
			}
			due, seen[result.CallID] = due[1:], true
			continue
		}
		if len(due) > 0 {
			break
		}
		if message.Reply != nil {
			due = message.Reply.Calls
		}
	}
	if len(due) > 0 {
		t.Errorf("call %s has no result in\n%s", due[0].ID, r.Text())
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from %.2000q", want, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q should not be in %.2000q", bad, text)
		}
	}
}

func isError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}
