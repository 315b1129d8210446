package skills

import (
	"cmp"
	"context"
	_ "crypto/sha512" // A digest may use it.
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	maxManifestBytes = 4 << 20
	// unpackAnnotation marks a layer that "oras push" made of a folder. Its other layers are single files.
	unpackAnnotation = "io.deis.oras.content.unpack"
)

// An image is a container image or an artifact in an OCI registry.
type image struct {
	name    string
	configs []string // Docker's config.json files, which come before the machine's
	env     revision.Env
	repo    *remote.Repository
	sent    auth.Credential
}

func (i *image) String() string { return i.name }

// qualified fills in what Docker lets a name leave out.
func qualified(name string) string {
	host, rest, found := strings.Cut(name, "/")
	if !found || !strings.ContainsAny(host, ".:") && host != "localhost" {
		host, rest = "docker.io", name
	}
	if host == "docker.io" && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	return host + "/" + rest
}

func (i *image) pin(ctx context.Context) (_ string, err error) {
	i.repo, err = remote.NewRepository(qualified(strings.TrimPrefix(i.name, "oci://")))
	if err != nil {
		return "", err
	}
	i.repo.PlainHTTP = httpx.IsLoopback((&url.URL{Host: i.repo.Reference.Registry}).Hostname())
	i.repo.Client = &auth.Client{
		Client: &http.Client{Transport: retry.NewTransport(httpx.Transport(revision.TLS{}))},
		Cache:  auth.NewCache(), Credential: i.login,
	}
	if digest, err := i.repo.Reference.Digest(); err == nil {
		return digest.String(), nil
	}
	manifest, err := i.repo.Resolve(ctx, i.repo.Reference.ReferenceOrDefault())
	return manifest.Digest.String(), i.scrub(err)
}

func (i *image) fetch(ctx context.Context, pin string, into *tree) error {
	defer httpx.CloseIdle() // A snapshot may follow, which no connection survives.
	layers, err := i.layers(ctx, pin)
	if err != nil {
		return i.scrub(err)
	}
	left := int64(maxArchiveBytes)
	for _, layer := range layers {
		if layer.Size < 0 || layer.Size > left {
			return errTooLarge
		}
		left -= layer.Size
	}
	for _, layer := range layers {
		if err := i.unpackLayer(ctx, layer, into); err != nil {
			return fmt.Errorf("layer %s: %w", layer.Digest, i.scrub(err)) // A redirect's URL can hold a signature.
		}
	}
	return nil
}

// layers follows indexes down to one manifest. Each document is checked against the digest that led to it.
func (i *image) layers(ctx context.Context, digest string) ([]oci.Descriptor, error) {
	for range 4 {
		descriptor, body, err := i.repo.FetchReference(ctx, digest)
		if err != nil {
			return nil, err
		}
		data, err := content.ReadAll(io.LimitReader(body, maxManifestBytes), oci.Descriptor{
			Digest: descriptor.Digest, Size: min(descriptor.Size, maxManifestBytes),
		})
		body.Close()
		if err != nil || descriptor.Digest.String() != digest {
			return nil, fmt.Errorf("manifest %s: %w", digest, cmp.Or(err, content.ErrMismatchedDigest))
		}
		var document struct {
			Layers    []oci.Descriptor `json:"layers"`
			Manifests []oci.Descriptor `json:"manifests"`
		}
		if err := json.Unmarshal(data, &document); err != nil || len(document.Manifests) == 0 {
			return document.Layers, err
		}
		// Most skills are the same on every platform, so any image will do when none is for this one.
		digest = slices.MaxFunc(document.Manifests, func(a, b oci.Descriptor) int { return fit(a.Platform) - fit(b.Platform) }).Digest.String()
	}
	return nil, errors.New("its indexes are nested too deeply")
}

func fit(platform *oci.Platform) int {
	switch {
	case platform == nil:
		return 2
	case platform.OS == "unknown": // an attestation
		return 0
	case platform.Architecture == runtime.GOARCH && platform.OS == runtime.GOOS:
		return 4
	case platform.Architecture == runtime.GOARCH:
		return 3
	}
	return 1
}

func (i *image) unpackLayer(ctx context.Context, layer oci.Descriptor, into *tree) error {
	if err := layer.Digest.Validate(); err != nil {
		return err
	}
	body, err := i.repo.Blobs().Fetch(ctx, layer)
	if err != nil {
		return err
	}
	defer body.Close()
	verified := verifying{content.NewVerifyReader(body, layer)}
	if title := layer.Annotations[oci.AnnotationTitle]; isSingleFile(layer, title) {
		return into.file(title, 0, layer.Size, verified)
	}
	return into.download(verified, true)
}

func isSingleFile(layer oci.Descriptor, title string) bool {
	compressed := strings.HasSuffix(layer.MediaType, "gzip") || strings.HasSuffix(layer.MediaType, "zstd")
	return title != "" && !compressed && layer.Annotations[unpackAnnotation] != "true" && !isArchive(title)
}

// verifying fails at the end of content that does not match its digest.
type verifying struct{ content *content.VerifyReader }

func (v verifying) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(v.content.Verify(), io.EOF)
	}
	return n, err
}
