package main

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/clock"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/toolbridge/workspace"
)

const sweepInterval = 10 * time.Minute

// sweepWorkspaces frees the files of sessions that other processes have deleted, until ctx ends.
func (h *host) sweepWorkspaces(ctx context.Context) {
	if h.process.Mode == kagent.Actor { // its disk goes with its session
		return
	}
	var since time.Time
	for due := true; due; due = clock.Sleep(ctx, sweepInterval) == nil {
		started := time.Now()
		err := h.workspaces.Sweep(ctx, h.deleted(ctx, since))
		if err == nil {
			since = started.Add(-time.Minute) // the store has its own clock
		} else if ctx.Err() == nil {
			h.logger.Warn("the workspaces of deleted sessions could not be freed", "error", err)
		}
	}
}

// deleted returns what tells whether a workspace's session is gone. The store is asked only if there is a workspace.
func (h *host) deleted(ctx context.Context, since time.Time) func(workspace.Owner) (bool, error) {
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

// storeName spells a store's location in one way, whatever the working directory.
func storeName(location string) string {
	if strings.Contains(location, "://") {
		return strings.TrimSuffix(location, "/")
	}
	absolute, err := filepath.Abs(location)
	if err != nil {
		return location
	}
	return absolute
}
