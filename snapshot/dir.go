package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

const (
	logExtension  = ".log"
	blobExtension = ".blob"
)

// Dir returns a store that keeps each log as one file in the given directory, which the first write creates.
// It caches nothing and holds no file open between calls, so the directory's content may be replaced while it is idle.
func Dir(path string) Store { return &dirStore{root: filepath.Clean(path), sync: syncData} }

type dirStore struct {
	root string
	sync func(*os.File) error // tests make it fail
}

func (d *dirStore) Remote() bool { return false }

func (d *dirStore) path(key, extension string) string {
	return filepath.Join(d.root, flatten(key)+extension)
}

func (d *dirStore) Read(ctx context.Context, key string, after Head) (Tail, error) {
	return d.Skim(ctx, key, after, unlimited)
}

func (d *dirStore) read(ctx context.Context, key, extension string, after Head, room int) (Tail, error) {
	f, err := d.open(ctx, key, extension, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return Tail{Reset: after != Head{}}, nil
	}
	if err != nil {
		return Tail{}, err
	}
	defer f.close()
	tail, err := f.readAfter(ctx, after, room)
	if errors.Is(err, ErrConflict) {
		tail, err = f.readAfter(ctx, Head{}, room)
		tail.Reset = true
	}
	return tail, err
}

func (d *dirStore) Append(ctx context.Context, key string, after Head, records [][]byte) (_ Head, err error) {
	defer explain(&err, "append to", d.path(key, logExtension))
	segment, head, err := encode(after, records)
	if err != nil {
		return Head{}, err
	}
	f, err := d.openAt(ctx, key, after)
	if err != nil {
		return Head{}, err
	}
	defer f.close()
	if err := f.commit(after.offset, segment); err != nil {
		return Head{}, err
	}
	return head, nil
}

// openAt opens a log for writing, provided that head is its head.
func (d *dirStore) openAt(ctx context.Context, key string, head Head) (*logFile, error) {
	flag := os.O_RDWR
	if head == (Head{}) {
		flag |= os.O_CREATE
	}
	f, err := d.open(ctx, key, logExtension, flag)
	if errors.Is(err, fs.ErrNotExist) && head != (Head{}) {
		return nil, ErrConflict
	}
	if err != nil {
		return nil, err
	}
	tail, err := f.readAfter(ctx, head, 0)
	if err == nil && tail.Head != head {
		err = ErrConflict
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (d *dirStore) Delete(ctx context.Context, key string, head Head) (err error) {
	defer explain(&err, "delete", d.path(key, logExtension))
	f, err := d.openAt(ctx, key, head)
	if err != nil {
		return err
	}
	defer f.close()
	return discard(f.File)
}

func (d *dirStore) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if err := d.list(ctx, prefix, yield); err != nil {
			explain(&err, "list", d.root)
			yield(Info{}, err)
		}
	}
}

func (d *dirStore) list(ctx context.Context, prefix string, yield func(Info, error) bool) error {
	entries, err := os.ReadDir(d.root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		name, isLog := strings.CutSuffix(entry.Name(), logExtension)
		key, valid := keyOf(name)
		if !isLog || !valid || entry.IsDir() || !strings.HasPrefix(key, prefix) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if info.Size() > 0 && !yield(Info{Key: key, Updated: info.ModTime()}, nil) {
			break
		}
	}
	return nil
}

func (d *dirStore) PutBlob(ctx context.Context, key string, data []byte) (err error) {
	defer explain(&err, "write", d.path(key, blobExtension))
	f, err := d.open(ctx, key, blobExtension, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer f.close()
	// A damaged blob is simply written again, since the key decides the content.
	stored, err := f.readAfter(ctx, Head{}, unlimited)
	if len(stored.Records) > 0 || err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	segment, _, err := encode(Head{}, [][]byte{data})
	if err != nil {
		return err
	}
	return f.commit(0, segment)
}

func (d *dirStore) Blob(ctx context.Context, key string) (_ []byte, err error) {
	defer explain(&err, "read", d.path(key, blobExtension))
	tail, err := d.read(ctx, key, blobExtension, Head{}, unlimited)
	if err != nil {
		return nil, err
	}
	return blobOf(tail)
}
