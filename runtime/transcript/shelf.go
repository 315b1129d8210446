package transcript

import (
	"maps"
)

// A Fetch reads a stored record again, and calls use with it.
type Fetch func(use func(record []byte) error) error

// A shelf is what a Log knows of its large records, which it need not hold.
type shelf struct {
	stored map[int]storedRecord
	// held lists the messages and results among them that are in memory, the oldest first.
	held      []int
	heldBytes int
	// abridged stands in for those that are not, in the last turn and in the turn that was last asked for.
	abridged map[int]*Entry
}

type storedRecord struct {
	size  int
	fetch Fetch
}

// Shelve says that the record at an index can be read again. It may have been loaded as its label alone.
func (l *Log) Shelve(index, size int, fetch Fetch) {
	if l.stored == nil {
		l.stored, l.abridged = map[int]storedRecord{}, map[int]*Entry{}
	}
	l.stored[index] = storedRecord{size, fetch}
	if s := &l.slots[index]; s.isHeld() && s.mayBeAbridged() {
		l.held, l.heldBytes = append(l.held, index), l.heldBytes+size
	}
}

func (s *slot) isHeld() bool { return s.entry != nil || len(s.body) > 0 }

func (s *slot) mayBeAbridged() bool {
	return s.label.Kind == KindStarted || s.label.Kind == KindDecided || s.label.Kind == KindResult
}

// Held returns the size of the shelved messages and results that are still in memory.
func (l *Log) Held() int { return l.heldBytes }

// Shed lets go of the oldest shelved messages and results until the rest fit the room. It keeps the latest.
func (l *Log) Shed(room int) {
	for ; l.heldBytes > room && len(l.held) > 1; l.held = l.held[1:] {
		index := l.held[0]
		s, size := &l.slots[index], l.stored[index].size
		if s.entry != nil && l.inLastTurn(index) {
			l.abridged[index] = s.entry.Abridge(AbridgedBytes)
		}
		s.entry, s.body = nil, nil
		l.heldBytes, l.bytes = l.heldBytes-size, l.bytes-size
	}
}

func (l *Log) inLastTurn(index int) bool { return len(l.turns) > 0 && index >= l.turns[len(l.turns)-1] }

// fetch returns a shelved entry. Messages and results are not kept.
func (l *Log) fetch(index int, stored storedRecord) (entry *Entry, err error) {
	err = stored.fetch(func(record []byte) error {
		entry, err = Decode(record)
		return err
	})
	if err != nil {
		return nil, err
	}
	entry.Index = index
	if s := &l.slots[index]; !s.mayBeAbridged() {
		s.entry = entry
		l.bytes += stored.size
	}
	return entry, nil
}

// heldOrAbridged returns an entry whole if it is in memory, and else abridged.
func (l *Log) heldOrAbridged(index int) (*Entry, error) {
	if entry := l.abridged[index]; entry != nil {
		return entry, nil
	}
	entry, err := l.Entry(index)
	if err != nil || l.slots[index].isHeld() {
		return entry, err
	}
	l.abridged[index] = entry.Abridge(AbridgedBytes)
	return l.abridged[index], nil
}

// keepAbridged drops the abridged entries outside a range and the last turn.
func (l *Log) keepAbridged(from, to int) {
	maps.DeleteFunc(l.abridged, func(index int, _ *Entry) bool { return (index < from || index >= to) && !l.inLastTurn(index) })
}
