// Package annex keeps small logs beside a session, for what must be stored while a turn holds the session's own log,
// and works off the tasks that have something due in them. They are deleted with their session.
package annex

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/snapshot"
)

// A Kind starts the keys of its logs, which name a session, and of its marks, which name a task.
type Kind string

// The kinds of log.
const (
	Inbox Kind = "inbox/"
	Push  Kind = "push/"
)

// Mark returns the mark which says that a task has something due.
func (k Kind) Mark(taskID string) string { return string(k) + taskID }

// SessionKey returns the key of a task's session.
func SessionKey(taskID string) string {
	key, _, _ := strings.Cut(taskID, "-")
	return key
}

// A Log is an annex as it was read. Changing it fails with snapshot.ErrConflict if another writer has since.
type Log[T any] struct {
	Records []T
	// Bytes is the size of the records.
	Bytes int

	store snapshot.Store
	key   string
	head  snapshot.Head
}

// Read returns a session's annex, which may be empty.
func Read[T any](ctx context.Context, store snapshot.Store, kind Kind, sessionKey string) (*Log[T], error) {
	l := &Log[T]{store: store, key: string(kind) + sessionKey}
	tail, err := store.Read(ctx, l.key, snapshot.Head{})
	if err != nil {
		return nil, err
	}
	l.head, l.Records = tail.Head, make([]T, len(tail.Records))
	for i, record := range tail.Records {
		l.Bytes += len(record)
		if err := json.Unmarshal(record, &l.Records[i]); err != nil {
			return nil, fmt.Errorf("%s: %w: %w", l.key, snapshot.ErrCorrupt, err)
		}
	}
	return l, nil
}

// Update calls change with a session's annex, and again for as long as it loses to another writer.
func Update[T any](ctx context.Context, store snapshot.Store, kind Kind, sessionKey string, change func(*Log[T]) error) error {
	for ctx.Err() == nil {
		l, err := Read[T](ctx, store, kind, sessionKey)
		if err == nil {
			err = change(l)
		}
		if !errors.Is(err, snapshot.ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

// Append commits a record. It is the last use of l.
func (l *Log[T]) Append(ctx context.Context, record T) error {
	data, err := json.Marshal(record)
	if err == nil {
		_, err = l.store.Append(ctx, l.key, l.head, [][]byte{data})
	}
	return err
}

// Delete empties the annex. It is the last use of l.
func (l *Log[T]) Delete(ctx context.Context) error { return l.store.Delete(ctx, l.key, l.head) }

// Remove deletes a session's annexes.
func Remove(ctx context.Context, store snapshot.Store, sessionKey string) (errs error) {
	for _, kind := range []Kind{Inbox, Push} {
		err := Update(ctx, store, kind, sessionKey, func(l *Log[struct{}]) error { return l.Delete(ctx) })
		if discarder, ok := store.(snapshot.Discarder); ok && errors.Is(err, snapshot.ErrCorrupt) {
			err = discarder.Discard(ctx, string(kind)+sessionKey)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}
