package snapshot

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
)

var errUnfenced = errors.New("this store does not honour If-None-Match on writes, so two writers could overwrite " +
	"each other; upgrade it, or use another store or a directory")

// A probe makes sure that the store refuses to create an object twice. Each process checks before its first write
// that relies on that, so a store that fails is left as it was.
type probe struct {
	bucket *bucket
	name   string
	passed atomic.Bool
}

func (p *probe) check(ctx context.Context) error {
	if p.passed.Load() {
		return nil
	}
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
	return errors.Join(errUnfenced, p.bucket.remove(ctx, p.name))
}
