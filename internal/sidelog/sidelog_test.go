package sidelog

import (
	"context"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/snapshot"
)

type readCounter struct {
	snapshot.Store
	reads int
}

func (s *readCounter) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	s.reads++
	return s.Store.Read(ctx, key, after)
}

func TestRemoveReadsOnlyTheLogsThatASessionHas(t *testing.T) {
	store := &readCounter{Store: snapshot.Memory()}
	rig.Value(store.Append(t.Context(), Push.key("a"), snapshot.Head{}, [][]byte{[]byte("{}")}))
	rig.Must(t, Remove(t.Context(), store, "a"))
	rig.Equal(t, "reads", store.reads, 1)
	rig.Equal(t, "records left", len(rig.Value(Read[struct{}](t.Context(), store, Push, "a")).Records), 0)
}
