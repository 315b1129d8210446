package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/bridle/bridle/snapshot"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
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
			wantError(t, err, snapshot.ErrConflict)
		}
	}
	if winners != 1 {
		t.Fatalf("%d winners: %v", winners, errs)
	}
	return winner
}

func records(texts ...string) (records [][]byte) {
	for _, text := range texts {
		records = append(records, []byte(text))
	}
	return records
}

func numbered(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint("record ", i+1))
	}
	return texts
}

// write commits each text by itself.
func write(t *testing.T, store snapshot.Store, key string, head snapshot.Head, texts ...string) snapshot.Head {
	t.Helper()
	for _, text := range texts {
		var err error
		head, err = store.Append(t.Context(), key, head, records(text))
		must(t, err)
	}
	return head
}

func tryAppend(t *testing.T, store snapshot.Store, key string, after snapshot.Head) error {
	_, err := store.Append(t.Context(), key, after, records("attempt"))
	return err
}

func wantTail(t *testing.T, store snapshot.Store, key string, after snapshot.Head, want snapshot.Tail) {
	t.Helper()
	got, err := store.Read(t.Context(), key, after)
	must(t, err)
	if got.Head != want.Head || got.Reset != want.Reset || !slices.EqualFunc(got.Records, want.Records, bytes.Equal) {
		t.Fatalf("after %v, got %d records %.20q, head %v, reset %v\nwant %d records %.20q, head %v, reset %v", after,
			len(got.Records), got.Records, got.Head, got.Reset, len(want.Records), want.Records, want.Head, want.Reset)
	}
}

func wantLog(t *testing.T, store snapshot.Store, key string, head snapshot.Head, texts ...string) {
	t.Helper()
	wantTail(t, store, key, snapshot.Head{}, snapshot.Tail{Records: records(texts...), Head: head})
}

func wantKeys(t *testing.T, store snapshot.Store, prefix string, want ...string) {
	t.Helper()
	var got []string
	for info, err := range store.List(t.Context(), prefix) {
		must(t, err)
		got = append(got, info.Key)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("List(%q) = %q, want %q", prefix, got, want)
	}
}
