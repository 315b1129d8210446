package snapshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle/bridle/internal/s3client"
)

// lookahead is how many slots past a known head are fetched on the off chance: two turns of three commits,
// and one to see the end. Together they cost less than one listing.
const lookahead = 7

func (l s3Log) read(ctx context.Context, after Head, room int) (Tail, error) {
	if after != (Head{}) {
		if tail, complete, err := l.readNearby(ctx, after, newAllowance(room)); complete || err != nil {
			return tail, err
		}
	}
	tail, err := l.readListed(ctx, after, true, newAllowance(room))
	if errors.Is(err, ErrCorrupt) {
		// The damage may be a pack's, or a Delete may have overtaken us.
		tail, err = l.readListed(ctx, after, false, newAllowance(room))
		if err == nil {
			l.damagedPacks.Add(l.name, struct{}{})
		}
	}
	return tail, err
}

// readNearby reads in one round trip, if the log still holds the head and ends soon after it.
func (l s3Log) readNearby(ctx context.Context, after Head, room *allowance) (_ Tail, complete bool, _ error) {
	var objects [1 + lookahead]segment
	var exists [1 + lookahead]bool
	err := inParallel(ctx, len(objects), func(ctx context.Context, i int) (err error) {
		if slot := after.slot() + uint64(i); i == 0 {
			objects[i].data, err = l.bucket.getEnd(ctx, l.slotName(slot), trailerSize)
		} else {
			var found []segment
			found, err = l.getSegments(ctx, run{slot, slot}, nil, room)
			copy(objects[i:i+1], found)
		}
		exists[i] = err == nil
		if errors.Is(err, errNoObject) {
			return nil
		}
		return err
	})
	if err != nil || !after.hasTrailer(objects[0].data) || exists[lookahead] {
		return Tail{}, false, err
	}
	tail := Tail{Head: after}
	for i := 1; i < lookahead; i++ {
		if exists[i] && tail.decodeObject(objects[i]) != nil {
			return Tail{}, false, nil
		}
	}
	return tail, true, nil
}

// readListed reads in two round trips, if the packs are up to date.
func (l s3Log) readListed(ctx context.Context, after Head, usePacks bool, room *allowance) (Tail, error) {
	found, err := l.survey(ctx)
	if err != nil || found.newest == 0 {
		return Tail{Reset: err == nil && after != Head{}}, err
	}
	if !usePacks {
		clear(found.packs)
	}
	// The newest slot tells where the log starts, and vouches for the packs through the chain of hashes.
	// What is probably needed comes with it.
	slots := newSlotCache(l, found.packs, nil, room)
	likely := slots.plan(run{max(min(after.slot(), found.newest), 1), found.newest - 1}, s3client.Parallel-1)
	if err := slots.fetch(ctx, append(likely, run{found.newest, found.newest})); err != nil {
		return Tail{}, err
	}
	base, err := baseOf(found.newest, slots.have[found.newest].data)
	if err != nil || base == found.newest {
		return Tail{Reset: err == nil && after != Head{}}, err
	}

	if after != (Head{}) && after.base == base && after.slot() <= found.newest {
		if err := slots.load(ctx, run{after.slot(), found.newest}); err != nil {
			return Tail{}, err
		}
		if known := slots.have[after.slot()].data; after.hasTrailer(known[max(len(known)-trailerSize, 0):]) {
			return slots.decode(Tail{Head: after}, found.newest)
		}
	}
	if err := slots.load(ctx, run{base + 1, found.newest}); err != nil {
		return Tail{}, err
	}
	return slots.decode(Tail{Head: Head{base: base}, Reset: after != Head{}}, found.newest)
}

// baseOf returns the slot after which a log starts, given its newest slot and what that holds.
func baseOf(slot uint64, content []byte) (uint64, error) {
	if isTombstone(content) {
		return slot, nil
	}
	if _, err := segmentSize(content); err != nil {
		return 0, fmt.Errorf("%s: %w", slotFile(slot), err)
	}
	commit := le.Uint64(content[numberAt:])
	if commit == 0 || commit > slot {
		return 0, fmt.Errorf("%s: %w: it holds commit %d", slotFile(slot), ErrCorrupt, commit)
	}
	return slot - commit, nil
}
