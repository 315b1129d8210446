package memory_test

import (
	"context"
	"math"
	"testing"

	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/toolbridge/memory"
)

// A recorder is a backend that keeps the last memory.
type recorder struct {
	memory.Backend
	owner memory.Owner
	added memory.Memory
}

func (r *recorder) Add(_ context.Context, who memory.Owner, m memory.Memory) error {
	r.owner, r.added = who, m
	return nil
}

func TestABackendGetsUnitVectorsOfKagentsLength(t *testing.T) {
	for _, length := range []int{384, 1536} {
		backend := &recorder{}
		open(t, backend, &letters{length: length}, agent("m", 30)).OK("save_memory", tt.Args{"content": "pods pods pods run"})
		squares := 0.0
		for _, x := range backend.added.Vector {
			squares += float64(x * x)
		}
		if m := backend.added; len(m.Vector) != 768 || math.Abs(squares-1) > 1e-6 || m.TTLDays != 30 || backend.owner.User != "ada" {
			t.Errorf("from %d dimensions, %v added %v", length, backend.owner, m)
		}
	}
}
