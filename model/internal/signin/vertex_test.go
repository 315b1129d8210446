package signin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/model/internal/signin"
	"github.com/bridle/bridle/runtime/revision"
)

func TestLocate(t *testing.T) {
	for _, c := range [][3]string{
		{"us-east5", "m@1", "https://us-east5-aiplatform.googleapis.com projects/p/locations/us-east5/publishers/google/models/m@1"},
		{"global", "meta/m?", "https://aiplatform.googleapis.com projects/p/locations/global/publishers/meta/models/m?"},
		{"eu", "projects/q/locations/eu/endpoints/7", "https://aiplatform.eu.rep.googleapis.com projects/q/locations/eu/endpoints/7"},
		{"host.example/", "m", ""},
		{"", "m", ""},
	} {
		address, resource, err := signin.LocateVertex(&revision.Model{Project: "p", Location: c[0], Model: c[1]}, "google")
		if strings.TrimSpace(address+" "+resource) != c[2] || (err != nil) != (c[2] == "") {
			t.Errorf("%q: got %s %s, %v", c, address, resource, err)
		}
	}
}

func TestSignIn(t *testing.T) {
	var issued atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("refresh_token") != "refresh" || r.Header.Get("X-Team") != "" {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"access","expires_in":3600,"token_type":"Bearer"}`)
	}))
	defer tokens.Close()
	login := func(refresh string) string {
		return fmt.Sprintf(`{"type":"external_account_authorized_user","client_id":"i","client_secret":"s","refresh_token":%q,`+
			`"token_url":%q,"quota_project_id":"billed"}`, refresh, tokens.URL)
	}
	// With this file named, the library never looks for a metadata service.
	file := filepath.Join(t.TempDir(), "login.json")
	if err := os.WriteFile(file, []byte(login("refresh")), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	t.Setenv("GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED", "false")
	t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", "")

	for _, inline := range []string{"", "\uFEFF" + login("refresh")} {
		issued.Store(0)
		account := signin.NewGoogleAccount(&revision.Model{GoogleKeyJSON: inline, Headers: map[string]string{"X-Team": "sre"}})
		for range 2 {
			request := httptest.NewRequest(http.MethodPost, "/", nil)
			err := account.Authorize(request, "a caller's")
			if h := request.Header; err != nil || h.Get("Authorization") != "Bearer access" || h.Get("X-Goog-User-Project") != "billed" || issued.Load() != 1 {
				t.Errorf("got %v, %v after %d tokens", h, err, issued.Load())
			}
		}
	}
	err := signin.NewGoogleAccount(&revision.Model{GoogleKeyJSON: login("revoked")}).Authorize(httptest.NewRequest(http.MethodPost, "/", nil), "")
	if err == nil || !strings.Contains(err.Error(), "invalid_grant") || strings.Contains(err.Error(), "revoked") {
		t.Errorf("got %v", err)
	}
	err = signin.NewGoogleAccount(&revision.Model{IgnoreEnv: true}).Authorize(httptest.NewRequest(http.MethodPost, "/", nil), "")
	if err == nil || !strings.Contains(err.Error(), "names no credentials") {
		t.Errorf("with IgnoreEnv: got %v", err)
	}
}
