// Package sap speaks version 2 of SAP AI Core's orchestration API, which wraps OpenAI's chat format and embeddings.
// Its models make no retries: see providers.New.
package sap

import (
	"context"
	"net/http"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

type settings struct {
	Name   string `json:"name"`
	Params params `json:"params,omitzero"`
}

type params struct {
	MaxTokens   int      `json:"max_tokens,omitzero"`
	Temperature *float64 `json:"temperature,omitzero"`
	TopP        *float64 `json:"top_p,omitzero"`
}

type client struct {
	account *account
	codec   *chat.Codec
	format  string
	model   wire.JSON // left open
}

// New returns a model of type sap_ai_core. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	account, err := newAccount(cfg, opts)
	if err != nil {
		return nil, err
	}
	c := &client{account: account, codec: chat.NewCodec(cfg), format: "sap/" + cfg.Model}
	c.model, err = wire.Open(settings{cfg.Model, params{cfg.MaxTokens, cfg.Temperature, cfg.TopP}})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *client) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	body := c.body(request)
	var response *http.Response
	err := c.account.use(ctx, request.CallerToken, func(to *deployment) (err error) {
		response, err = to.Send(ctx, request.CallerToken, "/v2/completion", body) //nolint:bodyclose // Below.
		return err
	})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return c.read(response.Body, stream)
}
