package runtime_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/snapshot"
)

// A countedStore is a remote store that counts PutBlob, each of which is a round trip that a turn waits for.
type countedStore struct {
	snapshot.Store
	puts *atomic.Int64
}

func (countedStore) Remote() bool { return true }

func (s countedStore) PutBlob(ctx context.Context, key string, data []byte) error {
	s.puts.Add(1)
	return s.Store.PutBlob(ctx, key, data)
}

func TestANewProcessSkipsBlobsThatItKnowsAreStored(t *testing.T) {
	w, puts := newWorld(t, scripted.New(callsThenSays("echo", "{}")), testmcp.Echo("echo")), new(atomic.Int64)
	w.store = countedStore{w.store, puts}
	w.complete(w.session(), "one")
	equal(t, puts.Swap(0), 2) // the revision and the tools
	w.complete(w.session(), "two")
	equal(t, puts.Swap(0), 0)
	w.complete(w.runtime().Session(runtime.Ref{Agent: ref.Agent, ID: "another"}), "one")
	equal(t, puts.Swap(0), 1) // the tools, beside the model call
}
