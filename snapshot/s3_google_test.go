package snapshot

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// asGoogle makes MinIO differ from S3 as Google Cloud Storage's XML API does.
func (p s3Place) asGoogle(w http.ResponseWriter, r *http.Request, server http.Handler) {
	keys := rig.Value(p.server.Client.GetCreds())
	resigned := func(r *http.Request) *http.Request {
		r.Header.Del("Content-Length")
		return signer.SignV4(*r, keys.AccessKeyID, keys.SecretAccessKey, "", "us-east-1")
	}
	refuse := func(status int, code string) { http.Error(w, "<Error><Code>"+code+"</Code></Error>", status) }
	var amazon, google bool
	for name := range r.Header {
		amazon, google = amazon || strings.HasPrefix(name, "X-Amz-"), google || strings.HasPrefix(name, "X-Goog-")
	}
	switch {
	case amazon && google:
		refuse(http.StatusBadRequest, "ExcessHeaderValues")
	case google && !strings.HasPrefix(r.Header.Get("Authorization"), "GOOG4-HMAC-SHA256 Credential="+keys.AccessKeyID+"/"):
		refuse(http.StatusForbidden, "SignatureDoesNotMatch")
	case r.URL.Query().Has("delete"):
		refuse(http.StatusBadRequest, "NotImplemented")
	case r.Method == http.MethodPut:
		r.Header.Del("If-None-Match")
		if r.Header.Get("X-Goog-If-Generation-Match") == "0" {
			r.Header.Set("If-None-Match", "*")
			r.Header.Set("X-Amz-Content-Sha256", r.Header.Get("X-Goog-Content-Sha256"))
		}
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Goog-") })
		r.Close = true // MinIO hangs up after a 412 without saying so
		server.ServeHTTP(w, resigned(r))
	case r.Method == http.MethodDelete:
		head, found := r.Clone(r.Context()), httptest.NewRecorder()
		head.Method = http.MethodHead
		server.ServeHTTP(found, resigned(head))
		if found.Code == http.StatusNotFound {
			refuse(http.StatusNotFound, "NoSuchKey")
		} else {
			server.ServeHTTP(w, r)
		}
	default:
		server.ServeHTTP(w, r)
	}
}

// OnOtherBuckets is OnBoth for SeaweedFS, and for a double of Google Cloud Storage.
func OnOtherBuckets(t *testing.T, run func(*testing.T, func(*testing.T) func() Store)) {
	t.Run("seaweedfs", func(t *testing.T) {
		t.Parallel()
		server := rig.SeaweedFS(t)
		run(t, func(t *testing.T) func() Store {
			p := newS3Place(server)
			return func() Store { return p.open(t) }
		})
	})
	t.Run("google", func(t *testing.T) {
		t.Parallel()
		server := rig.S3(t)
		run(t, func(t *testing.T) func() Store {
			p := newS3Place(server)
			endpoint := p.proxy(t, p.asGoogle)
			return func() Store { return p.openWith(t, endpoint) }
		})
	})
}

func TestGooglesLimits(t *testing.T) {
	t.Parallel()
	p := newS3Place(rig.S3(t))
	store := p.openWith(t, p.proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/writable") { // another replica has written it within the second
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			p.asGoogle(w, r, server)
		}
	}))
	rig.Must(t, store.Check(t.Context()))
	rig.Equal(t, "the condition", condition(store.bucket.condition.Load()), generationMatch)
	rig.Must(t, store.bucket.remove(t.Context(), "absent"))
}
