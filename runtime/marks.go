package runtime

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// A resumable turn has a mark while it works. It names the session, the index of the entry with which a process
	// took the turn on, and that process, unless it has handed the turn over.
	workingPrefix = "working/"
	// A mark with a task's hash asks the process that runs it to cancel it.
	cancelPrefix = "cancel/"
	// unmarkTimeout bounds what Close waits for. A mark that stays is removed by the next scan.
	unmarkTimeout = time.Second
	// usualSteps is how many replies with calls a turn makes before it looks for a cancel's mark.
	usualSteps = 1
)

func workingMark(sessionKey string, index int) string {
	return workingPrefix + sessionKey + "/" + strconv.Itoa(index)
}

func runningMark(sessionKey string, index int, runner string) string {
	return workingMark(sessionKey, index) + "/" + runner
}

// markOf returns the mark that a working turn should have.
func markOf(sessionKey string, turn *transcript.Turn) string {
	if turn.Handover() != nil {
		return workingMark(sessionKey, turn.TakenOn().Index)
	}
	return runningMark(sessionKey, turn.TakenOn().Index, turn.Runner().ID)
}

func cancelMark(taskID string) string { return cancelPrefix + hashHex(taskID)[:keyLength] }

// markWorking writes a turn's mark beside its first commit, and returns what waits for that.
// Without the mark the turn still runs, and after a crash it goes on once a client asks for it.
func (s *Session) markWorking(ctx context.Context, index int) (wait func()) {
	var writing sync.WaitGroup
	if s.rt.marks != nil {
		writing.Go(func() {
			if err := s.rt.marks.Mark(ctx, runningMark(s.key, index, s.rt.logs.ID())); err != nil && ctx.Err() == nil {
				s.rt.opts.Logger.Warn("a turn could not be marked as working", "session", s.ref.ID, "error", err)
			}
		})
	}
	return writing.Wait
}

// replaceMark leaves the old mark if it cannot write the new one. A scan mends that.
func (r *Runtime) replaceMark(ctx context.Context, old, mark string) error {
	if r.marks == nil {
		return nil
	}
	err := r.marks.Mark(ctx, mark)
	if err == nil {
		r.unmark(old)
	}
	return err
}

// settleMark leaves a turn's mark as it should be after its last entry here, which is nil if that is not known.
func (t *turn) settleMark(last *transcript.Entry) {
	own := runningMark(t.session.key, t.first.Index, t.rt.logs.ID())
	switch {
	case last == nil:
	case last.Handover() != nil:
		_ = t.rt.replaceMark(context.WithoutCancel(t.ctx), own, workingMark(t.session.key, t.first.Index)) // else it is found by our silence
	default:
		t.rt.unmark(own)
	}
}

// unmark removes a mark in the background.
func (r *Runtime) unmark(mark string) {
	if r.marks == nil {
		return
	}
	r.unmarking.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), unmarkTimeout)
		defer cancel()
		_ = r.marks.Unmark(ctx, mark)
	})
}

// commitCalls commits a reply before its calls run. A turn that commits faster than another process can read and
// write would never let that store a cancel, so one that goes on for long also looks for a mark, in the same round trip.
func (t *turn) commitCalls() error {
	var looking sync.WaitGroup
	defer looking.Wait()
	if t.rt.marks != nil && !t.rt.opts.Exclusive && t.budget.steps.Load() > usualSteps {
		looking.Go(func() {
			canceled, _ := t.rt.marks.Marked(t.ctx, cancelMark(t.taskID)) // the commit reports a store that fails
			if canceled {
				t.cancel(context.Canceled)
			}
		})
	}
	return t.log.Flush()
}
