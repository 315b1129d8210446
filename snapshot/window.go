package snapshot

import (
	"bytes"
	"slices"
	"sort"
	"sync"
)

const (
	// MediumRecord is the size above which a record of a long log has a [Place].
	MediumRecord = 1 << 10
	// windowBytes is about the text that the largest context of a model holds.
	windowBytes = 4 << 20
)

// A window keeps the newest medium records of one skim whole, and cuts the others after their first line.
// Commits may come in any order, and at once.
type window struct {
	mu    sync.Mutex
	kept  []keptRecord // the oldest first
	bytes int
}

type keptRecord struct {
	commit uint64
	size   int
	// at finds the record, whose slice may have grown since.
	at func() *[]byte
}

// add takes the records of a skimmed segment, the first of which is (*records)[first].
func (w *window) add(s segment, records *[][]byte, first int) {
	commit := le.Uint64(s.data[numberAt:])
	w.mu.Lock()
	defer w.mu.Unlock()
	var added []keptRecord
	for i, record := range s.skimmed.records {
		if size := s.skimmed.places[i].Size; size > 0 && size <= LargeRecord && bytes.IndexByte(record, '\n') >= 0 {
			added = append(added, keptRecord{commit, size, func() *[]byte { return &(*records)[first+i] }})
			w.bytes += size
		}
	}
	w.kept = slices.Insert(w.kept, sort.Search(len(w.kept), func(i int) bool { return w.kept[i].commit > commit }), added...)
	for ; w.bytes > windowBytes; w.kept = w.kept[1:] {
		record := w.kept[0].at()
		*record = bytes.Clone((*record)[:bytes.IndexByte(*record, '\n')+1])
		w.bytes -= w.kept[0].size
	}
}
