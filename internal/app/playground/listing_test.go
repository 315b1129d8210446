package playground_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A bucket passes for one, and counts the reads of sessions.
type bucket struct {
	snapshot.Store
	snapshot.Marker
	reads atomic.Int64
}

func (b *bucket) Remote() bool { return true }

func (b *bucket) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	if strings.HasPrefix(key, "sessions/") {
		b.reads.Add(1)
	}
	return b.Store.Read(ctx, key, after)
}

func TestTheListReadsOnlySessionsThatChange(t *testing.T) {
	folder := t.TempDir()
	earlier, rev := scriptedRuntime(t, folder, repeat)
	for _, id := range []string{"chat", "other", "third"} {
		session := earlier.Session(runtime.Ref{Agent: rev.ID(), ID: id})
		rig.Value(runtime.Collect(session.Turn(t.Context(), rev, runtime.Input{Parts: transcript.Text("hi")})))
	}
	store := &bucket{Store: snapshot.Dir(folder), Marker: snapshot.Dir(t.TempDir()).(snapshot.Marker)}
	rt, rev := scriptedRuntimeOn(t, store, repeat)
	rig.Must(t, rt.RefreshCatalog(t.Context()))
	c, _ := serve(t, rt, rev, "")
	turns := func() string { return c.expect(http.StatusOK, "sessions", "").Get("sessions.#.turns").Raw }
	rig.Equal(t, "the turns", turns(), "[1,1,1]")
	c.send("again")
	store.reads.Store(0)
	rig.Equal(t, "the turns", turns(), "[2,1,1]")
	rig.Equal(t, "the reads", store.reads.Load(), 1)
}
