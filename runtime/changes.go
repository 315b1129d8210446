package runtime

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/chanx"
)

const (
	// In a bucket, a session that the catalog may be wrong about has a mark, with its key and the time.
	changedPrefix = "changed/"
	// markReuse is how long a process lets one such mark stand for further commits.
	markReuse = time.Minute
	// manyChanges is how many changed sessions make a process write their rows early.
	manyChanges = 64
)

func changedMark(key string, at time.Time) string {
	return changedPrefix + key + "/" + strconv.FormatInt(at.UnixNano(), 10)
}

func parseChangedMark(mark string) (key string, at time.Time) {
	key, digits, _ := strings.Cut(strings.TrimPrefix(mark, changedPrefix), "/")
	nanoseconds, _ := strconv.ParseInt(digits, 10, 64) // a mark with no time is an old one
	return key, time.Unix(0, nanoseconds)
}

// A change is what this process has done to a session since it last wrote its row.
type change struct {
	marks   []string
	marked  time.Time
	writing int  // commits in flight
	failed  bool // a commit may have landed that the cached log lacks
}

// changes tracks the sessions that this process has marked.
type changes struct {
	// many is signalled when it is worth writing rows, and stale when a listing found the catalog far behind.
	many, stale chan struct{}

	mu    sync.Mutex
	byKey map[string]*change
	added int
	// drained is when byKey was last gone through. If nothing does that, it is emptied instead.
	drained time.Time
}

func newChanges() *changes {
	return &changes{many: make(chan struct{}, 1), stale: make(chan struct{}, 1), byKey: map[string]*change{}}
}

// begin notes a commit, and returns the mark to write beside it, if one is due.
func (c *changes) begin(key string) (_ *change, mark string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.drained) > markReuse {
		c.byKey, c.drained = map[string]*change{}, time.Now()
	}
	ch := c.byKey[key]
	if ch == nil {
		ch = &change{}
		c.byKey[key] = ch
		c.added++
	}
	if c.added >= manyChanges {
		chanx.Signal(c.many)
	}
	ch.writing++
	if time.Since(ch.marked) > markReuse {
		ch.marked = time.Now()
		mark = changedMark(key, ch.marked)
		ch.marks = append(ch.marks, mark)
	}
	return ch, mark
}

func (c *changes) end(ch *change, commitErr, markErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ch.writing--
	ch.failed = ch.failed || commitErr != nil
	if markErr != nil {
		ch.marked = time.Time{} // the next commit tries again
	}
}

func (c *changes) keys() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drained, c.added = time.Now(), 0
	return slices.Collect(maps.Keys(c.byKey))
}

// take returns a session's change, so that its next commit writes a new mark. It returns nil during a commit.
func (c *changes) take(key string) *change {
	c.mu.Lock()
	defer c.mu.Unlock()
	ch := c.byKey[key]
	if ch == nil || ch.writing > 0 {
		return nil
	}
	delete(c.byKey, key)
	return ch
}

// marksChanges reports whether listings learn of changes from marks. In a directory the files' times are cheaper.
func (r *Runtime) marksChanges() bool { return r.marks != nil && r.store.Remote() && !r.opts.Exclusive }

// markChanged writes a session's mark beside a commit, and returns what waits for that, given the commit's error.
// Without the mark, listings miss the commit until its row is written or the catalog is refreshed.
func (r *Runtime) markChanged(ctx context.Context, key string) (wait func(error)) {
	if !r.marksChanges() {
		return func(error) {}
	}
	ch, mark := r.changes.begin(key)
	var writing sync.WaitGroup
	var markErr error
	if mark != "" {
		writing.Go(func() { markErr = r.marks.Mark(ctx, mark) })
	}
	return func(commitErr error) {
		writing.Wait()
		r.changes.end(ch, commitErr, markErr)
	}
}
