package httpx_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
)

func TestTrust(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(certificate, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for trust, want := range map[revision.TLS]string{
		{}:                         "certificate",
		{InsecureSkipVerify: true}: "<nil>",
		{CACertPath: path}:         "<nil>",
		{CACertPEM: certificate, DisableSystemCAs: true}: "<nil>",
		{DisableSystemCAs: true}:                         "no other is given",
		{CACertPEM: "junk", DisableSystemCAs: true}:      "no PEM certificate",
		{CACertPath: path + ".absent"}:                   "ca.pem.absent",
	} {
		response, err := httpx.NewClient(trust).Get(server.URL)
		if err == nil {
			response.Body.Close()
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want %s", trust, err, want)
		}
	}
}

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("Saw", r.Header.Get("X-Any-Name")+r.Header.Get("Authorization"))
	})
	home, other := httptest.NewServer(handler), httptest.NewServer(handler)
	defer home.Close()
	defer other.Close()
	for to, want := range map[string]string{home.URL: "keykey", other.URL: "", other.URL + "?to=" + home.URL: ""} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, home.URL+"?to="+url.QueryEscape(to), nil)
		request.Header = http.Header{"X-Any-Name": {"key"}, "Authorization": {"key"}}
		response, err := httpx.NewClient(revision.TLS{}).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if got := response.Header.Get("Saw"); got != want {
			t.Errorf("by way of %s: saw %q", to, got)
		}
	}
}

func TestScrub(t *testing.T) {
	err := httpx.Scrub(fmt.Errorf("asking: %w", &url.Error{Op: "Post", URL: "https://me:secret@host.example/v1?key=secret", Err: io.EOF}))
	if err.Error() != `asking: Post "https://host.example/v1": EOF` || !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
