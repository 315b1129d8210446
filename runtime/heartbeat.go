package runtime

import (
	"context"
	"strconv"
	"sync"
	"time"
)

const (
	// A process that runs resumable turns replaces a mark under heartbeatPrefix this often. The listing of
	// the working turns then also shows whose processes live, and no turn of theirs has to be read.
	heartbeatInterval = 2 * time.Second
	heartbeatPrefix   = workingPrefix + "alive/"
)

// A heartbeat shows that a whole process lives. Turns that are over within its interval cause no write.
type heartbeat struct {
	// writing counts the timer, while it is set or its function runs.
	writing sync.WaitGroup
	// These two belong to the timer's function while that runs.
	count int
	mark  string // the one that stands, if any

	mu    sync.Mutex
	turns int
	timer *time.Timer // nil while the heartbeat is stopped
	// abort ends the write that is under way.
	abort context.CancelFunc
}

// startHeartbeat keeps the heartbeat going until stop is called.
func (r *Runtime) startHeartbeat() (stop func()) {
	h := &r.heartbeat
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turns++
	if h.timer == nil && r.marks != nil {
		var ctx context.Context
		ctx, h.abort = context.WithCancel(context.Background())
		h.writing.Add(1)
		h.timer = time.AfterFunc(heartbeatInterval, func() { r.writeHeartbeat(ctx) })
	}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.turns--
	}
}

func (r *Runtime) writeHeartbeat(ctx context.Context) {
	h, start := &r.heartbeat, time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.turns > 0 {
		h.mu.Unlock()
		h.count++
		mark := heartbeatPrefix + r.logs.ID() + "/" + strconv.Itoa(h.count)
		if r.marks.Mark(ctx, mark) == nil { // without it, others go by the turns' own heartbeats
			r.replaceHeartbeat(mark)
		}
		h.mu.Lock()
	}
	if h.turns > 0 && ctx.Err() == nil {
		h.timer.Reset(heartbeatInterval - time.Since(start))
		return
	}
	r.stopHeartbeat()
}

// stopHeartbeat is called with the heartbeat locked, and its timer neither set nor writing.
func (r *Runtime) stopHeartbeat() {
	h := &r.heartbeat
	r.replaceHeartbeat("")
	h.abort()
	h.timer = nil
	h.writing.Done()
}

func (r *Runtime) closeHeartbeat() {
	h := &r.heartbeat
	defer h.writing.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.timer == nil:
	case h.timer.Stop():
		r.stopHeartbeat()
	default:
		h.abort()
	}
}

func (r *Runtime) replaceHeartbeat(mark string) {
	if r.heartbeat.mark != "" {
		r.unmark(r.heartbeat.mark)
	}
	r.heartbeat.mark = mark
}
