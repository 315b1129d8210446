package transcript

import (
	"fmt"
	"iter"
)

// A Log is a session's entries. A record is decoded when its entry is first asked for, so that what a summary
// replaced costs next to nothing. The zero Log is empty. A Log is not safe for concurrent use.
type Log struct {
	slots []slot
	// turns holds the index of each Started.
	turns []int
	// calls maps a call's id to the index of its result, or to 0 while it has none.
	calls map[string]int
	// messages maps a message's id to the latest entry that carries it.
	messages map[string]int
	// pinned is the index of the entry that names the revision.
	pinned int
	bytes  int
	shelf
}

type slot struct {
	label Label
	body  []byte
	entry *Entry
}

// recordsInTurn is how many records a turn with one call has.
const recordsInTurn = 5

// Load adds stored records.
func (l *Log) Load(records [][]byte) error {
	if l.slots == nil {
		l.slots = make([]slot, 0, len(records)+16)
		turns := len(records) / recordsInTurn
		l.calls, l.messages = make(map[string]int, turns), make(map[string]int, turns)
	}
	for _, record := range records {
		label, body, err := splitRecord(record)
		if err == nil && (label.Kind == KindOpened) != (len(l.slots) == 0) {
			err = fmt.Errorf("%w: a session starts with its one %s entry", ErrRecord, KindOpened)
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", len(l.slots), err)
		}
		l.add(slot{label: label, body: body}, len(record))
	}
	return nil
}

// Append adds an entry whose record has the given size, and sets its Index.
func (l *Log) Append(entry *Entry, size int) {
	entry.Index = len(l.slots)
	l.add(slot{label: entry.Label(), entry: entry}, size)
}

func (l *Log) add(s slot, size int) {
	if l.calls == nil {
		l.calls, l.messages = map[string]int{}, map[string]int{}
	}
	index := len(l.slots)
	switch ids := s.label.IDs; s.label.Kind {
	case KindRevised:
		l.pinned = index
	case KindStarted:
		l.turns = append(l.turns, index)
		l.messages[ids[1]] = index
		clear(l.abridged)
	case KindDecided:
		l.messages[ids[0]] = index
	case KindReply:
		for _, id := range ids {
			l.calls[id] = 0
		}
	case KindResult:
		l.calls[ids[0]] = index
	}
	l.slots = append(l.slots, s)
	l.bytes += size
}

// Len returns the number of entries.
func (l *Log) Len() int { return len(l.slots) }

// Bytes returns about the size of the records that are in memory.
func (l *Log) Bytes() int { return l.bytes + len(l.abridged)*AbridgedBytes }

// Entry returns the entry at an index, whole.
func (l *Log) Entry(index int) (*Entry, error) {
	if index < 0 || index >= len(l.slots) {
		return nil, fmt.Errorf("the session has no entry %d", index)
	}
	s := &l.slots[index]
	if !s.isHeld() {
		if stored, shelved := l.stored[index]; shelved {
			return l.fetch(index, stored)
		}
	}
	if s.entry == nil {
		entry, err := decodeBody(s.label, s.body)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", index, err)
		}
		entry.Index = index
		s.entry, s.body = entry, nil
	}
	return s.entry, nil
}

// Entries returns the entries from one index up to, but without, another.
func (l *Log) Entries(from, to int) ([]*Entry, error) {
	entries := make([]*Entry, 0, max(to-from, 0))
	for i := from; i < to; i++ {
		entry, err := l.Entry(i)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// Label returns the label of the entry at an index.
func (l *Log) Label(index int) Label { return l.slots[index].label }

// Backward yields the index and kind of a thread's entries before an index, the latest first.
func (l *Log) Backward(thread string, before int) iter.Seq2[int, Kind] {
	return func(yield func(int, Kind) bool) {
		for i := before - 1; i >= 0; i-- {
			if label := &l.slots[i].label; label.Thread == thread && !yield(i, label.Kind) {
				return
			}
		}
	}
}

// Revision returns the digest of the revision that the next turn runs.
func (l *Log) Revision() (string, error) {
	entry, err := l.Entry(l.pinned)
	if err != nil {
		return "", err
	}
	return entry.Revision(), nil
}

// Revision returns the digest that an Opened or Revised entry names, else "".
func (e *Entry) Revision() string {
	switch {
	case e.Opened != nil:
		return e.Opened.Revision
	case e.Revised != nil:
		return e.Revised.Revision
	}
	return ""
}

// Call reports whether a call id is in use, and the index of its result, which is 0 if there is none.
func (l *Log) Call(id string) (result int, used bool) {
	result, used = l.calls[id]
	return result, used
}

// Message returns the index of the latest Started or Decided with a message id.
func (l *Log) Message(id string) (index int, found bool) {
	index, found = l.messages[id]
	return index, found && id != ""
}

// TurnCount returns the number of turns.
func (l *Log) TurnCount() int { return len(l.turns) }

// TurnOf returns the number, from 0, of the turn with a task id, or -1.
func (l *Log) TurnOf(taskID string) int {
	for n := len(l.turns) - 1; n >= 0; n-- {
		if l.slots[l.turns[n]].label.IDs[0] == taskID {
			return n
		}
	}
	return -1
}

// TurnAt returns the number of the turn that holds an index, or -1.
func (l *Log) TurnAt(index int) int {
	n := len(l.turns) - 1
	for n >= 0 && l.turns[n] > index {
		n--
	}
	return n
}

// Turn returns a turn by its number, from 0. Its large messages and results are abridged, unless they are in memory.
func (l *Log) Turn(n int) (*Turn, error) {
	from := l.turns[n]
	to := from + 1
	for to < len(l.slots) && l.slots[to-1].label.Kind != KindEnded {
		to++
	}
	l.keepAbridged(from, to)
	turn := &Turn{Entries: make([]*Entry, 0, to-from)}
	for i := from; i < to; i++ {
		entry, err := l.heldOrAbridged(i)
		if err != nil {
			return nil, err
		}
		turn.Entries = append(turn.Entries, entry)
	}
	return turn, nil
}

// Open returns the last turn if it has not ended, else nil.
func (l *Log) Open() (*Turn, error) {
	if len(l.turns) == 0 {
		return nil, nil
	}
	if kind := l.slots[len(l.slots)-1].label.Kind; kind == KindEnded || kind == KindRevised {
		return nil, nil
	}
	return l.Turn(len(l.turns) - 1)
}

// TurnStart returns the index of a turn's Started entry.
func (l *Log) TurnStart(n int) int { return l.turns[n] }
