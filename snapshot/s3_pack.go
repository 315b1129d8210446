package snapshot

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A pack is a copy of an aligned run of 16, 256 or 4,096 segments, joined. It is only a cache.
const (
	packFanout      = 16
	largestRun      = packFanout * packFanout * packFanout
	maxPackSize     = 8 << 20
	parallelPackers = 4
	maxDamaged      = 1024
	packTimeout     = 2 * time.Minute
)

var errOverBudget = errors.New("too large to pack")

// A budget bounds the bytes that parallel downloads hold in memory. A nil budget has no bound.
type budget struct{ spent atomic.Int64 }

func (b *budget) spend(n int64) error {
	if b != nil && b.spent.Add(n) > maxPackSize {
		return errOverBudget
	}
	return nil
}

// unpack returns the segments in a pack, or nil if it is damaged.
func unpack(data []byte, r run) (segments []segment) {
	for len(data) > 0 {
		first, err := firstSegment(data)
		if err != nil {
			return nil
		}
		segments, data = append(segments, segment{data: first}), data[len(first):]
	}
	if uint64(len(segments)) != r.size() {
		return nil
	}
	return segments
}

// A packer writes packs in the background, with one job a log at most.
type packer struct {
	jobs    sync.WaitGroup
	running chan struct{}
	// damaged has the logs in which a read has met a bad pack. Readers never write, so the next commit has them made anew.
	damaged *lru.Cache[string, struct{}]

	mu  sync.Mutex
	due map[string]Head // by log: how far its job is to pack
}

func (p *packer) request(log s3Log, head Head) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, busy := p.due[log.name]; !busy {
		p.jobs.Go(func() { p.work(log, head) })
	}
	p.due[log.name] = head
}

func (p *packer) work(log s3Log, head Head) {
	p.running <- struct{}{}
	defer func() { <-p.running }()
	for more := true; more; head, more = p.next(log, head) {
		ctx, cancel := context.WithTimeout(context.Background(), packTimeout)
		_ = log.pack(ctx, head) // the log's next job makes up for a failure
		cancel()
	}
}

func (p *packer) next(log s3Log, done Head) (Head, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	head := p.due[log.name]
	if head == done {
		delete(p.due, log.name)
	}
	return head, head != done
}

// pack writes whichever packs the log lacks up to head, and removes those that a larger one has replaced.
func (l s3Log) pack(ctx context.Context, head Head) error {
	found, err := l.survey(ctx)
	var suspect []run
	if l.damagedPacks.Remove(l.name) {
		suspect = slices.Collect(maps.Keys(found.packs))
		clear(found.packs)
	}
	if err == nil {
		err = l.packRuns(ctx, found.packs, run{head.base + 1, head.slot()}, largestRun)
	}
	// A Delete empties the slots before it looks for packs. So either it sees ours, or we see its work here.
	end, endErr := l.bucket.getEnd(ctx, l.slotName(head.slot()), trailerSize)
	deleted := endErr == nil && len(end) == 0
	var obsolete []string
	for _, pack := range suspect {
		if _, rewritten := found.packs[pack]; !rewritten {
			obsolete = append(obsolete, l.packName(pack))
		}
	}
	for pack := range found.packs {
		if deleted && pack.last <= head.slot() || replaced(pack, found.packs) {
			obsolete = append(obsolete, l.packName(pack))
		}
	}
	return errors.Join(err, endErr, inParallel(ctx, len(obsolete), func(ctx context.Context, i int) error {
		return l.bucket.remove(ctx, obsolete[i])
	}))
}

func replaced(pack run, packs map[run]int64) bool {
	for other, size := range packs {
		if size > 0 && other != pack && other.contains(pack) {
			return true
		}
	}
	return false
}

// packRuns covers a range with packs of the given size, and with smaller ones where those are incomplete or too large.
func (l s3Log) packRuns(ctx context.Context, packs map[run]int64, all run, size uint64) error {
	for first := all.first; first <= all.last && size >= packFanout; first += size {
		r := run{first, min(first+size-1, all.last)}
		if _, exists := packs[r]; !exists && r.size() == size {
			if err := l.writePack(ctx, packs, r); err != nil {
				return err
			}
		}
		if packs[r] == 0 {
			if err := l.packRuns(ctx, packs, r, size/packFanout); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l s3Log) writePack(ctx context.Context, packs map[run]int64, r run) error {
	slots := newSlotCache(l, packs, new(budget), nil)
	var data []byte
	if err := slots.load(ctx, r); err == nil {
		segments := make([][]byte, r.size())
		for i := range segments {
			segments[i] = slots.have[r.first+uint64(i)].data
		}
		data = bytes.Join(segments, nil)
		if unpack(data, r) == nil {
			return ErrCorrupt
		}
	} else if !errors.Is(err, errOverBudget) {
		return err
	}
	err := l.bucket.put(ctx, l.packName(r), data)
	if err == nil {
		packs[r] = int64(len(data))
	}
	return err
}
