package catalog

import (
	"cmp"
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
	// First is when the first turn began.
	First, Updated int64
	// Stamp is the store's time for the log, if any later commit is sure to change that. Otherwise it is zero.
	Stamp int64
}

// The states of a session that was deleted, and of one that could not be read.
const (
	Gone   = "gone"
	Unread = "unread"
)

func (r *Row) numbers() [7]*int64 {
	return [...]*int64{&r.User, &r.Opened, &r.Entries, &r.Turns, &r.First, &r.Updated, &r.Stamp}
}

func (r *Row) supersedes(old Row) bool {
	return cmp.Or(cmp.Compare(r.Opened, old.Opened), cmp.Compare(r.Entries, old.Entries)) > 0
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
