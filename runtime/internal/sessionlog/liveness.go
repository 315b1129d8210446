package sessionlog

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A turn with nothing to commit writes a heartbeat, so that other hosts can tell it from one whose process has died.
// Being wrong about that is safe: the store fences the turn that was given up on.
const (
	heartbeatInterval = 5 * time.Second
	staleAfter        = 20 * time.Second
)

// running counts, by task id, the turns that this process is running, in any Cache.
var running = taskCounts{tasks: map[string]int{}}

type taskCounts struct {
	mu    sync.Mutex
	tasks map[string]int
}

func (c *taskCounts) add(taskID string, delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks[taskID] += delta
	if c.tasks[taskID] <= 0 {
		delete(c.tasks, taskID)
	}
}

func (c *taskCounts) has(taskID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tasks[taskID] > 0
}

// Runner names this process, for the entry that starts or resumes a turn.
func (c *Cache) Runner() transcript.Runner {
	host, _ := c.Host() // without a name, others fall back on the turn's heartbeats
	return transcript.Runner{Host: host, PID: os.Getpid()}
}

// Abandoned reports whether a turn of the session has lost its process.
func (l *Locked) Abandoned(turn *transcript.Turn) bool {
	if l.writer != nil || turn.State() != transcript.Working {
		return false
	}
	if l.cache.Exclusive || time.Since(turn.Updated()) > staleAfter {
		return true
	}
	runner, self := turn.Runner(), l.cache.Runner()
	switch {
	case runner.Host == "" || runner.Host != self.Host:
		return false
	case runner.PID == self.PID:
		return !running.has(turn.Started().TaskID)
	}
	return !processExists(runner.PID)
}

func (w *Writer) commitHeartbeat() error {
	entries := []*transcript.Entry{{Beat: &transcript.Beat{}}}
	records, _ := Encode(entries...) // a heartbeat has nothing that could fail to encode
	l := w.lock()
	if !w.stopped {
		w.stage(l, entries, records)
	}
	w.unlock()
	return w.Flush()
}

// Another process can end a task at any time, and only a commit proves that none had. So a call starts
// within confirmWindow of the start of a commit, or within slowConfirmWindow of one that was made for it.
// Both are far below staleAfter, so a turn that was given up for dead starts none.
const (
	confirmWindow     = time.Second
	slowConfirmWindow = 5 * time.Second
	confirmAttempts   = 3
)

// Confirm returns nil if a call may start now. It is free when the turn has just committed, as it usually has.
func (w *Writer) Confirm() error {
	if w.cache.Exclusive {
		return nil
	}
	w.confirmMu.Lock()
	defer w.confirmMu.Unlock()
	if w.sinceCommit() <= confirmWindow {
		return nil
	}
	for range confirmAttempts {
		if err := w.commitHeartbeat(); err != nil {
			return err
		}
		if w.sinceCommit() <= slowConfirmWindow {
			return nil
		}
	}
	slow := fmt.Errorf("the store takes over %s for a commit, too long to be sure that the task still runs", slowConfirmWindow)
	w.turn.StoreFailed(slow)
	return slow
}

// sinceCommit returns the time since the last successful commit was sent. Of the two clocks it takes the one that
// has gone further: the monotonic one stands still while a machine is suspended, and the wall clock can be set back.
func (w *Writer) sinceCommit() time.Duration {
	w.lock()
	defer w.unlock()
	return max(time.Since(w.committed), time.Since(w.committed.Round(0)))
}
