// Package gemini speaks Google's generateContent and embedding APIs through Google's SDK, on the Gemini API and
// on Vertex AI. Its models make no retries: see providers.New.
package gemini

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"

	"google.golang.org/genai"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

type client struct {
	*service
	settings genai.GenerateContentConfig
	// early is set before Gemini 3, which was the first to check signatures, to take files inside a result,
	// and to keep to an output schema while it has tools.
	early bool
}

// New returns a model of type gemini or gemini_vertex_ai. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	s, err := locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	name := path.Base(cfg.Model)
	c := &client{service: s, early: strings.HasPrefix(name, "gemini-1.") || strings.HasPrefix(name, "gemini-2."), settings: genai.GenerateContentConfig{
		MaxOutputTokens: blocks.Int32(cmp.Or(cfg.MaxOutputTokens, cfg.MaxTokens)),
		Temperature:     blocks.Float32(cfg.Temperature), TopP: blocks.Float32(cfg.TopP), TopK: blocks.Float32(cfg.TopK),
	}}
	return &blocks.Model[wire.JSON]{Dialect: c.dialect(), Name: cfg.Model, Schema: c.schema, Exchange: c.exchange}, nil
}

func (c *client) schema(request *model.Request) transcript.JSON {
	if c.early && blocks.HasTools(request) {
		return nil
	}
	return request.Output
}

// exchange takes the answer before the SDK reads it. The SDK rounds the integers in a call's arguments, and drops
// an error in mid-stream.
func (c *client) exchange(ctx context.Context, request *model.Request, turns []blocks.Turn[wire.JSON], draft *blocks.Draft) error {
	send := func(r *http.Request) (*http.Response, error) {
		if err := wire.Extend(r, conversation(request.Tools, turns)); err != nil {
			return nil, err
		}
		response, err := c.endpoint.Do(r, request.CallerToken)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if err := read(response.Body, draft); err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}
	return c.call(ctx, send, func(ctx context.Context, sdk *methods) error {
		if !request.Stream {
			_, err := sdk.generate(ctx, c.model, nil, c.config(request))
			return err
		}
		for _, err := range sdk.stream(ctx, c.model, nil, c.config(request)) {
			if err != nil {
				return err
			}
		}
		return nil
	})
}
