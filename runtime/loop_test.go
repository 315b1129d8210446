package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestToolTurnAndResume(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", `{"n":9007199254740993}`)), testmcp.Echo("echo"))
	var streamed string
	var kinds []string
	for event, err := range w.session().Turn(t.Context(), w.revision(), say("one")) {
		if err != nil {
			t.Fatal(err)
		}
		if event.Delta != nil {
			streamed += event.Delta.Text
		} else {
			kinds = append(kinds, string(event.Entry.Label().Kind))
		}
	}
	equal(t, strings.Join(kinds, " "), "started reply result reply ended")
	equal(t, streamed, `ok: {"n":9007199254740993}`)
	before := w.lastRequest()
	equal(t, before.System, w.config.Instruction)

	w.complete(w.session(), "two")
	after := w.lastRequest()
	checkPairs(t, after)
	if !strings.HasPrefix(after.Text(), before.Text()) {
		t.Errorf("after a wake the history\n%s\ndoes not start with\n%s", after.Text(), before.Text())
	}
}

func TestRequestsReuseTheirPrefix(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", `{}`)), testmcp.Echo("echo"))
	s, rev := w.session(), w.revision()
	for range 3 {
		must(runtime.Collect(s.Turn(t.Context(), rev, say("go"))))
	}
	requests := w.model.Requests()
	for i, request := range requests[1:] {
		equal(t, request.Tools, requests[i].Tools)
		for j, message := range requests[i].Messages {
			equal(t, request.Messages[j], message)
		}
	}
}

func TestCallsRunInParallelUpToTheLimit(t *testing.T) {
	const limit = 3
	var running, peak atomic.Int32
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	tool := testmcp.Tool{Name: "wait", Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		defer running.Add(-1)
		n := running.Add(1)
		for old := peak.Load(); n > old && !peak.CompareAndSwap(old, n); old = peak.Load() {
		}
		if n == limit {
			fill()
		}
		<-full
		return string(arguments), nil
	}}
	var more, want []string
	for i := range 9 {
		more, want = append(more, "wait", fmt.Sprintf(`{"i":%d}`, i)), append(want, fmt.Sprintf(`ok: {"i":%d}`, i))
	}
	w := newWorld(t, scripted.New(callsThenSays(more[0], more[1], more[2:]...)), tool)
	w.opts.Limits.ParallelCalls = limit
	equal(t, w.complete(w.session(), "go").Answer(), strings.Join(want, " | "))
	equal(t, peak.Load(), limit)
}

func TestCallIDsAreUniqueInTheSession(t *testing.T) {
	w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		reply, err := callsThenSays("echo", `{"a":1}`, "echo", `{"a":2}`, "echo", `{"a":3}`)(ctx, r)
		if len(reply.Calls) > 0 {
			reply.Calls[0].ID, reply.Calls[1].ID = "call_0", "call_0"
		}
		return reply, err
	}), testmcp.Echo("echo"))
	for range 2 {
		equal(t, w.complete(w.session(), "go").Answer(), `ok: {"a":1} | ok: {"a":2} | ok: {"a":3}`)
	}
	checkPairs(t, w.lastRequest())
	equal(t, w.lastRequest().Messages[1].Reply.Calls[0].ID, "call_0")
}

func TestBadCallsDoNotRun(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", `{"ns":"pro`, "echo", `[1]`, "ecko", `{}`, "echo", ``)), testmcp.Echo("echo"))
	contains(t, w.complete(w.session(), "go").Answer(), `not a valid JSON object. They were: {"ns":"pro`, `did you mean "echo"?`, "ok: {}")
	equal(t, w.ran(), "echo {}")
}

func TestReplyCutAtTheOutputLimit(t *testing.T) {
	cutCall, cutText := scripted.Call("echo", `{}`), scripted.Say("half an ans")
	cutCall.Finish, cutText.Finish = transcript.FinishLength, transcript.FinishLength
	w := newWorld(t, scripted.Replies(cutCall, cutText, scripted.Say("whole")), testmcp.Echo("echo"))
	s := w.session()
	w.fail(s, "one", transcript.ReasonOutputLimit, "output limit")
	w.fail(s, "two", transcript.ReasonOutputLimit, "output limit")
	equal(t, w.complete(s, "three").Answer(), "whole")
	checkPairs(t, w.lastRequest())
	equal(t, w.ran(), "")
}

func TestEmptyReplyIsRetriedOnce(t *testing.T) {
	thoughts := &transcript.Reply{Reasoning: "hm", Text: "\n"}
	w := newWorld(t, scripted.Replies(thoughts, scripted.Say("here"), thoughts, &transcript.Reply{}))
	s := w.session()
	equal(t, w.complete(s, "one").Answer(), "here")
	w.fail(s, "two", transcript.ReasonEmptyReply, "gave nothing")
	equal(t, len(w.lastRequest().Messages), 3)
}

func TestBudgets(t *testing.T) {
	var n atomic.Int32
	varied := func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		reply := scripted.Call("echo", fmt.Sprintf(`{"n":%d}`, n.Add(1)))
		reply.Usage = transcript.Usage{Input: 90, Output: 10}
		return reply, nil
	}
	cycle := func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Call("echo", fmt.Sprintf(`{"n":%d}`, n.Add(1)%2)), nil
	}
	hang := func(ctx context.Context, _ *scripted.Request) (*transcript.Reply, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for _, test := range []struct {
		reason  transcript.Reason
		mention string
		limits  runtime.Limits
		script  scripted.Script
		calls   int
	}{
		{transcript.ReasonStepBudget, "step budget of 5", runtime.Limits{Steps: 5}, varied, 4},
		{transcript.ReasonTokenBudget, "token budget of 250", runtime.Limits{Tokens: 250}, varied, 3},
		{transcript.ReasonRepeat, "echo was called 3 times", runtime.Limits{Repeats: 3}, cycle, 5},
		{transcript.ReasonTimeBudget, "time budget", runtime.Limits{Time: 50 * time.Millisecond}, hang, 0},
	} {
		t.Run(string(test.reason), func(t *testing.T) {
			// It is a subagent that loops, and the root's turn that ends.
			root := func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
				reply, err := callsThenSays("worker", `{"request":"loop"}`)(ctx, request)
				reply.Usage.Input = 1
				return reply, err
			}
			scripts := map[string]scripted.Script{"": root, "worker": test.script}
			w := newWorld(t, byAgent(scripts), testmcp.Echo("echo"))
			w.addChild("worker")
			w.opts.Limits = test.limits
			w.fail(w.session(), "go", test.reason, test.mention)
			equal(t, len(w.mcp.Calls()), test.calls)

			scripts["worker"], w.opts.Limits = echoPrompt, runtime.Limits{}
			w.complete(w.session(), "again")
			for _, request := range w.model.Requests() {
				checkPairs(t, request)
			}
		})
	}
}

func TestTokenBudgetHoldsWhenTheProviderReportsNoUsage(t *testing.T) {
	var n atomic.Int32
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Call("echo", fmt.Sprintf(`{"n":%d}`, n.Add(1))), nil
	}), testmcp.Echo("echo"))
	w.opts.Limits = runtime.Limits{Tokens: 25_000, Steps: 10}
	w.fail(w.session(), strings.Repeat("word", 10_000), transcript.ReasonTokenBudget, "token budget of 25000")
	equal(t, len(w.mcp.Calls()), 3)
}

func TestPollingSomethingThatChangesIsNoRepeat(t *testing.T) {
	var n atomic.Int32
	status := testmcp.Tool{Name: "status", Run: func(context.Context, json.RawMessage) (string, error) { return fmt.Sprint(n.Add(1)), nil }}
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		if n.Load() < 12 {
			return scripted.Call("status", "{}"), nil
		}
		return scripted.Say("ready"), nil
	}), status)
	equal(t, w.complete(w.session(), "go").Answer(), "ready")
}

func TestFallbackModel(t *testing.T) {
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Say("half of"), errors.New("the provider is down")
	}))
	w.fail(w.session(), "one", transcript.ReasonModel, "the provider is down")

	w.opts.Fallback = scripted.New(echoPrompt)
	var streamed, answer string
	for event := range w.session().Turn(t.Context(), w.revision(), say("two")) {
		if event.Delta != nil {
			streamed += event.Delta.Text
		} else if event.Entry != nil && event.Entry.Reply != nil {
			answer = event.Entry.Reply.Text
		}
	}
	equal(t, streamed, "half of")
	equal(t, answer, "re: two")
}

func TestPanicEndsOnlyTheTurn(t *testing.T) {
	w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if r.Prompt() == "boom" {
			panic("a bug")
		}
		return echoPrompt(ctx, r)
	}))
	s := w.session()
	w.fail(s, "boom", transcript.ReasonInternal, "a bug")
	w.complete(s, "fine")
}

func TestStructuredOutput(t *testing.T) {
	cut := scripted.Say(`{"count":`)
	cut.Finish = transcript.FinishLength
	w := newWorld(t, scripted.Replies(
		scripted.Call("echo", "{}"), scripted.Say(`{ "count": 9007199254740993 }`),
		scripted.Say(`{"count":"private"}`), scripted.Say(`private`), scripted.Say(`{"count":1,"private":2}`), cut,
	), testmcp.Echo("echo"))
	schema := `{"type":"object","properties":{"count":{"type":"integer"}},"required":["count"],"additionalProperties":false}`
	w.config.Output = &revision.Output{JSONSchema: json.RawMessage(schema)}
	s := w.session()
	for event := range s.Turn(t.Context(), w.revision(), say("count")) {
		if event.Delta != nil {
			t.Error("partial text was not held back")
		} else if ended := event.Entry.Ended; ended != nil {
			equal(t, string(ended.Output), `{"count":9007199254740993}`)
		}
	}
	contains(t, string(w.lastRequest().Output), `"count"`)
	for range 4 {
		message := w.send(s, say("count"), transcript.Failed).Ended().Message
		equal(t, strings.HasPrefix(message, "output_validation_failed: "), true)
		lacks(t, message, "private")
	}
}

func TestCredentialsNeverReachTheStore(t *testing.T) {
	const key, header, token = "sk-model-key-1234", "tool-secret-5678", "caller-token-9012"
	w := newWorld(t, scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if len(r.Results()) == 0 {
			return scripted.Call("leak", "{}"), nil
		}
		return nil, fmt.Errorf("incorrect API key: %s", key)
	}), testmcp.Fixed("leak", "you sent "+header+" and "+token+", or "+strings.ReplaceAll(key, "-", "%2D")+" and "+strings.ReplaceAll(header, "-", `\u002d`)))
	w.config.Model.APIKey = key
	w.config.HTTPTools[0].Params.Headers = map[string]string{"Authorization": "Bearer " + header}
	in := say("go")
	in.Caller.Header = http.Header{"Authorization": {"Bearer " + token}}
	contains(t, w.send(w.session(), in, transcript.Failed).Ended().Message, "incorrect API key: [redacted]")
	equal(t, w.lastRequest().CallerToken, token)

	var stored strings.Builder
	err := filepath.WalkDir(w.dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			stored.Write(must(os.ReadFile(path)))
		}
		return err
	})
	equal(t, err, nil)
	contains(t, stored.String(), "you sent [redacted] and [redacted], or [redacted] and [redacted]")
	lacks(t, stored.String(), key, header, token)
}

func TestDownServerBecomesANote(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt), testmcp.Echo("echo"))
	w.config.HTTPTools[0].Name = "cluster-tools"
	w.mcp.Close()
	w.complete(w.session(), "go")
	equal(t, len(w.lastRequest().Messages), 1)
	contains(t, w.lastRequest().Text(), "go", "cluster-tools")
}
