package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func TestLargeResultIsExcerptedAndCanBeRead(t *testing.T) {
	filler := strings.Repeat("an ördinary line\n", 20_000)
	large := filler + "the needle is here\n" + filler
	dump := scripted.Call("dump", "{}")
	dump.Calls[0].ID = "big"
	w := newWorld(t, scripted.Replies(dump,
		scripted.Call(toolbridge.ReadResultTool, `{"call_id":"big","pattern":"need+le"}`,
			toolbridge.ReadResultTool, fmt.Sprintf(`{"call_id":"big","offset":%d,"limit":10}`, len(filler)),
			toolbridge.ReadResultTool, `{"call_id":"big","pattern":"^"}`,
			toolbridge.ReadResultTool, `{"call_id":"none"}`),
		scripted.Say("found")), testmcp.Fixed("dump", large))
	turn := w.complete(w.session(), "go")
	equal(t, transcript.Join(turn.Tree()[0].Calls[0].Result.Parts) == large, true)

	requests := w.model.Requests()
	contains(t, strings.Join(requests[0].ToolNames(), " "), toolbridge.ReadResultTool)
	equal(t, requests[1].Tools, requests[0].Tools)
	shown := transcript.Join(requests[1].Results()[0].Parts)
	equal(t, len(shown) < 32<<10 && utf8.ValidString(shown), true)
	contains(t, shown, "[Excerpt:", `call_id "big"`)
	read := requests[2].Results()
	equal(t, transcript.Join(read[0].Parts), fmt.Sprintf("[byte %d] the needle is here\n", len(filler)))
	contains(t, transcript.Join(read[1].Parts), "]\nthe needle")
	contains(t, transcript.Join(read[2].Parts), "[more matches")
	equal(t, read[3].Status, transcript.StatusError)
}

// summarizing answers the summariser, which is sent no system prompt, and refuses requests past a window.
func summarizing(window int, script scripted.Script) *scripted.Model {
	return scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		switch {
		case len(r.Text()) > window:
			return nil, model.ErrContextOverflow
		case r.System == "":
			return scripted.Say("THE GIST"), nil
		}
		return script(ctx, r)
	})
}

func (w *world) summarizerPrompts() (prompts []string) {
	for _, request := range w.model.Requests() {
		if request.System == "" {
			prompts = append(prompts, request.Prompt())
		}
	}
	return prompts
}

func TestCompactionByInterval(t *testing.T) {
	w := newWorld(t, summarizing(1<<20, echoPrompt))
	w.config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{
		Interval: 2, OverlapSize: 1, PromptTemplate: "Shorten: {conversation_history}",
	}}
	for i := 1; i <= 5; i++ {
		w.complete(w.session(), fmt.Sprint("turn-", i))
	}
	prompts := w.summarizerPrompts()
	equal(t, len(prompts), 2)
	equal(t, prompts[0], "Shorten: user: turn-1\nassistant: re: turn-1\nuser: turn-2\nassistant: re: turn-2\n")
	contains(t, prompts[1], "THE GIST", "turn-2", "turn-4")
	lacks(t, prompts[1], "turn-1", "turn-5")
	contains(t, w.lastRequest().Text(), "THE GIST", "turn-5")
	lacks(t, w.lastRequest().Text(), "turn-4")
	equal(t, len(transcript.Turns(must(w.session().Entries(t.Context())))), 5)
}

// manySteps makes n steps of two calls each, and then answers.
func manySteps(n int) scripted.Script {
	return func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		n--
		if n < 0 {
			return scripted.Say("done"), nil
		}
		reply := scripted.Call("dump", fmt.Sprintf(`{"n":%d}`, n), "dump", "{}")
		reply.Usage.Input = 1000
		return reply, nil
	}
}

func TestCompactionInMidTaskKeepsTheRequestAndPairs(t *testing.T) {
	w := newWorld(t, summarizing(1<<20, manySteps(4)), testmcp.Fixed("dump", "data"))
	w.config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{TokenThreshold: 500, EventRetentionSize: 2}}
	w.complete(w.session(), "the request")
	last := w.lastRequest()
	contains(t, last.Text(), "THE GIST", "the request", `{"n":0}`)
	lacks(t, last.Text(), `{"n":1}`)
	w.complete(w.session(), "after a restart")
	equal(t, strings.HasPrefix(w.lastRequest().Text(), last.Text()), true)
	for _, request := range w.model.Requests() {
		checkPairs(t, request)
	}
}

func TestOverflowShrinksWithNothingConfigured(t *testing.T) {
	const window = 12_000
	for name, test := range map[string]struct{ steps, result int }{
		"many steps": {12, 1500}, "results larger than the window": {3, 100_000},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, summarizing(window, manySteps(test.steps)), testmcp.Fixed("dump", strings.Repeat("x", test.result)))
			equal(t, w.complete(w.session(), "the request").Answer(), "done")
			contains(t, w.lastRequest().Text(), "the request")
			equal(t, len(w.mcp.Calls()), 2*test.steps)
			for _, request := range w.model.Requests() {
				checkPairs(t, request)
			}
		})
	}
	t.Run("a history of many windows", func(t *testing.T) {
		w := newWorld(t, summarizing(1<<20, echoPrompt))
		s := w.session()
		for i := range 10 {
			w.complete(s, fmt.Sprintf("<%d>%s", i, strings.Repeat("y", 3000)))
		}
		w.model = summarizing(window, echoPrompt)
		equal(t, w.complete(w.session(), "still there?").Answer(), "re: still there?")
		contains(t, strings.Join(w.summarizerPrompts(), ""), "<0>", "<9>")
	})
	t.Run("a message larger than the window", func(t *testing.T) {
		w := newWorld(t, summarizing(window, echoPrompt))
		w.complete(w.session(), "first")
		w.fail(w.session(), strings.Repeat("z", 1<<20), transcript.ReasonRejected, "context")
		w.complete(w.session(), "next")
		w.complete(w.session(), "last")
		contains(t, w.lastRequest().Text(), "re: first", "left out")
	})
}
