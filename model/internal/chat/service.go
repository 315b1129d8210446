package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/signin"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

const openAIAddress = "https://api.openai.com/v1"

// defaultAzureVersion is the last dated version of Azure's API that is generally available.
const defaultAzureVersion = "2024-10-21"

// A Service is one model at OpenAI, Azure or one of their imitators.
type Service struct {
	*wire.Endpoint
	// Model is the name to put in a request: on Azure, the deployment's.
	Model string

	cfg *revision.Model
	// keysCache says that requests get a prompt_cache_key.
	keysCache bool
}

// Locate returns the service of cfg. It does no I/O.
func Locate(cfg *revision.Model, opts *model.Options) (*Service, error) {
	s := &Service{Model: cfg.Model, cfg: cfg}
	address, authorize := cmp.Or(cfg.BaseURL, openAIAddress), keyOrSignIn(cfg, wire.BearerKey(cfg), nil)
	if cfg.TokenExchange != (revision.TokenExchange{}) {
		authorize = keyOrSignIn(cfg, wire.BearerKey(cfg), signin.GDCH(cfg))
	}
	var err error
	switch cfg.Type {
	case revision.Mistral:
		address = cmp.Or(cfg.BaseURL, "https://api.mistral.ai/v1")
	case revision.AzureOpenAI, revision.Foundry:
		s.Model = cmp.Or(cfg.Deployment, cfg.Model)
		authorize = keyOrSignIn(cfg, wire.KeyHeader(cfg, openai.AzureAPIKeyHeader), signin.Entra(cfg, opts, signin.OpenAIScope))
		address, err = azureAddress(cfg, s.Model)
		if err != nil {
			return nil, err
		}
	}
	s.Endpoint, err = wire.NewEndpoint(cfg, opts, authorize, address, routes...)
	if err != nil {
		return nil, err
	}
	s.keysCache = keysCache(cfg, s.Base())
	return s, nil
}

// routes are what people paste along with an address.
var routes = []string{"/chat/completions", "/responses", "/embeddings"}

// azureAddress returns Azure's /openai/v1 routes, or else a deployment's routes with their api-version.
func azureAddress(cfg *revision.Model, deployment string) (string, error) {
	address := cmp.Or(cfg.BaseURL, cfg.Endpoint)
	if address == "" {
		return "", fmt.Errorf("a model of type %s needs an endpoint", cfg.Type)
	}
	base, err := wire.BaseURL(address, routes...)
	if err != nil {
		return "", err
	}
	root, v1 := strings.CutSuffix(base.Path, "/openai/v1")
	root, _, _ = strings.Cut(root, "/openai/deployments/")
	base.Path = strings.TrimSuffix(root, "/openai")
	if v1 || cfg.APIVersion == "v1" || cfg.APIFormat == "responses" {
		base.Path += "/openai/v1"
		return base.String(), nil
	}
	query := base.Query()
	version := cmp.Or(cfg.APIVersion, query.Get("api-version"), defaultAzureVersion)
	query.Del("api-version")
	base.RawQuery = "api-version=" + url.QueryEscape(version)
	wire.AddQuery(base, query.Encode())
	base.RawPath = base.EscapedPath() + "/openai/deployments/" + url.PathEscape(deployment)
	base.Path += "/openai/deployments/" + deployment
	return base.String(), nil
}

// keyOrSignIn sets the headers that OpenAI's own SDKs do. Without a key it asks signIn, which may be nil, for a token.
func keyOrSignIn(cfg *revision.Model, withKey wire.Authorizer, signIn func(context.Context) (string, error)) wire.Authorizer {
	authorize := wire.KeyOrToken(cfg, withKey, signIn)
	return func(request *http.Request, callerToken string) error {
		request.Header.Set("Accept", "application/json") // also for a stream
		if cfg.Organization != "" {
			request.Header.Set("OpenAI-Organization", cfg.Organization)
		}
		return authorize(request, callerToken)
	}
}

// Post is the endpoint's, and names the usual cause of a 404 that is not about the model.
func (s *Service) Post(ctx context.Context, callerToken, path string, body wire.Body) (io.ReadCloser, error) {
	answer, err := s.Endpoint.Post(ctx, callerToken, path, body)
	failure, ok := errors.AsType[*model.ProviderError](err)
	if ok && failure.Status == http.StatusNotFound && s.cfg.Type == revision.OpenAI && !strings.HasSuffix(s.Base(), "/v1") &&
		!strings.Contains(strings.ToLower(failure.Message), "model") {
		failure.Message = strings.TrimSpace(failure.Message + " (the base URL may lack /v1 at its end)")
	}
	return answer, err
}

// Guard returns m with what an unknown server needs: any OpenAI-compatible one may be llama.cpp or Ollama.
func (s *Service) Guard(m model.Model) model.Model {
	if s.cfg.Type != revision.OpenAI || s.Official() {
		return m
	}
	return model.KeepToolsCallable(m, false)
}

// Official reports whether OpenAI's own service or Azure's answers, and not an imitator.
func (s *Service) Official() bool {
	return s.cfg.Type == revision.AzureOpenAI || s.Base() == openAIAddress
}

// Embed asks for embeddings. It is the one call that go-openai makes: for a conversation it would encode the whole
// history each time, and lose a zero temperature, an empty result and the difference between a finished stream and a cut one.
func (s *Service) Embed(ctx context.Context, callerToken string, request openai.EmbeddingRequest) (openai.EmbeddingResponse, error) {
	config := openai.DefaultConfig("")
	config.BaseURL = s.Base()
	config.HTTPClient = wire.Doer(func(r *http.Request) (*http.Response, error) { return s.Do(r, callerToken) })
	return openai.NewClientWithConfig(config).CreateEmbeddings(ctx, request)
}
