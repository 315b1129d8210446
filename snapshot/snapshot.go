// Package snapshot keeps fenced, append-only logs of opaque records in a directory or in S3.
//
// A writer reads a log to learn its [Head] and appends directly after it. Of several writers that hold the same
// head, one succeeds and the others get [ErrConflict], so a log can neither shrink nor fork.
// The stored formats are described in docs/storage.md. Package storetest checks a [Store] that is written elsewhere.
package snapshot

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A Store holds logs and write-once blobs. It is safe for concurrent use, also by several processes.
//
// A key is a slash-separated path of lower-case letters, digits and "-", at most 240 bytes long.
// Callers hash ids that others chose.
type Store interface {
	// Read returns what was committed after the given head. The zero Head reads from the start.
	// A log that does not exist is empty. A damaged or unreachable one is an error. Read never writes.
	Read(ctx context.Context, key string, after Head) (Tail, error)

	// Append commits records, all or none, directly after the given head, and returns once they are durable.
	// It returns ErrConflict if that is not the log's head. After any other error the commit may have landed.
	Append(ctx context.Context, key string, after Head, records [][]byte) (Head, error)

	// List yields the logs whose keys start with prefix, in no particular order.
	// After a crash or a race with Delete, one of them may turn out to be empty.
	List(ctx context.Context, prefix string) iter.Seq2[Info, error]

	// Delete removes a log, provided that head is still its head; otherwise it returns ErrConflict.
	// A writer that still holds an old head gets ErrConflict afterwards, and the key can be used again.
	// Deleting an empty log finishes an earlier Delete that was interrupted.
	Delete(ctx context.Context, key string, head Head) error

	// PutBlob durably stores data under a key derived from it. It is cheap when the key already exists.
	PutBlob(ctx context.Context, key string, data []byte) error

	// Blob returns what PutBlob stored, or ErrNotFound.
	Blob(ctx context.Context, key string) ([]byte, error)

	// Remote reports whether a commit costs a network round trip, which makes batching worth a short wait.
	Remote() bool
}

// A Head is a position in a log. Heads can be compared with ==. The zero Head is the start of every log.
type Head struct {
	// Position is for a Store of another package, which may put in it whatever identifies the commit.
	Position string

	commit uint64
	hash   hash
	offset int64  // in a directory: where the commit ends in the file
	base   uint64 // in S3: how many slots earlier, deleted logs of this key take up
}

// A Tail is the result of a Read.
type Tail struct {
	// Records may share memory with each other and with the store. Keep them, but do not change them.
	Records [][]byte
	Head    Head
	// Places has, by index in Records, where a [Skimmer] keeps each large record, and each that it may have cut.
	Places map[int]Place
	// Reset means that the log no longer holds the head that was asked for, since it was deleted or replaced.
	// Records then holds the whole log.
	Reset bool
}

// Info describes a log.
type Info struct {
	Key     string
	Updated time.Time // of the last commit; in S3 it may be up to a minute early
}

var (
	// ErrConflict means that another writer has moved the log.
	ErrConflict = errors.New("another writer has changed the log")
	// ErrCorrupt means that stored bytes fail their checks.
	ErrCorrupt = errors.New("stored data is damaged")
	// ErrNotFound means that a blob or a record does not exist.
	ErrNotFound = errors.New("not found in the store")
)
