package snapshot

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/s3client"
)

// An s3Log is the folder of one key. Its names sort so that one short listing shows every pack and then the newest slot.
type s3Log struct {
	bucket       *bucket
	name         string // the flattened key
	folder       string
	damagedPacks *lru.Cache[string, struct{}]
}

// slot numbers the objects of a key from 1, across deletions.
func (h Head) slot() uint64 { return h.base + h.commit }

// A run is a range of slots, both ends included.
type run struct{ first, last uint64 }

func (r run) size() uint64        { return r.last - r.first + 1 }
func (r run) contains(o run) bool { return r.first <= o.first && o.last <= r.last }

func slotFile(slot uint64) string { return fmt.Sprintf("slot-%016x", ^slot) }

func (l s3Log) slotName(slot uint64) string { return l.folder + slotFile(slot) }
func (l s3Log) packName(r run) string {
	return fmt.Sprintf("%spack-%016x-%016x", l.folder, r.first, r.last)
}

func (l s3Log) slotOf(o object) (uint64, bool) {
	digits, ok := strings.CutPrefix(o.name, l.folder+"slot-")
	inverted, err := strconv.ParseUint(digits, 16, 64)
	return ^inverted, ok && err == nil && len(digits) == 16
}

func (l s3Log) packOf(o object) (r run, ok bool) {
	_, err := fmt.Sscanf(strings.TrimPrefix(o.name, l.folder), "pack-%x-%x", &r.first, &r.last)
	return r, err == nil && o.name == l.packName(r) && 0 < r.first && r.first <= r.last
}

// A survey is what one listing tells of a log.
type survey struct {
	newest uint64        // the highest slot, or 0
	packs  map[run]int64 // their sizes; an empty pack marks a run that is too large to pack
}

func (l s3Log) survey(ctx context.Context) (survey, error) {
	const pageSize = 100 // more than the packs of a healthy log
	s := survey{packs: map[run]int64{}}
	_, err := l.bucket.list(ctx, l.folder, pageSize, func(o object) bool {
		if r, ok := l.packOf(o); ok {
			s.packs[r] = o.size
		} else if slot, ok := l.slotOf(o); ok {
			s.newest = slot
		}
		return s.newest > 0
	})
	return s, err
}

// inParallel calls do for 0 to n-1, and stops at the first error.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(s3client.Parallel)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
