package signin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// LocateVertex returns the address of Vertex AI, and the resource name of cfg's model.
// The model is a name of publisher's, "publisher/name", or a resource name.
func LocateVertex(cfg *revision.Model, publisher string) (address, resource string, err error) {
	if cfg.Project == "" || cfg.Location == "" {
		return "", "", errors.New("a model on Vertex AI needs a project and a location (GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_LOCATION)")
	}
	if strings.Trim(cfg.Location, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return "", "", fmt.Errorf("%q is not a location of Vertex AI", cfg.Location)
	}
	host := cfg.Location + "-aiplatform.googleapis.com"
	switch cfg.Location {
	case "global":
		host = "aiplatform.googleapis.com"
	case "us", "eu":
		host = "aiplatform." + cfg.Location + ".rep.googleapis.com"
	}
	name := cfg.Model
	switch first, rest, qualified := strings.Cut(name, "/"); {
	case !qualified:
		name = "publishers/" + publisher + "/models/" + name
	case first != "projects" && first != "publishers" && first != "models" && first != "endpoints":
		name = "publishers/" + first + "/models/" + rest
	}
	if !strings.HasPrefix(name, "projects/") {
		name = "projects/" + cfg.Project + "/locations/" + cfg.Location + "/" + name
	}
	return cmp.Or(cfg.BaseURL, "https://"+host), name, nil
}

// A GoogleAccount gets access tokens. It does nothing until it is first used.
type GoogleAccount struct {
	cfg *revision.Model

	mu    sync.Mutex
	found *auth.Credentials
}

// NewGoogleAccount returns the account that cfg names, or else the one of Application Default Credentials.
func NewGoogleAccount(cfg *revision.Model) *GoogleAccount { return &GoogleAccount{cfg: cfg} }

// Authorize adds an access token to request: the model's key if it has one, or else the account's.
func (a *GoogleAccount) Authorize(request *http.Request, callerToken string) error {
	token, err := model.Key(a.cfg, callerToken)
	if err != nil {
		return err
	}
	if wire.Header(a.cfg, "Authorization") != "" {
		return nil
	}
	if token == "" {
		token, err = a.signIn(request.Context(), request.Header)
		if err != nil {
			return fmt.Errorf("signing in to Google Cloud: %w", err)
		}
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func (a *GoogleAccount) signIn(ctx context.Context, header http.Header) (string, error) {
	account, err := a.credentials()
	if err != nil {
		return "", err
	}
	token, err := account.Token(ctx)
	if err != nil {
		return "", err
	}
	// A person's own login is billed to the project that gcloud has recorded.
	quota, err := account.QuotaProjectID(ctx)
	if quota != "" {
		header.Set("X-Goog-User-Project", quota)
	}
	return token.Value, err
}

func (a *GoogleAccount) credentials() (*auth.Credentials, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.found != nil {
		return a.found, nil
	}
	key := bytes.TrimPrefix([]byte(a.cfg.GoogleKeyJSON), []byte("\uFEFF"))
	if a.cfg.IgnoreEnv && len(key) == 0 {
		return nil, wire.ErrNoOwnCredentials
	}
	var err error
	a.found, err = credentials.DetectDefault(&credentials.DetectOptions{
		Scopes:          []string{"https://www.googleapis.com/auth/cloud-platform"},
		CredentialsJSON: key,
		// The model's TLS settings and headers are for the model's host.
		Client:              &http.Client{Transport: httpx.Transport(revision.TLS{}), Timeout: time.Minute},
		DisableAsyncRefresh: true, // the process may be frozen after any turn
	})
	return a.found, err
}
