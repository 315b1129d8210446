package snapshot

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// OnBoth gives the public suite, which this package cannot import, both backends.
func OnBoth(t *testing.T, run func(*testing.T, func(*testing.T) func() Store)) {
	onBoth(t, func(t *testing.T, newPlace func(testing.TB) place) {
		run(t, func(t *testing.T) func() Store {
			p := newPlace(t)
			return func() Store { return p.open(t) }
		})
	})
}

// TestStoredBytes holds both backends to what the public suite cannot see.
func TestStoredBytes(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, newPlace func(testing.TB) place) {
		for name, test := range map[string]func(*testing.T, place){
			"readers never write":            testReadersNeverWrite,
			"delete erases":                  testErase,
			"records that look like framing": testFraming,
			"blobs":                          testBlobs,
			"bad input":                      testBadInput,
			"damage":                         testDamage,
			"skimming":                       testSkim,
			"skimming medium records":        testSkimMedium,
			"discarding damage":              testDiscard,
			"a newer format":                 testNewerFormat,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, newPlace(t))
			})
		}
	})
}

func testFraming(t *testing.T, p place) {
	wantLog(t, p.open(t), "a", write(t, p.open(t), "a", Head{}, magic, tombstonePrefix), magic, tombstonePrefix)
}

func testErase(t *testing.T, p place) {
	store := p.open(t)
	rig.Must(t, store.Delete(t.Context(), "a", write(t, store, "a", Head{}, numbered(21)...)))
	if s, ok := store.(*s3Store); ok {
		rig.Must(t, s.Close())
	}
	wantErased(t, p, "record")
}

func testReadersNeverWrite(t *testing.T, p place) {
	look := func() {
		t.Helper()
		before, reader := p.files(t), p.open(t)
		rig.Must(t, tryRead(t, reader, "a", Head{}))
		rig.Must(t, tryRead(t, reader, "b", Head{}))
		_, err := reader.Blob(t.Context(), "a")
		wantError(t, err, ErrNotFound)
		wantKeys(t, reader, "b")
		if after := p.files(t); !maps.EqualFunc(before, after, bytes.Equal) {
			t.Errorf("reading changed %q into %q", before, after)
		}
	}
	look()
	write(t, p.open(t), "a", Head{}, "one")
	look()
}

func testBlobs(t *testing.T, p place) {
	store := p.open(t)
	for key, content := range map[string]string{"blobs/full": "content", "blobs/empty": ""} {
		putAndGet := func() {
			t.Helper()
			rig.Must(t, store.PutBlob(t.Context(), key, []byte(content)))
			got, err := p.open(t).Blob(t.Context(), key)
			rig.Must(t, err)
			if string(got) != content {
				t.Errorf("got %q, want %q", got, content)
			}
		}
		putAndGet()
		before := p.files(t)
		putAndGet()
		if !maps.EqualFunc(before, p.files(t), bytes.Equal) {
			t.Error("an existing blob was written again")
		}
		p.editBlob(t, key, flipBit(headerSize+1))
		_, err := store.Blob(t.Context(), key)
		wantError(t, err, ErrCorrupt)
		putAndGet()
		wantLog(t, store, key, Head{})
	}
}

// each calls every method that takes a key.
func each(ctx context.Context, store Store, key string) []error {
	_, readErr := store.Read(ctx, key, Head{})
	_, appendErr := store.Append(ctx, key, Head{}, records("x"))
	_, blobErr := store.Blob(ctx, key)
	return []error{readErr, appendErr, blobErr, store.Delete(ctx, key, Head{}), store.PutBlob(ctx, key, nil)}
}

func listError(ctx context.Context, store Store) (all error) {
	for _, err := range store.List(ctx, "") {
		all = errors.Join(all, err)
	}
	return all
}

func testBadInput(t *testing.T, p place) {
	store := p.open(t)
	for _, key := range []string{"", "/a", "a/", "a//b", "../a", "a.b", "a_b", "aBc", "a b", "a\x00", strings.Repeat("k", maxKey+1)} {
		for _, err := range each(t.Context(), store, key) {
			wantError(t, err, nil, "bad key")
		}
	}
	mebibyte := make([]byte, 1<<20)
	var huge [][]byte
	for range maxCommitSize >> 20 {
		huge = append(huge, mebibyte)
	}
	_, err := store.Append(t.Context(), "a", Head{}, huge)
	wantError(t, err, nil, "limit of 256 MiB")
	if files := p.files(t); len(files) > 0 {
		t.Errorf("stored %q", files)
	}
}

func testDamage(t *testing.T, p place) {
	store := p.open(t)
	foreign, _, err := encode(Head{commit: 2}, records("record 3"))
	rig.Must(t, err)
	for key, damage := range map[string]struct {
		commit int
		change func([]byte) []byte
	}{
		"magic":          {2, flipBit(0)},
		"length":         {2, flipBit(lengthAt + 1)},
		"record":         {2, flipBit(headerSize + 5)},
		"last-length":    {4, flipBit(lengthAt + 1)},
		"last-record":    {4, flipBit(headerSize + 5)},
		"last-byte":      {4, flipBit(-1)},
		"missing-middle": {3, removed},
		"cut-middle":     {3, func(b []byte) []byte { return b[:len(b)/2] }},
		"emptied":        {3, func(b []byte) []byte { return b[:0] }},
		"doubled":        {3, func(b []byte) []byte { return append(b, b...) }},
		"foreign":        {3, func([]byte) []byte { return foreign }},
	} {
		first := write(t, store, key, Head{}, "record 1")
		write(t, store, key, first, numbered(4)[1:]...)
		p.edit(t, key, damage.commit, damage.change)
		for _, after := range []Head{{}, first} {
			wantError(t, tryRead(t, store, key, after), ErrCorrupt, key, "restore it")
		}
	}
	write(t, store, "missing-first", Head{}, numbered(2)...)
	p.edit(t, "missing-first", 1, removed)
	wantError(t, tryRead(t, store, "missing-first", Head{}), ErrCorrupt)
}

func testNewerFormat(t *testing.T, p place) {
	store := p.open(t)
	write(t, store, "a", Head{}, "one", "two")
	p.edit(t, "a", 2, func(segment []byte) []byte {
		le.PutUint32(segment[versionAt:], formatVersion+1)
		le.PutUint32(segment[checksumAt:], headerChecksum(segment))
		return segment
	})
	wantError(t, tryRead(t, store, "a", Head{}), nil, "format version 2", "upgrade")
}
