// Package storetest holds a [snapshot.Store] to the promises of its interface. Bridle's own stores pass it, and a
// store written elsewhere should:
//
//	func TestContract(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) func() snapshot.Store {
//			database := newEmptyDatabase(t)
//			return func() snapshot.Store { return mystore.Open(database) }
//		})
//	}
//
// Such a store names its commits in [snapshot.Head.Position], and never gives two the same name, even after a Delete.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/snapshot"
)

type opener = func() snapshot.Store

// Run runs the suite as parallel subtests. Each calls empty once, for a place that holds nothing.
// Each call of the open that it returns stands for another process that uses this place.
func Run(t *testing.T, empty func(*testing.T) (open func() snapshot.Store)) {
	for name, test := range map[string]func(*testing.T, opener){
		"records come back unchanged":  testRecords,
		"catching up":                  testCatchUp,
		"a stale writer":               testStaleWriter,
		"racing writers":               testRacingWriters,
		"delete keeps fencing":         testDelete,
		"delete races an append":       testDeleteRace,
		"a head from a replaced store": testReplaced,
		"list":                         testList,
		"blobs":                        testBlobs,
		"marks":                        testMarks,
		"a canceled context":           testCanceled,
		"random operations":            testRandomOperations,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, empty(t))
		})
	}
}

func testRecords(t *testing.T, open opener) {
	store := open()
	wantLog(t, store, "a", snapshot.Head{})
	texts := []string{"", "\x00\x00\x00", strings.Repeat("large", 1<<18), "\n"}
	head, err := store.Append(t.Context(), "a", snapshot.Head{}, records(texts...))
	must(t, err)
	head, err = store.Append(t.Context(), "a", head, nil)
	must(t, err)
	wantLog(t, open(), "a", head, texts...)

	longest := strings.Repeat("k", 240)
	wantLog(t, store, longest, write(t, store, longest, snapshot.Head{}, "x"), "x")
}

func testCatchUp(t *testing.T, open opener) {
	store, texts, heads := open(), numbered(40), []snapshot.Head{{}}
	for i, text := range texts {
		heads = append(heads, write(t, store, "a", heads[i], text))
	}
	for _, known := range []int{0, 1, 15, 16, 17, 32, 33, 34, 39, 40} {
		wantTail(t, store, "a", heads[known], snapshot.Tail{Records: records(texts[known:]...), Head: heads[40]})
	}
}

func testStaleWriter(t *testing.T, open opener) {
	first, second := open(), open()
	stale := write(t, first, "a", snapshot.Head{}, "one")
	head := write(t, second, "a", stale, "attempt")
	// Even with the same records, it is not the stale writer's commit.
	for _, old := range []snapshot.Head{{}, stale} {
		wantError(t, tryAppend(t, first, "a", old), snapshot.ErrConflict)
		wantError(t, first.Delete(t.Context(), "a", old), snapshot.ErrConflict)
	}
	wantTail(t, first, "a", stale, snapshot.Tail{Records: records("attempt"), Head: head})
	wantLog(t, second, "a", write(t, first, "a", head, "three"), "one", "attempt", "three")
	wantKeys(t, first, "", "a")
}

func testRacingWriters(t *testing.T, open opener) {
	var stores [8]snapshot.Store
	for i := range stores {
		stores[i] = open()
	}
	for range 2 { // the second time, on a deleted key
		var head snapshot.Head
		var texts []string
		// A store may let racers in one a second, as SeaweedFS does, and then gets fewer races.
		for start := time.Now(); len(texts) < 5 && time.Since(start) < 3*time.Second; {
			var heads [len(stores)]snapshot.Head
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
func testDelete(t *testing.T, open opener) {
	store, stalled := open(), open()
	must(t, store.Delete(t.Context(), "a", snapshot.Head{}))
	early := write(t, store, "a", snapshot.Head{}, "record 0")
	last := write(t, store, "a", early, numbered(20)...)
	other := write(t, store, "a/b", snapshot.Head{}, "kept")
	must(t, store.Delete(t.Context(), "a", last))

	check := func(want snapshot.Tail, keys ...string) {
		t.Helper()
		for _, old := range []snapshot.Head{early, last} {
			wantError(t, tryAppend(t, stalled, "a", old), snapshot.ErrConflict)
			wantError(t, stalled.Delete(t.Context(), "a", old), snapshot.ErrConflict)
			wantTail(t, stalled, "a", old, snapshot.Tail{Records: want.Records, Head: want.Head, Reset: true})
		}
		wantTail(t, stalled, "a", snapshot.Head{}, want)
		wantKeys(t, store, "a", keys...)
	}
	check(snapshot.Tail{}, "a/b")
	must(t, store.Delete(t.Context(), "a", snapshot.Head{}))
	head := write(t, store, "a", snapshot.Head{}, numbered(30)...)
	check(snapshot.Tail{Records: records(numbered(30)...), Head: head}, "a", "a/b")
	wantLog(t, store, "a/b", other, "kept")
}

func testDeleteRace(t *testing.T, open opener) {
	stores := [2]snapshot.Store{open(), open()}
	for round := range 8 {
		key := fmt.Sprint("log-", round)
		head, next := write(t, stores[0], key, snapshot.Head{}, "one"), snapshot.Head{}
		winner := race(t, 2, func(i int) (err error) {
			if i == round%2 {
				return stores[i].Delete(t.Context(), key, head)
			}
			next, err = stores[i].Append(t.Context(), key, head, records("two"))
			return err
		})
		if winner == round%2 {
			wantLog(t, stores[0], key, snapshot.Head{})
		} else {
			wantLog(t, stores[0], key, next, "one", "two")
		}
	}
}

func testReplaced(t *testing.T, open opener) {
	store := open()
	foreign := write(t, store, "elsewhere", snapshot.Head{}, numbered(2)...)
	var head snapshot.Head
	for i, text := range numbered(4) {
		wantTail(t, store, "a", foreign, snapshot.Tail{Records: records(numbered(i)...), Head: head, Reset: true})
		head = write(t, store, "a", head, text)
	}
}

func testList(t *testing.T, open opener) {
	store, start := open(), time.Now()
	wantKeys(t, store, "")
	keys := []string{"a", "a-b", "a/b", "a/b/c", "ab", "b"}
	for _, key := range keys {
		write(t, store, key, snapshot.Head{}, "one", "two")
	}
	must(t, store.PutBlob(t.Context(), "a/blob", nil))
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

func testCanceled(t *testing.T, open opener) {
	store := open()
	write(t, store, "b", snapshot.Head{}, "one")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, readErr := store.Read(ctx, "a", snapshot.Head{})
	_, appendErr := store.Append(ctx, "a", snapshot.Head{}, records("x"))
	_, blobErr := store.Blob(ctx, "a")
	var listErr error
	for _, err := range store.List(ctx, "") {
		listErr = errors.Join(listErr, err)
	}
	for _, err := range []error{readErr, appendErr, blobErr, listErr, store.Delete(ctx, "a", snapshot.Head{}), store.PutBlob(ctx, "a", nil)} {
		wantError(t, err, context.Canceled)
	}
	wantLog(t, store, "a", snapshot.Head{})
}

// testRandomOperations has three processes with heads of any age work on one key, and checks each result
// against a model: the list of the log's heads and of its records.
func testRandomOperations(t *testing.T, open opener) {
	for seed := range uint64(3) {
		random, key := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("seed-", seed)
		stores := []snapshot.Store{open(), open(), open()}
		heads, texts, everSeen := []snapshot.Head{{}}, []string(nil), []snapshot.Head{{}}
		for step := range 120 {
			store, current := stores[random.IntN(len(stores))], heads[len(heads)-1]
			held := current
			if random.IntN(3) == 0 {
				held = everSeen[random.IntN(len(everSeen))]
			}
			var err error
			switch operation := random.IntN(40); {
			case operation == 0:
				err = store.Delete(t.Context(), key, held)
				if err == nil {
					heads, texts = heads[:1], nil
				}
			case operation < 28:
				var head snapshot.Head
				text := fmt.Sprint("step ", step)
				head, err = store.Append(t.Context(), key, held, records(text))
				if err == nil {
					heads, texts, everSeen = append(heads, head), append(texts, text), append(everSeen, head)
				}
			default:
				known := slices.Index(heads, held)
				wantTail(t, store, key, held, snapshot.Tail{Records: records(texts[max(known, 0):]...), Head: current, Reset: known < 0})
				continue
			}
			if held == current {
				must(t, err)
			} else {
				wantError(t, err, snapshot.ErrConflict)
			}
		}
		wantLog(t, stores[0], key, heads[len(heads)-1], texts...)
		wantKeys(t, stores[0], key, []string{key}[:min(len(texts), 1)]...)
	}
}

func testBlobs(t *testing.T, open opener) {
	store := open()
	for key, content := range map[string]string{"blobs/full": "content", "blobs/empty": ""} {
		_, err := store.Blob(t.Context(), key)
		wantError(t, err, snapshot.ErrNotFound)
		for range 2 {
			must(t, store.PutBlob(t.Context(), key, []byte(content)))
			got, err := open().Blob(t.Context(), key)
			must(t, err)
			if string(got) != content {
				t.Errorf("got %q, want %q", got, content)
			}
		}
		wantLog(t, store, key, snapshot.Head{})
	}
}

func testMarks(t *testing.T, open opener) {
	writer, ok := open().(snapshot.Marker)
	if !ok {
		return // marks are optional
	}
	ctx, reader := t.Context(), open().(snapshot.Marker)
	must(t, writer.Unmark(ctx, "a/absent"))
	for _, key := range []string{"a/kept", "a/kept", "a/removed", "b/other"} {
		must(t, writer.Mark(ctx, key))
	}
	must(t, writer.Unmark(ctx, "a/removed"))
	keys, err := reader.Marks(ctx, "a/")
	must(t, err)
	if !slices.Equal(keys, []string{"a/kept"}) {
		t.Errorf("the marks are %q", keys)
	}
	for key, want := range map[string]bool{"a/kept": true, "a/removed": false} {
		marked, err := reader.Marked(ctx, key)
		must(t, err)
		if marked != want {
			t.Errorf("%s is marked: %v", key, marked)
		}
	}
	wantKeys(t, open(), "")
}
