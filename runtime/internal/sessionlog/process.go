package sessionlog

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/bridle/bridle/runtime/transcript"
)

// ThisProcess names this process. A host name and a pid do not: containers share both.
var ThisProcess = sync.OnceValue(newID)

func newID() string { return strings.ToLower(rand.Text()[:13]) }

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

const (
	lockExtension = ".lock"
	// lockLifetime is how long the file of a killed process is kept for those who look for its turns.
	lockLifetime = 24 * time.Hour
)

// Runner names this process, for the entry that starts or resumes a turn.
func (c *Cache) Runner() transcript.Runner {
	c.lockOnce.Do(c.takeLock)
	host, _ := os.Hostname() // it is only for people to read
	return transcript.Runner{Host: host, PID: os.Getpid(), ID: c.ID()}
}

// ID returns the id of Runner.
func (c *Cache) ID() string { return c.Process + "-" + c.id }

// takeLock locks a file until Close. The kernel frees it when the process dies, which proves that to all who see the file.
func (c *Cache) takeLock() {
	if c.LockDir == "" || c.Exclusive || os.MkdirAll(c.LockDir, 0o700) != nil {
		return
	}
	files, _ := os.ReadDir(c.LockDir) // what stays is tried again by the next process
	for _, file := range files {
		id, isLock := strings.CutSuffix(file.Name(), lockExtension)
		info, err := file.Info()
		if isLock && err == nil && time.Since(info.ModTime()) > lockLifetime && c.hasExited(id) {
			_ = os.Remove(c.lockPath(id))
		}
	}
	lock := flock.New(c.lockPath(c.ID()))
	locked, _ := lock.TryLock()
	if !locked {
		_ = os.Remove(lock.Path()) // with no file, others go by heartbeats
		return
	}
	c.lock = lock
}

func (c *Cache) lockPath(id string) string { return filepath.Join(c.LockDir, id+lockExtension) }

// IsLocalOrExited reports whether Left can answer for a runner's turns without waiting for silence.
func (c *Cache) IsLocalOrExited(id string) bool { return c.isLocal(id) || c.hasExited(id) }

func (c *Cache) isLocal(id string) bool { return strings.HasPrefix(id, c.Process+"-") }

func (c *Cache) hasExited(id string) bool { return c.readLock(id) == Dead }

// readLock returns what a runner's lock shows. Of one on another machine it shows nothing.
func (c *Cache) readLock(id string) Liveness {
	if c.LockDir == "" || id == "" || filepath.Base(id) != id {
		return Unconfirmed
	}
	lock := flock.New(c.lockPath(id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case err != nil:
		return Unconfirmed
	case free:
		return Dead
	}
	return Alive
}

// Close gives up the process's lock. No turn may be running.
func (c *Cache) Close() {
	c.lockOnce.Do(func() {})
	if c.lock != nil {
		_ = os.Remove(c.lock.Path()) // if it stays, it is swept later
		_ = c.lock.Close()
	}
}
