package bedrock_test

import (
	"net/http"
	"testing"

	"github.com/bridle/bridle/internal/providertest"
	"github.com/bridle/bridle/model/bedrock"
	"github.com/bridle/bridle/model/internal/blocks/blockstest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	claude     = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
	profileARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc123"
)

func adapter(name string) modeltest.Adapter {
	return modeltest.Adapter{
		Config: func(url string) *revision.Model {
			return &revision.Model{Type: revision.Bedrock, Model: name, Region: "eu-west-1", BaseURL: url}
		},
		New: bedrock.New, Render: providertest.Bedrock,
		Overflow:    modeltest.JSON(http.StatusBadRequest, `{"message":"The model returned the following errors: Input is too long for requested model."}`),
		StreamError: providertest.BedrockFrame("exception", "serviceUnavailableException", `{"message":"Overloaded"}`),
		History:     "messages", System: "system.0.text", NoReasoningUsage: true,
	}
}

func TestContract(t *testing.T) { modeltest.Run(t, adapter(claude)) }

func BenchmarkGenerate(b *testing.B) { modeltest.Benchmark(b, adapter(claude)) }

func FuzzStream(f *testing.F) { blockstest.Fuzz(f, adapter(claude), bedrock.Read) }
