package storetest_test

import (
	"context"
	"crypto/rand"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/snapshot/storetest"
)

func TestAStoreOnThePublicAPI(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() snapshot.Store {
		store := &mapStore{logs: map[string][]commit{}, blobs: map[string][]byte{}}
		return func() snapshot.Store { return store }
	})
}

type mapStore struct {
	mu    sync.Mutex
	logs  map[string][]commit
	blobs map[string][]byte
}

type commit struct {
	head    snapshot.Head
	records [][]byte
	at      time.Time
}

// fence fails unless head is the log's. The caller holds the lock.
func (s *mapStore) fence(ctx context.Context, key string, head snapshot.Head) error {
	var current snapshot.Head
	if log := s.logs[key]; len(log) > 0 {
		current = log[len(log)-1].head
	}
	if head != current {
		return snapshot.ErrConflict
	}
	return ctx.Err()
}

func (s *mapStore) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tail := snapshot.Tail{Reset: after != snapshot.Head{}}
	for _, c := range s.logs[key] {
		tail.Head, tail.Records = c.head, append(tail.Records, c.records...)
		if c.head == after {
			tail.Records, tail.Reset = nil, false
		}
	}
	return tail, ctx.Err()
}

func (s *mapStore) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.fence(ctx, key, after); err != nil {
		return snapshot.Head{}, err
	}
	next := commit{head: snapshot.Head{Position: rand.Text()}, at: time.Now()}
	for _, record := range records {
		next.records = append(next.records, slices.Clone(record))
	}
	s.logs[key] = append(s.logs[key], next)
	return next.head, nil
}

func (s *mapStore) Delete(ctx context.Context, key string, head snapshot.Head) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.fence(ctx, key, head); err != nil {
		return err
	}
	delete(s.logs, key)
	return nil
}

func (s *mapStore) List(ctx context.Context, prefix string) iter.Seq2[snapshot.Info, error] {
	return func(yield func(snapshot.Info, error) bool) {
		s.mu.Lock()
		logs := maps.Clone(s.logs)
		s.mu.Unlock()
		for key, log := range logs {
			if strings.HasPrefix(key, prefix) && !yield(snapshot.Info{Key: key, Updated: log[len(log)-1].at}, ctx.Err()) {
				return
			}
		}
	}
}

func (s *mapStore) PutBlob(ctx context.Context, key string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blobs[key] = slices.Clone(data)
	return ctx.Err()
}

func (s *mapStore) Blob(ctx context.Context, key string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, found := s.blobs[key]
	if !found && ctx.Err() == nil {
		return nil, snapshot.ErrNotFound
	}
	return data, ctx.Err()
}

func (*mapStore) Remote() bool { return false }
