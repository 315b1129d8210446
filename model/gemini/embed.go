package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/runtime/revision"
)

// NewEmbedder returns an embedder of type gemini or gemini_vertex_ai. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	s, err := locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	e := &embedder{service: s, name: s.model, batch: 100}
	if s.vertex {
		// The SDK chooses the method by the model's short name, and Vertex AI takes one text for Gemini's models.
		e.name, e.batch = strings.TrimPrefix(s.model, "projects/"+cfg.Project+"/locations/"+cfg.Location+"/publishers/google/models/"), 1
	}
	return e, nil
}

type embedder struct {
	*service
	name  string
	batch int // the most texts in a request
}

func (e *embedder) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	var config genai.EmbedContentConfig
	if dimensions > 0 {
		config.OutputDimensionality = new(blocks.Int32(dimensions))
	}
	var vectors [][]float32
	send := func(r *http.Request) (*http.Response, error) { return e.endpoint.Do(r, callerToken) }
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
	return sdk.embed(ctx, e.name, contents, &config)
}
