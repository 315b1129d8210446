package snapshot

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
)

// Memory returns a store that lasts only as long as the process, for tests and throwaway sessions.
func Memory() Store {
	return &memoryStore{logs: map[string]memoryLog{}, blobs: map[string][]byte{}}
}

type memoryStore struct {
	mu    sync.Mutex
	logs  map[string]memoryLog
	blobs map[string][]byte
}

type memoryLog struct {
	heads   []Head // of each commit
	ends    []int  // how many records there are after each commit
	records [][]byte
	updated time.Time
}

func (l memoryLog) head() Head {
	if len(l.heads) == 0 {
		return Head{}
	}
	return l.heads[len(l.heads)-1]
}

// with calls use under the lock, unless the key or the context forbids it.
func (m *memoryStore) with(ctx context.Context, key string, use func(memoryLog) error) error {
	if _, err := flatName(key); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return use(m.logs[key])
}

func (m *memoryStore) Remote() bool { return false }

func (m *memoryStore) Read(ctx context.Context, key string, after Head) (tail Tail, err error) {
	err = m.with(ctx, key, func(l memoryLog) error {
		tail = Tail{Records: slices.Clip(l.records), Head: l.head(), Reset: after != Head{}}
		if n := after.commit; n > 0 && n <= uint64(len(l.heads)) && l.heads[n-1] == after {
			tail.Records, tail.Reset = tail.Records[l.ends[n-1]:], false
		}
		return nil
	})
	return tail, err
}

func (m *memoryStore) Append(ctx context.Context, key string, after Head, records [][]byte) (Head, error) {
	_, head, err := encode(after, records) // for the same limit, and a head that no other commit has
	if err != nil {
		return Head{}, err
	}
	err = m.with(ctx, key, func(l memoryLog) error {
		if l.head() != after {
			return ErrConflict
		}
		for _, record := range records {
			l.records = append(l.records, slices.Clone(record))
		}
		l.heads, l.ends, l.updated = append(l.heads, head), append(l.ends, len(l.records)), time.Now()
		m.logs[key] = l
		return nil
	})
	if err != nil {
		return Head{}, err
	}
	return head, nil
}

func (m *memoryStore) Delete(ctx context.Context, key string, head Head) error {
	return m.with(ctx, key, func(l memoryLog) error {
		if l.head() != head {
			return ErrConflict
		}
		delete(m.logs, key)
		return nil
	})
}

func (m *memoryStore) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if err := ctx.Err(); err != nil {
			yield(Info{}, err)
			return
		}
		var infos []Info
		m.mu.Lock()
		for key, l := range m.logs {
			if strings.HasPrefix(key, prefix) {
				infos = append(infos, Info{Key: key, Updated: l.updated})
			}
		}
		m.mu.Unlock()
		for _, info := range infos {
			if !yield(info, nil) {
				return
			}
		}
	}
}

func (m *memoryStore) PutBlob(ctx context.Context, key string, data []byte) error {
	return m.with(ctx, key, func(memoryLog) error {
		m.blobs[key] = slices.Clone(data)
		return nil
	})
}

func (m *memoryStore) Blob(ctx context.Context, key string) (data []byte, err error) {
	err = m.with(ctx, key, func(memoryLog) error {
		var found bool
		data, found = m.blobs[key]
		if !found {
			return fmt.Errorf("%s: %w", key, ErrNotFound)
		}
		return nil
	})
	return data, err
}
