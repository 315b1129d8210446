package a2aserver_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/snapshot"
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

func TestListByStatusReadsOnlyItsPage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.serve(a2aserver.Options{}).client()
	for i := range 12 {
		session := fmt.Sprint("s", i)
		if i%4 == 0 {
			waiting := rig.Value(c.send(text(session, "call delete")))
			rig.Value(c.CancelTask(c.ctx, &a2a.CancelTaskRequest{ID: waiting.ID}))
		}
		rig.Value(c.send(text(session, "say hello")))
	}
	buildCatalog(t, w)
	counted := &countedReads{Store: w.store}
	w.store = counted
	c = w.serve(a2aserver.Options{}).client()
	for status, total := range map[a2a.TaskState]int{a2a.TaskStateCompleted: 12, a2a.TaskStateCanceled: 3, a2a.TaskStateFailed: 0, a2a.TaskStateRejected: 0} {
		listed := map[a2a.TaskID]bool{}
		for token, more := "", true; more; more = token != "" {
			counted.reads.Store(0)
			page := rig.Value(c.ListTasks(c.ctx, &a2a.ListTasksRequest{Status: status, PageSize: 2, PageToken: token}))
			rig.Equal(t, "total", page.TotalSize, total)
			if reads := counted.reads.Load(); reads > 6 {
				t.Errorf("a page of 2 tasks that are %s read %d sessions", status, reads)
			}
			for _, task := range page.Tasks {
				listed[task.ID] = true
			}
			token = page.NextPageToken
		}
		rig.Equal(t, "tasks", len(listed), total)
	}
}

type countedReads struct {
	snapshot.Store
	reads atomic.Int64
}

func (s *countedReads) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	if strings.HasPrefix(key, "sessions/") {
		s.reads.Add(1)
	}
	return s.Store.Read(ctx, key, after)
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
