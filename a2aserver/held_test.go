package a2aserver_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/snapshot"
)

// A meteredStore counts the reads and the listed marks of one user's requests.
type meteredStore struct {
	snapshot.Store
	snapshot.Marker
	user string
	cost atomic.Int64
}

func (s *meteredStore) charge(ctx context.Context, cost int) {
	if access.From(ctx).User == s.user {
		s.cost.Add(int64(cost))
	}
}

func (s *meteredStore) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	s.charge(ctx, 1)
	return s.Store.Read(ctx, key, after)
}

func (s *meteredStore) Marks(ctx context.Context, prefix string) ([]string, error) {
	marks, err := s.Marker.Marks(ctx, prefix)
	s.charge(ctx, len(marks))
	return marks, err
}

func TestAListingPaysNothingForOthersHeldPosts(t *testing.T) {
	t.Parallel()
	w := newAlertWorld(t)
	store := &meteredStore{Store: w.store, Marker: w.store.(snapshot.Marker), user: "bob"}
	w.store = store
	s := w.serve(a2aserver.Options{Guard: teams})
	c := s.dial("JSON-RPC", "", agentcard.WithRequestHeader("Authorization", "Bearer ann"))
	costOfListing := func() int64 {
		rig.Value(c.ListTasks(c.holding("bob").ctx, &a2a.ListTasksRequest{}))
		return store.cost.Swap(0)
	}
	c.holding("ann").await(t, s.post(alert("firing"), "Authorization", "Bearer ann").ID, a2a.TaskStateInputRequired)
	before := costOfListing()
	s.post(alert("resolved"), "Authorization", "Bearer ann")
	rig.Equal(t, "the cost", costOfListing(), before)
}
