package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"google.golang.org/genai"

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
	e := &embedder{service: s, batch: 100}
	if s.vertex {
		e.batch = 1 // all that it takes for Gemini's models
	}
	return e, nil
}

type embedder struct {
	*service
	batch int // the most texts in a request
}

func (e *embedder) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	var config genai.EmbedContentConfig
	if dimensions > 0 {
		config.OutputDimensionality = new(blocks.Int32(dimensions))
	}
	var vectors [][]float32
	send := func(r *http.Request) (*http.Response, error) {
		response, err := e.endpoint.Do(r, callerToken)
		if err == nil {
			_, err = wire.Whole(response) // the SDK would put all of a cut answer or a web page in its error
		}
		if err != nil {
			return nil, err
		}
		return response, nil
	}
	err := e.call(ctx, send, func(ctx context.Context, sdk *methods) error {
		for batch := range slices.Chunk(texts, e.batch) {
			var contents []*genai.Content
			for _, text := range batch {
				contents = append(contents, genai.NewContentFromText(text, genai.RoleUser))
			}
			answer, err := e.ask(ctx, sdk, contents, config)
			if err != nil {
				return err
			}
			for _, embedding := range answer.Embeddings {
				if embedding == nil || len(embedding.Values) == 0 {
					return errors.New("the answer holds an empty embedding")
				}
				vectors = append(vectors, embedding.Values)
			}
		}
		return nil
	})
	return vectors, err
}

func (e *embedder) ask(ctx context.Context, sdk *methods, contents []*genai.Content, config genai.EmbedContentConfig) (_ *genai.EmbedContentResponse, err error) {
	defer func() {
		if cause := recover(); cause != nil { // the SDK asserts the types of an answer's members without checking
			err = fmt.Errorf("the answer is not in the provider's format: %v", cause)
		}
	}()
	return sdk.embed(ctx, e.model, contents, &config)
}
