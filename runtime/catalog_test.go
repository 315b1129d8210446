package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/internal/catalog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A farStore passes for a bucket, and counts what is asked of it about sessions.
type farStore struct {
	snapshot.Store
	snapshot.Marker
	reads, lists, marks atomic.Int64
}

func newFarStore(t *testing.T) *farStore {
	return &farStore{Store: snapshot.Memory(), Marker: snapshot.Dir(t.TempDir()).(snapshot.Marker)}
}

func (s *farStore) Remote() bool { return true }

func (s *farStore) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	if strings.HasPrefix(key, "sessions/") {
		s.reads.Add(1)
	}
	return s.Store.Read(ctx, key, after)
}

func (s *farStore) List(ctx context.Context, prefix string) iter.Seq2[snapshot.Info, error] {
	if prefix == "sessions/" {
		s.lists.Add(1)
	}
	return s.Store.List(ctx, prefix)
}

func (s *farStore) Mark(ctx context.Context, key string) error {
	s.marks.Add(1)
	return s.Marker.Mark(ctx, key)
}

// unmarked is a store as an earlier release uses it, or a process that dies before its mark is written.
type unmarked struct{ snapshot.Store }

func openRuntime(t *testing.T, store snapshot.Store) *runtime.Runtime {
	rt := runtime.New(store, nil)
	t.Cleanup(rt.Close)
	return rt
}

func keepCatalog(t *testing.T, store snapshot.Store) *runtime.Runtime {
	rt := openRuntime(t, store)
	go rt.KeepCatalog(t.Context())
	return rt
}

// addTurn gives a session one more turn, with no model.
func addTurn(ctx context.Context, rt *runtime.Runtime, id, user string, state transcript.State) error {
	rev, err := revision.New("kagent", "helper", agentConfig("", "Be brief."), nil)
	if err != nil {
		return err
	}
	turn := &transcript.Turn{Entries: []*transcript.Entry{
		{Started: &transcript.Started{TaskID: fmt.Sprint(rand.Uint64()), Parts: transcript.Text("hi")}},
		{Ended: &transcript.Ended{State: state}},
	}}
	return rt.Session(runtime.Ref{Agent: rev.ID(), ID: id, User: user}).Import(ctx, rev, []*transcript.Turn{turn})
}

func listIDs(t *testing.T, store snapshot.Store, filter runtime.Filter) string {
	var ids []string
	for info, err := range openRuntime(t, store).Sessions(t.Context(), filter) {
		ids = append(ids, must(info, err).ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestAListingReadsOnlyWhatItYields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFarStore(t)
		old := openRuntime(t, unmarked{store})
		for i := range 100 {
			rig.Must(t, addTurn(t.Context(), old, fmt.Sprint(i), fmt.Sprint("user-", i%50), transcript.Completed))
		}
		time.Sleep(time.Hour)
		server := keepCatalog(t, store)
		time.Sleep(15 * time.Second)
		for range 3 {
			rig.Must(t, addTurn(t.Context(), server, "7", "user-7", transcript.Failed))
		}
		equal(t, store.marks.Load(), 1)
		equal(t, listIDs(t, store, runtime.Filter{State: transcript.Failed}), "7") // by its mark
		time.Sleep(15 * time.Second)
		equal(t, len(must(store.Marks(t.Context(), ""))), 0)

		store.reads.Store(0)
		store.lists.Store(0)
		equal(t, listIDs(t, store, runtime.Filter{State: transcript.Failed}), "7")
		equal(t, listIDs(t, store, runtime.Filter{User: new("user-3")}), "3 53")
		equal(t, listIDs(t, store, runtime.Filter{Since: time.Now().Add(-time.Minute)}), "7")
		equal(t, listIDs(t, store, runtime.Filter{User: new("user-7"), Before: time.Now().Add(-time.Minute)}), "57")
		equal(t, listIDs(t, store, runtime.Filter{Agent: "kagent/other"}), "")
		equal(t, store.reads.Load(), 5)
		equal(t, store.lists.Load(), 0)
	})
}

func TestTheCatalogHidesNoSessionForGood(t *testing.T) {
	for _, served := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			store := newFarStore(t)
			old := openRuntime(t, unmarked{store})
			rig.Must(t, addTurn(t.Context(), old, "changed", "ada", transcript.Completed))
			rig.Must(t, addTurn(t.Context(), old, "reused", "ada", transcript.Completed))
			time.Sleep(time.Hour)
			rig.Must(t, addTurn(t.Context(), old, "other", "ada", transcript.Completed))
			rig.Must(t, openRuntime(t, store).RefreshCatalog(t.Context()))
			wait := 16 * time.Minute
			if served {
				keepCatalog(t, store)
				wait = 11 * time.Minute
			}

			rig.Must(t, addTurn(t.Context(), old, "new", "ada", transcript.Failed))
			rig.Must(t, addTurn(t.Context(), old, "changed", "ada", transcript.Failed))
			rig.Must(t, old.Session(runtime.Ref{Agent: ref.Agent, ID: "reused", User: "ada"}).Delete(t.Context()))
			rig.Must(t, addTurn(t.Context(), old, "reused", "bob", transcript.Completed))
			time.Sleep(wait)
			equal(t, listIDs(t, store, runtime.Filter{State: transcript.Failed}), "changed new")
			equal(t, listIDs(t, store, runtime.Filter{User: new("bob")}), "reused")
		})
	}
}

func TestReplicasKeepOneCatalogRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, random := newFarStore(t), rand.New(rand.NewPCG(1, 2))
		writers := []*runtime.Runtime{keepCatalog(t, store), keepCatalog(t, store), keepCatalog(t, store), openRuntime(t, store)}
		reader, turns := openRuntime(t, store), map[string]int{}
		for range 300 {
			rt, id := writers[random.IntN(len(writers))], fmt.Sprint(random.IntN(12))
			if turns[id] > 0 && random.IntN(5) == 0 {
				rig.Must(t, rt.Session(runtime.Ref{Agent: ref.Agent, ID: id}).Delete(t.Context()))
				delete(turns, id)
			} else {
				rig.Must(t, addTurn(t.Context(), rt, id, "", transcript.Completed))
				turns[id]++
			}
			time.Sleep(time.Duration(1+random.IntN(10)) * time.Second)

			got, want := 0, 0
			for _, n := range turns {
				want += n
			}
			for _, summary := range must(reader.Summaries(t.Context(), runtime.Filter{})) {
				if summary.Exact {
					got += summary.Turns
					continue
				}
				for listed, err := range reader.Read(t.Context(), runtime.Filter{}, []runtime.Summary{summary}) {
					got += must(listed, err).Turns
				}
			}
			equal(t, got, want)
		}
		time.Sleep(15 * time.Minute)
		equal(t, len(must(store.Marks(t.Context(), ""))), 0)
		catalogs := 0
		for range store.List(t.Context(), "catalog/") {
			catalogs++
		}
		equal(t, catalogs, 1)
	})
}

func TestACatalogThatIsDamagedOrSealedIsBuiltAgain(t *testing.T) {
	t.Parallel()
	s3 := rig.S3(t)
	store := must(snapshot.Open(s3.Location("catalog"), s3.LookupEnv))
	rig.Must(t, addTurn(t.Context(), openRuntime(t, unmarked{store}), "a", "ada", transcript.Completed))
	rig.Must(t, openRuntime(t, store).RefreshCatalog(t.Context()))
	for _, record := range []string{"R\xff", "S"} {
		for log, err := range store.List(t.Context(), "catalog/") {
			tail := must(store.Read(t.Context(), must(log, err).Key, snapshot.Head{}))
			must(store.Append(t.Context(), log.Key, tail.Head, [][]byte{[]byte(record)}))
		}
		equal(t, listIDs(t, store, runtime.Filter{}), "a")
		var replicas errgroup.Group
		for range 3 {
			replicas.Go(func() error { return openRuntime(t, store).RefreshCatalog(t.Context()) })
		}
		rig.Must(t, replicas.Wait())
		summaries := must(openRuntime(t, store).Summaries(t.Context(), runtime.Filter{}))
		equal(t, fmt.Sprint(len(summaries), summaries[0].Exact), "1 true")
	}
}

func TestDeleteUserDoesNotTrustTheCatalog(t *testing.T) {
	t.Parallel()
	store := newFarStore(t)
	rt, old := openRuntime(t, store), openRuntime(t, unmarked{store})
	rig.Must(t, errors.Join(addTurn(t.Context(), old, "reused", "bob", transcript.Completed), addTurn(t.Context(), old, "kept", "bob", transcript.Completed)))
	rig.Must(t, rt.RefreshCatalog(t.Context()))
	rig.Must(t, old.Session(runtime.Ref{Agent: ref.Agent, ID: "reused", User: "bob"}).Delete(t.Context()))
	rig.Must(t, errors.Join(addTurn(t.Context(), old, "reused", "ada", transcript.Completed), addTurn(t.Context(), old, "new", "ada", transcript.Completed)))
	equal(t, listIDs(t, store, runtime.Filter{User: new("ada")}), "")

	deleted, _, err := rt.DeleteUser(t.Context(), "ada")
	equal(t, must(deleted, err), 2)
	equal(t, listIDs(t, unmarked{store}, runtime.Filter{}), "kept")
}

func TestDeleteUserLeavesNoRowInTheCatalog(t *testing.T) {
	t.Parallel()
	for _, store := range []snapshot.Store{newFarStore(t), snapshot.Dir(t.TempDir())} {
		rt := openRuntime(t, store)
		rig.Must(t, errors.Join(addTurn(t.Context(), rt, "hers", "ada", transcript.Completed), addTurn(t.Context(), rt, "his", "bob", transcript.Completed)))
		rig.Must(t, rt.RefreshCatalog(t.Context()))
		deleted, _, err := rt.DeleteUser(t.Context(), "ada")
		equal(t, must(deleted, err), 1)
		equal(t, len(must(catalog.Load(t.Context(), store)).Rows), 1)
	}
}
