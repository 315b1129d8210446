// Package oaiclient reaches OpenAI, Azure and their imitators through go-openai, which knows their routes
// and their ways of signing in.
package oaiclient

import (
	"cmp"
	"context"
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

// An Endpoint is where one model is served.
type Endpoint struct {
	// Model is the name to put in a request: on Azure, the deployment's.
	Model string

	cfg    *revision.Model
	client *http.Client
	base   string
	query  string
	azure  bool
	// version is the api-version of Azure's routes by deployment. It is empty for its /openai/v1 routes.
	version string
	// signIn gives a bearer token in place of a key. It is nil for a model that has no way to sign in.
	signIn func(context.Context) (string, error)
}

// New returns the endpoint of cfg. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (*Endpoint, error) {
	e := &Endpoint{Model: cfg.Model, cfg: cfg, client: model.NewHTTPClient(cfg, opts)}
	address := cmp.Or(cfg.BaseURL, openAIAddress)
	switch cfg.Type {
	case revision.Mistral:
		address = cmp.Or(cfg.BaseURL, "https://api.mistral.ai/v1")
	case revision.AzureOpenAI, revision.Foundry:
		e.azure, e.Model, address = true, cmp.Or(cfg.Deployment, cfg.Model), cmp.Or(cfg.BaseURL, cfg.Endpoint)
		if address == "" {
			return nil, fmt.Errorf("a model of type %s needs an endpoint", cfg.Type)
		}
	}
	base, err := wire.BaseURL(address, "/chat/completions", "/responses", "/embeddings")
	if err != nil {
		return nil, err
	}
	if cfg.TokenExchange != (revision.TokenExchange{}) {
		e.signIn = signin.GDCH(cfg)
	}
	if e.azure {
		e.signIn = signin.Entra(cfg, opts, signin.OpenAIScope)
		root, v1 := strings.CutSuffix(base.Path, "/openai/v1")
		root, _, _ = strings.Cut(root, "/openai/deployments/")
		base.Path = strings.TrimSuffix(root, "/openai")
		if v1 || cfg.APIVersion == "v1" || cfg.APIFormat == "responses" {
			base.Path += "/openai/v1"
		} else {
			query := base.Query()
			e.version = cmp.Or(cfg.APIVersion, query.Get("api-version"), defaultAzureVersion)
			query.Del("api-version")
			base.RawQuery = query.Encode()
		}
	}
	e.query, base.RawQuery, base.ForceQuery = base.RawQuery, "", false
	e.base = base.String()
	return e, nil
}

// Guard returns m with what an unknown server needs: any OpenAI-compatible one may be llama.cpp or Ollama.
func (e *Endpoint) Guard(m model.Model) model.Model {
	if e.cfg.Type != revision.OpenAI || e.Official() {
		return m
	}
	return model.KeepToolsCallable(m, false)
}

// Official reports whether OpenAI's own service or Azure's answers, and not an imitator.
func (e *Endpoint) Official() bool {
	return e.cfg.Type == revision.AzureOpenAI || e.base == openAIAddress
}

// Chat posts a chat completion request and returns the body of the answer.
func (e *Endpoint) Chat(ctx context.Context, callerToken string, body wire.Body) (io.ReadCloser, error) {
	return e.post(ctx, callerToken, body, func(client *openai.Client) error {
		_, err := client.CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
		return err
	})
}

// Respond posts a request to the Responses API and returns the body of the answer.
func (e *Endpoint) Respond(ctx context.Context, callerToken string, body wire.Body) (io.ReadCloser, error) {
	return e.post(ctx, callerToken, body, func(client *openai.Client) error {
		_, err := client.CreateResponseStream(ctx, openai.CreateResponseRequest{})
		return err
	})
}

// Embed asks for embeddings.
func (e *Endpoint) Embed(ctx context.Context, callerToken string, request openai.EmbeddingRequest) (openai.EmbeddingResponse, error) {
	client, err := e.clientFor(ctx, callerToken, &exchange{Endpoint: e})
	if err != nil {
		return openai.EmbeddingResponse{}, err
	}
	return client.CreateEmbeddings(ctx, request)
}

// post has go-openai make the request, but with a body that is already encoded, and takes the answer unread.
// The library's own types would encode the whole history each time, and lose a zero temperature, an empty
// result and the difference between a finished stream and a cut one.
func (e *Endpoint) post(ctx context.Context, callerToken string, body wire.Body, send func(*openai.Client) error) (io.ReadCloser, error) {
	x := &exchange{Endpoint: e, body: body}
	client, err := e.clientFor(ctx, callerToken, x)
	if err == nil {
		err = send(client)
	}
	return x.answer, err
}

func (e *Endpoint) clientFor(ctx context.Context, callerToken string, x *exchange) (*openai.Client, error) {
	key, err := model.Key(e.cfg, callerToken)
	if err != nil {
		return nil, err
	}
	signsIn := e.signIn != nil && key == ""
	if signsIn {
		if key, err = e.signIn(ctx); err != nil {
			return nil, err
		}
	}
	config := openai.DefaultConfig(key)
	config.BaseURL, config.OrgID, config.APIVersion, config.HTTPClient = e.base, e.cfg.Organization, e.version, x
	switch {
	case e.version != "":
		config.APIType = openai.APITypeAzure
		if signsIn {
			config.APIType = openai.APITypeAzureAD
		}
		config.AzureModelMapperFunc = func(string) string { return url.PathEscape(e.Model) }
	case e.azure && !signsIn:
		x.azureKey = key
	}
	return openai.NewClientWithConfig(config), nil
}

// An exchange is go-openai's HTTP client for one request.
type exchange struct {
	*Endpoint
	body     wire.Body
	azureKey string // for the /openai/v1 routes, which go-openai takes for OpenAI's
	answer   io.ReadCloser
}

func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	wire.AddQuery(request.URL, x.query)
	if x.azureKey != "" {
		request.Header.Del("Authorization")
		request.Header.Set(openai.AzureAPIKeyHeader, x.azureKey)
	}
	if x.body != nil {
		x.body.Attach(request)
		request.Header.Set("Accept", "application/json") // as OpenAI's own SDKs do, also for a stream
	}
	response, err := x.client.Do(request)
	if err == nil {
		x.answer = response.Body
	}
	return response, err
}
