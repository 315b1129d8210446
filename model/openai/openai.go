// Package openai speaks OpenAI's chat completions and embeddings, which Azure OpenAI, Foundry, Mistral,
// LiteLLM, vLLM, llama.cpp and many others serve too. Its models make no retries: see providers.New.
package openai

import (
	"cmp"
	"context"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/chat"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// New returns a model on chat completions. It does no I/O.
func New(cfg *revision.Model, opts *model.Options) (model.Model, error) {
	endpoint, err := chat.Locate(cfg, opts)
	if err != nil {
		return nil, err
	}
	first := settings{
		Model: endpoint.Model, Temperature: cfg.Temperature, TopP: cfg.TopP,
		FrequencyPenalty: cfg.FrequencyPenalty, PresencePenalty: cfg.PresencePenalty,
		MaxCompletionTokens: cfg.MaxCompletionTokens, N: cfg.N, Seed: cfg.Seed, ReasoningEffort: cfg.ReasoningEffort,
	}
	if cfg.MaxCompletionTokens == 0 { // OpenAI refuses the two together
		first.MaxTokens = cfg.MaxTokens
	}
	if cfg.Type == revision.Mistral { // it refuses fields that it does not know, and reports usage unasked
		first.MaxTokens, first.MaxCompletionTokens = cmp.Or(cfg.MaxCompletionTokens, cfg.MaxTokens), 0
		first.RandomSeed, first.Seed = cfg.Seed, nil
	}
	m := &chatModel{endpoint: endpoint, codec: chat.NewCodec(cfg), strict: cfg.StrictOutput, askForUsage: cfg.Type != revision.Mistral}
	m.head, err = wire.Open(first)
	if err != nil {
		return nil, err
	}
	m.limit = cmp.Or(cfg.MaxCompletionTokens, cfg.MaxTokens)
	m.codec.ShortIDs = endpoint.Official()
	m.codec.Breakpoint, err = chat.Breakpoint(cfg)
	if err != nil {
		return nil, err
	}
	return endpoint.Guard(m), nil
}

type chatModel struct {
	endpoint    *chat.Service
	codec       *chat.Codec
	strict      *bool
	head        wire.JSON
	askForUsage bool
	limit       int // of output tokens, or 0
}

type settings struct {
	Model               string   `json:"model"`
	Temperature         *float64 `json:"temperature,omitzero"`
	TopP                *float64 `json:"top_p,omitzero"`
	FrequencyPenalty    *float64 `json:"frequency_penalty,omitzero"`
	PresencePenalty     *float64 `json:"presence_penalty,omitzero"`
	MaxTokens           int      `json:"max_tokens,omitzero"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitzero"`
	N                   int      `json:"n,omitzero"`
	Seed                *int64   `json:"seed,omitzero"`
	RandomSeed          *int64   `json:"random_seed,omitzero"`
	ReasoningEffort     string   `json:"reasoning_effort,omitzero"`
}

func (m *chatModel) Generate(ctx context.Context, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	answer, err := m.endpoint.Post(ctx, request.CallerToken, "/chat/completions", m.body(request))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	reply, err := m.codec.Read(answer, nil, stream)
	if err == nil && reply.Finish == transcript.FinishLength && m.windowFilled(reply.Usage) {
		reply.Finish = transcript.FinishWindowFull
	}
	return reply, err
}

// windowFilled tells a full window from an output limit, both of which Ollama, llama.cpp and vLLM call "length".
// The server may have a limit of its own, and states neither. Both are round numbers, so the count that is round was the bound.
func (m *chatModel) windowFilled(usage transcript.Usage) bool {
	return isRound(usage.Input+usage.Output) && !isRound(usage.Output) && usage.Output > 0 && (m.limit == 0 || usage.Output < m.limit)
}

// isRound allows for the token or two by which servers miss a bound.
func isRound(tokens int) bool {
	const slack = 2
	return tokens > slack && ((tokens+slack)%256 <= 2*slack || (tokens+slack)%1000 <= 2*slack)
}

func (m *chatModel) body(request *model.Request) wire.Body {
	tail := "]}"
	switch {
	case request.Stream && m.askForUsage && !request.Quirks.NoStreamUsage:
		tail = `],"stream":true,"stream_options":{"include_usage":true}}`
	case request.Stream:
		tail = `],"stream":true}`
	}
	body := make(wire.Body, 0, len(request.Messages)+16)
	body = append(body, m.head, m.endpoint.CacheKey(request), chat.Tools(request.Tools), chat.ResponseFormat(request.Output, m.strict), []byte(`,"messages":[`))
	return append(m.codec.Messages(body, request), []byte(tail))
}
