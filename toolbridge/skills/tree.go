package skills

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// These limits are kagent's.
const (
	maxPackageBytes   = 100 << 20
	maxPackageEntries = 10_000
)

// maxPathDepth bounds the work for an entry, since every operation on it opens each folder on its way.
const maxPathDepth = 32

// maxArchiveBytes leaves room for an archive's own headers and padding.
const maxArchiveBytes = maxPackageBytes + 32<<20

var (
	errTooLarge = errors.New("the package is over the limit of 100 MiB")
	errTooMany  = errors.New("the package is over the limit of 10,000 files and folders")
)

// A tree is a package that is being unpacked. Nothing is written outside it or past the limits.
type tree struct {
	root *os.Root
	// scratch is a folder for downloads, which is removed afterwards.
	scratch string
	bytes   int64
	entries int
	// written holds the names that the current archive has written, and their folders.
	written map[string]bool
}

// unpack lets fill write a package below scratch, checks it, and returns its folder.
func unpack(scratch string, fill func(*tree) error) (string, error) {
	dir := filepath.Join(scratch, "package")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	t := &tree{root: root, scratch: scratch, written: map[string]bool{}}
	if err := fill(t); err != nil {
		return "", err
	}
	return dir, t.checkLinks()
}

// local cleans the name of an archive's entry. As tar does, it takes a leading "/" for the archive's root.
func local(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(strings.ReplaceAll(name, `\`, "/"), "/"))
	if !filepath.IsLocal(clean) {
		return "", fmt.Errorf("the entry %q leads outside the package", name)
	}
	if strings.Count(clean, "/") >= maxPathDepth {
		return "", fmt.Errorf("the entry %.100q is deeper than the limit of %d folders", name, maxPathDepth)
	}
	return clean, nil
}

// admit counts an entry and the folders that it implies, and makes those.
func (t *tree) admit(name string) (string, error) {
	name, err := local(name)
	if err != nil {
		return "", err
	}
	t.entries++
	t.written[name] = true
	for dir := path.Dir(name); dir != "." && !t.written[dir] && t.entries <= maxPackageEntries; dir = path.Dir(dir) {
		t.entries++
		t.written[dir] = true
	}
	if t.entries > maxPackageEntries {
		return "", errTooMany
	}
	return name, t.root.MkdirAll(path.Dir(name), 0o755)
}

// replace is admit for an entry that takes the place of whatever has its name.
func (t *tree) replace(name string) (string, error) {
	name, err := t.admit(name)
	if err != nil {
		return "", err
	}
	return name, t.root.RemoveAll(name)
}

func (t *tree) folder(name string) error {
	name, err := t.admit(name)
	if err != nil {
		return err
	}
	if info, err := t.root.Lstat(name); err == nil && info.IsDir() {
		return nil
	}
	return errors.Join(t.root.RemoveAll(name), t.root.Mkdir(name, 0o755))
}

// file writes a file that is read-only, since all sessions share it. Of mode it keeps only whether it is executable.
func (t *tree) file(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if size < 0 || size > maxPackageBytes-t.bytes {
		return errTooLarge
	}
	t.bytes += size
	name, err := t.replace(name)
	if err != nil {
		return err
	}
	permissions := fs.FileMode(0o444)
	if mode&0o111 != 0 {
		permissions = 0o555
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	// Asking for one byte more reaches the end, which is where a zip entry's checksum is checked.
	copied, err := io.Copy(file, io.LimitReader(content, size+1))
	if err == nil && copied != size {
		err = fmt.Errorf("%s does not have the stated %d bytes", name, size)
	}
	return errors.Join(err, file.Sync(), file.Close()) // The cache is trusted after a power cut too.
}

func (t *tree) symlink(name, target string) error {
	name, err := t.replace(name)
	if err != nil {
		return err
	}
	if path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return fmt.Errorf("the link %q leads outside the package", name)
	}
	return t.root.Symlink(target, name)
}

// hardLink copies, so that the limits hold for what the package appears to contain.
func (t *tree) hardLink(name, target string) error {
	target, err := local(target)
	if err != nil {
		return err
	}
	file, err := t.root.Open(target)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return t.file(name, info.Mode(), info.Size(), file)
}

// checkLinks finds links that leave the package only by way of other links.
func (t *tree) checkLinks() error {
	return fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		if _, err := t.root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the link %q leads outside the package, or in a circle", name)
		}
		return nil
	})
}
