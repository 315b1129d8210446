package runtime

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// The errors that callers act on. Each is returned before a turn has begun, with nothing stored.
var (
	// ErrNotFound means that a session or task does not exist, or is another user's.
	ErrNotFound = sessionlog.ErrNotFound
	// ErrBusy means that another turn still ran on the session after Limits.BusyWait.
	ErrBusy = sessionlog.ErrBusy
	// ErrWaiting means that the session's last turn must be answered or canceled first.
	ErrWaiting = errors.New("the session is waiting for an answer")
	// ErrFinished means that a task has ended, so that it can be neither answered nor canceled.
	ErrFinished = errors.New("the task has ended")
	// ErrOverloaded means that Limits.ConcurrentTurns are running, or the session's or user's share of them.
	ErrOverloaded = sessionlog.ErrOverloaded
	// ErrInvalid means that the input is malformed. An answer that does not fit is transcript.ErrDecisions.
	ErrInvalid = errors.New("invalid input")
)

// The errors of turns that outlive their process. See [Supervisor].
var (
	// ErrMoved means that a turn has been handed over or taken over. Watch, or the same message sent again, follows it.
	ErrMoved = sessionlog.ErrMoved
	// ErrNotCut means that the session has no turn that has lost its process.
	ErrNotCut = errors.New("the session has no interrupted turn to finish")
	// ErrNeedsCaller means that a turn forwards its caller's credentials, which are never stored.
	ErrNeedsCaller = errors.New("the turn goes on only with its caller's credentials")
)

// ErrShutdown, as the cause with which a turn's context is canceled, ends the turn as interrupted and not as canceled.
var ErrShutdown = errors.New("the runtime shut down before the turn finished")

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
