// Package bedrock speaks Amazon Bedrock's Converse API, and its Titan and Cohere embeddings, through AWS's SDK.
// Its models make no retries: see providers.New.
package bedrock

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/blocks"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
)

type client struct {
	*service
	family
	settings   bedrockruntime.ConverseInput
	cachePoint *types.CachePointBlock // nil without prompt caching
}

// New returns a model of type bedrock. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	s, err := locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	c := &client{service: s, family: familyOf(cfg.Model)}
	c.settings, err = settings(cfg)
	if err != nil {
		return nil, err
	}
	if wire.CachesOnBedrock(cfg) {
		ttl, err := wire.CacheTTL(cfg)
		if err != nil {
			return nil, err
		}
		c.cachePoint = &types.CachePointBlock{Type: types.CachePointTypeDefault, Ttl: types.CacheTTL(ttl)}
	}
	return &blocks.Model[types.ContentBlock]{Dialect: c.dialect(), Name: cfg.Model, Schema: blocks.ClosedSchema, Exchange: c.exchange}, nil
}

func settings(cfg *revision.Model) (bedrockruntime.ConverseInput, error) {
	input := bedrockruntime.ConverseInput{ModelId: &cfg.Model}
	if cfg.MaxTokens != 0 || cfg.Temperature != nil || cfg.TopP != nil {
		input.InferenceConfig = &types.InferenceConfiguration{Temperature: blocks.Float32(cfg.Temperature), TopP: blocks.Float32(cfg.TopP)}
		if cfg.MaxTokens != 0 {
			input.InferenceConfig.MaxTokens = new(blocks.Int32(cfg.MaxTokens))
		}
	}
	if fields := cfg.AdditionalFields; len(fields) > 0 && string(fields) != "null" {
		if !json.Valid(fields) {
			return input, errors.New("additional_model_request_fields is not JSON")
		}
		input.AdditionalModelRequestFields = verbatim(fields)
	}
	if g := cfg.Guardrail; g != nil {
		if g.Identifier == "" || g.Version == "" {
			return input, errors.New("a guardrail needs an identifier and a version")
		}
		input.GuardrailConfig = &types.GuardrailConfiguration{GuardrailIdentifier: &g.Identifier, GuardrailVersion: &g.Version, Trace: types.GuardrailTrace(g.Trace)}
	}
	return input, nil
}

func (c *client) exchange(ctx context.Context, request *model.Request, turns []blocks.Turn[types.ContentBlock], draft *blocks.Draft) error {
	signIn, err := c.account.signIn(ctx, request.CallerToken)
	if err != nil {
		return err
	}
	err = c.call(ctx, c.input(request, turns), request.Stream, draft, signIn)
	if other, ok := errors.AsType[otherFormError](err); ok {
		defer other.response.Body.Close()
		return c.call(ctx, &c.settings, !request.Stream, draft, signIn, other.replay)
	}
	return err
}

func (c *client) call(ctx context.Context, input *bedrockruntime.ConverseInput, stream bool, draft *blocks.Draft, options ...func(*bedrockruntime.Options)) error {
	if !stream {
		output, err := c.sdk.Converse(ctx, input, options...)
		if err != nil {
			return failure(err)
		}
		return readWhole(output, draft)
	}
	output, err := c.sdk.ConverseStream(ctx, streamed(input), options...)
	if err != nil {
		return failure(err)
	}
	return readStream(output.GetStream(), draft)
}

func streamed(input *bedrockruntime.ConverseInput) *bedrockruntime.ConverseStreamInput {
	stream := &bedrockruntime.ConverseStreamInput{
		ModelId: input.ModelId, InferenceConfig: input.InferenceConfig, AdditionalModelRequestFields: input.AdditionalModelRequestFields,
		System: input.System, Messages: input.Messages, ToolConfig: input.ToolConfig, OutputConfig: input.OutputConfig,
	}
	if g := input.GuardrailConfig; g != nil {
		stream.GuardrailConfig = &types.GuardrailStreamConfiguration{
			GuardrailIdentifier: g.GuardrailIdentifier, GuardrailVersion: g.GuardrailVersion, Trace: g.Trace,
			// In the other mode, text would be passed on before the guardrail has seen it.
			StreamProcessingMode: types.GuardrailStreamProcessingModeSync,
		}
	}
	return stream
}
