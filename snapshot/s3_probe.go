package snapshot

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

var errUnfenced = errors.New("this store honours neither If-None-Match nor x-goog-if-generation-match on writes, " +
	"so two writers could overwrite each other; upgrade it, or use another store or a directory")

// A condition is a way to tell a store that an object must not exist yet.
type condition int32

const (
	ifNoneMatch     condition = iota // S3's
	generationMatch                  // Google Cloud Storage's
)

// A probe finds the condition under which the store refuses to create an object twice. Each process checks before
// its first write that relies on that, so a store that fails is left as it was.
type probe struct {
	bucket *bucket
	name   string
	passed atomic.Bool
}

func (p *probe) check(ctx context.Context) error {
	if p.passed.Load() {
		return nil
	}
	for i, c := range p.candidates() {
		honoured, err := p.try(ctx, c)
		if honoured {
			p.bucket.condition.Store(int32(c))
			p.passed.Store(true)
			return nil
		}
		// Once the keys have worked, a refusal says that the store does not know this kind of request.
		status := responseOf(err).StatusCode
		unknown := status == http.StatusNotImplemented || i > 0 && status != 0 && !retryable(err)
		if err != nil && !unknown {
			return err
		}
	}
	return errors.Join(errUnfenced, p.bucket.remove(ctx, p.name))
}

// candidates spares Google's own address the writes that it would not refuse, as it takes only one a second to
// an object. The same store can have another address, such as a private endpoint.
func (p *probe) candidates() []condition {
	if s3utils.IsGoogleEndpoint(*p.bucket.client.EndpointURL()) {
		return []condition{generationMatch}
	}
	return []condition{ifNoneMatch, generationMatch}
}

func (p *probe) try(ctx context.Context, c condition) (honoured bool, _ error) {
	content := []byte("Bridle checks that this object cannot be created twice.\n")
	for range 2 {
		created, err := p.bucket.createIf(ctx, c, p.name, content)
		if err != nil || !created {
			return err == nil, err
		}
	}
	return false, nil
}
