package a2aserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
)

// There are more sessions than a listing reads ahead, and one is longer than a page, so that its old turns are only counted.
func TestListPagesThroughLongAndManySessions(t *testing.T) {
	t.Parallel()
	t.Run("with no catalog", func(t *testing.T) { testListPages(t, -1) })
	t.Run("with a catalog that lacks the latest", func(t *testing.T) { testListPages(t, 26) })
}

// catalogAt is how many messages are sent before the catalog is built.
func testListPages(t *testing.T, catalogAt int) {
	w := newWorld(t)
	c := w.serve(a2aserver.Options{}).client()
	var sent, listed []*a2a.Task
	for i := range 30 {
		if i == catalogAt {
			buildCatalog(t, w)
		}
		session := "long"
		if i%3 != 0 {
			session = fmt.Sprint("short-", i)
		}
		sent = slices.Insert(sent, 0, rig.Value(c.send(text(session, "say hello"))))
	}
	for token := ""; len(listed) == 0 || token != ""; {
		page := rig.Value(c.ListTasks(c.ctx, &a2a.ListTasksRequest{PageSize: 4, PageToken: token}))
		rig.Equal(t, "total", page.TotalSize, len(sent))
		listed, token = append(listed, page.Tasks...), page.NextPageToken
	}
	rig.Equal(t, "the order is the reverse of sending", slices.EqualFunc(listed, sent, func(a, b *a2a.Task) bool { return a.ID == b.ID }), true)
	since := rig.Value(c.ListTasks(c.ctx, &a2a.ListTasksRequest{StatusTimestampAfter: listed[9].Status.Timestamp}))
	rig.Equal(t, "tasks since the tenth", since.TotalSize, 10)
}

// buildCatalog first ages the logs, since the catalog is not sure of one that has just been written.
func buildCatalog(t *testing.T, w *world) {
	for _, log := range rig.Value(filepath.Glob(filepath.Join(w.dir, "sessions_*"))) {
		rig.Must(t, os.Chtimes(log, time.Time{}, time.Now().Add(-time.Minute)))
	}
	rt := runtime.New(w.store, nil)
	defer rt.Close()
	rig.Must(t, rt.RefreshCatalog(t.Context()))
	summaries := rig.Value(rt.Summaries(t.Context(), runtime.Filter{}))
	rig.Equal(t, "the catalog is in use", summaries[0].Exact, true)
}
