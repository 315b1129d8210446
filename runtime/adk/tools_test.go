package adk_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/adk/v2/agent"
	"google.golang.org/adk/v2/agent/llmagent"
	"google.golang.org/adk/v2/runner"
	"google.golang.org/adk/v2/session"
	"google.golang.org/adk/v2/tool"
	"google.golang.org/adk/v2/tool/agenttool"
	"google.golang.org/adk/v2/tool/functiontool"
	"google.golang.org/adk/v2/tool/geminitool"
	"google.golang.org/adk/v2/tool/loadartifactstool"
	"google.golang.org/adk/v2/tool/mcptoolset"
	"google.golang.org/genai"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/adk"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

var hello = runtime.Input{Parts: transcript.Text("Hello")}

func wipeTool(confirm bool, run func(agent.Context) (string, error)) tool.Tool {
	return must(functiontool.New(functiontool.Config{Name: "wipe", RequireConfirmation: confirm},
		func(ctx agent.Context, _ struct{}) (string, error) { return run(ctx) }))
}

func counting(runs *atomic.Int32) func(agent.Context) (string, error) {
	return func(agent.Context) (string, error) { return fmt.Sprint("wiped ", runs.Add(1)), nil }
}

func TestAConfirmationWaitsAcrossARestart(t *testing.T) {
	kinds := map[string]func(*testing.T, snapshot.Store, *atomic.Int32) (callOnce, toolbridge.Source){
		"RequireConfirmation": func(_ *testing.T, _ snapshot.Store, runs *atomic.Int32) (callOnce, toolbridge.Source) {
			return callOnce{tool: "wipe"}, must(adk.Tools(wipeTool(true, counting(runs))))
		},
		"RequestConfirmation": func(_ *testing.T, _ snapshot.Store, runs *atomic.Int32) (callOnce, toolbridge.Source) {
			return callOnce{tool: "wipe"}, must(adk.Tools(wipeTool(false, func(ctx agent.Context) (string, error) {
				if ctx.ToolConfirmation() == nil {
					return "", ctx.RequestConfirmation("Sure?", nil)
				}
				return counting(runs)(ctx)
			})))
		},
		"mcptoolset": func(t *testing.T, _ snapshot.Store, runs *atomic.Int32) (callOnce, toolbridge.Source) {
			server := mcp.NewServer(&mcp.Implementation{Name: "disks"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "wipe"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("wiped ", runs.Add(1))}}}, nil, nil
			})
			near, far := mcp.NewInMemoryTransports()
			connection := must(server.Connect(t.Context(), far, nil))
			t.Cleanup(func() { _ = connection.Close() })
			return callOnce{tool: "wipe"}, adk.Toolset(must(mcptoolset.New(mcptoolset.Config{Transport: near, RequireConfirmation: true})))
		},
		"llmagent": func(_ *testing.T, store snapshot.Store, runs *atomic.Int32) (callOnce, toolbridge.Source) {
			inner := must(llmagent.New(llmagent.Config{
				Name: "admin", Model: callOnce{"wipe", map[string]any{}}, Tools: []tool.Tool{wipeTool(true, counting(runs))},
			}))
			source := must(adk.AgentTool(runner.Config{AppName: "a", Agent: inner, SessionService: adk.SessionService(store)}))
			return callOnce{"admin", map[string]any{"request": "Wipe."}}, source
		},
	}
	labels := map[string]string{"RequestConfirmation": "wipe (Sure?)"}
	for name, kind := range kinds {
		for approved, want := range map[bool]string{true: "wiped 1", false: "rejected"} {
			t.Run(fmt.Sprint(name, "/", approved), func(t *testing.T) {
				dir := t.TempDir()
				var runs atomic.Int32
				start := func() *runtime.Runtime {
					llm, source := kind(t, snapshot.Dir(dir), &runs)
					return newRuntime(snapshot.Dir(dir), llm, source)
				}
				turn := send(start(), hello)
				asked := turn.Asked()
				if asked == nil || asked.Requests[0].Call.Name != "wipe" || runs.Load() != 0 {
					t.Fatalf("asked %+v after %d runs, and answered %q", asked, runs.Load(), turn.Answer())
				}
				if label := asked.Requests[0].Label(); label != cmp.Or(labels[name], "wipe") {
					t.Errorf("the person is shown %q", label)
				}
				decision := runtime.Input{MessageID: "m", Decisions: []transcript.Decision{{ID: asked.Requests[0].ID, Approved: approved}}}
				for range 2 {
					if answer := send(start(), decision).Answer(); !strings.Contains(answer, want) {
						t.Errorf("the answer is %q, want %q in it", answer, want)
					}
				}
				if got := runs.Load(); got > 1 || (got == 1) != approved {
					t.Errorf("the tool ran %d times", got)
				}
				if left := must(adk.SessionService(snapshot.Dir(dir)).List(t.Context(), &session.ListRequest{AppName: "a"})); len(left.Sessions) > 0 {
					t.Error("an ADK session is left")
				}
			})
		}
	}
}

func TestWhatBridleLacksIsAnError(t *testing.T) {
	for want, use := range map[string]func(agent.Context) error{
		"no artifacts": func(ctx agent.Context) error {
			_, err := ctx.Artifacts().Save(ctx, "a", genai.NewPartFromText("x"))
			return err
		},
		"no memory service": func(ctx agent.Context) error {
			_, err := ctx.SearchMemory(ctx, "x")
			return err
		},
		`"checked" cannot be kept`:    func(ctx agent.Context) error { return ctx.State().Set("checked", 1) },
		`"unchecked" cannot be kept`:  func(ctx agent.Context) error { _ = ctx.State().Set("unchecked", 1); return nil },
		"no transfer":                 func(ctx agent.Context) error { ctx.Actions().TransferToAgent = "x"; return nil },
		"no escalation":               func(ctx agent.Context) error { ctx.Actions().Escalate = true; return nil },
		"no way to skip":              func(ctx agent.Context) error { ctx.Actions().SkipSummarization = true; return nil },
		"confirmation with a payload": func(ctx agent.Context) error { return ctx.RequestConfirmation("", 7) },
		"may have run":                func(agent.Context) error { panic("oops") },
	} {
		tools := must(adk.Tools(wipeTool(false, func(ctx agent.Context) (string, error) { return "done", use(ctx) })))
		result := send(newRuntime(snapshot.Memory(), callOnce{tool: "wipe"}, tools), hello).Tree()[0].Calls[0].Result
		if text := transcript.Join(result.Parts); result.Status == transcript.StatusOK || !strings.Contains(text, want) || strings.Contains(text, "goroutine") {
			t.Errorf("got %s %q, want %q", result.Status, text, want)
		}
	}
}

func TestToolsThatCannotWorkAreRefused(t *testing.T) {
	slow := must(functiontool.New(functiontool.Config{Name: "slow", IsLongRunning: true}, func(agent.Context, struct{}) (string, error) { return "", nil }))
	for _, refused := range []tool.Tool{slow, geminitool.GoogleSearch{}} {
		if _, err := adk.Tools(refused); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %v", refused.Name(), err)
		}
	}
	offer := must(adk.Tools(loadartifactstool.New())).Offer(t.Context(), &toolbridge.Turn{})
	if len(offer.Tools) > 0 || !strings.Contains(fmt.Sprint(offer.Warnings), "no artifacts") {
		t.Errorf("got %+v", offer)
	}
}

func TestALongIntegerReachesAToolWhole(t *testing.T) {
	type row struct {
		ID int64 `json:"id"`
	}
	show := must(functiontool.New(functiontool.Config{Name: "show"}, func(_ agent.Context, r row) (string, error) { return fmt.Sprint(r.ID), nil }))
	llm := callOnce{"show", map[string]any{"id": json.Number("9007199254740993")}}
	if answer := send(newRuntime(snapshot.Memory(), llm, must(adk.Tools(show))), hello).Answer(); answer != "map[result:9007199254740993]" {
		t.Error(answer)
	}
}

func TestADKsAgentTool(t *testing.T) {
	source := must(adk.Tools(agenttool.New(must(llmagent.New(llmagent.Config{Name: "expert", Model: callOnce{}})), nil)))
	schema := source.Offer(t.Context(), &toolbridge.Turn{}).Tools[0].Spec.Schema
	if want := `{"type":"object","properties":{"request":{"type":"string"}},"required":["request"]}`; string(schema) != want {
		t.Errorf("the schema is %s", schema)
	}
	rt := newRuntime(snapshot.Memory(), callOnce{"expert", map[string]any{"request": "Why?"}}, source)
	if answer := send(rt, hello).Answer(); answer != "map[result:I read: Why?]" {
		t.Error(answer)
	}
}

type perUser struct{}

func (perUser) Name() string { return "per-user" }

func (perUser) Tools(ctx agent.ReadonlyContext) ([]tool.Tool, error) {
	user := ctx.UserID()
	return []tool.Tool{wipeTool(false, func(agent.Context) (string, error) { return user, nil })}, nil
}

func TestACallGoesToItsOwnUsersTool(t *testing.T) {
	source := adk.Toolset(perUser{})
	first, second := &toolbridge.Turn{Caller: toolbridge.Caller{User: "first"}}, &toolbridge.Turn{Caller: toolbridge.Caller{User: "second"}}
	offered := source.Offer(t.Context(), first).Tools[0]
	if source.Offer(t.Context(), second).Tools[0] != offered {
		t.Error("an unchanged tool has another pointer")
	}
	for _, turn := range []*toolbridge.Turn{first, second} {
		outcome := offered.Run(t.Context(), &toolbridge.Call{Turn: turn, Arguments: []byte("{}")})
		if got := transcript.Join(outcome.Result.Parts); got != turn.Caller.User {
			t.Errorf("%s got the tool of %s", turn.Caller.User, got)
		}
	}
}
