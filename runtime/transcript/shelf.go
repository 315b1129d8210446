package transcript

import (
	"maps"
)

// A Fetch reads a stored record again, and calls use with it.
type Fetch func(use func(record []byte) error) error

// A shelf is what a Log knows of the records that it need not hold.
type shelf struct {
	stored map[int]storedRecord
	// large and medium are the messages and results among them that are in memory.
	large, medium heldRecords
	// abridged stands in for those that are not, in the last turn and in the turn that was last asked for.
	abridged map[int]*Entry
}

type heldRecords struct {
	indexes []int // the oldest first
	bytes   int
}

type storedRecord struct {
	size  int
	fetch Fetch
}

// Shelve says that the large record at an index can be read again. It may have been loaded as its label alone.
func (l *Log) Shelve(index, size int, fetch Fetch) { l.shelve(&l.large, index, size, fetch) }

// ShelveMedium is Shelve for a record that only ShedMedium lets go of, since there are too many to read again lightly.
func (l *Log) ShelveMedium(index, size int, fetch Fetch) { l.shelve(&l.medium, index, size, fetch) }

func (l *Log) shelve(held *heldRecords, index, size int, fetch Fetch) {
	if l.stored == nil {
		l.stored, l.abridged = map[int]storedRecord{}, map[int]*Entry{}
	}
	l.stored[index] = storedRecord{size, fetch}
	if s := &l.slots[index]; s.isHeld() && s.mayBeAbridged() {
		held.indexes, held.bytes = append(held.indexes, index), held.bytes+size
	}
}

func (s *slot) isHeld() bool { return s.entry != nil || len(s.body) > 0 }

func (s *slot) mayBeAbridged() bool {
	return s.label.Kind == KindStarted || s.label.Kind == KindDecided || s.label.Kind == KindResult
}

// Held returns the size of the large shelved messages and results that are still in memory.
func (l *Log) Held() int { return l.large.bytes }

// Shed lets go of the oldest large messages and results until the rest fit the room. It keeps the latest, unless
// that is a result and there is no room at all.
func (l *Log) Shed(room int) {
	keep := 1
	if held := l.large.indexes; room == 0 && len(held) > 0 && l.slots[held[len(held)-1]].label.Kind == KindResult {
		keep = 0
	}
	l.shed(&l.large, room, keep)
}

// ShedMedium lets go of the oldest medium messages and results until the rest fit the room.
func (l *Log) ShedMedium(room int) { l.shed(&l.medium, room, 0) }

func (l *Log) shed(held *heldRecords, room, keep int) {
	for ; held.bytes > room && len(held.indexes) > keep; held.indexes = held.indexes[1:] {
		index := held.indexes[0]
		s, size := &l.slots[index], l.stored[index].size
		if s.entry != nil && l.inLastTurn(index) {
			l.abridged[index] = s.entry.Abridge(AbridgedBytes)
		}
		s.entry, s.body = nil, nil
		held.bytes, l.bytes = held.bytes-size, l.bytes-size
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
