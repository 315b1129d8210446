package snapshot

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// testRandomOperations has three processes with heads of any age work on one key, and checks each result
// against a model: the list of the log's heads and of its records.
func testRandomOperations(t *testing.T, p place) {
	for seed := range uint64(3) {
		random, key := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("seed-", seed)
		stores := []Store{p.open(t), p.open(t), p.open(t)}
		heads, texts, everSeen := []Head{{}}, []string(nil), []Head{{}}
		for step := range 120 {
			store, current := stores[random.IntN(len(stores))], heads[len(heads)-1]
			held := current
			if random.IntN(3) == 0 {
				held = everSeen[random.IntN(len(everSeen))]
			}
			var err error
			switch operation := random.IntN(40); {
			case operation == 0:
				if err = store.Delete(t.Context(), key, held); err == nil {
					heads, texts = heads[:1], nil
				}
			case operation < 28:
				var head Head
				text := fmt.Sprint("step ", step)
				if head, err = store.Append(t.Context(), key, held, records(text)); err == nil {
					heads, texts, everSeen = append(heads, head), append(texts, text), append(everSeen, head)
				}
			default:
				known := slices.Index(heads, held)
				wantTail(t, store, key, held, Tail{Records: records(texts[max(known, 0):]...), Head: current, Reset: known < 0})
				continue
			}
			if held == current {
				rig.Must(t, err)
			} else {
				wantError(t, err, ErrConflict)
			}
		}
		wantLog(t, stores[0], key, heads[len(heads)-1], texts...)
		wantKeys(t, stores[0], key, []string{key}[:min(len(texts), 1)]...)
	}
}
