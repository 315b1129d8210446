package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
)

// Location returns where sessions are kept. It is empty if Options.Store was given.
func (h *Host) Location() string { return h.opts.Location }

// openStore also settles the folders, whose defaults follow from the store's location.
func (h *Host) openStore(context.Context) (err error) {
	o := &h.opts
	h.store = o.Store
	if h.store == nil {
		o.Location, err = h.storeLocation()
		if err != nil {
			return err
		}
		h.store, err = h.process.OpenStore(o.Location)
		if err != nil {
			return err
		}
	}
	if o.DataDir == "" {
		o.DataDir, err = h.defaultDataDir()
	}
	o.CacheDir = cmp.Or(o.CacheDir, h.process.CacheDir, h.defaultCacheDir())
	return err
}

// storeLocation returns the chosen location, else what kagent says, else the user's state folder.
func (h *Host) storeLocation() (string, error) {
	location, err := h.process.StoreLocation(h.opts.Location)
	if location != "" || err != nil {
		return location, err
	}
	dir, err := h.stateDir()
	if err != nil {
		return "", fmt.Errorf("no place for sessions (%w): pass --store or set BRIDLE_STORE", err)
	}
	return dir, nil
}

func (h *Host) stateDir() (string, error) {
	if dir := h.opts.Env.Get("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "bridle"), nil
	}
	if dir := h.opts.Env.Get("LocalAppData"); goruntime.GOOS == "windows" && dir != "" {
		return filepath.Join(dir, "bridle", "state"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "bridle"), err
}

func (h *Host) defaultDataDir() (string, error) {
	switch {
	case h.opts.Store != nil: // it has no name by which its workspaces could be told from another store's
		dir, err := os.MkdirTemp("", "bridle-")
		h.onClose(func() { os.RemoveAll(dir) })
		return dir, err
	case !isURL(h.opts.Location):
		return h.opts.Location, nil
	}
	if dir, err := h.stateDir(); err == nil {
		return dir, nil
	}
	return filepath.Join(os.TempDir(), fmt.Sprint("bridle-", os.Getuid())), nil
}

func (h *Host) defaultCacheDir() string {
	if dir, err := os.UserCacheDir(); err == nil && h.opts.Mode != Kagent {
		return filepath.Join(dir, "bridle", "skills")
	}
	return filepath.Join(h.opts.DataDir, "skills")
}

// storeName spells a store's location in one way, whatever the working directory.
func storeName(location string) string {
	if isURL(location) {
		return strings.TrimSuffix(location, "/")
	}
	absolute, err := filepath.Abs(location)
	if err != nil {
		return location
	}
	return absolute
}

func isURL(location string) bool { return strings.Contains(location, "://") }
