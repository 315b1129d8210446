package openai

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/runtime/revision"
)

// maxInputs is the most texts that OpenAI embeds in one request.
const maxInputs = 2048

// NewEmbedder returns an embedder on the /embeddings route. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	endpoint, err := chat.Locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	e := &embedder{endpoint: endpoint}
	e.fixedSize.Store(cfg.Type == revision.Mistral)
	return e, nil
}

type embedder struct {
	endpoint *chat.Service
	// fixedSize is set once the model has refused a request for fewer dimensions, as ada-002 does.
	fixedSize atomic.Bool
}

func (e *embedder) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	var vectors [][]float32
	for batch := range slices.Chunk(texts, maxInputs) {
		request := openai.EmbeddingRequest{Model: openai.EmbeddingModel(e.endpoint.Model), Input: batch}
		if !e.fixedSize.Load() {
			request.Dimensions = dimensions
		}
		response, err := e.endpoint.Embed(ctx, callerToken, request)
		if request.Dimensions != 0 && refusesDimensions(err) {
			e.fixedSize.Store(true)
			request.Dimensions = 0
			response, err = e.endpoint.Embed(ctx, callerToken, request)
		}
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, chat.Vectors(response.Data)...)
	}
	return vectors, nil
}

func refusesDimensions(err error) bool {
	refusal, ok := errors.AsType[*model.ProviderError](err)
	return ok && refusal.Status/100 == 4 && strings.Contains(strings.ToLower(refusal.Message), "dimensions")
}
