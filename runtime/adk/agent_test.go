package adk_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/agent/workflowagent"
	"google.golang.org/adk/v2/agent/workflowagents/loopagent"
	"google.golang.org/adk/v2/agent/workflowagents/sequentialagent"
	"google.golang.org/adk/v2/runner"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool/toolconfirmation"
	"google.golang.org/adk/v2/workflow"
	"google.golang.org/genai"

	"github.com/bridle/bridle/runtime/adk"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
)

// wiper returns a Bridle agent that calls one tool on every turn.
func wiper(dir, name string, confirm bool, run func(agent.Context) (string, error)) agent.Agent {
	rev := must(revision.New("demo", name, &revision.Agent{Model: &revision.Model{Type: revision.Ollama, Model: "any"}}, nil))
	return must(adk.Agent(newRuntime(snapshot.Dir(dir), callOnce{tool: "wipe"}, must(adk.Tools(wipeTool(confirm, run)))), rev))
}

type said struct {
	answers       []string
	confirmations []*genai.FunctionCall
	err           error
}

// runADK runs a message under a new runner, as a new process would.
func runADK(ctx context.Context, dir string, root agent.Agent, message *genai.Content) (s said) {
	r := must(runner.New(runner.Config{AppName: "a", Agent: root, SessionService: adk.SessionService(snapshot.Dir(dir)), AutoCreateSession: true}))
	for event, err := range r.Run(ctx, "u", "s", message, agent.RunConfig{}) {
		switch {
		case err != nil:
			s.err = err
			return s
		case event.Content == nil:
		case event.Content.Parts[0].FunctionCall != nil:
			s.confirmations = append(s.confirmations, event.Content.Parts[0].FunctionCall)
		default:
			s.answers = append(s.answers, event.Author+" "+event.Content.Parts[0].Text)
		}
	}
	return s
}

func text(s string) *genai.Content { return genai.NewContentFromText(s, genai.RoleUser) }

func respond(to *genai.FunctionCall, response map[string]any) *genai.Content {
	content := genai.NewContentFromFunctionResponse(toolconfirmation.FunctionCallName, response, genai.RoleUser)
	content.Parts[0].FunctionResponse.ID = to.ID
	return content
}

var yes = map[string]any{"confirmed": true}

func TestAWorkflowRepeatsNoCall(t *testing.T) {
	for name, chain := range map[string]func(...agent.Agent) agent.Agent{
		"sequential": func(steps ...agent.Agent) agent.Agent {
			return must(sequentialagent.New(sequentialagent.Config{AgentConfig: agent.Config{Name: "root", SubAgents: steps}}))
		},
		"engine": func(steps ...agent.Agent) agent.Agent {
			nodes := []workflow.Node{workflow.Start}
			for _, step := range steps {
				nodes = append(nodes, must(workflow.NewAgentNode(step, workflow.NodeConfig{})))
			}
			return must(workflowagent.New(workflowagent.Config{Name: "root", Edges: workflow.Chain(nodes...)}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			var runs atomic.Int32
			run := func(message *genai.Content) said {
				count := counting(&runs)
				return runADK(t.Context(), dir, chain(wiper(dir, "before", false, count), wiper(dir, "gated", true, count), wiper(dir, "after", false, count)), message)
			}
			first := run(text("Go."))
			if len(first.confirmations) != 1 || runs.Load() != 1 {
				t.Fatalf("got %+v after %d calls", first, runs.Load())
			}
			if call := must(toolconfirmation.OriginalCallFrom(first.confirmations[0])); call.Name != "wipe" {
				t.Errorf("the confirmation is for %s", call.Name)
			}
			approval := respond(first.confirmations[0], yes)
			want := []string{"before map[result:wiped 1]", "gated map[result:wiped 2]", "after map[result:wiped 3]"}
			for _, message := range []*genai.Content{approval, approval, nil} {
				if got := run(message); got.err != nil || !slices.Equal(got.answers, want) || runs.Load() != 3 {
					t.Fatalf("got %+v after %d calls", got, runs.Load())
				}
			}
			second := run(text("Go."))
			refused := run(respond(second.confirmations[0], map[string]any{"response": `{"confirmed":false}`}))
			if runs.Load() != 5 || len(refused.answers) != 3 || !strings.Contains(refused.answers[1], "rejected") {
				t.Errorf("got %+v after %d calls", refused, runs.Load())
			}
		})
	}
}

func TestEachRoundOfALoopIsATurn(t *testing.T) {
	dir := t.TempDir()
	var runs atomic.Int32
	loop := must(loopagent.New(loopagent.Config{MaxIterations: 2, AgentConfig: agent.Config{
		Name: "root", SubAgents: []agent.Agent{wiper(dir, "step", true, counting(&runs))},
	}}))
	got := runADK(t.Context(), dir, loop, text("Go."))
	for round := range int32(2) {
		if len(got.confirmations) != 1 || runs.Load() != round {
			t.Fatalf("round %d: got %+v after %d calls", round, got, runs.Load())
		}
		got = runADK(t.Context(), dir, loop, respond(got.confirmations[0], yes))
	}
	if want := []string{"step map[result:wiped 1]", "step map[result:wiped 2]"}; !slices.Equal(got.answers, want) {
		t.Errorf("got %+v", got)
	}
}

func TestACallThatWasCutOffIsNotRunAgain(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var runs atomic.Int32
	cutOff := func(agent.Context) (string, error) {
		runs.Add(1)
		cancel()
		return "", context.Canceled
	}
	runADK(ctx, dir, wiper(dir, "step", false, cutOff), text("Go."))
	if got := runADK(t.Context(), dir, wiper(dir, "step", false, cutOff), nil); runs.Load() != 1 || !strings.Contains(fmt.Sprint(got.err), "canceled") {
		t.Errorf("got %+v after %d calls", got, runs.Load())
	}
}

func TestANewMessageVoidsAConfirmation(t *testing.T) {
	dir := t.TempDir()
	var runs atomic.Int32
	step := wiper(dir, "step", true, counting(&runs))
	old := runADK(t.Context(), dir, step, text("One."))
	if got := runADK(t.Context(), dir, step, text("Two.")); len(got.confirmations) != 1 {
		t.Fatalf("got %+v", got)
	}
	if got := runADK(t.Context(), dir, step, respond(old.confirmations[0], yes)); got.err == nil || runs.Load() != 0 {
		t.Errorf("got %+v after %d calls", got, runs.Load())
	}
}

func TestQuestionsAreAnsweredInThePayload(t *testing.T) {
	dir := t.TempDir()
	llm := callOnce{"ask_user", map[string]any{"questions": []any{map[string]any{"question": "Which?"}}}}
	step := must(adk.Agent(newRuntime(snapshot.Dir(dir), llm), helper))
	asked := runADK(t.Context(), dir, step, text("Go."))
	if len(asked.confirmations) != 1 {
		t.Fatalf("got %+v", asked)
	}
	answer := respond(asked.confirmations[0], map[string]any{"payload": map[string]any{"answers": [][]string{{"blue"}}}})
	if got := runADK(t.Context(), dir, step, answer); !strings.Contains(fmt.Sprint(got.answers), `"answer":["blue"]`) {
		t.Errorf("got %+v", got)
	}
}

func TestEachRunOfANodeGetsItsOwnAnswer(t *testing.T) {
	items := []string{"a", "b", "c"}
	for name, each := range map[string]func(workflow.Node) workflow.Node{
		"parallel worker": func(step workflow.Node) workflow.Node {
			return must(workflow.NewParallelWorker("each", step, 0, workflow.NodeConfig{}))
		},
		"dynamic node": func(step workflow.Node) workflow.Node {
			return workflow.NewDynamicNode("each", func(ctx agent.Context, in []string, _ func(*session.Event) error) (out []any, _ error) {
				for _, item := range in {
					answer, err := workflow.RunNode[string](ctx, step, item)
					if err != nil {
						return nil, err
					}
					out = append(out, answer)
				}
				return out, nil
			}, workflow.NodeConfig{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			step := must(workflow.NewAgentNode(must(adk.Agent(newRuntime(snapshot.Dir(dir), callOnce{}), helper)), workflow.NodeConfig{}))
			list := workflow.NewFunctionNode("list", func(agent.Context, any) ([]string, error) { return items, nil }, workflow.NodeConfig{})
			var answers string
			keep := workflow.NewFunctionNode("keep", func(_ agent.Context, in any) (any, error) {
				answers = fmt.Sprint(in)
				return in, nil
			}, workflow.NodeConfig{})
			root := must(workflowagent.New(workflowagent.Config{Name: "root", Edges: workflow.Chain(workflow.Start, list, each(step), keep)}))
			if got := runADK(t.Context(), dir, root, text("Go.")); got.err != nil || answers != "[I read: a I read: b I read: c]" {
				t.Errorf("got %s and %v", answers, got.err)
			}
		})
	}
}

func TestTwoRunsAtOnceOnOneBranchAreRefused(t *testing.T) {
	dir := t.TempDir()
	entered, release := make(chan struct{}), make(chan struct{})
	step := must(workflow.NewAgentNode(wiper(dir, "step", false, func(agent.Context) (string, error) {
		close(entered)
		select {
		case <-release:
		case <-time.After(5 * time.Second):
		}
		return "wiped", nil
	}), workflow.NodeConfig{}))
	var second error
	both := workflow.NewDynamicNode("both", func(ctx agent.Context, _ any, _ func(*session.Event) error) (string, error) {
		var group sync.WaitGroup
		defer group.Wait()
		group.Go(func() {
			<-entered
			_, second = workflow.RunNode[string](ctx, step, "b")
			close(release)
		})
		return workflow.RunNode[string](ctx, step, "a")
	}, workflow.NodeConfig{})
	runADK(t.Context(), dir, must(workflowagent.New(workflowagent.Config{Name: "root", Edges: workflow.Chain(workflow.Start, both)})), text("Go."))
	if !strings.Contains(fmt.Sprint(second), "WithUseSubBranch") {
		t.Errorf("got %v", second)
	}
}
