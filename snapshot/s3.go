package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bridle/bridle/internal/s3client"
)

// An s3Store keeps each commit as an object in a numbered slot. Creating the next slot's object is both the commit
// and the fence, so no slot is ever freed.
type s3Store struct {
	bucket *bucket
	root   string // empty, or ending in "/"
	probe  probe
	index  index
	packer packer
}

func openS3(location string, env func(string) (string, bool)) (Store, error) {
	name, root, err := s3client.ParseURL(location)
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	if strings.HasSuffix(name, "--x-s3") {
		return nil, fmt.Errorf("store %s: directory buckets do not list in order; use a general purpose bucket", location)
	}
	root = strings.Trim(root, "/")
	if root != "" {
		root += "/"
	}
	if path := "/" + root; strings.Contains(path, "//") || strings.Contains(path, "/./") || strings.Contains(path, "/../") {
		return nil, fmt.Errorf(`store %s: no part of the prefix may be empty, "." or ".."`, location)
	}
	attempts, err := maxAttempts(env)
	if err != nil {
		return nil, err
	}
	client, err := s3client.New(env, &s3client.Options{Attempts: 1})
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", location, err)
	}
	damaged, _ := lru.New[string, struct{}](maxDamaged) // fails only for a size below 1
	b := &bucket{client: client, name: name, attempts: attempts}
	return &s3Store{
		bucket: b,
		root:   root,
		probe:  probe{bucket: b, name: root + "probes/" + strings.ReplaceAll(client.EndpointURL().Host, ":", "_")},
		index:  index{bucket: b, root: root + "index/"},
		packer: packer{running: make(chan struct{}, parallelPackers), due: map[string]Head{}, damaged: damaged},
	}, nil
}

func maxAttempts(env func(string) (string, bool)) (int, error) {
	var value string
	if env != nil {
		value, _ = env("AWS_MAX_ATTEMPTS")
	}
	attempts, err := strconv.Atoi(cmp.Or(value, "10"))
	if err != nil || attempts < 1 {
		return 0, fmt.Errorf("AWS_MAX_ATTEMPTS is %q: want a number from 1 up", value)
	}
	return attempts, nil
}

func (s *s3Store) Remote() bool { return true }

// Close waits for the packs that are being written.
func (s *s3Store) Close() error {
	s.packer.jobs.Wait()
	return nil
}

func (s *s3Store) url(name string) string { return "s3://" + s.bucket.name + "/" + name }

// withLog runs an operation on a log and explains its error.
func (s *s3Store) withLog(operation, key string, run func(s3Log) error) error {
	name, err := flatName(key)
	log := s3Log{bucket: s.bucket, damagedPacks: s.packer.damaged, name: name, folder: s.root + "logs/" + name + "/"}
	if err != nil {
		log.folder = s.root
	} else {
		err = run(log)
	}
	explain(&err, operation, s.url(log.folder))
	return err
}

func (s *s3Store) Read(ctx context.Context, key string, after Head) (Tail, error) {
	return s.Skim(ctx, key, after, unlimited)
}

func (s *s3Store) Append(ctx context.Context, key string, after Head, records [][]byte) (head Head, err error) {
	err = s.withLog("append to", key, func(log s3Log) error {
		head, err = s.commit(ctx, log, after, records)
		if errors.Is(err, ErrConflict) && after == (Head{}) {
			// The first slot may belong to a deleted log, whose successor starts after its tombstone.
			after.base, err = log.emptyAt(ctx)
			if err == nil {
				head, err = s.commit(ctx, log, after, records)
			}
		}
		if err != nil {
			head = Head{}
		} else if head.commit%packFanout == 0 || s.packer.damaged.Contains(log.name) {
			s.packer.request(log, head)
		}
		return err
	})
	return head, err
}

// commit writes a segment and, in the same round trip, the log's index entry.
func (s *s3Store) commit(ctx context.Context, log s3Log, after Head, records [][]byte) (Head, error) {
	segment, head, err := encode(after, records)
	if err != nil {
		return Head{}, err
	}
	if err := s.probe.check(ctx); err != nil {
		return Head{}, err
	}
	var touch sync.WaitGroup
	var touchErr error
	if s.index.due(log.name, head) {
		touch.Go(func() { touchErr = s.index.touch(ctx, log.name, head.base) })
	}
	created, err := s.bucket.create(ctx, log.slotName(head.slot()), segment)
	touch.Wait()
	if err == nil && !created {
		var holder []byte
		holder, err = log.checkHolder(ctx, head.slot(), segment)
		if errors.Is(err, ErrConflict) && isDeleted(holder) {
			_ = s.index.remove(ctx, log.name, head.base) // if this fails, List yields an empty log
		}
	}
	if err == nil && head.commit == 1 {
		return head, touchErr // a later entry only refreshes the time
	}
	return head, err
}

// checkHolder returns the start of what a taken slot holds, with ErrConflict unless that is ours, from an attempt whose reply was lost.
func (l s3Log) checkHolder(ctx context.Context, slot uint64, ours []byte) ([]byte, error) {
	holder, err := l.bucket.getRange(ctx, l.slotName(slot), 0, len(ours)+1)
	if err == nil && !bytes.Equal(holder, ours) {
		err = ErrConflict
	}
	return holder, err
}

func (s *s3Store) blobName(key string) string { return s.root + "blobs/" + flatten(key) }

func (s *s3Store) PutBlob(ctx context.Context, key string, data []byte) (err error) {
	defer explain(&err, "write", s.url(s.blobName(key)))
	// A damaged blob is simply written again, since the key decides the content.
	if _, err := s.blob(ctx, key); !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrCorrupt) {
		return err
	}
	segment, _, err := encode(Head{}, [][]byte{data})
	if err != nil {
		return err
	}
	return s.bucket.put(ctx, s.blobName(key), segment)
}

func (s *s3Store) Blob(ctx context.Context, key string) (_ []byte, err error) {
	defer explain(&err, "read", s.url(s.blobName(key)))
	return s.blob(ctx, key)
}

func (s *s3Store) blob(ctx context.Context, key string) ([]byte, error) {
	if _, err := flatName(key); err != nil {
		return nil, err
	}
	data, err := s.bucket.get(ctx, s.blobName(key))
	if errors.Is(err, errNoObject) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	var tail Tail
	if err := tail.decodeObject(segment{data: data}); err != nil {
		return nil, err
	}
	return blobOf(tail)
}
