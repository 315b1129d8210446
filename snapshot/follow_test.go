package snapshot

import (
	"reflect"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestFollowReturnsWhatReadDoes(t *testing.T) {
	onBoth(t, func(t *testing.T, newPlace func(testing.TB) place) {
		store, heads := newPlace(t).open(t), []Head{{}}
		follower, start := store.(Follower), time.Now()
		for i, text := range numbered(lookahead + 2) {
			heads = append(heads, write(t, store, "a", heads[i], text))
		}
		last := heads[len(heads)-1]
		if age := rig.Value(follower.Age(t.Context(), "a", last)); age > time.Since(start)+time.Second {
			t.Errorf("a log that has just been written is %s old", age)
		}
		compare := func(state string) {
			for i, head := range heads {
				got, want := rig.Value(follower.Follow(t.Context(), "a", head, unlimited)), rig.Value(store.Read(t.Context(), "a", head))
				if !reflect.DeepEqual(got, want) {
					t.Errorf("%s, after commit %d: got %+v, want %+v", state, i, got, want)
				}
			}
		}
		compare("as written")
		rig.Eventually(t, "the log ages", func() bool { return rig.Value(follower.Age(t.Context(), "a", last)) > 0 })
		rig.Must(t, store.Delete(t.Context(), "a", last))
		compare("deleted")
		write(t, store, "a", Head{}, "anew")
		compare("replaced")
	})
}
