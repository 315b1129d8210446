//go:build unix

package main

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/snapshot"
)

func TestStoresOfTheFirstReleaseGetACatalogAndCanBeErased(t *testing.T) {
	t.Parallel()
	for name, thaw := range map[string]func(*testing.T) *frozen{"directory": thawDirectory, "bucket": thawBucket} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := thaw(t)
			store := rig.Value(snapshot.Open(f.location, rig.LookupIn(f.env)))
			rt := runtime.New(store, nil)
			defer rt.Close()

			var keeping sync.WaitGroup
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			keeping.Go(func() { rt.KeepCatalog(ctx) })
			for ctx.Err() == nil && !rig.Value(rt.Summaries(ctx, runtime.Filter{}))[0].Exact {
				time.Sleep(200 * time.Millisecond)
			}
			rig.Must(t, ctx.Err())
			stop()
			keeping.Wait()
			f.expect(`\nmemory .*\ndeleted .*\nfull .*\nfork .*\nsummary .*\nwaiting-below .*\nwaiting .*\nsubagent `, "session", "list")
			f.expect(`^SESSION[^\n]*(\nwaiting[^\n]*){2}\n$`, "session", "list", "--state", "waiting", "--agent", "desk")

			f.expect(`^Erased 8 session[^\n]*\n$`, "session", "delete", "--user", "ada", "--yes")
			for log, err := range store.List(t.Context(), "") {
				if !strings.HasPrefix(rig.Value(log, err).Key, "catalog/") {
					t.Errorf("%s is left", log.Key)
				}
			}
		})
	}
}
