package providers

import (
	"fmt"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/anthropic"
	"github.com/bridle/bridle/model/bedrock"
	"github.com/bridle/bridle/model/gemini"
	"github.com/bridle/bridle/model/sap"
	"github.com/bridle/bridle/runtime/revision"
)

// newCloud returns a single-attempt model for the providers that do not speak OpenAI's or Ollama's format.
func newCloud(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	switch cfg.Type {
	case revision.Anthropic, revision.AnthropicVertex, revision.Foundry:
		return anthropic.New(cfg, opts)
	case revision.Gemini, revision.GeminiVertex:
		return gemini.New(cfg, opts)
	case revision.Bedrock:
		return bedrock.New(cfg, opts)
	case revision.SAPAICore:
		return sap.New(cfg, opts)
	}
	return nil, fmt.Errorf("unknown model type %q: use one of %v", cfg.Type, revision.Providers())
}

// newCloudEmbedder is newCloud for embeddings.
func newCloudEmbedder(cfg *revision.Model, opts *model.Options) (model.Embedder, error) {
	switch cfg.Type {
	case revision.Gemini, revision.GeminiVertex:
		return gemini.NewEmbedder(cfg, opts)
	case revision.Bedrock:
		return bedrock.NewEmbedder(cfg, opts)
	case revision.SAPAICore:
		return sap.NewEmbedder(cfg, opts)
	}
	return nil, fmt.Errorf("there are no embeddings for this model of type %q: use openai, azure_openai, foundry (api_format openai), "+
		"mistral, ollama, gemini, gemini_vertex_ai, bedrock or sap_ai_core", cfg.Type)
}
