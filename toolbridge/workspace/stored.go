package workspace

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// Fork gives a new session the files that another had at the end of turn to.Number. A workspace
// without checkpoints is copied as it is now. It fits runtime.Options.Forked.
func (w *Workspaces) Fork(ctx context.Context, from, to *toolbridge.Turn) error {
	if to.Number == 0 || !w.hasLives(from) {
		return nil
	}
	if store := w.opts.Checkpoints; store != nil {
		source := archive{store, lifeName(from)}
		tail, err := store.Read(ctx, checkpointPrefix+source.life, snapshot.Head{})
		if err != nil {
			return err
		}
		if len(tail.Records) > 0 {
			if !store.Remote() { // for RemoveGone, whose listing may be older than the fork
				if _, err := w.ownDir(to); err != nil {
					return err
				}
			}
			return source.copy(ctx, archive{store, lifeName(to)}, tail.Records, to.Number)
		}
	}
	fromDir, err := w.findDir(from)
	if err != nil || fromDir == "" {
		return err
	}
	toDir, err := w.ownDir(to)
	if err != nil {
		return err
	}
	return copyFolder(fromDir, toDir)
}

// copy takes every checkpoint of the first turns, since the fork may be forked at any of them.
func (a archive) copy(ctx context.Context, to archive, records [][]byte, turns int) error {
	var bundles []string
	for i, record := range records {
		var c checkpoint
		if err := json.Unmarshal(record, &c); err != nil {
			return err
		}
		if c.Turn > turns {
			records = records[:i]
			break
		}
		bundles = append(append(bundles, c.Bundles...), c.Manifest)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBundles)
	for _, id := range bundles {
		group.Go(func() error {
			bundle, err := a.get(groupCtx, id)
			if err != nil {
				return err
			}
			return to.put(groupCtx, id, bundle)
		})
	}
	if err := group.Wait(); err != nil || len(records) == 0 {
		return err
	}
	_, err := to.store.Append(ctx, checkpointPrefix+to.life, snapshot.Head{}, records)
	return err
}

// storedKeys remembers for a moment which sessions have checkpoints in a directory. Listing that anew for each of
// many deletions would take time with the square of their number. SweepStore finds what the moment hides.
type storedKeys struct {
	mu     sync.Mutex
	keys   map[string]bool
	listed time.Time
}

func (s *storedKeys) mayHave(ctx context.Context, store snapshot.Store, sessionKey string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.listed) < time.Second {
		return s.keys[sessionKey]
	}
	s.keys = map[string]bool{}
	for log, err := range store.List(ctx, checkpointPrefix) {
		if err != nil {
			return true // the deletion reports it
		}
		owner, _ := ownerOf(strings.TrimPrefix(log.Key, checkpointPrefix))
		s.keys[owner.Key] = true
	}
	s.listed = time.Now()
	return s.keys[sessionKey]
}

// deleteStored deletes the checkpoints of the lives whose names start with prefix, if they are gone. Their logs go last,
// for SweepStore to find what is unfinished.
func (w *Workspaces) deleteStored(ctx context.Context, prefix string, gone func(Owner) (bool, error)) error {
	answers := map[string]bool{}
	chosen := func(key string) (isGone bool, err error) {
		life := strings.Split(key, "/")[1]
		isGone, asked := answers[life]
		if owner, valid := ownerOf(life); valid && !asked {
			isGone, err = gone(owner)
			answers[life] = isGone
		}
		return isGone, err
	}
	if err := deleteLogs(ctx, w.opts.Checkpoints, bundlePrefix+prefix, chosen); err != nil {
		return err
	}
	return deleteLogs(ctx, w.opts.Checkpoints, checkpointPrefix+prefix, chosen)
}

// ownerOf undoes lifeName.
func ownerOf(life string) (_ Owner, valid bool) {
	key, start, _ := strings.Cut(life, "-")
	opened, err := strconv.ParseInt(start, 16, 64)
	return Owner{Key: key, Opened: time.Unix(0, opened)}, err == nil
}

// SweepStore deletes the checkpoints of sessions that are gone, which a crash or an earlier release has left behind.
// gone gets an Owner with only Key and Opened.
func (w *Workspaces) SweepStore(ctx context.Context, gone func(Owner) (bool, error)) (errs error) {
	if w.opts.Checkpoints == nil {
		return nil
	}
	for log, err := range w.opts.Checkpoints.List(ctx, checkpointPrefix) {
		if err != nil {
			return errors.Join(errs, err)
		}
		life := strings.TrimPrefix(log.Key, checkpointPrefix)
		owner, valid := ownerOf(life)
		if !valid {
			continue
		}
		isGone, err := gone(owner)
		if err == nil && isGone {
			err = w.deleteStored(ctx, life, always)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}
