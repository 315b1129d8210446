package catalog

import (
	"encoding/binary"
	"fmt"

	"github.com/bridle/bridle/snapshot"
)

// A Row is what a session's log held when it was last read. Times are in Unix nanoseconds.
type Row struct {
	Key string
	// State is that of the last turn, or Gone or Unread.
	State string
	// User is a hash of the owner's name.
	User int64
	// Opened and Entries order the rows of a key. In a row that is Gone, Opened is when that was seen.
	Opened, Entries int64
	Turns           int64
	// These count the turns that have ended so, in a session that is not long.
	Completed, Failed, Canceled int64
	// First is when the first turn began.
	First, Updated int64
	// Stamp is the store's time for the log, if any later commit is sure to change that. Otherwise it is zero.
	Stamp int64
}

// The states of a session that was deleted, and of one that has to be read to be known.
const (
	Gone   = "gone"
	Unread = "unread"
)

func (r *Row) numbers() [10]*int64 {
	return [...]*int64{&r.User, &r.Opened, &r.Entries, &r.Turns, &r.Completed, &r.Failed, &r.Canceled, &r.First, &r.Updated, &r.Stamp}
}

// after returns what holds once a row has been added after another of its key.
func (r *Row) after(old Row) Row {
	switch {
	case r.Opened < old.Opened:
		// The row is late, or its id has been used again by a host whose clock is behind. Only the log can tell.
		old.State, old.Updated = Unread, max(old.Updated, r.Updated)
		return old
	case r.Opened == old.Opened && r.Entries <= old.Entries:
		return old
	}
	return *r
}

var errRecord = fmt.Errorf("%w: a record of the catalog cannot be read", snapshot.ErrCorrupt)

func (r *Row) append(data []byte) []byte {
	for _, text := range [...]string{r.Key, r.State} {
		data = append(append(data, byte(len(text))), text...) // a key has at most 240 bytes
	}
	for _, number := range r.numbers() {
		data = binary.AppendVarint(data, *number)
	}
	return data
}

func (r *Row) decode(data []byte) (rest []byte, _ error) {
	for _, text := range [...]*string{&r.Key, &r.State} {
		if len(data) == 0 || len(data) <= int(data[0]) {
			return nil, errRecord
		}
		end := 1 + int(data[0])
		*text, data = string(data[1:end]), data[end:]
	}
	for _, number := range r.numbers() {
		value, size := binary.Varint(data)
		if size <= 0 {
			return nil, errRecord
		}
		*number, data = value, data[size:]
	}
	return data, nil
}
