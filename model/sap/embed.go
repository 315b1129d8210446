package sap

import (
	"context"

	"github.com/sashabaranov/go-openai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

// NewEmbedder returns an embedder of type sap_ai_core. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	account, err := newAccount(cfg, opts)
	if err != nil {
		return nil, err
	}
	return embedder{account}, nil
}

type embedder struct{ *account }

// Embed asks for no size, since the service passes that on to models which refuse it.
func (e embedder) Embed(ctx context.Context, texts []string, _ int, callerToken string) ([][]float32, error) {
	body := wire.Body{
		[]byte(`{"config":{"modules":{"embeddings":{"model":`), wire.Marshal(settings{Name: e.cfg.Model}),
		[]byte(`}}},"input":{"text":`), wire.Marshal(texts), []byte("}}"),
	}
	var answer struct {
		Result struct {
			Data []openai.Embedding `json:"data"`
		} `json:"final_result"`
	}
	if err := e.use(ctx, callerToken, func(to *deployment) error { return to.Call(ctx, callerToken, "/v2/embeddings", body, &answer) }); err != nil {
		return nil, err
	}
	return chat.Vectors(answer.Result.Data), nil
}
