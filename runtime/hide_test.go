package runtime_test

import (
	"context"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const hiddenNote = "result is hidden"

func TestOldResultsAreHiddenInOneBatchAndCanBeRead(t *testing.T) {
	dump := strings.Repeat("x", 8000) + "the end"
	w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if r.Prompt() == "read" {
			return callsThenSays("read_tool_result", `{"offset":8000,"call_id":"`+r.Messages[2].Result.CallID+`"}`)(ctx, r)
		}
		return callsThenSays("dump", "{}")(ctx, r)
	}), testmcp.Fixed("dump", dump))
	w.opts.Limits.RecentSteps = 1
	var turn *transcript.Turn
	for turns := 0; turn == nil || !strings.Contains(w.lastRequest().Text(), hiddenNote); turns++ {
		if turns == 20 {
			t.Fatal("nothing was hidden")
		}
		turn = w.complete(w.session(), "go")
	}
	hidden := w.lastRequest().Text()
	equal(t, strings.Count(hidden, dump), 2)
	rebuilt, _, err := w.session().Request(t.Context(), turn.Tree()[0].Entry.Index)
	equal(t, err, nil)
	contains(t, transcript.Join(rebuilt.Messages[2].Result.Parts), hiddenNote)

	contains(t, w.complete(w.session(), "read").Answer(), "]\nthe end")
	equal(t, strings.HasPrefix(w.lastRequest().Text(), hidden), true)
	equal(t, len(w.summarizerPrompts()), 0)
}

func TestHidingComesBeforeASummary(t *testing.T) {
	for name, c := range map[string]struct {
		window     int
		compaction revision.Compaction
	}{
		"at the threshold":  {1 << 20, revision.Compaction{TokenThreshold: 8000, EventRetentionSize: 2}},
		"after an overflow": {32_000, revision.Compaction{}},
	} {
		t.Run(name, func(t *testing.T) {
			steps := manySteps(8)
			w := newWorld(t, summarizing(c.window, func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
				reply, err := steps(ctx, r)
				reply.Usage.Input = len(r.Text()) / 4
				return reply, err
			}), testmcp.Fixed("dump", strings.Repeat("x", 4000)))
			w.config.ContextConfig = &revision.ContextConfig{Compaction: &c.compaction}
			w.complete(w.session(), "go")
			equal(t, len(w.summarizerPrompts()), 0)
			last := w.lastRequest()
			contains(t, last.Text(), hiddenNote, `{"n":7}`)
			lacks(t, outcomes(last.Results()[len(last.Results())-2:]), hiddenNote)
			checkPairs(t, last)
		})
	}
}

func TestOnlyTheAgentsOwnRequestsAreCached(t *testing.T) {
	w := newWorld(t, summarizing(1<<20, echoPrompt))
	w.config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{Interval: 1}}
	w.complete(w.session(), "one")
	w.complete(w.session(), "two")
	other := ref
	other.ID = "other"
	w.complete(w.runtime().Session(other), "one")
	r := w.model.Requests()
	equal(t, [3]bool{r[0].NoCache, r[1].NoCache, r[2].NoCache}, [3]bool{false, true, false})
	equal(t, r[0].CacheKey, r[2].CacheKey)
	equal(t, r[0].CacheKey == r[3].CacheKey, false)
}
