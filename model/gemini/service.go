package gemini

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/vertex"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

const keyHeader = "X-Goog-Api-Key"

// A service is one model on the Gemini API or on Vertex AI.
type service struct {
	model    string
	vertex   bool
	endpoint *blocks.Endpoint
	sdk      func() (*methods, error)
}

// methods is what is used of genai.Models. With a field for that, all of the SDK would be linked.
type methods struct {
	generate method[genai.GenerateContentConfig, genai.GenerateContentResponse]
	stream   func(context.Context, string, []*genai.Content, *genai.GenerateContentConfig) iter.Seq2[*genai.GenerateContentResponse, error]
	embed    method[genai.EmbedContentConfig, genai.EmbedContentResponse]
}

type method[Config, Response any] func(ctx context.Context, model string, contents []*genai.Content, config *Config) (*Response, error)

func locate(cfg *revision.Model, opts *model.Options) (_ *service, err error) {
	if cfg.Model == "" {
		return nil, errors.New("the model has no name")
	}
	// The SDK refuses the others only at a request, and sends a name with a stray % to the server's root.
	if strings.ContainsAny(cfg.Model, "%?&") || strings.Contains(cfg.Model, "..") {
		return nil, errors.New(`the name of a Gemini model cannot hold "%", "?", "&" or ".."`)
	}
	s := &service{model: cfg.Model, vertex: cfg.Type == revision.GeminiVertex}
	// Without a key the SDK would take one from the environment. The endpoint adds the real credentials.
	config := &genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: "none", HTTPClient: &http.Client{Transport: wire.Doer(relay)}}
	address, authorize := cmp.Or(cfg.BaseURL, "https://generativelanguage.googleapis.com"), blocks.KeyHeader(cfg, keyHeader)
	if s.vertex {
		if address, s.model, err = vertex.Locate(cfg, "google"); err != nil {
			return nil, err
		}
		config.Backend, config.Project, config.Location, authorize = genai.BackendVertexAI, cfg.Project, cfg.Location, vertex.NewAccount(cfg).Authorize
		// The SDK chooses how to embed by the model's short name, and makes the rest from its project and location.
		if name := strings.Split(s.model, "/"); len(name) == 8 && name[5] == "google" {
			config.Project, config.Location, s.model = name[1], name[3], name[7]
		}
	}
	if s.endpoint, err = blocks.NewEndpoint(cfg, opts, authorize, address, "/v1beta", "/v1beta1"); err != nil {
		return nil, err
	}
	config.HTTPOptions.BaseURL = s.endpoint.Base()
	s.sdk = sync.OnceValues(func() (*methods, error) {
		sdk, err := genai.NewClient(context.Background(), config)
		if err != nil {
			return nil, err
		}
		return &methods{sdk.Models.GenerateContent, sdk.Models.GenerateContentStream, sdk.Models.EmbedContent}, nil
	})
	return s, nil
}

type senderKey struct{}

// call runs use, whose HTTP requests go to send. The SDK has one HTTP client for all calls, so send travels in the context.
func (s *service) call(ctx context.Context, send wire.Doer, use func(context.Context, *methods) error) error {
	sdk, err := s.sdk()
	if err != nil {
		return err
	}
	err = use(context.WithValue(ctx, senderKey{}, send), sdk)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // as send returned it
	}
	return err
}

func relay(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del(keyHeader)
	return request.Context().Value(senderKey{}).(wire.Doer)(request) //nolint:forcetypeassert // Only call makes requests.
}
