package a2aserver_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// There are more sessions than a listing reads ahead, and one is longer than a page, so that its old turns are only counted.
func TestListPagesThroughLongAndManySessions(t *testing.T) {
	t.Parallel()
	c := newWorld(t).serve(a2aserver.Options{}).client()
	var sent, listed []*a2a.Task
	for i := range 30 {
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
