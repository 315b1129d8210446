package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/toolbridge/memory"
	"github.com/bridle/bridle/toolbridge/workspace"
)

const sweepInterval = 10 * time.Minute

// sweepWorkspaces frees the files of sessions that other processes have deleted, until ctx ends.
func (h *Host) sweepWorkspaces(ctx context.Context) {
	if h.process.Mode == kagent.Actor { // its disk goes with its session
		return
	}
	var since time.Time
	for due := true; due; due = retry.Sleep(ctx, sweepInterval) == nil {
		started := time.Now()
		err := h.workspaces.Sweep(ctx, h.deleted(ctx, since))
		if err == nil && !since.IsZero() { // not at the start, which has no need of another listing
			err = h.workspaces.SweepStore(ctx, h.deleted(ctx, started))
		}
		if err == nil {
			since = started.Add(-time.Minute) // the store has its own clock
		} else if ctx.Err() == nil {
			h.logger.Warn("the workspaces of deleted sessions could not be freed", "error", err)
		}
	}
}

// removeWorkspace frees the files of a session that this process has just deleted.
func (h *Host) removeWorkspace(key string) error {
	if h.HasController() { // its sessions' files are on this disk alone
		return h.workspaces.Remove(key)
	}
	ctx := context.Background()
	return h.workspaces.RemoveGone(ctx, key, func(owner workspace.Owner) (bool, error) {
		current, err := h.InfoOfKey(ctx, key)
		if errors.Is(err, runtime.ErrNotFound) {
			return true, nil
		}
		return err == nil && !current.Created.Equal(owner.Opened), err
	})
}

// deleted returns what tells whether a workspace's session is gone. The store is asked only if there is a workspace.
func (h *Host) deleted(ctx context.Context, since time.Time) func(workspace.Owner) (bool, error) {
	deletions := sync.OnceValues(func() (func(string, time.Time) (bool, error), error) { return h.Deletions(ctx, since) })
	return func(owner workspace.Owner) (bool, error) {
		if h.process.Mode == kagent.Pod {
			return h.process.ChatDeleted(ctx, owner.Session, owner.User)
		}
		isDeleted, err := deletions()
		if err != nil {
			return false, err
		}
		return isDeleted(owner.Key, owner.Opened)
	}
}

// sweepMemories deletes expired memories every day until ctx ends. It first leaves the start to the turns.
func (h *Host) sweepMemories(ctx context.Context) {
	for wait := time.Minute; retry.Sleep(ctx, wait) == nil; wait = 24 * time.Hour {
		if err := memory.Sweep(ctx, h.store); err != nil && ctx.Err() == nil {
			h.logger.Warn("expired memories could not be deleted", "error", err)
		}
	}
}

// expireSessions deletes the served agents' idle sessions until ctx ends. A session outlives its time by a tenth of it, or an hour, at most.
func (h *Host) expireSessions(ctx context.Context, ttl time.Duration) {
	for due := true; due; due = retry.Sleep(ctx, min(max(ttl/10, 100*time.Millisecond), time.Hour)) == nil {
		var served []string
		for _, rev := range h.Agents() {
			served = append(served, rev.ID())
		}
		if len(served) == 0 {
			continue // naming no agent would mean all
		}
		deleted, err := h.Expire(ctx, ttl, served...)
		if deleted > 0 {
			h.logger.Info("deleted idle sessions", "count", deleted, "ttl", ttl)
		}
		if err != nil && ctx.Err() == nil {
			h.logger.Warn("idle sessions could not be deleted", "error", err)
		}
	}
}
