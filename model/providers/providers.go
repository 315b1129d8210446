// Package providers makes the model that a config names, whichever provider serves it.
package providers

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/adapt"
	"github.com/bridle/bridle/model/internal/markup"
	"github.com/bridle/bridle/model/ollama"
	"github.com/bridle/bridle/model/openai"
	"github.com/bridle/bridle/model/responses"
	"github.com/bridle/bridle/runtime/revision"
)

// New returns the model of a resolved config, with retries and timeouts. It does no I/O.
// The model adapts its requests to what the endpoint refuses, and takes no printed call or <think> block for an answer.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	if cfg == nil {
		return nil, errors.New("no model is configured")
	}
	once, err := adapt.New(cfg, opts, newAdapter)
	if err != nil {
		return nil, fmt.Errorf("model %s/%s: %w", cfg.Type, cfg.Model, err)
	}
	return model.WithRetries(markup.Guard(once), opts), nil
}

// Foresee returns a sentence for each setting of cfg that the model is known to refuse, and that New therefore leaves out.
func Foresee(cfg *revision.Model) []string { return adapt.Foresee(cfg) }

func newAdapter(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	switch {
	case cfg.Type == revision.Ollama:
		return ollama.New(cfg, opts)
	case !speaksOpenAI(cfg):
		return newCloud(cfg, opts)
	}
	switch cfg.APIFormat {
	case "", "chatCompletions", "openai":
		return openai.New(cfg, opts)
	case "responses":
		return responses.New(cfg, opts)
	}
	return nil, fmt.Errorf("unknown api_format %q: use chatCompletions or responses", cfg.APIFormat)
}

// NewEmbedder returns the embedding model of a resolved config, with retries and timeouts. It does no I/O.
func NewEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	if cfg == nil {
		return nil, errors.New("no embedding model is configured")
	}
	build := newCloudEmbedder
	switch {
	case cfg.Type == revision.Ollama:
		build = ollama.NewEmbedder
	case speaksOpenAI(cfg):
		build = openai.NewEmbedder
	}
	once, err := build(cfg, opts)
	if err != nil {
		return nil, fmt.Errorf("embedding model %s/%s: %w", cfg.Type, cfg.Model, err)
	}
	return model.EmbedderWithRetries(once, opts), nil
}

func speaksOpenAI(cfg *revision.Model) bool {
	switch cfg.Type {
	case revision.OpenAI, revision.AzureOpenAI, revision.Mistral:
		return true
	case revision.Foundry:
		return cfg.APIFormat != "anthropic"
	}
	return false
}
