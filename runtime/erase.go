package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
)

// DeleteUser deletes all sessions of a user, damaged ones too, and returns how many. It asks every log in the store
// whose it is, and takes nothing on the catalog's word. seen has each session that it found, of any user.
// The error names what is left: a session whose turn is working, or whose owner cannot be read.
func (r *Runtime) DeleteUser(ctx context.Context, user string) (deleted int, seen []Ref, _ error) {
	found, err := r.survey(ctx, true)
	if err != nil {
		return 0, nil, err
	}
	keys := slices.Collect(maps.Keys(found.sessions))
	refs, errs := make([]Ref, len(keys)), make([]error, len(keys))
	inParallel(ctx, len(keys), r.readers(), func(i int) {
		refs[i] = r.peekRef(ctx, keys[i])
		if refs[i] == (Ref{}) || refs[i].User == user {
			errs[i] = r.logs.Do(keys[i], func(l *sessionlog.Locked) (err error) {
				refs[i], err = r.deleteIfOwned(ctx, l, keys[i], user, refs[i])
				return err
			})
		}
	})
	for i, ref := range refs {
		if errs[i] != nil {
			errs[i] = fmt.Errorf("session %.100q: %w", cmp.Or(ref.ID, keys[i]), errs[i])
		} else if ref != (Ref{}) && ref.User == user {
			deleted++
		}
	}
	if !found.catalog.Checked.IsZero() { // its rows have a hash of the user's name
		errs = append(errs, r.RefreshCatalog(ctx))
	}
	seen = slices.DeleteFunc(refs, func(ref Ref) bool { return ref == Ref{} })
	return deleted, seen, errors.Join(append(errs, ctx.Err())...)
}

// deleteIfOwned deletes a session if it is the user's, and returns whose it is. peeked is what its first record says.
func (r *Runtime) deleteIfOwned(ctx context.Context, l *sessionlog.Locked, key, user string, peeked Ref) (Ref, error) {
	err := l.Refresh(ctx)
	if err == nil && l.Len() == 0 { // a deletion was interrupted, and may have left content behind
		return Ref{}, r.deleted(ctx, key, l.Delete(ctx))
	}
	var info Info
	if err == nil {
		info, err = r.infoOf(l.Log)
	}
	switch {
	case IsDamage(err) && peeked != Ref{}:
		return peeked, r.deleted(ctx, key, l.Discard(ctx))
	case IsDamage(err):
		return peeked, fmt.Errorf("its owner cannot be read: %w", err)
	case err != nil:
		return peeked, err
	case info.User != user:
		return info.Ref, nil
	}
	return info.Ref, r.deleted(ctx, key, l.Delete(ctx))
}
