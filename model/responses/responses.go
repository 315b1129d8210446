// Package responses speaks OpenAI's Responses API, also on Azure. It keeps no state at the provider:
// each request holds the whole history. Its models make no retries: see providers.New.
package responses

import (
	"cmp"
	"context"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// New returns a model on the Responses API. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	endpoint, err := chat.Locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	head, err := wire.Open(settings{
		Model: endpoint.Model, Temperature: cfg.Temperature, TopP: cfg.TopP, Reasoning: reasoning{cfg.ReasoningEffort},
		MaxOutputTokens: cmp.Or(cfg.MaxOutputTokens, cfg.MaxCompletionTokens, cfg.MaxTokens),
	})
	if err != nil {
		return nil, err
	}
	format := "responses/" + string(cfg.Type) + "/" + endpoint.Model
	return endpoint.Guard(&responder{endpoint: endpoint, head: head, strict: cfg.StrictOutput, format: format}), nil
}

type settings struct {
	Model           string    `json:"model"`
	Store           bool      `json:"store"`
	Temperature     *float64  `json:"temperature,omitzero"`
	TopP            *float64  `json:"top_p,omitzero"`
	MaxOutputTokens int       `json:"max_output_tokens,omitzero"`
	Reasoning       reasoning `json:"reasoning,omitzero"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

type responder struct {
	endpoint *chat.Service
	head     wire.JSON
	strict   *bool
	// format names the model too, since no other can decrypt its reasoning.
	format       string
	instructions wire.Latest
}

func (r *responder) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	answer, err := r.endpoint.Post(ctx, request.CallerToken, "/responses", r.body(request))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return r.read(answer, stream)
}
