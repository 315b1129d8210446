package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/s3client"
	"github.com/bridle/bridle/runtime/revision"
)

// A bucket is an archive in S3, or all the objects below a prefix.
type bucket struct {
	revision.S3Source
	env    revision.Env
	client *s3client.Client
	// objects is what a prefix held when it was pinned.
	objects []minio.ObjectInfo
}

func (b *bucket) String() string {
	name := "s3://" + b.Bucket + "/" + b.Key
	if b.VersionID != "" {
		name += " version " + b.VersionID
	}
	if b.Endpoint != "" {
		name += " at " + httpx.RedactURL(b.Endpoint)
	}
	return name
}

func isArchive(name string) bool {
	return slices.ContainsFunc([]string{".zip", ".tar", ".tgz", ".tar.gz", ".tar.zst"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToLower(name), suffix)
	})
}

func (b *bucket) prefix() string { return strings.TrimSuffix(b.Key, "/") + "/" }

func (b *bucket) pin(ctx context.Context) (_ string, err error) {
	b.client, err = s3client.New(b.env, &s3client.Options{Endpoint: b.Endpoint, Region: b.Region, Attempts: 3})
	if err != nil {
		return "", err
	}
	if b.VersionID != "" {
		return b.VersionID, nil
	}
	if isArchive(b.Key) {
		info, err := b.client.StatObject(ctx, b.Bucket, b.Key, minio.StatObjectOptions{})
		return info.ETag, err
	}
	var pin strings.Builder
	for object := range b.client.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: b.prefix(), Recursive: true}) {
		switch {
		case object.Err != nil:
			return "", object.Err
		case len(b.objects) == maxPackageEntries:
			return "", errTooMany
		case !strings.HasSuffix(object.Key, "/"):
			b.objects = append(b.objects, object)
			fmt.Fprintf(&pin, "%q %s\n", object.Key, object.ETag)
		}
	}
	if len(b.objects) == 0 {
		return "", errors.New("the key names no archive, and no object lies below it")
	}
	return pin.String(), ctx.Err() // A listing that was cut short must not pass for a whole one.
}

func (b *bucket) fetch(ctx context.Context, pin string, into *tree) error {
	for _, object := range b.objects {
		err := b.get(ctx, object.Key, object.ETag, func(body io.Reader) error {
			// S3 keeps no modes, and a skill's scripts have to run.
			return into.file(strings.TrimPrefix(object.Key, b.prefix()), 0o111, object.Size, body)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", object.Key, err)
		}
	}
	if len(b.objects) > 0 {
		return nil
	}
	return b.get(ctx, b.Key, pin, func(body io.Reader) error { return into.download(body, false) })
}

// get reads the source's version of an object or, if it names none, the one with the given ETag.
func (b *bucket) get(ctx context.Context, key, etag string, use func(io.Reader) error) error {
	opts := minio.GetObjectOptions{VersionID: b.VersionID}
	if b.VersionID == "" {
		if err := opts.SetMatchETag(etag); err != nil {
			return err
		}
	}
	body, info, _, err := b.client.GetObject(ctx, b.Bucket, key, opts)
	if err != nil {
		return err
	}
	defer body.Close()
	switch {
	case info.Size > maxArchiveBytes:
		return errTooLarge
	case b.VersionID != "" && b.VersionID != cmp.Or(info.VersionID, "null"): // as from a store that ignores versions
		return fmt.Errorf("the store answered with version %q", info.VersionID)
	}
	return use(body)
}
