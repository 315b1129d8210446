package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/bridle/bridle/internal/s3client"
)

// A slotCache gathers the slots that one operation needs, from packs where it can.
type slotCache struct {
	log    s3Log
	packs  []run
	budget *budget
	room   *allowance
	have   map[uint64]segment
}

func newSlotCache(log s3Log, packs map[run]int64, budget *budget, room *allowance) *slotCache {
	c := &slotCache{log: log, budget: budget, room: room, have: map[uint64]segment{}}
	for pack, size := range packs {
		if size > 0 {
			c.packs = append(c.packs, pack)
		}
	}
	return c
}

// load fetches what is missing of a run.
func (c *slotCache) load(ctx context.Context, wanted run) error {
	for {
		pieces := c.plan(wanted, 16*s3client.Parallel)
		if len(pieces) == 0 {
			return nil
		}
		if err := c.fetch(ctx, pieces); err != nil {
			return err
		}
	}
}

// plan returns up to limit packs and single slots that cover what is missing of a run, newest first.
func (c *slotCache) plan(wanted run, limit int) (pieces []run) {
	for slot := wanted.last; slot >= wanted.first && len(pieces) < limit; slot-- {
		if _, ok := c.have[slot]; ok {
			continue
		}
		piece := run{slot, slot}
		for _, pack := range c.packs {
			worthwhile := pack.first >= wanted.first || slot-wanted.first >= packFanout
			if worthwhile && pack.contains(piece) {
				piece = pack
			}
		}
		pieces, slot = append(pieces, piece), piece.first
	}
	return pieces
}

// fetch gets pieces in parallel. A pack that is gone or damaged is forgotten, so that the next plan does without it.
func (c *slotCache) fetch(ctx context.Context, pieces []run) error {
	fetched := make([][]segment, len(pieces))
	err := inParallel(ctx, len(pieces), func(ctx context.Context, i int) (err error) {
		fetched[i], err = c.fetchPiece(ctx, pieces[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, piece := range pieces {
		c.packs = slices.DeleteFunc(c.packs, func(pack run) bool { return pack == piece })
		for j, content := range fetched[i] {
			slot := piece.first + uint64(j)
			if _, ok := c.have[slot]; !ok || piece.size() == 1 {
				c.have[slot] = content
			}
		}
	}
	return nil
}

func (c *slotCache) fetchPiece(ctx context.Context, piece run) ([]segment, error) {
	segments, err := c.log.getSegments(ctx, piece, c.budget, c.room)
	missing, damaged := errors.Is(err, errNoObject), errors.Is(err, ErrCorrupt)
	switch {
	case piece.size() == 1 && missing:
		return nil, fmt.Errorf("%w: %s is missing", ErrCorrupt, slotFile(piece.first))
	case piece.size() == 1 && damaged:
		return nil, fmt.Errorf("in %s, %w", slotFile(piece.first), err)
	case damaged:
		c.log.damagedPacks.Add(c.log.name, struct{}{})
		return nil, nil
	case missing:
		return nil, nil
	}
	return segments, err
}

// decode adds the slots after tail's head to it, up to last.
func (c *slotCache) decode(tail Tail, last uint64) (Tail, error) {
	for slot := tail.Head.slot() + 1; slot <= last; slot++ {
		if err := tail.decodeObject(c.have[slot]); err != nil {
			return Tail{}, fmt.Errorf("in %s, %w", path.Base(c.log.slotName(slot)), err)
		}
	}
	return tail, nil
}
