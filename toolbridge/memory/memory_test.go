package memory_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/memory"
)

const day = 24 * time.Hour

// letters embeds a text as the count of each first letter of its words.
type letters struct {
	length int
	calls  atomic.Int32
	token  atomic.Value
	fail   func(context.Context) error
}

func (l *letters) Embed(ctx context.Context, texts []string, _ int, token string) ([][]float32, error) {
	l.calls.Add(1)
	l.token.Store(token)
	if l.fail != nil {
		return nil, l.fail(ctx)
	}
	vector := make([]float32, max(l.length, 256))
	for word := range strings.FieldsSeq(texts[0]) {
		vector[word[0]]++
	}
	vector[len(vector)-1] = 0.01
	return [][]float32{vector}, nil
}

func (l *letters) embedder(*revision.Model) (model.Embedder, error) { return l, nil }

func agent(model string, ttlDays int) *revision.Agent {
	return &revision.Agent{Memory: &revision.Memory{TTLDays: ttlDays, Embedding: &revision.Model{Model: model}}}
}

func open(t *testing.T, backend memory.Backend, embedder *letters, agent *revision.Agent) *tt.Session {
	turn := toolbridge.Turn{App: "my-team/k8s-helper", Caller: toolbridge.Caller{User: "ada"}}
	return &tt.Session{T: t, Source: memory.New(backend, embedder.embedder).Source(agent), Turn: turn}
}

func recall(s *tt.Session, request string) string {
	asked := *s
	asked.Turn.Request = request
	offer := asked.Offer()
	return strings.Join(append(offer.Notes, offer.Warnings...), "\n")
}

func TestSaveAndFind(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		embedder := &letters{}
		s := open(t, memory.InStore(snapshot.Dir(dir)), embedder, agent("m", 0))
		if note := recall(s, "pods"); note != "" || embedder.calls.Load() != 0 {
			t.Errorf("with nothing saved: note %q after %d embeddings", note, embedder.calls.Load())
		}
		s.Turn.Caller.Header = http.Header{"Authorization": {"bearer t0k"}}
		for _, content := range []string{"pods run\nslowly", "pods", "tea", "pods"} {
			s.OK("save_memory", tt.Args{"content": content})
		}
		if token := embedder.token.Load(); token != "t0k" {
			t.Errorf("the embedder got the token %q", token)
		}

		s = open(t, memory.InStore(snapshot.Dir(dir)), embedder, agent("m", 0))
		s.Gives("load_memory", tt.Args{"query": "pods"},
			`{"memories":[{"content":"pods","saved":"2000-01-01"},{"content":"pods run\nslowly","saved":"2000-01-01"}]}`)
		s.Gives("load_memory", tt.Args{"query": "zones"}, `{"memories":[]}`)
		if note := recall(s, "slowly"); !strings.HasSuffix(note, ":\n"+`- "pods run\nslowly" (saved 2000-01-01)`) {
			t.Errorf("the note is %q", note)
		}
		s.Fails("save_memory", tt.Args{"content": " "}, "1 to 8192 bytes")
		s.Fails("save_memory", tt.Args{"content": strings.Repeat("x", 8193)}, "1 to 8192 bytes")
		s.Fails("load_memory", tt.Args{}, "query is required")
	})
}

func TestMemoriesAreNotShared(t *testing.T) {
	backend := memory.InStore(snapshot.Dir(t.TempDir()))
	open(t, backend, &letters{}, agent("m", 0)).OK("save_memory", tt.Args{"content": "pods"})
	user, app := open(t, backend, &letters{}, agent("m", 0)), open(t, backend, &letters{}, agent("m", 0))
	user.Turn.Caller.User, app.Turn.App = "bob", "my-team/other"
	for _, s := range []*tt.Session{user, app, open(t, backend, &letters{}, agent("another model", 0))} {
		s.Gives("load_memory", tt.Args{"query": "pods"}, `{"memories":[]}`)
	}
}

func TestExpiredMemoriesLeaveTheStore(t *testing.T) {
	store := snapshot.Dir(t.TempDir())
	stored := func() (records int) {
		for info, err := range store.List(t.Context(), "memory/") {
			rig.Must(t, err)
			tail, err := store.Read(t.Context(), info.Key, snapshot.Head{})
			rig.Must(t, err)
			records += len(tail.Records)
		}
		return records
	}
	synctest.Test(t, func(t *testing.T) {
		s := open(t, memory.InStore(store), &letters{}, agent("m", 3))
		for today := range 20 {
			s.OK("save_memory", tt.Args{"content": fmt.Sprintf("p%02d", today)})
			note := recall(s, "p")
			for then := range today + 1 {
				if found := strings.Contains(note, fmt.Sprintf("p%02d", then)); found != (today-then < 3) {
					t.Fatalf("on day %d, the memory of day %d: found = %v", today, then, found)
				}
			}
			if stored() > 6 {
				t.Fatalf("on day %d the store holds %d records", today, stored())
			}
			time.Sleep(day)
		}
		time.Sleep(3 * day)
		if note := recall(s, "p"); note != "" || stored() != 0 {
			t.Errorf("after the TTL: note %q, %d records", note, stored())
		}
	})
}

func TestTheLimitOfMemories(t *testing.T) {
	store := snapshot.Dir(t.TempDir())
	s := open(t, memory.InStore(store), &letters{}, agent("m", 0))
	s.OK("save_memory", tt.Args{"content": "pods"})
	for info, err := range store.List(t.Context(), "memory/") {
		rig.Must(t, err)
		tail, err := store.Read(t.Context(), info.Key, snapshot.Head{})
		rig.Must(t, err)
		_, err = store.Append(t.Context(), info.Key, tail.Head, slices.Repeat(tail.Records, 1999))
		rig.Must(t, err)
	}
	s.Fails("save_memory", tt.Args{"content": "more"}, "2000 memories, which is the limit")
}

func TestParallelSavesAreAllKept(t *testing.T) {
	t.Run("directory", func(t *testing.T) { saveInParallel(t, snapshot.Dir(t.TempDir())) })
	t.Run("S3", func(t *testing.T) {
		server := rig.S3(t)
		store, err := snapshot.Open(server.Location("agents"), server.LookupEnv)
		rig.Must(t, err)
		saveInParallel(t, store)
	})
}

func saveInParallel(t *testing.T, store snapshot.Store) {
	s := open(t, memory.InStore(store), &letters{}, agent("m", 0))
	words := strings.Fields("a b c d e f g h")
	var saves sync.WaitGroup
	for _, word := range words {
		saves.Go(func() { s.OK("save_memory", tt.Args{"content": word}) })
	}
	saves.Wait()
	for _, word := range words {
		if note := recall(s, word); !strings.Contains(note, `"`+word+`"`) {
			t.Errorf("%q was lost", word)
		}
	}
	if note := recall(s, strings.Join(words, " ")); strings.Count(note, "\n- ") != 5 {
		t.Errorf("want five matches: %s", note)
	}
}

func TestRecallThatHangsLeavesTheTurnItsTools(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		embedder := &letters{}
		s := open(t, memory.InStore(snapshot.Dir(dir)), embedder, agent("m", 0))
		s.OK("save_memory", tt.Args{"content": "pods"})
		embedder.fail = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		s.Turn.Request = "pods"
		if offer := s.Offer(); len(offer.Tools) != 2 || len(offer.Notes) != 1 || !strings.Contains(fmt.Sprint(offer.Warnings), "deadline exceeded") {
			t.Errorf("got %+v", offer)
		}
	})
}

func TestUnusableEmbedder(t *testing.T) {
	memories := memory.New(nil, func(*revision.Model) (model.Embedder, error) { return nil, errors.New("no embeddings here") })
	if memories.Source(&revision.Agent{}) != nil {
		t.Error("an agent without memory got a source")
	}
	offer := memories.Source(agent("m", 0)).Offer(t.Context(), &toolbridge.Turn{Request: "pods"})
	if len(offer.Tools) != 0 || fmt.Sprint(offer.Warnings) != "[memory is off: no embeddings here]" {
		t.Errorf("got %+v", offer)
	}
}

func Example() {
	memories := memory.New(memory.InStore(snapshot.Dir("data")), new(letters).embedder)
	source := memories.Source(&revision.Agent{Memory: &revision.Memory{Embedding: &revision.Model{Model: "letters"}}})
	for _, tool := range source.Offer(context.Background(), &toolbridge.Turn{}).Tools {
		fmt.Println(tool.Spec.Name)
	}
	// Output:
	// save_memory
	// load_memory
}

func TestSweepDeletesTheMemoriesOfAUserWhoNeverReturns(t *testing.T) {
	store := snapshot.Dir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		open(t, memory.InStore(store), &letters{}, agent("m", 3)).OK("save_memory", tt.Args{"content": "p"})
		for _, want := range []int{1, 0} {
			time.Sleep(2 * day)
			rig.Must(t, memory.Sweep(t.Context(), store))
			logs := 0
			for range store.List(t.Context(), "memory/") {
				logs++
			}
			rig.Equal(t, "logs", logs, want)
		}
	})
}
