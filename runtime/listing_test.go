package runtime_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/internal/catalog"
	"github.com/bridle/bridle/runtime/transcript"
)

// One mark stands for a minute of commits, so its time does not give a session's place.
func TestSessionsThatHaveJustChangedAreInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFarStore(t)
		rt := openRuntime(t, store)
		rig.Must(t, addTurn(t.Context(), openRuntime(t, unmarked{store}), "old", "ada", transcript.Completed))
		rig.Must(t, rt.RefreshCatalog(t.Context()))
		for _, id := range []string{"a", "b", "c", "a"} {
			time.Sleep(time.Second)
			rig.Must(t, addTurn(t.Context(), rt, id, "ada", transcript.Completed))
		}
		var ids []string
		for info, err := range rt.Sessions(t.Context(), runtime.Filter{}) {
			ids = append(ids, must(info, err).ID)
		}
		equal(t, fmt.Sprint(ids), "[a c b old]")
	})
}

func TestADeletionByAHostWhoseClockIsAheadHidesNoLaterSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newFarStore(t)
		server := keepCatalog(t, store)
		rig.Must(t, addTurn(t.Context(), server, "s", "ada", transcript.Completed))
		time.Sleep(25 * time.Second)
		stored := must(catalog.Load(t.Context(), store))
		equal(t, len(stored.Rows), 1)
		rig.Must(t, openRuntime(t, unmarked{store}).Session(ref).Delete(t.Context()))
		for key := range stored.Rows {
			rig.Must(t, stored.Add(t.Context(), []catalog.Row{{Key: key, State: catalog.Gone, Opened: time.Now().Add(time.Hour).UnixNano()}}))
		}
		rig.Must(t, addTurn(t.Context(), server, "s", "bob", transcript.Completed))
		time.Sleep(25 * time.Second)
		equal(t, listIDs(t, store, runtime.Filter{User: new("bob")}), "s")
	})
}
