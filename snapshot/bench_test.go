package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func BenchmarkStore(b *testing.B) {
	kilobyte := strings.Repeat("x", 1000)
	onBoth(b, func(b *testing.B, newPlace func(testing.TB) place) {
		read := func(store Store, after Head) func(*testing.B) {
			return func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					rig.Must(b, tryRead(b, store, "a", after))
				}
			}
		}
		store := newPlace(b).open(b)
		var head Head
		for _, turns := range []int{200, 2000} {
			head = write(b, store, "a", head, slices.Repeat([]string{kilobyte}, 3*turns-int(head.commit))...)
			if s, ok := store.(*s3Store); ok {
				rig.Must(b, s.Close())
			}
			b.Run(fmt.Sprintf("wake-%d-turns", turns), read(store, Head{}))
		}
		b.Run("check-head", read(store, head))
		b.Run("append", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				head = write(b, store, "a", head, kilobyte)
			}
		})
		b.Run("list-10000", func(b *testing.B) {
			store := newPlace(b).open(b)
			rig.Must(b, inParallel(b.Context(), 10_000, func(ctx context.Context, i int) error {
				_, err := store.Append(ctx, fmt.Sprint("sessions/", i), Head{}, records(kilobyte))
				return err
			}))
			for b.Loop() {
				rig.Must(b, listError(b.Context(), store))
			}
		})
	})
}
