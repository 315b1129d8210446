package s3client

import (
	"context"
	"io"
	"iter"
	"net/http"

	"github.com/minio/minio-go/v7"
)

// A Client is the calls of minio.Core that Bridle makes. It holds them as functions and not the minio.Client itself:
// the linker keeps every method of a type that reflection can reach from an interface value.
type Client struct {
	// Host is the endpoint's, with its port.
	Host string

	GetObject func(ctx context.Context, bucket, key string, opts minio.GetObjectOptions) (io.ReadCloser, minio.ObjectInfo, http.Header, error)
	PutObject func(ctx context.Context, bucket, key string, body io.Reader, size int64, md5Base64, sha256Hex string,
		opts minio.PutObjectOptions) (minio.UploadInfo, error)
	StatObject      func(ctx context.Context, bucket, key string, opts minio.StatObjectOptions) (minio.ObjectInfo, error)
	RemoveObject    func(ctx context.Context, bucket, key string, opts minio.RemoveObjectOptions) error
	ListObjectsIter func(ctx context.Context, bucket string, opts minio.ListObjectsOptions) iter.Seq[minio.ObjectInfo]
}

// Calls returns the calls of a client.
func Calls(client *minio.Client) *Client {
	core := minio.Core{Client: client}
	return &Client{
		Host: core.EndpointURL().Host, GetObject: core.GetObject, PutObject: core.PutObject,
		StatObject: core.StatObject, RemoveObject: core.RemoveObject, ListObjectsIter: core.ListObjectsIter,
	}
}
