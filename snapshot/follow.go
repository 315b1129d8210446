package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/minio/minio-go/v7"
)

// A Follower is a Store with what it takes to watch a log that another process writes. [Dir] and S3 stores are Followers.
type Follower interface {
	// Follow is Skim for a caller who keeps asking. It makes the fewest requests, where Skim takes the fewest round trips.
	Follow(ctx context.Context, key string, after Head, room int) (Tail, error)
	// Age returns how long ago a log's last commit, head, was stored. It reads only the store's clock, to about a second.
	Age(ctx context.Context, key string, head Head) (time.Duration, error)
}

func (d *dirStore) Follow(ctx context.Context, key string, after Head, room int) (Tail, error) {
	return d.Skim(ctx, key, after, room)
}

func (d *dirStore) Age(_ context.Context, key string, _ Head) (_ time.Duration, err error) {
	defer explain(&err, "read the age of", d.path(key, logExtension))
	if _, err := flatName(key); err != nil {
		return 0, err
	}
	// A network file system has a clock of its own, which only a new file shows.
	probe, err := os.CreateTemp(d.root, ".check-")
	if err != nil {
		return 0, err
	}
	now, err := probe.Stat()
	if err := errors.Join(err, probe.Close(), os.Remove(probe.Name())); err != nil {
		return 0, err
	}
	log, err := os.Stat(d.path(key, logExtension))
	if err != nil {
		return 0, err
	}
	return max(now.ModTime().Sub(log.ModTime()), 0), nil
}

func (s *s3Store) Follow(ctx context.Context, key string, after Head, room int) (tail Tail, err error) {
	err = s.withLog("read", key, func(log s3Log) error {
		tail, err = log.follow(ctx, after, room)
		return err
	})
	return tail, err
}

// follow reads one slot after another. It leaves a log that has moved far, or has been deleted, to read.
func (l s3Log) follow(ctx context.Context, after Head, room int) (Tail, error) {
	tail, left := Tail{Head: after}, newAllowance(room)
	for n := 0; n < lookahead && after != (Head{}); n++ {
		next := tail.Head.slot() + 1
		found, err := l.getSegments(ctx, run{next, next}, nil, left)
		if errors.Is(err, errNoObject) {
			return tail, nil
		}
		if err != nil && !errors.Is(err, ErrCorrupt) {
			return Tail{}, err
		}
		if err != nil || tail.decodeObject(found[0]) != nil {
			break
		}
	}
	return l.read(ctx, after, room)
}

func (s *s3Store) Age(ctx context.Context, key string, head Head) (age time.Duration, err error) {
	err = s.withLog("read the age of", key, func(log s3Log) error {
		age, err = s.bucket.age(ctx, log.slotName(head.slot()))
		return err
	})
	return age, err
}

// age returns the time from an object's last write to the date of the answer.
func (b *bucket) age(ctx context.Context, name string) (time.Duration, error) {
	var firstByte minio.GetObjectOptions
	if err := firstByte.SetRange(0, 0); err != nil {
		return 0, err
	}
	var written time.Time
	var date string
	err := b.retry(ctx, func(ctx context.Context) error {
		body, info, header, err := b.client.GetObject(ctx, b.name, name, firstByte)
		if err != nil {
			return err
		}
		written, date = info.LastModified, header.Get("Date")
		return body.Close()
	})
	if err != nil {
		return 0, err
	}
	now, err := http.ParseTime(date)
	if err != nil {
		return 0, fmt.Errorf("the answer's Date header: %w", err)
	}
	return max(now.Sub(written), 0), nil
}
