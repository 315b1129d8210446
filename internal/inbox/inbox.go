// Package inbox holds the posts that come while their session has an open turn, until they can start one.
//
// Posts that wait together form a batch, which becomes one message. A batch has its task's id from the start,
// so that it starts one turn however many processes send it.
package inbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/snapshot"
)

const (
	maxBytes = 1 << 20
	// A batch takes no post that would put it past these.
	batchBytes, batchPosts = 64 << 10, 32
)

// ErrFull means that a post does not fit in what is left of a session's inbox.
var ErrFull = errors.New("the session is busy, and may hold no more than 1 MiB of messages meanwhile")

// A record adds a post to a batch, closes or cancels it, or removes it.
type record struct {
	Task     string    `json:"task"`
	Digest   string    `json:"digest,omitzero"`
	Text     string    `json:"text,omitzero"`
	Account  string    `json:"account,omitzero"`
	Closed   bool      `json:"closed,omitzero"`
	Canceled bool      `json:"canceled,omitzero"`
	Sent     bool      `json:"sent,omitzero"`
	Time     time.Time `json:"time,omitzero"`
}

type log = sidelog.Log[record]

// A Batch is the posts of one task to be.
type Batch struct {
	TaskID         string
	Digests, Texts []string
	// Account is the one that all its posts came from, as for runtime.WithAccount.
	Account string
	// A Canceled batch has no Digests, so that its posts may come again. It keeps its place until its session stores it.
	Canceled bool
	// Updated is the time of the latest post, or of the cancel.
	Updated time.Time

	bytes  int
	closed bool
}

// Batches is a session's inbox, the oldest first.
type Batches []*Batch

func batchesOf(l *log) (batches Batches) {
	for _, r := range l.Records {
		batch := batches.Task(r.Task)
		if batch == nil {
			batch = &Batch{TaskID: r.Task, Account: r.Account}
			batches = append(batches, batch)
		}
		switch {
		case r.Sent:
			batches = slices.DeleteFunc(batches, func(b *Batch) bool { return b == batch })
		case r.Closed:
			batch.closed = true
		case r.Canceled:
			batch.closed, batch.Canceled, batch.Digests, batch.Updated = true, true, nil, r.Time
		default:
			batch.Updated = r.Time
			batch.Digests, batch.Texts = append(batch.Digests, r.Digest), append(batch.Texts, r.Text)
			batch.bytes += len(r.Text)
		}
	}
	return batches
}

// Task returns the batch that has a task's id, or nil.
func (batches Batches) Task(taskID string) *Batch {
	return batches.find(func(b *Batch) bool { return b.TaskID == taskID })
}

// Holding returns the batch that has a post, or nil.
func (batches Batches) Holding(digest string) *Batch {
	return batches.find(func(b *Batch) bool { return slices.Contains(b.Digests, digest) })
}

func (batches Batches) find(matches func(*Batch) bool) *Batch {
	if i := slices.IndexFunc(batches, matches); i >= 0 {
		return batches[i]
	}
	return nil
}

// An Inbox is that of one session.
type Inbox struct {
	store      snapshot.Store
	sessionKey string
}

// Of returns the inbox of a task's session.
func Of(store snapshot.Store, taskID string) Inbox { return Inbox{store, sidelog.SessionKey(taskID)} }

func (in Inbox) update(ctx context.Context, change func(*log, Batches) error) error {
	return sidelog.Update(ctx, in.store, sidelog.Inbox, in.sessionKey, func(l *log) error { return change(l, batchesOf(l)) })
}

// Read returns the batches that are yet to be sent.
func (in Inbox) Read(ctx context.Context) (Batches, error) {
	l, err := sidelog.Read[record](ctx, in.store, sidelog.Inbox, in.sessionKey)
	if err != nil {
		return nil, err
	}
	return batchesOf(l), nil
}

// Hold stores a post, unless it is held already, and returns its batch. A new one gets the id newTask.
func (in Inbox) Hold(ctx context.Context, newTask, account, digest, text string) (batch *Batch, err error) {
	err = in.update(ctx, func(l *log, batches Batches) error {
		batch = batches.Holding(digest)
		if batch != nil {
			return nil
		}
		if l.Bytes+len(text) > maxBytes {
			return ErrFull
		}
		taskID := newTask
		if len(batches) > 0 && batches[len(batches)-1].takes(account, text) {
			taskID = batches[len(batches)-1].TaskID
		}
		err := l.Append(ctx, record{Task: taskID, Digest: digest, Text: text, Account: account, Time: time.Now().UTC()})
		batch = batchesOf(l).Task(taskID)
		return err
	})
	return batch, err
}

func (b *Batch) takes(account, text string) bool {
	return !b.closed && b.Account == account && len(b.Texts) < batchPosts && b.bytes+len(text) <= batchBytes
}

// Close returns a batch, which from now on takes no more posts. It is nil if it has been sent.
func (in Inbox) Close(ctx context.Context, taskID string) (*Batch, error) {
	return in.close(ctx, record{Task: taskID, Closed: true})
}

// Cancel is Close, and also cancels the batch unless it was closed already.
func (in Inbox) Cancel(ctx context.Context, taskID string) (*Batch, error) {
	return in.close(ctx, record{Task: taskID, Canceled: true, Time: time.Now().UTC()})
}

func (in Inbox) close(ctx context.Context, closing record) (batch *Batch, err error) {
	err = in.update(ctx, func(l *log, batches Batches) error {
		batch = batches.Task(closing.Task)
		if batch == nil || batch.closed {
			return nil
		}
		err := l.Append(ctx, closing)
		batch = batchesOf(l).Task(closing.Task)
		return err
	})
	return batch, err
}

// Remove drops a batch that has been sent.
func (in Inbox) Remove(ctx context.Context, taskID string) error {
	return in.update(ctx, func(l *log, batches Batches) error {
		switch {
		case batches.Task(taskID) == nil:
			return nil
		case len(batches) == 1:
			return l.Delete(ctx)
		}
		return l.Append(ctx, record{Task: taskID, Sent: true})
	})
}
