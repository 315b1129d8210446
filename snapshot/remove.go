package snapshot

import (
	"context"
	"errors"
)

// Remove deletes a log whatever it holds, and a damaged one too if the store is a [Discarder].
func Remove(ctx context.Context, store Store, key string) error {
	for { // each conflict is another writer's success
		tail, err := store.Read(ctx, key, Head{})
		discarder, discards := store.(Discarder)
		switch {
		case err == nil:
			err = store.Delete(ctx, key, tail.Head)
		case discards && errors.Is(err, ErrCorrupt):
			err = discarder.Discard(ctx, key)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
