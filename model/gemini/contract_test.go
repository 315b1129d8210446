package gemini_test

import (
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/gemini"
	"github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

func adapter(provider revision.Provider, name string) modeltest.Adapter {
	return modeltest.Adapter{
		Config: func(url string) *revision.Model {
			return &revision.Model{Type: provider, Model: name, BaseURL: url, Project: "p", Location: "europe-west4"}
		},
		New: gemini.New, Render: providertest.Gemini,
		Overflow:    refusal("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."),
		StreamError: []byte(`data: {"error":{"code":503,"message":"The model is overloaded.","status":"UNAVAILABLE"}}` + "\r\n\r\n"),
		History:     "contents", System: "systemInstruction.parts.0.text",
	}
}

func TestContract(t *testing.T) {
	t.Run("Gemini API", func(t *testing.T) { modeltest.Run(t, adapter(revision.Gemini, "gemini-3-pro")) })
	t.Run("Vertex AI", func(t *testing.T) { modeltest.Run(t, adapter(revision.GeminiVertex, "gemini-2.5-flash")) })
}

func BenchmarkGenerate(b *testing.B) {
	modeltest.Benchmark(b, adapter(revision.Gemini, "gemini-3-pro"))
}

func FuzzStream(f *testing.F) {
	blockstest.Fuzz(f, adapter(revision.Gemini, "gemini-3-pro"), gemini.Read)
}

func refusal(message string) modeltest.Response {
	return modeltest.JSON(http.StatusBadRequest, `{"error":{"code":400,"status":"INVALID_ARGUMENT","message":`+modeltest.Quote(message)+"}}")
}
