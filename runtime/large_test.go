package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const largeResults, largeSize = 24, 2 << 20

func heapInUse() int {
	goruntime.GC()
	goruntime.GC() // the first only moves what pools hold aside
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// importLarge gives the session one turn with large results, each of which has its number in the middle.
func (w *world) importLarge() {
	turn := &transcript.Turn{Entries: []*transcript.Entry{{Started: &transcript.Started{TaskID: "large", Parts: transcript.Text("dump")}}}}
	half := strings.Repeat("x", largeSize/2)
	for i := range largeResults {
		id := fmt.Sprint("c", i)
		turn.Entries = append(turn.Entries,
			&transcript.Entry{Reply: &transcript.Reply{Calls: []transcript.Call{{ID: id, Name: "dump", Arguments: "{}"}}}},
			&transcript.Entry{Result: &transcript.Result{CallID: id, Status: transcript.StatusOK, Parts: transcript.Text(fmt.Sprint(half, "needle", i, half))}})
	}
	turn.Entries = append(turn.Entries, &transcript.Entry{Ended: &transcript.Ended{State: transcript.Completed}})
	rt := runtime.New(w.store, &w.opts)
	defer rt.Close()
	if err := rt.Session(ref).Import(w.t.Context(), w.revision(), []*transcript.Turn{turn}); err != nil {
		w.t.Fatal(err)
	}
}

// It measures the heap, so it runs alone.
func TestOldLargeResultsStayInTheStore(t *testing.T) {
	w := newWorld(t, scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		if results := r.Results(); len(results) > 0 {
			return scripted.Say(transcript.Join(results[0].Parts)), nil
		}
		return &transcript.Reply{Calls: []transcript.Call{{Name: "read_tool_result", Arguments: `{"call_id":"c3","pattern":"needle"}`}}}, nil
	}))
	w.importLarge()
	before, s := heapInUse(), w.session()
	contains(t, w.complete(s, "look").Answer(), "needle3")
	task := must(s.Task(t.Context(), "large"))
	if held := heapInUse() - before; held > largeResults*largeSize/3 {
		t.Errorf("the session holds %d MB", held>>20)
	}
	first := task.Entries[2]
	equal(t, first.Abridged, true)
	equal(t, len(first.Result.Parts[0].Text)+first.Result.Parts[0].Omitted, largeSize+len("needle0"))
	contains(t, must(s.Entry(t.Context(), first.Index)).Result.Parts[0].Text, "needle0")

	whole := 0
	for entry, err := range must(s.Fork(t.Context(), 1, nil)).Transcript(t.Context()) {
		if entry := must(entry, err); entry.Result != nil && transcript.Size(entry.Result.Parts) > largeSize {
			whole++
		}
	}
	equal(t, whole, largeResults)
}

func TestALiveTurnLetsGoOfItsResults(t *testing.T) {
	var steps, held int
	before := heapInUse()
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		steps++
		if steps > largeResults {
			held = heapInUse() - before
			return scripted.Say("done"), nil
		}
		return &transcript.Reply{Calls: []transcript.Call{{Name: "dump", Arguments: fmt.Sprintf(`{"n":%d}`, steps)}}}, nil
	}), testmcp.Fixed("dump", strings.Repeat("x", largeSize)))
	whole := 0
	for event, err := range w.session().Turn(t.Context(), w.revision(), say("dump")) {
		if entry := must(event, err).Entry; entry != nil && entry.Result != nil && transcript.Size(entry.Result.Parts) == largeSize {
			whole++
		}
	}
	equal(t, whole, largeResults)
	if held > largeResults*largeSize*3/4 {
		t.Errorf("the turn held %d MB", held>>20)
	}
}

func TestTheOldestLargeFilesMakeRoom(t *testing.T) {
	t.Parallel()
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) { return scripted.Say("seen"), nil }))
	s := w.session()
	for i := range 3 {
		parts := []transcript.Part{{Text: fmt.Sprint("file ", i)}, {Bytes: make([]byte, 9<<20), MediaType: "image/png"}}
		w.send(s, runtime.Input{Parts: parts}, transcript.Completed)
	}
	for _, s := range []*runtime.Session{s, w.session()} {
		w.complete(s, "and now?")
		messages := w.lastRequest().Messages
		contains(t, transcript.Join(messages[0].User), "file 0", "image/png", "left out")
		equal(t, transcript.Size(messages[0].User) < 1000, true)
		equal(t, len(messages[2].User[1].Bytes)+len(messages[4].User[1].Bytes), 18<<20)
	}

	t.Log("while other sessions hold too much")
	const others = 96 << 20
	rt := w.runtime()
	rt.HoldLarge(others)
	w.fail(rt.Session(ref), "again", transcript.ReasonInternal, "large messages and files; try again")
	w.complete(rt.Session(runtime.Ref{Agent: ref.Agent}), "a small session")
	equal(t, rt.HoldLarge(-others), 0)
	w.complete(rt.Session(ref), "again")
	equal(t, rt.HoldLarge(0), 0)
}

type skimCounter struct {
	snapshot.Store
	snapshot.Skimmer
	skims atomic.Int64
}

func (s *skimCounter) Skim(ctx context.Context, key string, after snapshot.Head, room int) (snapshot.Tail, error) {
	s.skims.Add(1)
	return s.Skimmer.Skim(ctx, key, after, room)
}

func TestAListingReadsOnlyItsUsersLogs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) { return scripted.Say("hi"), nil }))
	for _, user := range []string{"ada", "bob", ""} {
		w.complete(w.runtime().Session(runtime.Ref{Agent: ref.Agent, User: user}), "hello")
	}
	counter := &skimCounter{Store: w.store, Skimmer: w.store.(snapshot.Skimmer)}
	w.store = counter
	var users []string
	for info, err := range w.runtime().Sessions(t.Context(), runtime.Filter{User: new("bob")}) {
		users = append(users, must(info, err).User)
	}
	equal(t, strings.Join(users, ","), "bob")
	equal(t, counter.skims.Load(), 1)
}

// damage flips a bit near the end of the one file that matches.
func (w *world) damage(pattern string) (path string, intact []byte) {
	path = must(filepath.Glob(filepath.Join(w.dir, pattern)))[0]
	intact = must(os.ReadFile(path))
	data := bytes.Clone(intact)
	data[len(data)-30] ^= 1
	if err := os.WriteFile(path, data, 0o600); err != nil {
		w.t.Fatal(err)
	}
	return path, intact
}

func TestDamageIsRepairedOrExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) { return scripted.Say("hi"), nil }))
	w.complete(w.session(), "hello")
	w.damage("revisions_*")
	_, err := w.runtime().Revision(t.Context(), w.revision().Digest)
	equal(t, runtime.IsDamage(err), true)
	w.complete(w.session(), "again")
	must(w.runtime().Revision(t.Context(), w.revision().Digest))

	path, _ := w.damage("sessions_*")
	equal(t, must(w.runtime().Expire(t.Context(), time.Hour)), 0)
	equal(t, must(w.runtime().Expire(t.Context(), -time.Second)), 1)
	_, err = os.Stat(path)
	equal(t, errors.Is(err, os.ErrNotExist), true)
}
