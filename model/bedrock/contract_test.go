package bedrock_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/bedrock"
	"github.com/bridle/bridle/model/internal/blocks"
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
		History:     "messages", System: "system.0.text", NoReasoningUsage: true, CacheWrites: true,
	}
}

func TestContract(t *testing.T) { modeltest.Run(t, adapter(claude)) }

func BenchmarkGenerate(b *testing.B) { modeltest.Benchmark(b, adapter(claude)) }

func FuzzStream(f *testing.F) { blockstest.Fuzz(f, adapter(claude), bedrock.Read) }

// FuzzEvent gets past the checksums at which FuzzStream stops. A panic in the SDK's goroutine would end the process.
func FuzzEvent(f *testing.F) {
	f.Add("event", "contentBlockStart", `{"contentBlockIndex":1,"start":{"toolUse":{"toolUseId":"a","name":"b","type":"c"}}}`)
	f.Add("event", "contentBlockDelta", `{"delta":{"reasoningContent":{"redactedContent":"cmVk"}}}`)
	f.Add("event", "contentBlockDelta", `{"delta":{"citation":{"location":{"web":null},"sourceContent":[null]}}}`)
	f.Add("event", "metadata", `{"usage":{"inputTokens":1,"cacheDetails":[null]},"trace":{"guardrail":{"inputAssessment":{"a":null}}}}`)
	f.Add("exception", "modelStreamErrorException", `null`)
	f.Fuzz(func(t *testing.T, kind, name, payload string) {
		if len(kind)+len(name) > 200 {
			t.Skip("too long for a header")
		}
		m := blocks.Model[struct{}]{Exchange: func(_ context.Context, _ *model.Request, _ []blocks.Turn[struct{}], draft *blocks.Draft) error {
			return bedrock.Read(bytes.NewReader(providertest.BedrockFrame(kind, name, payload)), draft)
		}}
		if reply, err := m.Generate(t.Context(), &model.Request{}, nil); err == nil && !strings.EqualFold(name, "messageStop") {
			t.Errorf("got %+v without a stop", reply)
		}
	})
}
