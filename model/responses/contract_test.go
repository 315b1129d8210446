package responses_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/model/responses"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func adapter(provider revision.Provider) modeltest.Adapter {
	return modeltest.Adapter{
		Config: func(url string) *revision.Model {
			return &revision.Model{Type: provider, Model: "m", APIFormat: "responses", BaseURL: url}
		},
		New:    responses.New,
		Render: providertest.Responses,
		Overflow: modeltest.JSON(http.StatusBadRequest,
			`{"error":{"message":"Your input exceeds the context window of this model.","type":"invalid_request_error","code":"context_length_exceeded"}}`),
		StreamError: providertest.ResponsesEvent("error", `"code":"server_error","message":"The server is overloaded"`),
		History:     "input",
		System:      "instructions",
	}
}

func TestContract(t *testing.T) {
	for _, provider := range []revision.Provider{revision.OpenAI, revision.AzureOpenAI} {
		t.Run(string(provider), func(t *testing.T) { modeltest.Run(t, adapter(provider)) })
	}
}

func BenchmarkGenerate(b *testing.B) { modeltest.Benchmark(b, adapter(revision.OpenAI)) }

func FuzzStream(f *testing.F) {
	modeltest.Fuzz(f, adapter(revision.OpenAI), func(body io.Reader) (*transcript.Reply, error) { return responses.Read(body) })
}
