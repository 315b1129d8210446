package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"

	"github.com/bridle/bridle/internal/kagent"
)

// storeLocation returns --store, else what kagent says, else the user's state folder.
func (s *settings) storeLocation(process *kagent.Process) (string, error) {
	location, err := process.StoreLocation(s.store)
	if location != "" || err != nil {
		return location, err
	}
	dir, err := stateDir()
	if err != nil {
		return "", fmt.Errorf("no place for sessions (%w): pass --store or set BRIDLE_STORE", err)
	}
	return dir, nil
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "bridle"), nil
	}
	if dir := os.Getenv("LocalAppData"); goruntime.GOOS == "windows" && dir != "" {
		return filepath.Join(dir, "bridle", "state"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "bridle"), err
}

// folders returns where workspaces and plugins' data are kept, and where fetched skills are.
func (s *settings) folders(store string, process *kagent.Process) (data, cache string) {
	if data = store; strings.Contains(store, "://") {
		var err error
		if data, err = stateDir(); err != nil {
			data = filepath.Join(os.TempDir(), fmt.Sprint("bridle-", os.Getuid()))
		}
	}
	data = cmp.Or(s.dataDir, data)
	userCache, err := os.UserCacheDir()
	switch {
	case s.cacheDir != "" || process.CacheDir != "":
		return data, cmp.Or(s.cacheDir, process.CacheDir)
	case process.Mode != kagent.Off || err != nil:
		return data, filepath.Join(data, "skills")
	}
	return data, filepath.Join(userCache, "bridle", "skills")
}
