package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// TestContract holds both backends to the promises of the Store interface.
func TestContract(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, newPlace func(testing.TB) place) {
		for name, test := range map[string]func(*testing.T, place){
			"records come back unchanged":  testRecords,
			"catching up":                  testCatchUp,
			"a stale writer":               testStaleWriter,
			"racing writers":               testRacingWriters,
			"delete keeps fencing":         testDelete,
			"delete races an append":       testDeleteRace,
			"a head from a replaced store": testReplaced,
			"readers never write":          testReadersNeverWrite,
			"list":                         testList,
			"blobs":                        testBlobs,
			"bad input":                    testBadInput,
			"a canceled context":           testCanceled,
			"damage":                       testDamage,
			"skimming":                     testSkim,
			"discarding damage":            testDiscard,
			"a newer format":               testNewerFormat,
			"random operations":            testRandomOperations,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, newPlace(t))
			})
		}
	})
}

func testRecords(t *testing.T, p place) {
	store := p.open(t)
	wantLog(t, store, "a", Head{})
	texts := []string{"", "\x00\x00\x00", magic, tombstonePrefix, strings.Repeat("large", 1<<18), "\n"}
	head, err := store.Append(t.Context(), "a", Head{}, records(texts...))
	rig.Must(t, err)
	head, err = store.Append(t.Context(), "a", head, nil)
	rig.Must(t, err)
	wantLog(t, p.open(t), "a", head, texts...)

	longest := strings.Repeat("k", maxKey)
	wantLog(t, store, longest, write(t, store, longest, Head{}, "x"), "x")
}

func testCatchUp(t *testing.T, p place) {
	store, texts, heads := p.open(t), numbered(40), []Head{{}}
	for i, text := range texts {
		heads = append(heads, write(t, store, "a", heads[i], text))
	}
	for _, known := range []int{0, 1, 15, 16, 17, 32, 33, 34, 39, 40} {
		wantTail(t, store, "a", heads[known], Tail{Records: records(texts[known:]...), Head: heads[40]})
	}
}

func testStaleWriter(t *testing.T, p place) {
	first, second := p.open(t), p.open(t)
	stale := write(t, first, "a", Head{}, "one")
	head := write(t, second, "a", stale, "attempt")
	// Even with the same records, it is not the stale writer's commit.
	for _, old := range []Head{{}, stale} {
		wantError(t, tryAppend(t, first, "a", old), ErrConflict)
		wantError(t, first.Delete(t.Context(), "a", old), ErrConflict)
	}
	wantTail(t, first, "a", stale, Tail{Records: records("attempt"), Head: head})
	wantLog(t, second, "a", write(t, first, "a", head, "three"), "one", "attempt", "three")
	wantKeys(t, first, "", "a")
}

// race runs contenders at once, and returns the one that did not get ErrConflict.
func race(t *testing.T, contenders int, run func(i int) error) (winner int) {
	t.Helper()
	errs := make([]error, contenders)
	var all sync.WaitGroup
	for i := range contenders {
		all.Go(func() { errs[i] = run(i) })
	}
	all.Wait()
	winners := 0
	for i, err := range errs {
		if err == nil {
			winner, winners = i, winners+1
		} else {
			wantError(t, err, ErrConflict)
		}
	}
	if winners != 1 {
		t.Fatalf("%d winners: %v", winners, errs)
	}
	return winner
}

func testRacingWriters(t *testing.T, p place) {
	var stores [8]Store
	for i := range stores {
		stores[i] = p.open(t)
	}
	for range 2 { // the second time, on a deleted key
		var head Head
		var texts []string
		for range 5 {
			var heads [len(stores)]Head
			winner := race(t, len(stores), func(i int) (err error) {
				heads[i], err = stores[i].Append(t.Context(), "a", head, records(fmt.Sprint(i)))
				return err
			})
			head, texts = heads[winner], append(texts, fmt.Sprint(winner))
		}
		wantLog(t, stores[0], "a", head, texts...)
		wantKeys(t, stores[0], "", "a")
		race(t, len(stores), func(i int) error { return stores[i].Delete(t.Context(), "a", head) })
	}
}

// A log that frees its old positions lets a stalled writer take one: https://github.com/slatedb/slatedb/issues/352
func testDelete(t *testing.T, p place) {
	store, stalled := p.open(t), p.open(t)
	rig.Must(t, store.Delete(t.Context(), "a", Head{}))
	early := write(t, store, "a", Head{}, "record 0")
	last := write(t, store, "a", early, numbered(20)...)
	other := write(t, store, "a/b", Head{}, "kept")
	rig.Must(t, store.Delete(t.Context(), "a", last))
	if s, ok := store.(*s3Store); ok {
		rig.Must(t, s.Close())
	}
	wantErased(t, p, "record")

	check := func(want Tail, keys ...string) {
		t.Helper()
		for _, old := range []Head{early, last} {
			wantError(t, tryAppend(t, stalled, "a", old), ErrConflict)
			wantError(t, stalled.Delete(t.Context(), "a", old), ErrConflict)
			wantTail(t, stalled, "a", old, Tail{Records: want.Records, Head: want.Head, Reset: true})
		}
		wantTail(t, stalled, "a", Head{}, want)
		wantKeys(t, store, "a", keys...)
	}
	check(Tail{}, "a/b")
	rig.Must(t, store.Delete(t.Context(), "a", Head{}))
	head := write(t, store, "a", Head{}, numbered(30)...)
	check(Tail{Records: records(numbered(30)...), Head: head}, "a", "a/b")
	wantLog(t, store, "a/b", other, "kept")
}

func testDeleteRace(t *testing.T, p place) {
	stores := [2]Store{p.open(t), p.open(t)}
	for round := range 8 {
		key := fmt.Sprint("log-", round)
		head, next := write(t, stores[0], key, Head{}, "one"), Head{}
		winner := race(t, 2, func(i int) (err error) {
			if i == round%2 {
				return stores[i].Delete(t.Context(), key, head)
			}
			next, err = stores[i].Append(t.Context(), key, head, records("two"))
			return err
		})
		if winner == round%2 {
			wantLog(t, stores[0], key, Head{})
		} else {
			wantLog(t, stores[0], key, next, "one", "two")
		}
	}
}

func testReplaced(t *testing.T, p place) {
	store := p.open(t)
	foreign := write(t, store, "elsewhere", Head{}, numbered(2)...)
	var head Head
	for i, text := range numbered(4) {
		wantTail(t, store, "a", foreign, Tail{Records: records(numbered(i)...), Head: head, Reset: true})
		head = write(t, store, "a", head, text)
	}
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

func testList(t *testing.T, p place) {
	store, start := p.open(t), time.Now()
	wantKeys(t, store, "")
	keys := []string{"a", "a-b", "a/b", "a/b/c", "ab", "b"}
	for _, key := range keys {
		write(t, store, key, Head{}, "one", "two")
	}
	rig.Must(t, store.PutBlob(t.Context(), "a/blob", nil))
	wantKeys(t, store, "", keys...)
	wantKeys(t, store, "a/", "a/b", "a/b/c")
	wantKeys(t, store, "a/b", "a/b", "a/b/c")
	for _, prefix := range []string{"c", "a_", "a.", "../"} {
		wantKeys(t, store, prefix)
	}
	for info := range store.List(t.Context(), "") {
		if info.Updated.Sub(start).Abs() > time.Hour {
			t.Errorf("%s was updated at %v", info.Key, info.Updated)
		}
		break
	}
}

func testBlobs(t *testing.T, p place) {
	store := p.open(t)
	for key, content := range map[string]string{"blobs/full": "content", "blobs/empty": ""} {
		putAndGet := func() {
			t.Helper()
			rig.Must(t, store.PutBlob(t.Context(), key, []byte(content)))
			got, err := p.open(t).Blob(t.Context(), key)
			if rig.Must(t, err); string(got) != content {
				t.Errorf("got %q, want %q", got, content)
			}
		}
		putAndGet()
		before := p.files(t)
		if putAndGet(); !maps.EqualFunc(before, p.files(t), bytes.Equal) {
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

func testCanceled(t *testing.T, p place) {
	store := p.open(t)
	write(t, store, "b", Head{}, "one")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range append(each(ctx, store, "a"), listError(ctx, store)) {
		wantError(t, err, context.Canceled)
	}
	wantLog(t, store, "a", Head{})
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
