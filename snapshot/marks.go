package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Marker is a Store that also keeps marks: keys with no content, which are cheap to list however many logs there are.
// A mark is a hint, which is not fenced and need not survive a power cut. [Dir] and S3 stores are Markers.
type Marker interface {
	// Mark and Unmark add and remove a mark. Neither minds if it is there or not.
	Mark(ctx context.Context, key string) error
	Unmark(ctx context.Context, key string) error
	Marked(ctx context.Context, key string) (bool, error)
	// Marks returns the marks whose keys start with prefix, in no particular order.
	Marks(ctx context.Context, prefix string) ([]string, error)
}

const marksFolder = "marks"

// withMark runs an operation on a mark in a folder, and explains its error.
func withMark(operation, folder, key string, run func(name string) error) error {
	name, err := flatName(key)
	if err == nil {
		err = run(name)
	}
	explain(&err, operation, folder)
	return err
}

func (d *dirStore) marks() string { return filepath.Join(d.root, marksFolder) }

func (d *dirStore) Mark(_ context.Context, key string) error {
	return withMark("write to", d.marks(), key, func(name string) error {
		path := filepath.Join(d.marks(), name)
		err := os.WriteFile(path, nil, 0o600)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := makeDir(d.marks()); err != nil {
			return err
		}
		return os.WriteFile(path, nil, 0o600)
	})
}

func (d *dirStore) Unmark(_ context.Context, key string) error {
	return withMark("delete in", d.marks(), key, func(name string) error {
		return unlessMissing(os.Remove(filepath.Join(d.marks(), name)))
	})
}

func (d *dirStore) Marked(_ context.Context, key string) (marked bool, err error) {
	err = withMark("read", d.marks(), key, func(name string) error {
		_, err := os.Stat(filepath.Join(d.marks(), name))
		marked = err == nil
		return unlessMissing(err)
	})
	return marked, err
}

func (d *dirStore) Marks(_ context.Context, prefix string) (keys []string, err error) {
	defer explain(&err, "list", d.marks())
	entries, err := os.ReadDir(d.marks())
	for _, entry := range entries {
		key, valid := keyOf(entry.Name())
		if valid && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	return keys, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoObject) {
		return nil
	}
	return err
}

func (s *s3Store) marks() string { return s.root + marksFolder + "/" }

func (s *s3Store) Mark(ctx context.Context, key string) error {
	return withMark("write to", s.url(s.marks()), key, func(name string) error { return s.bucket.put(ctx, s.marks()+name, nil) })
}

func (s *s3Store) Unmark(ctx context.Context, key string) error {
	return withMark("delete in", s.url(s.marks()), key, func(name string) error { return s.bucket.remove(ctx, s.marks()+name) })
}

func (s *s3Store) Marked(ctx context.Context, key string) (marked bool, err error) {
	err = withMark("read", s.url(s.marks()), key, func(name string) error {
		_, err := s.bucket.get(ctx, s.marks()+name)
		marked = err == nil
		return unlessMissing(err)
	})
	return marked, err
}

func (s *s3Store) Marks(ctx context.Context, prefix string) (keys []string, err error) {
	defer explain(&err, "list", s.url(s.marks()))
	objects, err := s.bucket.list(ctx, s.marks()+flatten(prefix), 0, nil)
	for _, o := range objects {
		key, valid := keyOf(strings.TrimPrefix(o.name, s.marks()))
		if valid {
			keys = append(keys, key)
		}
	}
	return keys, err
}
