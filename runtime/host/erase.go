package host

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/toolbridge/memory"
)

// Erased says what EraseUser did.
type Erased struct {
	Sessions int
	// Unclaimed counts logs of memories that are left because their owner is unknown: the first release wrote them,
	// or they are damaged, and no session of that owner is left.
	Unclaimed int
}

// EraseUser deletes a user's sessions, files and memories from the store. It can be repeated after an error.
func (h *Host) EraseUser(ctx context.Context, user string) (Erased, error) {
	deleted, seen, sessionsErr := h.DeleteUser(ctx, user)
	var owners []memory.Owner
	for _, ref := range seen {
		owners = append(owners, memory.Owner{App: ref.Agent, User: ref.User})
	}
	unclaimed, memoriesErr := memory.Erase(ctx, h.store, user, owners)
	// An earlier deletion may have been cut short before it reached the files.
	gone := h.deleted(ctx, time.Time{})
	return Erased{deleted, unclaimed}, errors.Join(sessionsErr, memoriesErr, h.workspaces.Sweep(ctx, gone), h.workspaces.SweepStore(ctx, gone))
}
