// Package gemini speaks Google's generateContent and embedding APIs, on the Gemini API and
// on Vertex AI. Its models make no retries: see providers.New.
package gemini

import (
	"cmp"
	"context"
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
	settings genai.GenerationConfig
	system   wire.Latest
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
	c := &client{service: s, early: strings.HasPrefix(name, "gemini-1.") || strings.HasPrefix(name, "gemini-2."), settings: genai.GenerationConfig{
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

// exchange does without the SDK's call, which rounds the integers in a call's arguments, drops an error in
// mid-stream, and encodes the whole history each time. A test holds the request to the SDK's.
func (c *client) exchange(ctx context.Context, request *model.Request, turns []blocks.Turn[wire.JSON], draft *blocks.Draft) error {
	method := ":generateContent"
	if request.Stream {
		method = ":streamGenerateContent?alt=sse"
	}
	answer, err := c.endpoint.Post(ctx, request.CallerToken, c.path+method, c.body(request, turns))
	if err != nil {
		return err
	}
	defer answer.Close()
	return read(answer, draft)
}
