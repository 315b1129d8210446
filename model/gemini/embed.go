package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// NewEmbedder returns an embedder of type gemini or gemini_vertex_ai. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	s, err := locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	// Without a key the SDK would take one from the environment. The endpoint adds the real credentials.
	e := &embedder{endpoint: s.endpoint, model: s.resource, batch: 100, config: genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: "none"}}
	e.config.HTTPOptions = genai.HTTPOptions{BaseURL: s.endpoint.Base(), APIVersion: s.version}
	if s.vertex {
		e.batch = 1 // all that it takes for Gemini's models
		e.config.Backend, e.config.Project, e.config.Location = genai.BackendVertexAI, cfg.Project, cfg.Location
	}
	return e, nil
}

type embedder struct {
	endpoint *wire.Endpoint
	config   genai.ClientConfig
	model    string
	batch    int // the most texts in a request
}

func (e *embedder) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	var config genai.EmbedContentConfig
	if dimensions > 0 {
		config.OutputDimensionality = new(blocks.Int32(dimensions))
	}
	sdk, err := e.client(ctx, callerToken)
	if err != nil {
		return nil, err
	}
	var vectors [][]float32
	for batch := range slices.Chunk(texts, e.batch) {
		var contents []*genai.Content
		for _, text := range batch {
			contents = append(contents, genai.NewContentFromText(text, genai.RoleUser))
		}
		answer, err := e.ask(ctx, sdk, contents, config)
		if err != nil {
			return nil, httpx.Cause(err) // as the endpoint returned it
		}
		for _, embedding := range answer.Embeddings {
			if embedding == nil || len(embedding.Values) == 0 {
				return nil, errors.New("the answer holds an empty embedding")
			}
			vectors = append(vectors, embedding.Values)
		}
	}
	return vectors, nil
}

// client returns the SDK for one caller, with its requests going through the endpoint. It does no I/O.
func (e *embedder) client(ctx context.Context, callerToken string) (*genai.Client, error) {
	config := e.config
	config.HTTPClient = &http.Client{Transport: wire.Doer(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.Header.Del(keyHeader)
		response, err := e.endpoint.Do(request, callerToken)
		if err == nil {
			_, err = wire.Whole(response) // the SDK would put all of a cut answer or a web page in its error
		}
		if err != nil {
			return nil, err
		}
		return response, nil
	})}
	return genai.NewClient(ctx, &config)
}

func (e *embedder) ask(ctx context.Context, sdk *genai.Client, contents []*genai.Content, config genai.EmbedContentConfig) (_ *genai.EmbedContentResponse, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the SDK asserts the types of an answer's members without checking
			err = fmt.Errorf("the answer is not in the provider's format: %v", cause)
		}
	}()
	return sdk.Models.EmbedContent(ctx, e.model, contents, &config)
}
