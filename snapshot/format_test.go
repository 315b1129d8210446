package snapshot

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// testdata/v1 holds stores as format version 1 wrote them. They must stay readable, so never write them again.
func checkVersion1(t *testing.T, store Store) {
	t.Helper()
	wantKeys(t, store, "", "sessions/long", "sessions/reused")
	for key, texts := range map[string][]string{
		"sessions/long": numbered(17), "sessions/reused": {"first", "", "third"}, "sessions/deleted": nil,
	} {
		tail, err := store.Read(t.Context(), key, Head{})
		rig.Must(t, err)
		wantLog(t, store, key, write(t, store, key, tail.Head, "new"), append(texts, "new")...)
	}
	if blob, err := store.Blob(t.Context(), "revisions/abc"); err != nil || string(blob) != "content" {
		t.Errorf("got blob %q, %v", blob, err)
	}
}

func TestVersion1Directory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rig.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1/dir")))
	checkVersion1(t, Dir(dir))
}

func TestVersion1Bucket(t *testing.T) {
	t.Parallel()
	p, golden := newS3Place(rig.S3(t)), os.DirFS("testdata/v1/s3")
	store := p.openWith(t)
	rig.Must(t, fs.WalkDir(golden, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(golden, name)
		return errors.Join(err, store.bucket.put(t.Context(), store.root+name, data))
	}))
	p.edit(t, "sessions/long", 9, removed) // so that the pack has to be understood too
	checkVersion1(t, store)
}

func goldenLog(t testing.TB) []byte {
	data, err := os.ReadFile(filepath.FromSlash("testdata/v1/dir/sessions_reused.log"))
	rig.Must(t, err)
	return data
}

// seal gives a changed segment valid checksums.
func seal(segment []byte) []byte {
	le.PutUint32(segment[checksumAt:], headerChecksum(segment))
	sum := xxh3.Hash128(segment[:len(segment)-trailerSize]).Bytes()
	copy(segment[len(segment)-trailerSize:], append(sum[:], endMark))
	return segment
}

func TestEncoderWritesVersion1(t *testing.T) {
	var tail Tail
	for _, want := range split(t, goldenLog(t)) {
		before := tail
		rig.Must(t, tail.decodeObject(segment{data: want}))
		got, _, err := encode(before.Head, tail.Records[len(before.Records):])
		rig.Must(t, err)
		copy(got[nonceAt:checksumAt], want[nonceAt:])
		if !bytes.Equal(seal(got), want) {
			t.Errorf("apart from the nonce, got\n%x, want\n%x", got, want)
		}
	}
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	data := goldenLog(t)
	for bit := range 8 * len(data) {
		damaged := bytes.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		if err := new(Tail).decodeFile(damaged); !errors.Is(err, ErrCorrupt) {
			t.Errorf("bit %d: got %v", bit, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	golden := goldenLog(f)
	f.Add(golden)
	f.Add(golden[:len(golden)-20])
	f.Add(slices.Concat(golden, make([]byte, 100)))
	f.Add([]byte("\x01\x00\x00\x00a\xff\xff\xff\xff"))
	f.Add([]byte(tombstonePrefix))
	f.Fuzz(func(t *testing.T, data []byte) {
		// No fuzzer guesses a checksum, so the input is also tried as the body of a valid segment.
		empty, _, err := encode(Head{}, nil)
		rig.Must(t, err)
		wrapped := slices.Insert(empty, headerSize, data...)
		le.PutUint32(wrapped[lengthAt:], uint32(len(data)))
		for _, input := range [][]byte{data, seal(wrapped), slices.Concat(golden, data)} {
			var tail Tail
			err := tail.decodeFile(input)
			size := int64(tail.Head.commit) * (headerSize + trailerSize)
			for _, record := range tail.Records {
				size += 4 + int64(len(record))
			}
			if size != tail.Head.offset || size > int64(len(input)) {
				t.Fatalf("the records account for %d bytes, the head for %d, of %d", size, tail.Head.offset, len(input))
			}
			if _, dropped := firstSegment(input[size:]); err == nil && dropped == nil {
				t.Fatal("an intact commit was dropped as torn")
			}
			if base, err := baseOf(5, input); err == nil && base > 5 {
				t.Fatalf("slot 5 has base %d", base)
			}
			if segments := unpack(input, run{1, 2}); segments != nil && !bytes.Equal(slices.Concat(segments[0].data, segments[1].data), input) {
				t.Fatal("unpack lost bytes")
			}
		}
	})
}
