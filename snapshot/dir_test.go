package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestTornLastWriteIsDropped(t *testing.T) {
	t.Parallel()
	p := dirPlace(t.TempDir())
	store := &dirStore{root: string(p), sync: func(*os.File) error { return nil }}
	kept := write(t, store, "a", Head{}, "one")
	write(t, store, "a", kept, "a commit that is longer than its successor")
	whole := p.files(t)["a.log"]
	for cut := range len(whole) {
		head, texts, end := kept, []string{"one"}, len(whole)
		if cut < int(kept.offset) {
			head, texts, end = Head{}, nil, int(kept.offset)
		}
		// The file's new size may reach the disk before its new bytes do.
		for _, zeros := range []int{0, end - cut} {
			p.rewrite(t, "a.log", func([]byte) []byte { return slices.Concat(whole[:cut], make([]byte, zeros)) })
			wantLog(t, store, "a", head, texts...)
			if cut%16 == 0 {
				wantLog(t, store, "a", write(t, store, "a", head, "next"), append(texts, "next")...)
			}
		}
	}
}

func TestFailedSyncLeavesNoCommit(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		dir := t.TempDir()
		head := write(t, Dir(dir), "a", Head{}, "one")
		failing := &dirStore{root: dir, sync: func(*os.File) error { return cause }}
		wantError(t, tryAppend(t, failing, "a", head), cause)
		wantError(t, tryAppend(t, failing, "b", Head{}), cause)
		wantLog(t, Dir(dir), "a", write(t, Dir(dir), "a", head, "two"), "one", "two")
		wantKeys(t, Dir(dir), "", "a")
	}
}

func TestCommitIsOneSync(t *testing.T) {
	t.Parallel()
	var synced []int64
	store := &dirStore{root: t.TempDir(), sync: func(f *os.File) error {
		info, err := f.Stat()
		synced = append(synced, info.Size())
		return err
	}}
	first := write(t, store, "a", Head{}, "one")
	second := write(t, store, "a", first, "two")
	if want := []int64{first.offset, second.offset}; !slices.Equal(synced, want) {
		t.Errorf("synced at sizes %v, want %v", synced, want)
	}
}

func TestStuckLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := Dir(t.TempDir())
		head := write(t, store, "a", Head{}, "one")
		held, err := store.(*dirStore).openAt(t.Context(), "a", head)
		rig.Must(t, err)
		defer held.close()
		wantError(t, tryAppend(t, store, "a", head), nil, "still locked")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = store.Read(ctx, "a", head)
		wantError(t, err, context.DeadlineExceeded)
	})
}

func TestListIgnoresOtherFiles(t *testing.T) {
	t.Parallel()
	p := dirPlace(t.TempDir())
	write(t, p.open(t), "a", Head{}, "one")
	rig.Must(t, os.Mkdir(p.file("folder.log"), 0o700))
	for _, name := range []string{"sessions.db", "Copy of a.log", ".log"} {
		rig.Must(t, os.WriteFile(p.file(name), []byte("x"), 0o600))
	}
	wantKeys(t, p.open(t), "", "a")
}

func TestStoreIsAFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "file")
	rig.Must(t, os.WriteFile(path, nil, 0o600))
	for _, err := range append(each(t.Context(), Dir(path), "a"), listError(t.Context(), Dir(path))) {
		wantError(t, err, nil, path, "must be a directory")
	}
}
