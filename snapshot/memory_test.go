package snapshot

import (
	"bytes"
	"maps"
	"testing"
)

// A memoryPlace has no stored bytes to damage.
type memoryPlace struct{ *memoryStore }

func (p memoryPlace) open(testing.TB) Store { return p.memoryStore }

func (memoryPlace) edit(t testing.TB, _ string, _ int, _ func([]byte) []byte) {
	t.Fatal("nothing to edit")
}

func (memoryPlace) editBlob(t testing.TB, _ string, _ func([]byte) []byte) {
	t.Fatal("nothing to edit")
}

func (p memoryPlace) files(testing.TB) map[string][]byte {
	files := maps.Clone(p.blobs)
	for key, log := range p.logs {
		files[key+logExtension] = bytes.Join(log.records, nil)
	}
	return files
}

func TestMemoryStoresNothingByMistake(t *testing.T) {
	t.Parallel()
	testReadersNeverWrite(t, memoryPlace{Memory().(*memoryStore)})
	testBadInput(t, memoryPlace{Memory().(*memoryStore)})
}
