package runtime

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// Revisions and lists of tools are stored once, by digest, and entries refer to them.
const (
	revisionPrefix = "revisions/"
	toolListPrefix = "offers/"
)

type blobs struct {
	store       snapshot.Store
	writeFailed *atomic.Bool

	mu sync.Mutex
	// stored saves round trips to a remote store. A directory is always asked, since it can be replaced under us.
	stored *simplelru.LRU[string, func() bool]
}

func newBlobs(store snapshot.Store, writeFailed *atomic.Bool) *blobs {
	return &blobs{store: store, writeFailed: writeFailed, stored: newLRU[string, func() bool](1024)}
}

// prefetch starts to look for a blob in a remote store, so that a later put need not spend a round trip on that.
func (b *blobs) prefetch(ctx context.Context, key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.store.Remote() || b.stored.Contains(key) {
		return
	}
	found := sync.OnceValue(func() bool {
		_, err := b.store.Blob(ctx, key)
		return err == nil
	})
	b.stored.Add(key, found)
	go found()
}

// get returns a blob. If that fails, the next put does not take it to be stored.
func (b *blobs) get(ctx context.Context, key string) ([]byte, error) {
	data, err := b.store.Blob(ctx, key)
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.stored.Remove(key)
	}
	return data, err
}

func (b *blobs) put(ctx context.Context, key string, data []byte) error {
	b.mu.Lock()
	stored, asked := b.stored.Get(key)
	b.mu.Unlock()
	if asked && stored() {
		return nil
	}
	if err := b.store.PutBlob(ctx, key, data); err != nil {
		b.writeFailed.Store(true)
		return fmt.Errorf("saving the session's agent or tools: %w", err)
	}
	if b.store.Remote() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.stored.Add(key, func() bool { return true })
	}
	return nil
}

// Revision returns a revision that a session of this store has run.
func (r *Runtime) Revision(ctx context.Context, digest string) (*revision.Revision, error) {
	data, err := r.blobs.get(ctx, revisionPrefix+digest)
	if err != nil {
		return nil, fmt.Errorf("reading the session's revision: %w", err)
	}
	rev, err := revision.Decode(data)
	if err == nil && rev.Digest != digest {
		return nil, fmt.Errorf("the stored revision %s is damaged: its content has the digest %s", digest, rev.Digest)
	}
	return rev, err
}

// Offer returns the tools that a reply's model was offered, by transcript.Reply.Offer.
func (r *Runtime) Offer(ctx context.Context, digest string) (specs []*transcript.ToolSpec, err error) {
	if digest == "" {
		return nil, nil
	}
	data, err := r.blobs.get(ctx, toolListPrefix+digest)
	if err != nil {
		return nil, fmt.Errorf("reading a reply's tools: %w", err)
	}
	return specs, json.Unmarshal(data, &specs, transcript.Lenient())
}
