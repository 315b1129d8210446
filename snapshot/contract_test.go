package snapshot_test

import (
	"testing"

	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/snapshot/storetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	snapshot.OnBoth(t, storetest.Run)
	snapshot.OnOtherBuckets(t, storetest.Run)
	t.Run("memory", func(t *testing.T) {
		storetest.Run(t, func(*testing.T) func() snapshot.Store {
			store := snapshot.Memory()
			return func() snapshot.Store { return store }
		})
	})
}
