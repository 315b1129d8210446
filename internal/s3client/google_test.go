package s3client

import (
	"net/http"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// The signature is what curl 7.88 makes of the same request with --aws-sigv4 goog:goog:auto:storage.
func TestGooglesSignatureAgreesWithCurl(t *testing.T) {
	r := rig.Value(http.NewRequestWithContext(t.Context(), http.MethodPut, "http://store.test/bucket/team%20a/slot-1", nil))
	r.Header.Set("Content-Type", "application/octet-stream")
	r.Header.Set("Content-Md5", "XUFAKrxLKna5cZ2REBfFkg==")
	r.Header.Set("X-Goog-If-Generation-Match", "0")
	signForGoogle(r, credentials.Value{AccessKeyID: "GOOG1EXAMPLE", SecretAccessKey: "secret"},
		"20270102T030405Z", "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824")
	rig.Equal(t, "Authorization", r.Header.Get("Authorization"), "GOOG4-HMAC-SHA256 Credential=GOOG1EXAMPLE/20270102/auto/storage/goog4_request, "+
		"SignedHeaders=content-md5;content-type;host;x-goog-content-sha256;x-goog-date;x-goog-if-generation-match, "+
		"Signature=c1b0bb3818e963859d30bead2d588d9ff35bdb0192ab6072aa53cbb8d9f5c888")
}
