// Package sidelog keeps small logs beside a session, for what must be stored while a turn holds the session's own log,
// and works off the tasks that have something due in them. They are deleted with their session.
package sidelog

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
	owned Kind = "owned/"
)

// Mark returns the mark which says that a task has something due.
func (k Kind) Mark(name string) string { return string(k) + name }

func (k Kind) key(sessionKey string) string { return string(k) + sessionKey }

// SessionKey returns the key of a task's session.
func SessionKey(taskID string) string {
	key, _, _ := strings.Cut(taskID, "-")
	return key
}

// A Log is a side log as it was read. Changing it fails with snapshot.ErrConflict if another writer has since.
type Log[T any] struct {
	Records []T
	// Bytes is the size of the records.
	Bytes int

	store snapshot.Store
	key   string
	head  snapshot.Head
}

// Read returns a session's side log, which may be empty.
func Read[T any](ctx context.Context, store snapshot.Store, kind Kind, sessionKey string) (*Log[T], error) {
	l := &Log[T]{store: store, key: kind.key(sessionKey)}
	return l, l.Refresh(ctx)
}

// Refresh catches up with the store. After an error the log must be read anew.
func (l *Log[T]) Refresh(ctx context.Context) error {
	tail, err := l.store.Read(ctx, l.key, l.head)
	if err != nil {
		return err
	}
	if tail.Reset {
		l.Records, l.Bytes = nil, 0
	}
	l.head = tail.Head
	for _, data := range tail.Records {
		var record T
		if err := json.Unmarshal(data, &record); err != nil {
			return fmt.Errorf("%s: %w: %w", l.key, snapshot.ErrCorrupt, err)
		}
		l.Records, l.Bytes = append(l.Records, record), l.Bytes+len(data)
	}
	return nil
}

// Update calls change with a session's side log, and again for as long as it loses to another writer.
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

// Append commits a record.
func (l *Log[T]) Append(ctx context.Context, record T) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	head, err := l.store.Append(ctx, l.key, l.head, [][]byte{data})
	if err == nil {
		l.head, l.Records, l.Bytes = head, append(l.Records, record), l.Bytes+len(data)
	}
	return err
}

// Delete empties the log. It is the last use of l.
func (l *Log[T]) Delete(ctx context.Context) error { return l.store.Delete(ctx, l.key, l.head) }

// An ownedLog names a log elsewhere in the store, which is a session's while it ends with a certain record.
type ownedLog struct {
	Key  string `json:"key,omitzero"`
	Last string `json:"last,omitzero"`
}

// Own has the log at key deleted with a session, if its last record is then the given one. It is for a log that
// passes from session to session, and is called before that record is appended.
func Own(ctx context.Context, store snapshot.Store, sessionKey, key string, last []byte) error {
	return Update(ctx, store, owned, sessionKey, func(l *Log[ownedLog]) error { return l.Append(ctx, ownedLog{key, string(last)}) })
}

func (o ownedLog) remove(ctx context.Context, store snapshot.Store) error {
	tail, err := store.Read(ctx, o.Key, snapshot.Head{})
	switch {
	case errors.Is(err, snapshot.ErrCorrupt):
		return snapshot.Remove(ctx, store, o.Key)
	case err != nil || len(tail.Records) == 0 || string(tail.Records[len(tail.Records)-1]) != o.Last:
		return err
	}
	return store.Delete(ctx, o.Key, tail.Head)
}

// Remove deletes a session's side logs, and the logs that it owns.
func Remove(ctx context.Context, store snapshot.Store, sessionKey string) error {
	var errs error
	for _, kind := range []Kind{Inbox, Push, owned} {
		err := store.Delete(ctx, kind.key(sessionKey), snapshot.Head{})
		switch {
		case err == nil: // most sessions have none, which this learns in one request
		case kind == owned:
			errs = errors.Join(errs, removeOwned(ctx, store, sessionKey))
		default:
			errs = errors.Join(errs, snapshot.Remove(ctx, store, kind.key(sessionKey)))
		}
	}
	return errs
}

func removeOwned(ctx context.Context, store snapshot.Store, sessionKey string) error {
	err := Update(ctx, store, owned, sessionKey, func(l *Log[ownedLog]) error {
		for _, log := range l.Records {
			if err := log.remove(ctx, store); err != nil {
				return err
			}
		}
		return l.Delete(ctx)
	})
	if discarder, ok := store.(snapshot.Discarder); ok && errors.Is(err, snapshot.ErrCorrupt) {
		return discarder.Discard(ctx, owned.key(sessionKey))
	}
	return err
}
