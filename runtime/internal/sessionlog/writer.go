package sessionlog

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const (
	// batchDelay is how long a result waits to share a commit to a remote store.
	// The commit then runs beside the next model call, or is one with the reply if that comes first.
	batchDelay = 15 * time.Millisecond
	// maxStaged is where results stop waiting, so that quick tools cannot outrun a slow store.
	maxStaged = 4 << 20
)

// A Turn is the work that a Writer records. Its methods may be called with the log locked.
type Turn interface {
	// Staged is told of each staged entry, in the log's order.
	Staged(*transcript.Entry)
	// StoreFailed must stop the turn.
	StoreFailed(error)
}

// A Writer is a running turn's way to its log. Entries are staged, and committed in that order. It is safe for concurrent use.
type Writer struct {
	log    *Log
	cache  *Cache
	ctx    context.Context // never canceled
	turn   Turn
	taskID string
	// first is the index of the entry with which this process took the turn on, and resumed whether that is not its start.
	first   int
	resumed bool
	// answered is what the turn waited for, if it was resumed by an answer.
	answered *transcript.Asked

	// committing is full during a commit. Unlike a mutex, it lets synctest's clock run while a heartbeat waits for it.
	committing chan struct{}
	// confirmMu lets calls that start together share one heartbeat.
	confirmMu sync.Mutex

	// The log's mutex guards the rest.
	staged [][]byte
	// committed is when the last successful commit was sent.
	committed time.Time
	// broken is why a commit failed. Nothing is committed after that.
	broken           error
	stopped          bool
	heartbeat, batch *time.Timer
}

// Begin commits entries, the last of which starts or resumes a task, and returns the task so far.
// Of two processes that try, the store admits one. The caller must Finish the Writer.
func (l *Locked) Begin(ctx context.Context, taskID string, entries []*transcript.Entry, turn Turn) (*Writer, *transcript.Turn, error) {
	running.add(taskID, 1)
	w := &Writer{log: l.owner, cache: l.cache, ctx: context.WithoutCancel(ctx), turn: turn, taskID: taskID, committed: time.Now()}
	w.committing = make(chan struct{}, 1)
	err := l.Commit(ctx, entries)
	var soFar *transcript.Turn
	if err == nil {
		soFar, err = l.Open()
	}
	if err != nil {
		running.add(taskID, -1)
		return nil, nil, err
	}
	l.writer, w.answered = w, Answered(soFar)
	w.first, w.resumed = l.Len()-1, len(soFar.Entries) > 1
	if !l.cache.Exclusive {
		w.heartbeat = time.AfterFunc(heartbeatInterval, func() { _ = w.commitHeartbeat() }) // the turn is told of an error
	}
	return w, soFar, nil
}

func (w *Writer) lock() *Locked {
	w.log.mu.Lock()
	return &w.log.state
}

func (w *Writer) unlock() { w.log.mu.Unlock() }

// Read calls f with the session's entries, the staged ones among them. f must not keep the log.
func (w *Writer) Read(f func(*transcript.Log) error) error {
	return w.log.Do(func(l *Locked) error { return f(l.Log) })
}

// Opened returns when the session began.
func (w *Writer) Opened() (time.Time, error) {
	l := w.lock()
	defer w.unlock()
	return l.Opened()
}

// Thread returns a thread's history, brought up to date. A thread has one user at a time.
func (w *Writer) Thread(name string) (*history.Thread, error) {
	l := w.lock()
	defer w.unlock()
	defer l.account()
	if l.threads == nil {
		l.threads = map[string]*history.Thread{}
	}
	thread := l.threads[name]
	if thread == nil {
		thread = history.New(name, w.cache.ExcerptBytes)
		l.threads[name] = thread
	}
	const entriesAtOnce = 8
	err := thread.SkipToSummary(l.Log, l.Len())
	for err == nil && thread.Next() < l.Len() {
		l.waking = true
		err = thread.Read(l.Log, min(thread.Next()+entriesAtOnce, l.Len()))
		l.waking = false
		// Fetching large records takes time, so a heartbeat that has waited long for the lock gets it in between.
		w.unlock()
		w.lock()
	}
	if err != nil {
		delete(l.threads, name)
		return nil, err
	}
	// The thread now holds what its model sees, so this frees what a summary has replaced.
	l.ShedMedium(mediumRoom)
	return thread, nil
}

// DropThread frees the history of a thread that will not go on.
func (w *Writer) DropThread(name string) {
	l := w.lock()
	defer w.unlock()
	delete(l.threads, name)
}

// Stage makes entries part of the session in memory.
func (w *Writer) Stage(entries ...*transcript.Entry) error {
	records, err := Encode(entries...)
	if err != nil {
		return err
	}
	l := w.lock()
	defer w.unlock()
	w.stage(l, entries, records)
	return nil
}

// StageReply is Stage for a Reply entry, whose calls it first gives ids that are unique in the session.
func (w *Writer) StageReply(entry *transcript.Entry) error {
	l := w.lock()
	defer w.unlock()
	calls := entry.Reply.Calls
	inReply := make(map[string]bool, len(calls))
	for i, call := range calls {
		_, used := l.Call(call.ID)
		calls[i].ID = CallID(call.ID, used || inReply[call.ID])
		inReply[calls[i].ID] = true
	}
	records, err := Encode(entry)
	if err == nil {
		w.stage(l, []*transcript.Entry{entry}, records)
	}
	return err
}

// CallID returns id if it is safe to keep, and else a new one. Some providers pack a long signature into it.
func CallID(id string, taken bool) string {
	if !taken && id != "" && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return id
	}
	var random [12]byte
	rand.Read(random[:])
	return "call_" + hex.EncodeToString(random[:])
}

func (w *Writer) stage(l *Locked, entries []*transcript.Entry, records [][]byte) {
	for i, entry := range entries {
		l.Append(entry, len(records[i]))
		w.turn.Staged(entry)
	}
	w.staged = append(w.staged, records...)
}

// Flush commits what is staged. A failure stops the turn.
func (w *Writer) Flush() error { return w.commit() }

// commit writes what is staged, and then last, which nobody sees before it is durable.
func (w *Writer) commit(last ...*transcript.Entry) error {
	lastRecords, err := Encode(last...)
	if err != nil {
		return err
	}
	w.committing <- struct{}{}
	defer func() { <-w.committing }()
	l := w.lock()
	records, key, head, err := append(w.staged, lastRecords...), l.key, l.head, w.broken
	long := l.long()
	w.staged = nil
	w.unlock()
	if err != nil || len(records) == 0 {
		return err
	}

	sent := time.Now()
	head, err = w.cache.Append(w.ctx, key, head, records)
	places := snapshot.Places(head, records, long)

	l = w.lock()
	defer w.unlock()
	if err != nil {
		w.broken = err
		w.turn.StoreFailed(err)
		return err
	}
	l.advance(head, len(records), places)
	w.committed = sent
	if w.heartbeat != nil && !w.stopped {
		w.heartbeat.Reset(heartbeatInterval)
	}
	return nil
}

// FlushSoon commits results, which are worth keeping but which nothing depends on yet.
func (w *Writer) FlushSoon() {
	flush := func() { _ = w.Flush() } // the turn is told of an error
	w.lock()
	size := 0
	for _, record := range w.staged {
		size += len(record)
	}
	now := !w.cache.store.Remote() || size > maxStaged
	switch {
	case now:
	case w.batch == nil:
		w.batch = time.AfterFunc(batchDelay, flush)
	default:
		w.batch.Reset(batchDelay)
	}
	w.unlock()
	if now {
		flush()
	}
}

// stopTimers makes sure that nothing is staged after the turn's last entry.
func (w *Writer) stopTimers() {
	w.lock()
	defer w.unlock()
	w.stopped = true
	for _, timer := range []*time.Timer{w.heartbeat, w.batch} {
		if timer != nil {
			timer.Stop()
		}
	}
}
