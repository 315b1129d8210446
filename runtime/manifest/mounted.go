package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/manifest/diag"
)

// maxMountedBytes is what Kubernetes allows a whole Secret.
const maxMountedBytes = 1 << 20

// A mountedKey is a file of Options.SecretsDir.
type mountedKey struct {
	secretKey
	file
}

func (m mountedKey) same(other mountedKey) bool { return m.file.same(other.file) }

// listMounted lists the files NAMESPACE/NAME/KEY, and NAME/KEY for the default namespace.
func (s *Set) listMounted() (keys []mountedKey, err error) {
	if s.options.SecretsDir == "" {
		return nil, nil
	}
	// filepath.WalkDir follows no links, and in a Secret's volume every name is one.
	var walk func(names ...string) error
	walk = func(names ...string) error {
		folder := filepath.Join(s.options.SecretsDir, filepath.Join(names...))
		entries, err := os.ReadDir(folder)
		if err != nil && (len(names) == 0 || !errors.Is(err, fs.ErrNotExist)) {
			return fmt.Errorf("--secrets-dir: %w", err)
		}
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			info, err := os.Stat(path)
			switch {
			case err != nil || strings.HasPrefix(entry.Name(), ".."): // the kubelet's own
			case info.IsDir() && len(names) < 2:
				if err := walk(append(slices.Clip(names), entry.Name())...); err != nil {
					return err
				}
			case info.Mode().IsRegular() && len(names) > 0:
				k := secretKey{s.options.Namespace, names[len(names)-1], entry.Name()}
				if len(names) == 2 {
					k.namespace = names[0]
				}
				keys = append(keys, mountedKey{k, file{path: path, info: info}})
			}
		}
		return nil
	}
	return keys, walk()
}

func (s *Set) readMounted() {
	s.mounted = map[key]map[string]string{}
	for _, m := range s.mountedKeys {
		value, err := m.read()
		if err != nil {
			s.findings = append(s.findings, diag.Position{File: m.path}.Finding(diag.Warning, "skipped this key: %v", err))
		}
		if len(value) == 0 {
			continue
		}
		k := key{kindSecret, m.namespace, m.name}
		if s.mounted[k] == nil {
			s.mounted[k] = map[string]string{}
		}
		s.mounted[k][m.field] = string(value)
	}
}

func (m mountedKey) read() ([]byte, error) {
	if m.info.Size() > maxMountedBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxMountedBytes>>20)
	}
	return os.ReadFile(m.path)
}

// withMounted returns a Secret's values from the manifests, and from its files for the other keys.
func (s *Set) withMounted(k key, given map[string]string) map[string]string {
	if s.mounted[k] == nil {
		return given
	}
	values := maps.Clone(s.mounted[k])
	maps.Copy(values, given)
	return values
}

// fields lists the keys of a Secret, mounted or in the manifests, those without a value too.
func (s *Set) fields(k key) []string {
	fields := slices.AppendSeq(s.get(k).fields(), maps.Keys(s.mounted[k]))
	slices.Sort(fields)
	return slices.Compact(fields)
}

// CheckMounted returns an error if a file that gave this set one of a pin's keys no longer holds it. It reads the files.
func (s *Set) CheckMounted(pin *Pin) error {
	for _, variable := range slices.Sorted(maps.Keys(pin.Secrets)) {
		pinned := pin.Secrets[variable]
		k, secret := secretKey{pinned.Namespace, pinned.Name, pinned.Key}, key{kindSecret, pinned.Namespace, pinned.Name}
		value := s.mounted[secret][k.field]
		if _, inManifests := s.get(secret).value(k.field); inManifests || value == "" {
			continue
		}
		var values []string
		for _, m := range s.mountedKeys {
			if m.secretKey == k {
				values = append(values, m.current())
			}
		}
		switch {
		case slices.Contains(values, value):
		case strings.Join(values, "") == "":
			return fmt.Errorf("%s is no longer in --secrets-dir", k)
		default:
			return fmt.Errorf("%s has changed, and is not used until the manifests are mended", k)
		}
	}
	return nil
}

// current returns what the file holds now, or "".
func (m mountedKey) current() string {
	now, err := m.read()
	if err != nil { // the kubelet may have deleted, in mid-lookup, the folder that it had just swapped out
		now, _ = m.read()
	}
	return string(now)
}
