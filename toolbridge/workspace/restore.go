package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/snapshot"
)

// restore makes a folder hold a manifest's entries, and with prune nothing else. After a failure it can be repeated.
// Every write goes through root, which no path or link can leave.
func (a archive) restore(ctx context.Context, root *os.Root, m *manifest, prune bool) error {
	if err := clearAway(root, ".", m, prune); err != nil {
		return err
	}
	type piece struct {
		chunk
		file string
		at   int64
	}
	bundles := map[string][]piece{}
	err := layOut(root, m, func(e entry) error {
		var at int64
		for _, c := range e.Chunks {
			bundles[c.Bundle] = append(bundles[c.Bundle], piece{c, e.name(), at})
			at += int64(c.Size)
		}
		return nil
	})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBundles)
	for id, pieces := range bundles {
		group.Go(func() error {
			records, err := a.get(ctx, id)
			if err != nil {
				return err
			}
			data := records[0]
			for _, p := range pieces {
				if p.Offset < 0 || p.Size < 0 || p.Size > len(data)-p.Offset || sumOf(data[p.Offset:][:p.Size]) != p.Sum {
					return fmt.Errorf("%w: the content of %q", snapshot.ErrCorrupt, p.file)
				}
				if err := writeAt(root, p.file, data[p.Offset:][:p.Size], p.at); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return setModes(root, m)
}

// clearAway removes from a folder what differs from the manifest. Without prune it keeps what that does not name.
func clearAway(root *os.Root, folder string, m *manifest, prune bool) error {
	if err := root.Chmod(folder, 0o700); err != nil {
		return err
	}
	return eachChild(root, folder, func(name string) error {
		want, named := m.find(rawName(name))
		have, err := describe(root, name)
		switch {
		case !named && !prune:
			return nil
		case have.Folder && want.Folder:
			return clearAway(root, name, m, prune)
		case have.Folder:
			if err := clearAway(root, name, &manifest{}, true); err != nil {
				return err
			}
		case named && err == nil && want.isFile() && have.isFile() && holds(root, have, want.Chunks):
			return nil
		}
		return root.RemoveAll(name)
	})
}

func holds(root *os.Root, file entry, chunks []chunk) bool {
	var sums []string
	if file.Size > int64(len(chunks))*chunkBytes {
		return false
	}
	err := eachChunk(root, file, func(data []byte) { sums = append(sums, sumOf(data)) })
	return err == nil && slices.EqualFunc(sums, chunks, func(sum string, c chunk) bool { return sum == c.Sum })
}

// layOut makes the entries that are missing, and calls fill for each new, empty file.
func layOut(root *os.Root, m *manifest, fill func(entry) error) error {
	for _, e := range m.Entries {
		_, err := root.Lstat(e.name())
		switch {
		case !errors.Is(err, os.ErrNotExist):
		case e.Folder:
			err = root.Mkdir(e.name(), 0o700)
		case e.Link != "":
			err = root.Symlink(string(e.Link), e.name())
		default:
			err = root.WriteFile(e.name(), nil, 0o600)
			if err == nil {
				err = fill(e)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setModes does a folder after its content, which its mode may put out of reach.
func setModes(root *os.Root, m *manifest) (err error) {
	for _, e := range slices.Backward(m.Entries) {
		if e.isFile() {
			err = root.Chtimes(e.name(), time.Time{}, time.Unix(0, e.Modified))
		}
		if err == nil && e.Link == "" {
			err = root.Chmod(e.name(), e.Mode.Perm())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeAt(root *os.Root, name string, data []byte, at int64) error {
	file, err := root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, at)
	return errors.Join(err, file.Close())
}

// copyFolder copies a workspace on this disk to a new one.
func copyFolder(fromDir, toDir string) error {
	from, err := os.OpenRoot(fromDir)
	if err != nil {
		return err
	}
	defer from.Close()
	m, err := scan(from, &manifest{}, quota{math.MaxInt64, math.MaxInt})
	if err != nil {
		return err
	}
	to, err := makeRoot(toDir)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := layOut(to, &m, func(e entry) error { return copyFile(from, to, e) }); err != nil {
		return err
	}
	return setModes(to, &m)
}

func copyFile(from, to *os.Root, e entry) error {
	source, err := openFile(from, e)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) { // as in a checkpoint, this fails nothing
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := to.Create(e.name())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close())
}

func makeRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}
