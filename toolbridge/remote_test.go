package toolbridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const hello = `{"request":"hello"}`

func withRemote(t *testing.T, url string) fixture {
	return setUp(t, toolbridge.Options{}, &revision.Agent{RemoteAgents: []revision.RemoteAgent{
		{Name: "helper", URL: url, Headers: map[string]string{"X-Key": "k"}}, {Name: "fresh", URL: url, IsolateSessions: true},
	}})
}

func TestRemoteAgentContextsAndHeaders(t *testing.T) {
	agent := &scripted.Agent{Run: func(_ context.Context, turn scripted.Turn) { turn.Answer(turn.ContextID) }}
	url := agent.Serve(t)
	contextOf := func(tool, id string, turn toolbridge.Turn) string {
		f := withRemote(t, url) // each call comes from a new process
		result := f.tool(tool).Run(t.Context(), &toolbridge.Call{Turn: &turn, ID: id, Arguments: []byte(hello)}).Result
		check(t, result, ok, result.RemoteSession)
		return result.RemoteSession
	}
	alice := toolbridge.Caller{User: "alice", Header: http.Header{"Authorization": {"Bearer t"}, "x-kagent-root-context-id": {"root"}}}
	first := contextOf("helper", "1", toolbridge.Turn{Session: "s1", Caller: alice})
	if again := contextOf("helper", "2", toolbridge.Turn{Session: "s1", Caller: alice}); again != first {
		t.Errorf("one session used %s and %s", first, again)
	}
	distinct := map[string]bool{
		first: true,
		contextOf("helper", "1", toolbridge.Turn{Session: "s\n2", Caller: alice}):                true,
		contextOf("helper", "1", toolbridge.Turn{Session: "s1", Thread: "child", Caller: alice}): true,
		contextOf("helper", "1", toolbridge.Turn{Session: "s1"}):                                 true,
		contextOf("fresh", "1", toolbridge.Turn{Session: "s1"}):                                  true,
		contextOf("fresh", "2", toolbridge.Turn{Session: "s1"}):                                  true,
	}
	if len(distinct) != 6 {
		t.Errorf("contexts %v", distinct)
	}
	for name, want := range map[string]string{
		"x-kagent-source": "agent", "x-kagent-parent-context-id": "s1", "x-kagent-root-context-id": "root", "x-user-id": "alice", "X-Key": "k", "Authorization": "",
	} {
		if got := agent.Headers()[0].Get(name); got != want {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
	if got := agent.Headers()[6].Get("x-kagent-root-context-id"); got != "s1" {
		t.Errorf("at the top of a chain the root is %q", got)
	}
}

func TestRemoteAgentAsksAcrossRestarts(t *testing.T) {
	approval := transcript.Request{ID: "a1", Call: transcript.Call{ID: "c1", Name: "delete_pod", Arguments: `{"pod":"web"}`}}
	question := transcript.Request{ID: "q1", Questions: []transcript.Question{{Question: "Which?", Choices: []string{"a", "b"}}}}
	for _, dialect := range []string{scripted.JSONRPC, scripted.REST, scripted.Legacy} {
		url := (&scripted.Agent{Dialect: dialect, Run: func(_ context.Context, turn scripted.Turn) {
			ask := func(request transcript.Request) {
				turn.Emit(a2a.NewStatusUpdateEvent(turn, a2a.TaskStateInputRequired, a2awire.Protobuf.Ask([]transcript.Request{request})))
			}
			switch decisions, _ := a2awire.ReadDecisions(turn.Message); {
			case decisions == nil:
				ask(approval)
			case decisions[0].ID == "a1" && decisions[0].Approved:
				ask(question)
			default:
				turn.Answer(fmt.Sprint(decisions[0].ID, decisions[0].Answers))
			}
		}}).Serve(t)
		step := func(answers ...toolbridge.Answer) (outcome toolbridge.Outcome) {
			f := withRemote(t, url)
			stored, _ := json.Marshal(f.tool("helper").Run(t.Context(), &toolbridge.Call{Turn: f.turn, ID: "1", Arguments: []byte(hello), Answers: answers}))
			if err := json.Unmarshal(stored, &outcome); err != nil {
				t.Fatal(err)
			}
			return outcome
		}
		first := step()
		if len(first.Ask) != 1 || first.Ask[0].Call.Arguments != approval.Call.Arguments || first.Ask[0].Remote.TaskID == "" {
			t.Fatalf("%s: %+v", dialect, first)
		}
		second := step(toolbridge.Answer{Request: first.Ask[0], Decision: transcript.Decision{ID: "a1", Approved: true}})
		if len(second.Ask) != 1 || len(second.Ask[0].Questions) != 1 || second.Ask[0].Remote.TaskID != first.Ask[0].Remote.TaskID {
			t.Fatalf("%s: %+v", dialect, second)
		}
		check(t, step(toolbridge.Answer{Request: second.Ask[0], Decision: transcript.Decision{ID: "q1", Answers: [][]string{{"b"}}}}).Result, ok, "q1[[b]]")
	}
}

func TestRemoteAgentFailures(t *testing.T) {
	var fault atomic.Value
	var runs atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	fault.Store("")
	f := withRemote(t, (&scripted.Agent{
		Run: func(ctx context.Context, turn scripted.Turn) {
			runs.Add(1)
			switch turn.Text() {
			case "fail":
				turn.Status(a2a.TaskStateFailed, "no model")
			case "vague":
				turn.Status(a2a.TaskStateInputRequired, "Which cluster?")
			case "slow":
				cancel()
				<-ctx.Done()
				close(stopped)
			default:
				turn.Answer("done")
			}
		},
		Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch fault.Swap("") {
				case "forbid":
					http.Error(w, "no entry", http.StatusForbidden)
				case "challenge":
					w.Header().Set("WWW-Authenticate", "Bearer")
					http.Error(w, "no token", http.StatusUnauthorized)
				case "drop":
					next.ServeHTTP(httptest.NewRecorder(), r)
					panic(http.ErrAbortHandler)
				default:
					next.ServeHTTP(w, r)
				}
			})
		},
	}).Serve(t))
	f.want("helper", `{"request":" "}`, failed, `"request" must be`)
	f.want("helper", `{"request":"fail"}`, failed, "remote agent helper ended in the state failed: no model")
	f.want("helper", `{"request":"vague"}`, ok, "Which cluster?")
	fault.Store("forbid")
	f.want("helper", hello, interrupted, "may have run, but then: HTTP 403 Forbidden: no entry")
	fault.Store("challenge")
	f.want("helper", hello, failed, "did not run on remote agent helper: HTTP 401 Unauthorized: no token")
	fault.Store("drop")
	f.want("helper", hello, interrupted, "outcome is unknown")
	f.want("helper", hello, ok, "done")
	check(t, f.run(ctx, f.tool("helper"), `{"request":"slow"}`), transcript.StatusCanceled, "")
	<-stopped
	if runs.Load() != 5 {
		t.Errorf("%d runs, want 5", runs.Load())
	}
}

func TestRemoteAgentTimeout(t *testing.T) {
	agent := &scripted.Agent{Run: func(ctx context.Context, _ scripted.Turn) { <-ctx.Done() }}
	f := setUp(t, toolbridge.Options{}, &revision.Agent{RemoteAgents: []revision.RemoteAgent{{Name: "helper", URL: agent.Serve(t), Timeout: 0.2}}})
	if got := f.call("helper", hello); got.Status == ok || !strings.Contains(got.Parts[0].Text, "no answer in time (200ms)") {
		t.Errorf("got %+v", got)
	}
}

func TestAskUser(t *testing.T) {
	f := setUp(t, toolbridge.Options{}, over())
	f.wantNames("")
	f.box = f.bridge.Toolbox(&revision.Agent{})
	for _, arguments := range []string{`{}`, `{"questions":[{}]}`, `{"questions":"why?"}`} {
		f.want("ask_user", arguments, failed, "ask_user: ")
	}
	call := &toolbridge.Call{Turn: f.turn, Arguments: []byte(`{"questions":[{"question":"Which?","choices":["a","b"],"multiple":true},{"question":"Why?"}]}`)}
	asked := f.tool("ask_user").Run(t.Context(), call).Ask
	if len(asked) != 1 || len(asked[0].Questions) != 2 || !asked[0].Questions[0].Multiple {
		t.Fatalf("asked %+v", asked)
	}
	call.Answers = []toolbridge.Answer{{Request: asked[0], Decision: transcript.Decision{Answers: [][]string{{"a", "b"}, nil}}}}
	check(t, f.tool("ask_user").Run(t.Context(), call).Result, ok, `[{"question":"Which?","answer":["a","b"]},{"question":"Why?","answer":[]}]`)
}
