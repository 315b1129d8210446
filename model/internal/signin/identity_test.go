//go:debug x509usefallbackroots=1

package signin_test

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/revision"
)

var trustOnce sync.Once

// serve adds Entra's discovery document to a handler. azidentity insists on HTTPS, so the tests trust this server alone.
func serve(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/tenant/v2.0/.well-known/openid-configuration" {
			handler(w, r)
			return
		}
		fmt.Fprintf(w, `{"issuer":"%[1]s/v2.0","authorization_endpoint":"%[1]s/oauth2/v2.0/authorize","token_endpoint":"%[1]s/oauth2/v2.0/token"}`,
			"https://"+r.Host+"/tenant")
	}))
	trustOnce.Do(func() {
		roots := x509.NewCertPool()
		roots.AddCert(server.Certificate())
		x509.SetFallbackRoots(roots)
	})
	return server
}

func TestAzureWorkloadIdentity(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("federated"), 0o600); err != nil {
		t.Fatal(err)
	}
	const openAI = "Bearer https://cognitiveservices.azure.com/.default"
	for name, c := range map[string]struct {
		cfg  revision.Model
		want []string
	}{
		"chat":              {revision.Model{Type: revision.AzureOpenAI}, []string{"sign-in", openAI, openAI}},
		"responses":         {revision.Model{Type: revision.AzureOpenAI, APIFormat: "responses"}, []string{"sign-in", openAI, openAI}},
		"claude":            {revision.Model{Type: revision.Foundry, APIFormat: "anthropic"}, []string{"sign-in", "Bearer https://ai.azure.com/.default", "Bearer https://ai.azure.com/.default"}},
		"a key":             {revision.Model{Type: revision.Foundry, APIKey: "key"}, []string{"", ""}},
		"a manifest's host": {revision.Model{Type: revision.Foundry, APIFormat: "anthropic", IgnoreEnv: true}, []string{"", ""}},
		"not Azure":         {revision.Model{Type: revision.Anthropic}, []string{"", ""}},
	} {
		seen := make(chan string, 8)
		server := serve(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/tenant/oauth2/v2.0/token" || r.PostFormValue("client_assertion") != "federated" || r.PostFormValue("client_id") != "client" {
				seen <- r.Header.Get("Authorization")
				http.Error(w, "far enough", http.StatusNotImplemented)
				return
			}
			seen <- "sign-in"
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":%q,"expires_in":3599}`, strings.Fields(r.PostFormValue("scope"))[0])
		})
		c.cfg.Model, c.cfg.BaseURL = "m", server.URL
		m, err := providers.New(&c.cfg, &model.Options{Env: revision.MapEnv(map[string]string{
			"AZURE_FEDERATED_TOKEN_FILE": file, "AZURE_CLIENT_ID": "client", "AZURE_TENANT_ID": "tenant", "AZURE_AUTHORITY_HOST": server.URL + "/",
		})})
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if _, err := m.Generate(t.Context(), &model.Request{Messages: []*model.Message{modeltest.User("hello")}}, func(model.Delta) {}); err == nil || !strings.Contains(err.Error(), "far enough") {
				t.Errorf("%s: %v", name, err)
			}
		}
		server.Close()
		var got []string
		for len(seen) > 0 {
			got = append(got, <-seen)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAzureClientSecret(t *testing.T) {
	server := serve(func(w http.ResponseWriter, r *http.Request) {
		switch secret := r.PostFormValue("client_secret"); {
		case r.URL.Path != "/tenant/oauth2/v2.0/token":
			http.Error(w, fmt.Sprint("signed in: ", r.Header.Get("Authorization") == "Bearer access-token"), http.StatusNotImplemented)
		case secret != "the-secret" || r.PostFormValue("client_id") != "client" || r.PostFormValue("grant_type") != "client_credentials":
			http.Error(w, "not "+secret, http.StatusUnauthorized)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"access-token","expires_in":3599}`)
		}
	})
	defer server.Close()
	for want, c := range map[string]struct {
		secret, tenant string
		ofManifest     bool
	}{
		"signed in: true":  {"the-secret\n", "tenant", false},
		"signed in: false": {"the-secret", "tenant", true},
		"signing in to Microsoft Entra: not [redacted]": {"another-secret", "tenant", false},
		"needs AZURE_CLIENT_ID and AZURE_TENANT_ID":     {"the-secret", "", false},
	} {
		cfg := &revision.Model{Type: revision.AzureOpenAI, Model: "m", Endpoint: server.URL, IgnoreEnv: c.ofManifest}
		m, err := providers.New(cfg, &model.Options{Env: revision.MapEnv(map[string]string{
			"AZURE_CLIENT_SECRET": c.secret, "AZURE_CLIENT_ID": "client", "AZURE_TENANT_ID": c.tenant, "AZURE_AUTHORITY_HOST": server.URL,
			"AZURE_FEDERATED_TOKEN_FILE": "unread",
		})})
		if err == nil {
			_, err = m.Generate(t.Context(), &model.Request{Messages: []*model.Message{modeltest.User("hello")}}, func(model.Delta) {})
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
