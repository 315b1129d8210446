package bedrock

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// maxCohereTexts is the most texts that Cohere's models embed in one request.
const maxCohereTexts = 96

// NewEmbedder returns an embedder of type bedrock: Cohere's if the model's id says so, or else Titan's. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	s, err := locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	if strings.Contains(cfg.Model, "cohere.") {
		return &cohere{s}, nil
	}
	return &titan{s, strings.Contains(cfg.Model, "titan-embed-text-v2")}, nil
}

// invoke sends a request in the model's own format.
func (s *service) invoke(ctx context.Context, callerToken string, request, answer any) error {
	signIn, err := s.account.signIn(ctx, callerToken)
	if err != nil {
		return err
	}
	input := &bedrockruntime.InvokeModelInput{ModelId: &s.account.cfg.Model, ContentType: new("application/json"), Body: wire.Marshal(request)}
	output, err := s.sdk.InvokeModel(ctx, input, signIn)
	if err != nil {
		return failure(err)
	}
	return wire.Decode(output.Body, answer)
}

type titan struct {
	*service
	resizable bool
}

func (e *titan) Embed(ctx context.Context, texts []string, dimensions int, callerToken string) ([][]float32, error) {
	request := struct {
		Text       string `json:"inputText"`
		Dimensions int    `json:"dimensions,omitzero"`
	}{}
	if e.resizable && (dimensions == 256 || dimensions == 512 || dimensions == 1024) { // any other is refused
		request.Dimensions = dimensions
	}
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		var answer struct {
			Embedding []float32 `json:"embedding"`
		}
		request.Text = text
		if err := e.invoke(ctx, callerToken, request, &answer); err != nil {
			return nil, err
		}
		vectors[i] = answer.Embedding
		if len(vectors[i]) == 0 {
			return nil, fmt.Errorf("the answer for text %d holds no embedding; the model must be a Titan or Cohere embedding model", i)
		}
	}
	return vectors, nil
}

type cohere struct{ *service }

// Embed treats queries as documents too, since an Embedder is not told which it has.
func (e *cohere) Embed(ctx context.Context, texts []string, _ int, callerToken string) ([][]float32, error) {
	var vectors [][]float32
	for batch := range slices.Chunk(texts, maxCohereTexts) {
		var answer struct {
			Embeddings struct {
				Float [][]float32 `json:"float"`
			} `json:"embeddings"`
		}
		request := struct {
			Input string   `json:"input_type"`
			Types []string `json:"embedding_types"`
			Texts []string `json:"texts"`
		}{"search_document", []string{"float"}, batch}
		if err := e.invoke(ctx, callerToken, request, &answer); err != nil {
			return nil, err
		}
		vectors = append(vectors, answer.Embeddings.Float...)
	}
	return vectors, nil
}
