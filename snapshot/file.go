package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bridle/bridle/internal/retry"
)

// lockPatience bounds the wait for a lock, which is held for one read or one commit.
const lockPatience = 30 * time.Second

// A logFile is an open log, locked against writers and, if it is open for writing, against readers.
type logFile struct {
	*os.File
	size int64
	sync func(*os.File) error
}

func (d *dirStore) open(ctx context.Context, key, extension string, flag int) (*logFile, error) {
	if _, err := flatName(key); err != nil {
		return nil, err
	}
	path := d.path(key, extension)
	for ctx.Err() == nil {
		file, err := os.OpenFile(path, flag, 0o600)
		if errors.Is(err, fs.ErrNotExist) && flag&os.O_CREATE != 0 {
			err = makeDir(d.root)
			if err == nil {
				file, err = os.OpenFile(path, flag, 0o600)
			}
		}
		if err != nil {
			return nil, err
		}
		f := &logFile{File: file, sync: d.sync}
		current, err := f.lock(ctx, flag&os.O_RDWR != 0)
		if current {
			return f, nil
		}
		f.close()
		if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// lock waits for the file's lock, and reports whether its path still names it: a Delete may have come first.
// It polls, because a blocking system call could not be canceled.
func (f *logFile) lock(ctx context.Context, exclusive bool) (current bool, err error) {
	var waited time.Duration
	waits := retry.Backoff(50*time.Microsecond, 5*time.Millisecond)
	for {
		locked, err := tryLock(f.File, exclusive)
		if err != nil {
			return false, fmt.Errorf("lock: %w; the store needs a file system with file locks", err)
		}
		if locked {
			break
		}
		pause := waits.NextBackOff()
		waited += pause
		if waited > lockPatience {
			return false, fmt.Errorf("still locked after %v; look for a stopped process that uses this store", lockPatience)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
	opened, err := f.Stat()
	if err != nil {
		return false, err
	}
	f.size = opened.Size()
	named, err := os.Stat(f.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && os.SameFile(opened, named), err
}

// close unlocks explicitly, since a child process that is just starting may share the descriptor.
// Whatever mattered has been synced, so errors are of no interest.
func (f *logFile) close() {
	_ = unlock(f.File)
	_ = f.Close()
}

// readAfter returns the commits after head, or ErrConflict if the file does not hold that head.
// If they fit the room, that takes one read.
func (f *logFile) readAfter(ctx context.Context, head Head, room int) (Tail, error) {
	if f.size-head.offset > int64(max(room, 4*LargeRecord)) {
		return f.skimAfter(ctx, head)
	}
	if f.size < head.offset {
		return Tail{}, ErrConflict
	}
	start := max(head.offset-trailerSize, 0)
	data := make([]byte, f.size-start)
	if _, err := f.ReadAt(data, start); err != nil {
		return Tail{}, err
	}
	if head != (Head{}) {
		if !head.hasTrailer(data) {
			return Tail{}, ErrConflict
		}
		data = data[trailerSize:]
	}
	tail := Tail{Head: head}
	if err := tail.decodeFile(data); err != nil {
		return Tail{}, fmt.Errorf("at byte %d, %w", tail.Head.offset, err)
	}
	return tail, nil
}

// commit durably makes segment the end of the file, from offset on.
func (f *logFile) commit(offset int64, segment []byte) error {
	if f.size > offset {
		if err := f.cut(offset); err != nil {
			return err
		}
	}
	// The name is made durable first, so that whoever finds a commit in a file can rely on it,
	// even if the writer of that commit died before it was done.
	if offset == 0 {
		if err := syncDir(filepath.Dir(f.Name())); err != nil {
			return err
		}
	}
	_, err := f.WriteAt(segment, offset)
	if err == nil {
		err = f.sync(f.File)
	}
	if err != nil {
		// After a failed sync the kernel may serve these bytes from memory and never write them,
		// so no later commit may be built on them.
		if cutErr := f.cut(offset); cutErr != nil {
			return fmt.Errorf("%w, and then, undoing the commit: %w; check the disk", err, cutErr)
		}
	}
	return err
}

// cut shortens the file durably, so that a crash cannot mix the dropped bytes with the next commit's.
func (f *logFile) cut(size int64) error {
	if err := f.Truncate(size); err != nil {
		return err
	}
	return f.sync(f.File)
}

// makeDir is os.MkdirAll, but durable.
func makeDir(path string) error {
	parent := filepath.Dir(path)
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		err = makeDir(parent)
		if err == nil {
			err = os.Mkdir(path, 0o700)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}
