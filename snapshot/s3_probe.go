package snapshot

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
)

var errUnfenced = errors.New("this store does not honour If-None-Match on writes, so two writers could overwrite " +
	"each other; upgrade it, or use another store or a directory")

// A probe makes sure that the store refuses to create an object twice. Each process checks before it acknowledges
// its first commit. The object that it tries to create again also records that this endpoint has passed before.
type probe struct {
	bucket *bucket
	name   string

	recalled, passedBefore, passed atomic.Bool
}

// recall looks for the probe's object, once, while the caller reads a log. It returns a function that waits for it.
func (p *probe) recall(ctx context.Context) (wait func()) {
	var lookup sync.WaitGroup
	if !p.recalled.Swap(true) {
		lookup.Go(func() {
			_, err := p.bucket.get(ctx, p.name)
			p.passedBefore.Store(err == nil)
		})
	}
	return lookup.Wait
}

// guard runs a write that relies on the condition. Where the endpoint has passed before, the check runs beside the
// write and costs no time. Elsewhere it comes first, so that a store that fails it is left as it was.
func (p *probe) guard(ctx context.Context, write func() error) error {
	if p.passed.Load() {
		return write()
	}
	if !p.passedBefore.Load() {
		if err := p.check(ctx); err != nil {
			return err
		}
		return write()
	}
	checked := make(chan error, 1)
	go func() { checked <- p.check(ctx) }()
	err := write()
	return cmp.Or(<-checked, err)
}

func (p *probe) check(ctx context.Context) error {
	content := []byte("Bridle checks that this object cannot be created twice.\n")
	for range 2 {
		created, err := p.bucket.create(ctx, p.name, content)
		if responseOf(err).StatusCode == http.StatusNotImplemented {
			break
		}
		if err != nil {
			return err
		}
		if !created {
			p.passed.Store(true)
			return nil
		}
	}
	p.passedBefore.Store(false)
	return errors.Join(errUnfenced, p.bucket.remove(ctx, p.name))
}
