package snapshot

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/internal/s3client"
)

const (
	attemptTimeout = 2 * time.Minute  // ends a transfer that stalls midway; a silent server is given up sooner
	retryPatience  = 30 * time.Second // no attempt starts later than this
	maxObjectSize  = headerSize + maxCommitSize + trailerSize
)

var errNoObject = errors.New("no such object")

// A bucket makes S3 requests and retries them. minio-go's own retries are off, since they cover neither
// a 409 nor a body that is cut short.
type bucket struct {
	client   *s3client.Client
	name     string
	attempts int
	// condition is the one that the probe has found the store to honour.
	condition atomic.Int32
}

// An object is an entry of a listing.
type object struct {
	name     string
	size     int64
	modified time.Time
}

func (b *bucket) retry(ctx context.Context, attempt func(context.Context) error) error {
	start, waits := time.Now(), retry.Jittered(32*time.Millisecond, 3*time.Second)
	for n := 1; ; n++ {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(limited)
		cancel()
		if err == nil || !retryable(err) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if n >= b.attempts || time.Since(start) > retryPatience {
			return fmt.Errorf("attempt %d: %w", n, err)
		}
		if err := retry.Sleep(ctx, waits.NextBackOff()); err != nil {
			return err
		}
	}
}

func retryable(err error) bool {
	var certificate *tls.CertificateVerificationError
	if errors.Is(err, errNoObject) || errors.Is(err, errOverBudget) || errors.Is(err, ErrCorrupt) || errors.Is(err, errNewerFormat) ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, &certificate) {
		return false
	}
	switch response := responseOf(err); response.StatusCode {
	case 0, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusInsufficientStorage:
		return false
	default:
		return response.StatusCode >= http.StatusInternalServerError || response.Code == "RequestTimeout"
	}
}

// responseOf returns the store's answer in err, which is zero if there was none.
func responseOf(err error) minio.ErrorResponse {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response
}

// get returns an object, or errNoObject.
func (b *bucket) get(ctx context.Context, name string) ([]byte, error) {
	return b.getBytes(ctx, name, minio.GetObjectOptions{})
}

// getEnd returns the last n bytes of an object, or fewer if it is shorter.
func (b *bucket) getEnd(ctx context.Context, name string, n int64) ([]byte, error) {
	return b.getPart(ctx, name, 0, -n)
}

// getRange returns n bytes of an object from an offset, or fewer if it is shorter.
func (b *bucket) getRange(ctx context.Context, name string, offset int64, n int) ([]byte, error) {
	return b.getPart(ctx, name, offset, offset+int64(n)-1)
}

func (b *bucket) getPart(ctx context.Context, name string, first, last int64) ([]byte, error) {
	var opts minio.GetObjectOptions
	if err := opts.SetRange(first, last); err != nil {
		return nil, err
	}
	data, err := b.getBytes(ctx, name, opts)
	if responseOf(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return nil, nil
	}
	return data, err
}

func (b *bucket) getBytes(ctx context.Context, name string, opts minio.GetObjectOptions) (data []byte, err error) {
	err = b.download(ctx, name, opts, func(body io.Reader, size int64) error {
		data, err = readBody(body, size, nil)
		return err
	})
	return data, err
}

// download calls read with the body of each attempt. The size is negative if a proxy has dropped it.
func (b *bucket) download(ctx context.Context, name string, opts minio.GetObjectOptions, read func(body io.Reader, size int64) error) error {
	return b.retry(ctx, func(ctx context.Context) error {
		body, info, _, err := b.client.GetObject(ctx, b.name, name, opts)
		if responseOf(err).Code == minio.NoSuchKey {
			return errNoObject
		}
		if err != nil {
			return err
		}
		defer body.Close()
		if info.Size > maxObjectSize {
			return fmt.Errorf("%w: %s has %d bytes", ErrCorrupt, name, info.Size)
		}
		return read(body, info.Size)
	})
}

// readBody charges what it reads to the budget, which may be nil.
func readBody(body io.Reader, size int64, budget *budget) ([]byte, error) {
	if size < 0 {
		data, err := io.ReadAll(io.LimitReader(body, maxObjectSize))
		return data, errors.Join(err, budget.spend(int64(len(data))))
	}
	if err := budget.spend(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err := io.ReadFull(body, data)
	return data, err
}

// put writes an object, whether or not it exists.
func (b *bucket) put(ctx context.Context, name string, data []byte) error {
	return b.retry(ctx, func(ctx context.Context) error { return b.upload(ctx, name, data, minio.PutObjectOptions{}) })
}

// create writes an object unless it exists, and reports whether it did. An attempt whose reply was lost
// counts as someone else's.
func (b *bucket) create(ctx context.Context, name string, data []byte) (created bool, err error) {
	return b.createIf(ctx, condition(b.condition.Load()), name, data)
}

func (b *bucket) createIf(ctx context.Context, c condition, name string, data []byte) (created bool, err error) {
	var opts minio.PutObjectOptions
	if c == generationMatch {
		ctx = s3client.WithGenerationMatch(ctx)
	} else {
		opts.SetMatchETagExcept("*")
	}
	err = b.retry(ctx, func(ctx context.Context) error {
		err := b.upload(ctx, name, data, opts)
		created = err == nil
		switch responseOf(err).StatusCode {
		case http.StatusPreconditionFailed:
			return nil
		case http.StatusConflict: // a write in flight on AWS, but an existing object on some other stores
			if _, statErr := b.client.StatObject(ctx, b.name, name, minio.StatObjectOptions{}); statErr == nil {
				return nil
			}
		}
		return err
	})
	return created, err
}

// upload sends a plain body with the two checksums that every store takes, rather than aws-chunked trailers.
func (b *bucket) upload(ctx context.Context, name string, data []byte, opts minio.PutObjectOptions) error {
	opts.DisableContentSha256 = true
	md5Sum, shaSum := md5.Sum(data), sha256.Sum256(data)
	_, err := b.client.PutObject(ctx, b.name, name, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(shaSum[:]), opts)
	return err
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.retry(ctx, func(ctx context.Context) error {
		err := b.client.RemoveObject(ctx, b.name, name, minio.RemoveObjectOptions{})
		if responseOf(err).Code == minio.NoSuchKey { // Google's answer, where S3 reports success
			return nil
		}
		return err
	})
}

// list returns, in the order of their names, the objects under prefix up to the first for which isLast is true.
// A zero pageSize means the store's largest, and a nil isLast means all objects.
func (b *bucket) list(ctx context.Context, prefix string, pageSize int, isLast func(object) bool) (objects []object, err error) {
	opts := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, MaxKeys: pageSize, FetchOwner: new(false)}
	err = b.retry(ctx, func(ctx context.Context) error {
		for info := range b.client.ListObjectsIter(ctx, b.name, opts) {
			if info.Err != nil {
				return info.Err
			}
			o := object{name: info.Key, size: info.Size, modified: info.LastModified}
			objects, opts.StartAfter = append(objects, o), o.name
			if isLast != nil && isLast(o) {
				return nil
			}
		}
		return ctx.Err() // a canceled listing ends as if it were complete
	})
	return objects, err
}

// forEach calls do for the objects under prefix, in parallel.
func (b *bucket) forEach(ctx context.Context, prefix string, do func(context.Context, object) error) error {
	objects, err := b.list(ctx, prefix, 0, nil)
	if err != nil {
		return err
	}
	return inParallel(ctx, len(objects), func(ctx context.Context, i int) error { return do(ctx, objects[i]) })
}
