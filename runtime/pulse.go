package runtime

import (
	"context"
	"strconv"
	"sync"
	"time"
)

const (
	// A process that runs resumable turns replaces a mark under pulsePrefix this often. The listing of
	// the working turns then also shows whose processes live, and no turn of theirs has to be read.
	pulseInterval = 2 * time.Second
	pulsePrefix   = workingPrefix + "alive/"
)

// A pulse is the heartbeat of a whole process. Turns that are over within its interval cause no write.
type pulse struct {
	// writing counts the timer, while it is set or its function runs.
	writing sync.WaitGroup
	// These two belong to the timer's function while that runs.
	count int
	mark  string // the one that stands, if any

	mu    sync.Mutex
	turns int
	timer *time.Timer // nil while the pulse rests
	// abort ends the write that is under way.
	abort context.CancelFunc
}

// startPulse keeps the pulse going until stop is called.
func (r *Runtime) startPulse() (stop func()) {
	p := &r.pulse
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turns++
	if p.timer == nil && r.marks != nil {
		var ctx context.Context
		ctx, p.abort = context.WithCancel(context.Background())
		p.writing.Add(1)
		p.timer = time.AfterFunc(pulseInterval, func() { r.writePulse(ctx) })
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.turns--
	}
}

func (r *Runtime) writePulse(ctx context.Context) {
	p, start := &r.pulse, time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turns > 0 {
		p.mu.Unlock()
		p.count++
		mark := pulsePrefix + r.logs.ID() + "/" + strconv.Itoa(p.count)
		if r.marks.Mark(ctx, mark) == nil { // without a pulse, others go by the turns' own heartbeats
			r.replacePulse(mark)
		}
		p.mu.Lock()
	}
	if p.turns > 0 && ctx.Err() == nil {
		p.timer.Reset(pulseInterval - time.Since(start))
		return
	}
	r.restPulse()
}

// restPulse is called with the pulse locked, and its timer neither set nor writing.
func (r *Runtime) restPulse() {
	p := &r.pulse
	r.replacePulse("")
	p.abort()
	p.timer = nil
	p.writing.Done()
}

func (r *Runtime) closePulse() {
	p := &r.pulse
	defer p.writing.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.timer == nil:
	case p.timer.Stop():
		r.restPulse()
	default:
		p.abort()
	}
}

func (r *Runtime) replacePulse(mark string) {
	if r.pulse.mark != "" {
		r.unmark(r.pulse.mark)
	}
	r.pulse.mark = mark
}
