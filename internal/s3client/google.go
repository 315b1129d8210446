package s3client

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

type generationKey struct{}

// WithGenerationMatch makes a PUT fail if its object exists, by Google Cloud Storage's precondition. That store
// ignores If-None-Match on a write. The request must have no query.
func WithGenerationMatch(ctx context.Context) context.Context {
	return context.WithValue(ctx, generationKey{}, true)
}

// A googleTransport rewrites the requests of WithGenerationMatch. Google refuses one that has both x-amz and x-goog
// headers, and AWS's signature needs the former, so the request is signed again in Google's way, with the same keys.
type googleTransport struct {
	next  http.RoundTripper
	creds *credentials.Credentials
}

func (g googleTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPut || r.Context().Value(generationKey{}) == nil {
		return g.next.RoundTrip(r)
	}
	keys, err := g.creds.GetWithContext(&credentials.CredContext{Context: r.Context()})
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	date, payload := r.Header.Get("X-Amz-Date"), r.Header.Get("X-Amz-Content-Sha256")
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Amz-") })
	r.Header.Set("X-Goog-If-Generation-Match", "0")
	if date != "" { // or else it was not signed
		signForGoogle(r, keys, date, payload)
	}
	return g.next.RoundTrip(r)
}

// signForGoogle adds a V4 signature: https://cloud.google.com/storage/docs/authentication/signatures.
// AWS's signers cannot, since the algorithm's name is part of what is signed.
func signForGoogle(r *http.Request, keys credentials.Value, date, payload string) {
	const algorithm = "GOOG4-HMAC-SHA256"
	r.Header.Set("X-Goog-Date", date)
	r.Header.Set("X-Goog-Content-Sha256", payload)
	headers := map[string]string{"host": r.Host}
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Goog-") || name == "Content-Md5" || name == "Content-Type" {
			headers[strings.ToLower(name)] = r.Header.Get(name)
		}
	}
	names := slices.Sorted(maps.Keys(headers))
	canonical := []string{r.Method, r.URL.EscapedPath(), ""}
	for _, name := range names {
		canonical = append(canonical, name+":"+headers[name])
	}
	signed := strings.Join(names, ";")
	canonical = append(canonical, "", signed, payload)

	day, _, _ := strings.Cut(date, "T")
	scope := day + "/auto/storage/goog4_request"
	text := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, date, scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	signature := []byte("GOOG4" + keys.SecretAccessKey)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, keys.AccessKeyID, scope, signed, signature))
}
