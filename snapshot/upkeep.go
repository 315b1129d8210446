package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"

	"github.com/minio/minio-go/v7"
)

// A Discarder is a Store that can delete a log whose head cannot be read. [Dir] and S3 stores are Discarders.
type Discarder interface {
	// Discard is Delete for a damaged log. It returns ErrConflict if the log is not damaged.
	Discard(ctx context.Context, key string) error
}

// A Checker is a Store that can tell whether it takes writes. [Dir] and S3 stores are Checkers.
type Checker interface {
	// Check makes one small write outside any log, and does not retry.
	Check(ctx context.Context) error
}

// unlessDamaged turns the error of a read into that of a Discard, which goes on if it is nil.
func unlessDamaged(err error) error {
	switch {
	case errors.Is(err, ErrCorrupt):
		return nil
	case err == nil, errors.Is(err, fs.ErrNotExist):
		return ErrConflict
	}
	return err
}

func (d *dirStore) Discard(ctx context.Context, key string) (err error) {
	defer explain(&err, "delete", d.path(key, logExtension))
	f, err := d.open(ctx, key, logExtension, os.O_RDWR)
	if err != nil {
		return unlessDamaged(err)
	}
	defer f.close()
	_, err = f.readAfter(ctx, Head{}, 0)
	if err := unlessDamaged(err); err != nil {
		return err
	}
	return discard(f.File)
}

func (s *s3Store) Discard(ctx context.Context, key string) error {
	return s.withLog("delete", key, func(log s3Log) error {
		// The listing comes first, so that the tombstone finds its slot taken if the log has moved since.
		found, err := log.survey(ctx)
		if err != nil {
			return err
		}
		_, err = log.read(ctx, Head{}, 0)
		if err := unlessDamaged(err); err != nil {
			return err
		}
		return s.deleteAfter(ctx, log, found.newest, false)
	})
}

var checkContent = []byte("Bridle checks that it can write here.\n")

func (d *dirStore) Check(context.Context) (err error) {
	defer explain(&err, "write to", d.root)
	f, err := os.CreateTemp(d.root, ".check-")
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeDir(d.root); err != nil {
			return err
		}
		f, err = os.CreateTemp(d.root, ".check-")
	}
	if err != nil {
		return err
	}
	_, err = f.Write(checkContent)
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

func (s *s3Store) Check(ctx context.Context) (err error) {
	defer explain(&err, "write to", s.url(s.root))
	if err := s.probe.check(ctx); err != nil {
		return err
	}
	// An outage is reported at once, but MinIO drops a connection after a 412, so one failure is not yet an outage.
	for range 2 {
		err = s.bucket.upload(ctx, s.root+"probes/writable", checkContent, minio.PutObjectOptions{})
		if responseOf(err).StatusCode == http.StatusTooManyRequests {
			return nil // Google takes one write a second to an object, and all replicas write this one
		}
		if err == nil || !retryable(err) {
			break
		}
	}
	return err
}
