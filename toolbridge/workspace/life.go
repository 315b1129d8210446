package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/toolbridge"
)

// ownerSuffix names the file beside a workspace, out of its tools' reach, that says whose it is.
const ownerSuffix = ".owner"

// An Owner is the life of a session that a workspace belongs to. A session's id can be used again once it is deleted.
type Owner struct {
	Store   string    `json:"store"`
	Key     string    `json:"key"`
	Agent   string    `json:"agent"`
	Session string    `json:"session"`
	User    string    `json:"user"`
	Opened  time.Time `json:"opened"`
}

// keyDir returns the folder that is named after a session's key alone.
func (w *Workspaces) keyDir(sessionKey string) (string, error) {
	if sessionKey == "" || strings.Trim(sessionKey, "0123456789abcdef") != "" {
		return "", fmt.Errorf("the session key %q is not hexadecimal", sessionKey)
	}
	return filepath.Abs(filepath.Join(w.root, sessionKey))
}

// hasLives reports whether the session's workspace ends with this life of it.
func (w *Workspaces) hasLives(turn *toolbridge.Turn) bool {
	return !turn.Opened.IsZero() && !w.opts.OneSession && w.opts.Dir == ""
}

// lifeName names a session's workspace, on disk and in the store.
func lifeName(turn *toolbridge.Turn) string {
	return fmt.Sprintf("%s-%x", turn.SessionKey, turn.Opened.UnixNano())
}

// findDir returns the folder that has the session's files, or "" if this disk has none.
func (w *Workspaces) findDir(turn *toolbridge.Turn) (string, error) {
	byKey, err := w.keyDir(turn.SessionKey)
	if err != nil {
		return "", err
	}
	if dir := filepath.Join(filepath.Dir(byKey), lifeName(turn)); isFolder(dir) {
		return dir, nil
	}
	// Earlier releases named a folder by the key alone. One that last changed before the session began is an earlier life's.
	const fileClockLag = 20 * time.Millisecond
	if info, err := os.Lstat(byKey); err == nil && info.IsDir() && info.ModTime().After(turn.Opened.Add(-fileClockLag)) {
		return byKey, nil
	}
	return "", nil
}

// ownDir returns the session's folder, and makes it the session's if it is not yet.
func (w *Workspaces) ownDir(turn *toolbridge.Turn) (string, error) {
	byKey, err := w.keyDir(turn.SessionKey)
	if err != nil || !w.hasLives(turn) {
		return byKey, err
	}
	dir := filepath.Join(filepath.Dir(byKey), lifeName(turn))
	w.folderMu.Lock()
	defer w.folderMu.Unlock()
	if owner, err := readOwner(dir); err == nil && owner.Store == w.opts.Store {
		return dir, nil
	}
	if found, _ := w.findDir(turn); found == byKey { // the key has been checked
		if err := move(byKey, dir); err != nil {
			return "", err
		}
	}
	owner, err := json.Marshal(Owner{w.opts.Store, turn.SessionKey, turn.App, turn.Session, turn.Caller.User, turn.Opened})
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(w.root, 0o700); err != nil {
		return "", err
	}
	return dir, os.WriteFile(dir+ownerSuffix, owner, 0o600)
}

// move leaves a link behind, since scripts and the conversation may name the old path.
func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return os.Symlink(to, from)
}

func readOwner(dir string) (owner Owner, err error) {
	data, err := os.ReadFile(dir + ownerSuffix)
	if err != nil {
		return owner, err
	}
	return owner, json.Unmarshal(data, &owner)
}

// Remove deletes the workspace and the checkpoints of every life of a session. Where processes share a store, use RemoveGone.
func (w *Workspaces) Remove(sessionKey string) error {
	return w.RemoveGone(context.Background(), sessionKey, always)
}

func always(Owner) (bool, error) { return true, nil }

// RemoveGone is Remove for the lives that are gone, since another process may have used the session's id again by now.
// It asks about each after finding it, with an Owner of which only Key and Opened are certain.
func (w *Workspaces) RemoveGone(ctx context.Context, sessionKey string, gone func(Owner) (bool, error)) error {
	byKey, err := w.keyDir(sessionKey)
	if err != nil {
		return err
	}
	onDisk := false
	err = w.sweep(ctx, sessionKey+"-", func(owner Owner) (bool, error) {
		onDisk = true
		return gone(owner)
	})
	if store := w.opts.Checkpoints; store != nil && (onDisk || store.Remote() || w.stored.mayHave(ctx, store, sessionKey)) {
		err = errors.Join(err, w.deleteStored(ctx, sessionKey+"-", gone))
	}
	return errors.Join(err, removeAll(byKey))
}

// Sweep deletes the workspaces whose sessions are gone, which another process may have deleted.
// It asks only about those of Options.Store.
func (w *Workspaces) Sweep(ctx context.Context, gone func(Owner) (bool, error)) error {
	return w.sweep(ctx, "", gone)
}

func (w *Workspaces) sweep(ctx context.Context, prefix string, gone func(Owner) (bool, error)) error {
	entries, errs := os.ReadDir(w.root)
	if errors.Is(errs, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		name, isOwner := strings.CutSuffix(entry.Name(), ownerSuffix)
		if !isOwner || !strings.HasPrefix(name, prefix) || ctx.Err() != nil {
			continue
		}
		dir := filepath.Join(w.root, name)
		owner, err := readOwner(dir)
		if err != nil || owner.Store != w.opts.Store {
			continue
		}
		isGone, err := gone(owner)
		if err == nil && isGone {
			err = removeOwned(dir)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

func removeOwned(dir string) error {
	if err := removeAll(dir); err != nil {
		return err
	}
	key, _, _ := strings.Cut(filepath.Base(dir), "-")
	link := filepath.Join(filepath.Dir(dir), key)
	if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(link) // what move left, if anything
	}
	if err := os.RemoveAll(dir + stateSuffix); err != nil {
		return err
	}
	return os.Remove(dir + ownerSuffix)
}

// removeAll also removes folders that a command has made read-only, as Go's module cache is.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700) // RemoveAll reports what is left
			}
			return nil
		})
		root.Close()
	}
	return os.RemoveAll(dir)
}
