//go:build unix

package signin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/signin"
	"github.com/bridle/bridle/runtime/revision"
)

// AZURE_TOKEN_CREDENTIALS narrows the chain to one double, so that nothing looks for a metadata service.
func TestTheMachinesOwnAzureIdentity(t *testing.T) {
	expiry := time.Now().Add(time.Hour).Unix()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"access_token":"ManagedIdentityCredential","expires_on":"%d","resource":%q}`, expiry, r.FormValue("resource"))
	}))
	defer server.Close()
	t.Setenv("IDENTITY_ENDPOINT", server.URL)
	t.Setenv("IDENTITY_HEADER", "proof")
	bin := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho '{\"accessToken\":\"AzureCLICredential\",\"expires_on\":%d}'\n", expiry)
	rig.Must(t, os.WriteFile(filepath.Join(bin, "az"), []byte(script), 0o700))
	t.Setenv("PATH", bin)

	cfg := &revision.Model{Type: revision.AzureOpenAI, Endpoint: "https://team.openai.azure.com"} // never dialled
	for _, source := range []string{"ManagedIdentityCredential", "AzureCLICredential"} {
		t.Setenv("AZURE_TOKEN_CREDENTIALS", source)
		token, err := signin.Entra(cfg, &model.Options{Env: revision.MapEnv(nil)}, signin.OpenAIScope)(t.Context())
		if err != nil || token != source {
			t.Errorf("%s: got %q, %v", source, token, err)
		}
	}
}
