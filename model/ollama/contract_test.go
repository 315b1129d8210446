package ollama_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/ollama"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

var adapter = modeltest.Adapter{
	Config: func(url string) *revision.Model {
		return &revision.Model{Type: revision.Ollama, Model: "m", BaseURL: url, Options: map[string]string{"num_ctx": "4096"}}
	},
	Middleware:  providertest.OllamaShow(`{}`),
	New:         ollama.New,
	Render:      providertest.Ollama,
	Overflow:    modeltest.JSON(http.StatusBadRequest, `{"error":"the input length exceeds the context length"}`),
	StreamError: []byte(`{"error":"the runner is overloaded"}` + "\n"),
	History:     "messages",
	System:      "messages.0.content",
	Unsigned:    true, NoPDF: true, NoUsageDetails: true,
}

func TestContract(t *testing.T) { modeltest.Run(t, adapter) }

func BenchmarkGenerate(b *testing.B) { modeltest.Benchmark(b, adapter) }

func FuzzStream(f *testing.F) {
	modeltest.Fuzz(f, adapter, func(body io.Reader) (*transcript.Reply, error) { return ollama.Read(body, nil) })
}
