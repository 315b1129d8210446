package memory_test

import (
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge/memory"
)

func TestEraseFindsMemoriesThatOutliveTheirSessions(t *testing.T) {
	store := snapshot.Dir(t.TempDir())
	backend, vector := memory.InStore(store), make([]float32, 768)
	vector[0] = 1
	left := map[memory.Owner]int{{App: "a/one", User: "ada"}: 0, {App: "a/two", User: "ada"}: 0, {App: "a/two", User: "bob"}: 1}
	for owner := range left {
		rig.Must(t, backend.Add(t.Context(), owner, memory.Memory{Content: "tea", Model: "m", Vector: vector}))
	}
	rig.Value(store.Append(t.Context(), "memory/nameless/0", snapshot.Head{}, [][]byte{[]byte(`{"content":"old"}`)}))

	unclaimed := rig.Value(memory.Erase(t.Context(), store, "ada", []memory.Owner{{App: "a/one", User: "bob"}}))
	rig.Equal(t, "unclaimed logs", unclaimed, 1)
	for owner, want := range left {
		found := rig.Value(backend.Search(t.Context(), owner, "m", func() ([]float32, error) { return vector, nil }))
		rig.Equal(t, "memories of "+owner.User+" with "+owner.App, len(found), want)
	}
}
