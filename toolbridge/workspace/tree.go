package workspace

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxPathBytes bounds a path and a link's target, and with them a manifest.
const maxPathBytes = 1024

// A rawName is a file's name, which need not be UTF-8 as JSON must.
type rawName string

func (n rawName) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(n)}).EscapedPath()), nil
}

func (n *rawName) UnmarshalText(text []byte) error {
	name, err := url.PathUnescape(string(text))
	*n = rawName(name)
	return err
}

// An entry is a file, a folder or a link.
type entry struct {
	Path   rawName     `json:"path"`
	Folder bool        `json:"folder,omitzero"`
	Link   rawName     `json:"link,omitzero"`
	Mode   fs.FileMode `json:"mode,omitzero"` // permissions only
	// Modified is in nanoseconds since 1970.
	Modified int64   `json:"modified,omitzero"`
	Size     int64   `json:"size,omitzero"`
	Chunks   []chunk `json:"chunks,omitzero"`
	// Stamp changes whenever the file on this disk does. Zero means unknown. The store never gets it.
	Stamp int64 `json:"stamp,omitzero"`
}

func (e entry) name() string { return string(e.Path) }

func (e entry) isFile() bool { return !e.Folder && e.Link == "" }

func (e entry) same(other entry) bool {
	return e.Path == other.Path && e.Folder == other.Folder && e.Link == other.Link && e.Mode == other.Mode &&
		e.Modified == other.Modified && slices.Equal(e.Chunks, other.Chunks)
}

// A manifest is a workspace at one moment. Its entries are sorted by path, so a folder comes before its content.
type manifest struct {
	Entries []entry `json:"entries"`
	// Omitted counts what could not be taken, and Examples names the first few.
	Omitted  int       `json:"omitted,omitzero"`
	Examples []rawName `json:"examples,omitzero"`
}

// newManifest describes a workspace that nothing has changed yet.
func newManifest() manifest {
	return manifest{Entries: []entry{{Path: "outputs", Folder: true, Mode: 0o700}, {Path: "uploads", Folder: true, Mode: 0o700}}}
}

func (m *manifest) find(name rawName) (entry, bool) {
	i, found := slices.BinarySearchFunc(m.Entries, name, func(e entry, name rawName) int { return cmp.Compare(e.Path, name) })
	if !found {
		return entry{}, false
	}
	return m.Entries[i], true
}

func (m *manifest) omit(name rawName) {
	const examples = 5
	m.Omitted++
	m.Examples = append(m.Examples, name)
	slices.Sort(m.Examples)
	m.Examples = m.Examples[:min(len(m.Examples), examples)]
}

func (m *manifest) size() (bytes int64) {
	for _, e := range m.Entries {
		bytes += e.Size
	}
	return bytes
}

func (m *manifest) same(other *manifest) bool {
	return m.Omitted == other.Omitted && slices.Equal(m.Examples, other.Examples) && slices.EqualFunc(m.Entries, other.Entries, entry.same)
}

// A quota is how much of a workspace a manifest may hold.
type quota struct {
	bytes   int64
	entries int
}

// scan describes a workspace, without its files' content. Past the quota it prefers what is known, and then what is
// nearest the top, so that a large download does not push out earlier work.
func scan(root *os.Root, known *manifest, room quota) (manifest, error) {
	var m manifest
	var kept, grown, added []entry
	for folders := []string{"."}; len(folders) > 0; folders = folders[1:] {
		err := eachChild(root, folders[0], func(name string) error {
			e, err := describe(root, name)
			before, isKnown := known.find(e.Path)
			switch {
			case errors.Is(err, fs.ErrNotExist), errors.Is(err, errSpecial):
				return nil
			case err != nil, max(len(e.Path), len(e.Link)) > maxPathBytes, !isKnown && len(added) == room.entries:
				m.omit(rawName(name))
				return nil
			case !isKnown:
				added = append(added, e)
			case e.Size > before.Size:
				grown = append(grown, e)
			default:
				kept = append(kept, e)
			}
			if e.Folder {
				folders = append(folders, name)
			}
			return nil
		})
		if errors.Is(err, fs.ErrPermission) {
			m.omit(rawName(folders[0]))
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
	}
	for _, e := range slices.Concat(kept, grown, added) {
		if len(m.Entries) == room.entries || e.Size > room.bytes {
			m.omit(e.Path)
			continue
		}
		m.Entries, room.bytes = append(m.Entries, e), room.bytes-e.Size
	}
	slices.SortFunc(m.Entries, func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
	return m, nil
}

// eachChild visits what is in a folder, however much that is. It skips the shell's home, which holds caches and logins.
func eachChild(root *os.Root, folder string, visit func(name string) error) error {
	dir, err := root.Open(folder + "/.") // never a pipe that has taken the folder's place
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		slices.Sort(names)
		for _, name := range names {
			name = path.Join(folder, name)
			if name == homeFolder {
				continue
			}
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

var errSpecial = errors.New("not a file, a folder or a link")

func describe(root *os.Root, name string) (entry, error) {
	e := entry{Path: rawName(name)}
	info, err := root.Lstat(name)
	switch {
	case err != nil:
	case info.IsDir():
		e.Folder, e.Mode = true, info.Mode().Perm()
	case info.Mode().IsRegular():
		e.Mode, e.Size, e.Modified = info.Mode().Perm(), info.Size(), info.ModTime().UnixNano()
		// A file system's clock is coarse, so a file that has just changed could change again unseen.
		if changed := changeTime(info); !changed.IsZero() && time.Since(changed) > 2*time.Second {
			e.Stamp = changed.UnixNano()
		}
	case info.Mode()&fs.ModeSymlink != 0:
		e.Link, err = readLink(root, name)
	default:
		err = errSpecial
	}
	return e, err
}

// readLink makes an absolute link into the workspace relative, as the workspace has another path elsewhere and in a fork.
func readLink(root *os.Root, name string) (rawName, error) {
	target, err := root.Readlink(name)
	if err == nil && strings.HasPrefix(target+string(filepath.Separator), root.Name()+string(filepath.Separator)) {
		target, err = filepath.Rel(filepath.Join(root.Name(), path.Dir(name)), target)
	}
	return rawName(target), err
}
