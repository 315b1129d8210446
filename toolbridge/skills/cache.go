package skills

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/bridle/bridle/runtime/revision"
)

const (
	fetchTimeout = 5 * time.Minute
	// retryAfter is how long a failure stands, so that a dead host does not hold up every call.
	retryAfter = 30 * time.Second
)

// An origin is a package on a server.
type origin interface {
	// String names the package without any credential.
	String() string
	// pin returns what fixes the package's content. It asks the server only if the config names a moving target.
	pin(ctx context.Context) (string, error)
	// fetch writes the content that pin named.
	fetch(ctx context.Context, pin string, into *tree) error
}

// A cache is a folder of unpacked packages. A package appears in it whole or not at all.
type cache struct {
	dir string
	env revision.Env

	mu      sync.Mutex
	fetches map[string]*fetch // by accessKey
}

// A fetch is shared by all who want one package, and outlives any of them.
type fetch struct {
	done  chan struct{}
	dir   string
	err   error
	ended time.Time
}

// A fetchError is a failure to get a package, and not a fault in the package or its source.
type fetchError struct{ error }

func (e fetchError) Unwrap() error { return e.error }

// folder returns the absolute folder that a source names, fetching its package if need be.
func (c *cache) folder(ctx context.Context, source revision.Source) (string, error) {
	var origins []origin
	login := *cmp.Or(source.Login, &revision.Login{})
	if source.OCI != "" {
		origins = append(origins, &image{name: source.OCI, configs: login.DockerConfigs, env: c.env})
	}
	if source.Git != nil {
		origins = append(origins, &repository{GitSource: *source.Git, login: login, env: c.env})
	}
	if source.S3 != nil {
		origins = append(origins, &bucket{S3Source: *source.S3, env: c.env})
	}
	switch {
	case len(origins) == 0 && source.Directory != "":
		return within(source.Directory, source.Path)
	case len(origins) != 1 || source.Directory != "":
		return "", errors.New("a source needs exactly one of oci, git, s3 and directory")
	}
	f := c.join(ctx, origins[0], accessKey(source))
	select {
	case <-f.done:
	case <-ctx.Done():
		if !f.finished() {
			return "", fetchError{fmt.Errorf("%s: %w", origins[0], context.Cause(ctx))}
		}
	}
	if f.err != nil {
		return "", fetchError{fmt.Errorf("%s: %w", origins[0], f.err)}
	}
	return within(f.dir, source.Path)
}

// accessKey names a package with the credentials that reach it. A source with other credentials, or none, shares
// neither the package nor a failure to fetch it.
func accessKey(source revision.Source) string {
	source.Path = ""
	return fmt.Sprintf("%q %#v %#v %#v", source.OCI, source.Git, source.S3, cmp.Or(source.Login, &revision.Login{}))
}

func (c *cache) join(ctx context.Context, from origin, key string) *fetch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.fetches[key]; f != nil && !f.stale() {
		return f
	}
	f := &fetch{done: make(chan struct{})}
	if c.fetches == nil {
		c.fetches = map[string]*fetch{}
	}
	c.fetches[key] = f
	go func() {
		defer close(f.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		f.dir, f.err = c.fill(ctx, from, key)
		f.ended = time.Now()
	}()
	return f
}

// forgetFailures lets the packages that failed be tried again at once.
func (c *cache) forgetFailures() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.fetches, func(_ string, f *fetch) bool { return f.finished() && f.err != nil })
}

func (f *fetch) finished() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (f *fetch) stale() bool {
	switch {
	case !f.finished():
		return false
	case f.err != nil:
		return time.Since(f.ended) > retryAfter
	}
	return !exists(f.dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *cache) fill(ctx context.Context, from origin, key string) (string, error) {
	pin, err := from.pin(ctx)
	if err != nil {
		return "", err
	}
	name := sha256.Sum256([]byte(key + "\n" + pin))
	dir := filepath.Join(c.dir, fmt.Sprintf("%x", name[:16]))
	if exists(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return "", err
	}
	c.sweep()
	scratch, err := os.MkdirTemp(c.dir, scratchPrefix)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	unpacked, err := unpack(scratch, func(into *tree) error { return from.fetch(ctx, pin, into) })
	if err != nil {
		return "", err
	}
	if err := os.Rename(unpacked, dir); err != nil && !exists(dir) { // Another process may have been faster.
		return "", err
	}
	return dir, nil
}

const scratchPrefix = "fetching-"

// sweep removes what processes left that were killed while they fetched.
func (c *cache) sweep() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		if left, _ := filepath.Match(scratchPrefix+"*", entry.Name()); left {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 2*fetchTimeout {
				_ = os.RemoveAll(filepath.Join(c.dir, entry.Name())) // The next fetch tries again.
			}
		}
	}
}

// within returns the absolute form of a path inside dir. It must exist, and no link may lead it outside.
func within(dir, path string) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	path = filepath.Clean(cmp.Or(path, "."))
	if _, err := root.Stat(path); err != nil {
		return "", fmt.Errorf("the path %q in the package: %w", path, errors.Unwrap(err))
	}
	return filepath.Abs(filepath.Join(dir, path))
}
