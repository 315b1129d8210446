package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A DamagedError is what a listing yields for a session that will not be readable later either.
type DamagedError struct {
	// Ref is what the session's first entry says, unchecked. It is zero if that cannot be read.
	Ref Ref

	key   string
	cause error
}

func (e *DamagedError) Unwrap() error { return e.cause }

func (e *DamagedError) Error() string {
	if e.Ref.ID == "" {
		return e.cause.Error()
	}
	return fmt.Sprintf("session %.100q: %v", e.Ref.ID, e.cause)
}

// IsDamage reports whether an error comes from what is stored, and not from the way to it.
func IsDamage(err error) bool {
	return errors.Is(err, snapshot.ErrCorrupt) || errors.Is(err, transcript.ErrRecord)
}

// ForClient returns an error's message without the store's paths, buckets and hosts.
func ForClient(err error) string { return snapshot.Redact(err) }

// Discard deletes a damaged session, whoever owns it.
func (r *Runtime) Discard(ctx context.Context, damaged *DamagedError) error {
	l := r.ledgers.lock(damaged.key)
	defer r.ledgers.unlock(l)
	return r.discard(ctx, l)
}

func (r *Runtime) discard(ctx context.Context, l *ledger) error {
	if l.live != nil {
		return ErrBusy
	}
	l.forget()
	tail, err := l.read(ctx, r.store)
	discarder, ok := r.store.(snapshot.Discarder)
	switch {
	case err == nil: // the commits are intact, and some record in them is not
		err = r.store.Delete(ctx, sessionPrefix+l.key, tail.Head)
	case ok:
		err = discarder.Discard(ctx, sessionPrefix+l.key)
	}
	return r.deleted(l, err)
}
