package kagent

import (
	"context"
	"time"
)

// ChatDeleted reports whether a pod's controller says that it no longer has a user's chat.
func (p *Process) ChatDeleted(ctx context.Context, id, user string) (bool, error) {
	store := &podStore{client: p.rest}
	_, err := store.rows(ctx, &chat{id: id, user: user}, time.Now().UTC().Format(time.RFC3339Nano))
	if isNotFound(err) && fromAPI(err) {
		return true, nil
	}
	return false, err
}
