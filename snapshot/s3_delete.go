package snapshot

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
)

// A deleted log ends in a tombstone, and its segments are emptied. Removing them would free their slots,
// and a stalled writer that took one would be told that its commit is safe.
const tombstonePrefix = magic + " deleted "

func isTombstone(content []byte) bool { return bytes.HasPrefix(content, []byte(tombstonePrefix)) }

func isDeleted(content []byte) bool { return len(content) == 0 || isTombstone(content) }

func (s *s3Store) Delete(ctx context.Context, key string, head Head) error {
	return s.withLog("delete", key, func(log s3Log) error {
		if head == (Head{}) {
			slot, err := log.emptyAt(ctx)
			if err != nil || slot == 0 {
				return err
			}
			return s.erase(ctx, log, slot, false)
		}
		return s.deleteAfter(ctx, log, head.slot(), head.base == 0)
	})
}

// deleteAfter deletes a log, provided that it ends in the given slot. first is as for erase.
func (s *s3Store) deleteAfter(ctx context.Context, log s3Log, last uint64, first bool) error {
	slot, tombstone := last+1, []byte(tombstonePrefix+rand.Text()+"\n")
	holder := tombstone
	if err := s.probe.check(ctx); err != nil {
		return err
	}
	created, err := s.bucket.create(ctx, log.slotName(slot), tombstone)
	if err == nil && !created {
		holder, err = log.checkHolder(ctx, slot, tombstone)
	}
	// Another's tombstone may be that of an interrupted Delete.
	if err == nil || errors.Is(err, ErrConflict) && isTombstone(holder) {
		return errors.Join(err, s.erase(ctx, log, slot, first))
	}
	return err
}

// emptyAt returns the slot after which an empty log would start, or ErrConflict if the log is not empty.
func (l s3Log) emptyAt(ctx context.Context) (uint64, error) {
	found, err := l.survey(ctx)
	if err != nil || found.newest == 0 {
		return 0, err
	}
	content, err := l.bucket.getRange(ctx, l.slotName(found.newest), 0, headerSize)
	if err == nil && !isTombstone(content) {
		err = ErrConflict
	}
	return found.newest, err
}

// erase does away with all content before a tombstone. The index entry goes last, so that List shows what is unfinished.
// first means that the log is known to be its key's first, so that there is no other entry to look for.
func (s *s3Store) erase(ctx context.Context, log s3Log, tombstone uint64, first bool) error {
	err := s.bucket.forEach(ctx, log.folder+"slot-", func(ctx context.Context, o object) error {
		// Anything shorter than a header is an earlier tombstone, or already empty.
		if slot, ok := log.slotOf(o); ok && slot < tombstone && o.size >= headerSize {
			return s.bucket.put(ctx, o.name, nil)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = s.bucket.forEach(ctx, log.folder+"pack-", func(ctx context.Context, o object) error {
		if pack, ok := log.packOf(o); ok && pack.last < tombstone {
			return s.bucket.remove(ctx, o.name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if first {
		return s.index.remove(ctx, log.name, 0)
	}
	return s.index.removeBefore(ctx, log.name, tombstone)
}
