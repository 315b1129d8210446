package runtime_test

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// It measures the heap, so it runs alone.
func TestSummarisedResultsOfAnySizeStayInTheStore(t *testing.T) {
	const results, size = 600, 30_000
	w := newWorld(t, scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if results := r.Results(); len(results) > 0 {
			return scripted.Say(transcript.Join(results[0].Parts)), nil
		}
		return &transcript.Reply{Calls: []transcript.Call{{Name: "read_tool_result", Arguments: `{"call_id":"c3","pattern":"needle"}`}}}, nil
	}))
	func() {
		turn := &transcript.Turn{Entries: []*transcript.Entry{{Started: &transcript.Started{TaskID: "long", Parts: transcript.Text("dump")}}}}
		for i := range results {
			id := fmt.Sprint("c", i)
			turn.Entries = append(turn.Entries,
				&transcript.Entry{Reply: &transcript.Reply{Calls: []transcript.Call{{ID: id, Name: "dump", Arguments: "{}"}}}},
				&transcript.Entry{Result: &transcript.Result{CallID: id, Status: transcript.StatusOK, Parts: transcript.Text(fmt.Sprint(strings.Repeat("x", size), "needle", i))}})
		}
		ended := &transcript.Entry{Ended: &transcript.Ended{State: transcript.Completed}}
		turn.Entries = append(turn.Entries, ended)
		summarised := &transcript.Turn{Entries: []*transcript.Entry{
			{Started: &transcript.Started{TaskID: "short", Parts: transcript.Text("next")}},
			{Summary: &transcript.Summary{Text: "dumped", Keep: 1 + len(turn.Entries)}},
			{Reply: scripted.Say("done")},
			{Ended: ended.Ended},
		}}
		rt := runtime.New(w.store, &w.opts)
		defer rt.Close()
		isError(t, rt.Session(ref).Import(t.Context(), w.revision(), []*transcript.Turn{turn}), nil)
		for info, err := range w.store.List(t.Context(), sessionlog.Prefix) {
			head := must(w.store.Read(t.Context(), must(info, err).Key, snapshot.Head{})).Head
			must(w.store.Append(t.Context(), info.Key, head, must(sessionlog.Encode(summarised.Entries...))))
		}
	}()
	before, s := heapInUse(), w.session()
	contains(t, w.complete(s, "look").Answer(), "needle3")
	if held := heapInUse() - before; held > results*size/3 {
		t.Errorf("the session holds %d MB", held>>20)
	}
	contains(t, must(s.Task(t.Context(), "long")).Entries[2].Result.Parts[0].Text, "needle0")
}

// It sets the process's memory limit, so it runs alone.
func TestLargeResultsWaitForMemory(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(400 << 20))
	var reading, peak int
	var mu sync.Mutex
	note := func(more int) {
		mu.Lock()
		defer mu.Unlock()
		reading += more
		peak = max(peak, reading)
	}
	w := newWorld(t, scripted.New(followOrders))
	dump := &toolbridge.Tool{Spec: &transcript.ToolSpec{Name: "dump"}, Run: func(ctx context.Context, _ *toolbridge.Call) toolbridge.Outcome {
		isError(t, budget.IntakeOf(ctx).Grow(ctx, 10<<20), nil)
		note(1)
		defer note(-1)
		time.Sleep(10 * time.Millisecond)
		return toolbridge.Outcome{Result: transcript.Result{Status: transcript.StatusOK, Parts: transcript.Text("read")}}
	}}
	w.opts.Tools = func(*revision.Agent) toolbridge.Toolbox { return oneTool{dump} }
	w.complete(w.session(), strings.Repeat("dump {} && ", 5)+"dump {}")
	equal(t, len(w.lastRequest().Results()), 6)
	if peak == 0 || peak > 2 {
		t.Errorf("%d results were read at once", peak)
	}
}

type oneTool struct{ tool *toolbridge.Tool }

func (oneTool) Warm(toolbridge.Caller) {}

func (b oneTool) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: []*toolbridge.Tool{b.tool}}
}
