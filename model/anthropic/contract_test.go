package anthropic_test

import (
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/anthropic"
	"github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

func adapter(provider revision.Provider) modeltest.Adapter {
	return modeltest.Adapter{
		Config: func(url string) *revision.Model {
			if provider == revision.Foundry {
				return &revision.Model{Type: provider, APIFormat: "anthropic", Model: "claude", Deployment: "ours", Endpoint: url}
			}
			return &revision.Model{Type: provider, Model: "claude@1", BaseURL: url, Project: "p", Location: "global"}
		},
		New: anthropic.New, Render: providertest.Anthropic,
		Overflow:    refusal("prompt is too long: 208310 tokens > 200000 maximum"),
		StreamError: providertest.AnthropicEvents(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`).Frames[0],
		History:     "messages", System: "system.0.text", CacheWrites: true,
	}
}

func TestContract(t *testing.T) {
	for _, provider := range []revision.Provider{revision.Anthropic, revision.AnthropicVertex, revision.Foundry} {
		t.Run(string(provider), func(t *testing.T) { modeltest.Run(t, adapter(provider)) })
	}
}

func BenchmarkGenerate(b *testing.B) { modeltest.Benchmark(b, adapter(revision.Anthropic)) }

func FuzzStream(f *testing.F) { blockstest.Fuzz(f, adapter(revision.Anthropic), anthropic.Read) }

func refusal(message string) modeltest.Response {
	return modeltest.JSON(http.StatusBadRequest, `{"type":"error","error":{"type":"invalid_request_error","message":`+modeltest.Quote(message)+"}}")
}
