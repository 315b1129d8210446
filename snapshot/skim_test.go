package snapshot

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

const skimmedKey = "a/large"

func large(i int) string { return fmt.Sprintf("line %d\n%s", i, strings.Repeat("x", 5*LargeRecord+i)) }

// writeLarge commits a small record and a large one, n times.
func writeLarge(t *testing.T, store Store, n int) (head Head) {
	t.Helper()
	for i := range n {
		var err error
		head, err = store.Append(t.Context(), skimmedKey, head, records(fmt.Sprint("small ", i), large(i)))
		rig.Must(t, err)
	}
	if closer, ok := store.(io.Closer); ok {
		rig.Must(t, closer.Close()) // for the pack
	}
	return head
}

func testSkim(t *testing.T, p place) {
	ctx, store := t.Context(), p.open(t)
	skimmer := store.(Skimmer)
	rig.Must(t, store.Delete(ctx, skimmedKey, write(t, store, skimmedKey, Head{}, "an earlier log")))
	head := writeLarge(t, store, 18)
	whole, err := store.Read(ctx, skimmedKey, Head{})
	rig.Must(t, err)
	if first, err := skimmer.Peek(ctx, skimmedKey); err != nil || string(first) != "small 0" {
		t.Errorf("Peek gives %.40q, %v", first, err)
	}
	if got := Places(head, whole.Records[34:], false); len(got) != 1 || got[1] != whole.Places[35] {
		t.Errorf("a writer's places are %v, and a reader's %v", got, whole.Places[35])
	}
	for _, room := range []int{0, 12 * LargeRecord} {
		tail, err := skimmer.Skim(ctx, skimmedKey, Head{}, room)
		rig.Must(t, err)
		if held := len(bytes.Join(tail.Records, nil)); held > room+1000 || tail.Head != head || !reflect.DeepEqual(tail.Places, whole.Places) {
			t.Fatalf("with room for %d it holds %d bytes, up to %v", room, held, tail.Head)
		}
		for i, at := range tail.Places {
			if !bytes.HasPrefix(tail.Records[i], fmt.Appendf(nil, "line %d\n", i/2)) {
				t.Errorf("record %d was cut to %.40q", i, tail.Records[i])
			}
			tail.Records[i], err = skimmer.Record(ctx, skimmedKey, at)
			rig.Must(t, err)
		}
		if !reflect.DeepEqual(tail.Records, whole.Records) {
			t.Error("the records differ from those of Read")
		}
	}
	rig.Must(t, store.Delete(ctx, skimmedKey, head))
	writeLarge(t, store, 1)
	_, err = skimmer.Record(ctx, skimmedKey, whole.Places[1])
	wantError(t, err, ErrNotFound)
}

func testDiscard(t *testing.T, p place) {
	ctx, store := t.Context(), p.open(t)
	writeLarge(t, store, 3)
	before, err := store.Read(ctx, skimmedKey, Head{})
	rig.Must(t, err)
	wantError(t, store.(Discarder).Discard(ctx, skimmedKey), ErrConflict)

	p.edit(t, skimmedKey, 2, flipBit(3*LargeRecord))
	_, err = store.(Skimmer).Record(ctx, skimmedKey, before.Places[3])
	wantError(t, err, ErrCorrupt)
	_, err = store.(Skimmer).Skim(ctx, skimmedKey, Head{}, 0)
	wantError(t, err, ErrCorrupt, "a_large")
	if shown := Redact(fmt.Errorf("reading: %w", err)); shown != "reading: stored data is damaged" {
		t.Errorf("a client is shown %q", shown)
	}

	rig.Must(t, store.(Discarder).Discard(ctx, skimmedKey))
	wantKeys(t, store, "")
	wantErased(t, p, "small")
	wantError(t, tryAppend(t, store, skimmedKey, before.Head), ErrConflict)
	wantLog(t, store, skimmedKey, write(t, store, skimmedKey, Head{}, "anew"), "anew")
}

func TestSkimTakesATornWriteAsReadDoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store, path := Dir(dir), filepath.Join(dir, flatten(skimmedKey)+logExtension)
	writeLarge(t, store, 2)
	data, err := os.ReadFile(path)
	rig.Must(t, err)
	second := len(split(t, data)[0])
	for _, cut := range []int{second + 1, second + headerSize, second + headerSize + 2, second + 3*LargeRecord, len(data) - 1} {
		for _, length := range []int{cut, len(data), len(data) + 1} {
			rig.Must(t, os.WriteFile(path, append(data[:cut:cut], make([]byte, length-cut)...), 0o600))
			want, wantErr := store.Read(t.Context(), skimmedKey, Head{})
			got, err := store.(Skimmer).Skim(t.Context(), skimmedKey, Head{}, 0)
			if got.Head != want.Head || (err == nil) != (wantErr == nil) {
				t.Errorf("%d bytes in %d: Skim gives %v, %v, and Read %v, %v", cut, length, got.Head, err, want.Head, wantErr)
			}
		}
	}
}

func testPackRepair(t *testing.T, p s3Place) {
	head := writeLarge(t, p.open(t), packFanout+1)
	name := p.log(t, skimmedKey).packName(run{1, packFanout})
	var intact []byte
	p.rewrite(t, name, func(data []byte) []byte {
		intact = bytes.Clone(data)
		return flipBit(1000)(data)
	})
	store := p.openWith(t)
	rig.Must(t, tryRead(t, store, skimmedKey, Head{}))
	write(t, store, skimmedKey, head, "more")
	rig.Must(t, store.Close())
	if pack, err := store.bucket.get(t.Context(), name); err != nil || !bytes.Equal(pack, intact) {
		t.Errorf("the pack was not written again: %v", err)
	}
}

func testSkimMedium(t *testing.T, p place) {
	ctx, store := t.Context(), p.open(t)
	skimmer := store.(Skimmer)
	const commits, size = 12, LargeRecord - 100
	var head Head
	var whole [][]byte
	for commit := range commits {
		first := len(whole)
		for i := range 2 * windowBytes / size / commits {
			whole = append(whole, fmt.Appendf(nil, "line %d %d\n%s", commit, i, strings.Repeat("x", size)))
		}
		var err error
		head, err = store.Append(ctx, skimmedKey, head, whole[first:])
		rig.Must(t, err)
	}
	tail, err := skimmer.Skim(ctx, skimmedKey, Head{}, 0)
	rig.Must(t, err)
	newest := len(whole) - windowBytes/LargeRecord
	if held := len(bytes.Join(tail.Records, nil)); held > windowBytes+size || !reflect.DeepEqual(tail.Records[newest:], whole[newest:]) {
		t.Errorf("it holds %d bytes, or not the newest", held)
	}
	for i := range newest {
		if record, err := skimmer.Record(ctx, skimmedKey, tail.Places[i]); err != nil || !bytes.Equal(record, whole[i]) {
			t.Fatalf("record %d: %.40q, %v", i, record, err)
		}
	}
}
