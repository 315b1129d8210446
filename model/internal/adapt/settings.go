package adapt

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
)

// thinkingLimit is the default output limit for models whose thinking counts against it. Every Claude since 4 allows it.
const thinkingLimit = 32000

// needsRoomToThink finds Claude where the default is too low: Bedrock's 4,096, or 8,192 for a model that always thinks.
func needsRoomToThink(cfg *revision.Model) bool {
	version := modelnames.ClaudeVersion(cfg.Model)
	switch cfg.Type {
	case revision.Bedrock:
		return version.AtLeast(4, 0)
	case revision.Anthropic, revision.AnthropicVertex, revision.Foundry:
		return version.AtLeast(5, 0)
	}
	return false
}

func raiseDefaultLimit(cfg *revision.Model, _ string) bool {
	if cfg.MaxTokens != 0 || gjson.GetBytes(cfg.AdditionalFields, "max_tokens").Exists() {
		return false
	}
	// The limit must be above a budget for thinking.
	cfg.MaxTokens = thinkingLimit + int(gjson.GetBytes(cfg.AdditionalFields, "thinking.budget_tokens").Int())
	return true
}

// statedLimit finds a model's largest output in the refusals of Anthropic, OpenAI, Bedrock, Groq, DeepSeek, Qwen and Gemini.
var statedLimit = textx.Regexp(`max_tokens: \d+ > (\d+)|supports at most (\d+) completion tokens|exceeds the model limit of (\d+)|` +
	"max_\\w*tokens` must be less than or equal to `(\\d+)|" +
	`range of max_tokens (?:is|should be) \[1, (\d+)|maxoutputtokens value of \d+ but the supported range is from 1 \(inclusive\) to (\d+)`)

func lowerLimit(cfg *revision.Model, words string) bool {
	limit, err := strconv.Atoi(cmp.Or(statedLimit().FindStringSubmatch(words)[1:]...))
	if strings.Contains(words, "(exclusive)") {
		limit--
	}
	if err != nil || limit <= 0 {
		return false
	}
	cfg.MaxCompletionTokens, cfg.MaxOutputTokens = min(cfg.MaxCompletionTokens, limit), min(cfg.MaxOutputTokens, limit)
	cfg.MaxTokens = min(cmp.Or(cfg.MaxTokens, limit), limit)
	return true
}

// statedWindow finds the window in the refusals of vLLM and OpenRouter, which count the output limit against it.
var statedWindow = textx.Regexp(`maximum context length is (\d+)`)

// dropLimitBeyondWindow drops a limit that leaves no room for any request, however short the history.
func dropLimitBeyondWindow(cfg *revision.Model, words string) bool {
	window, err := strconv.Atoi(statedWindow().FindStringSubmatch(words)[1])
	if err != nil || max(cfg.MaxTokens, cfg.MaxCompletionTokens, cfg.MaxOutputTokens) < window {
		return false
	}
	cfg.MaxTokens, cfg.MaxCompletionTokens, cfg.MaxOutputTokens = 0, 0, 0
	return true
}

func dropPenalties(cfg *revision.Model, _ string) bool {
	frequency, presence := zero(&cfg.FrequencyPenalty), zero(&cfg.PresencePenalty)
	return frequency || presence
}

func respellLimit(cfg *revision.Model, _ string) bool {
	cfg.MaxCompletionTokens = cmp.Or(cfg.MaxCompletionTokens, cfg.MaxTokens)
	return zero(&cfg.MaxTokens)
}

// needsResponses leaves gateways out: one may translate the request itself, or have no such route.
func needsResponses(cfg *revision.Model) bool {
	official := cfg.Type == revision.AzureOpenAI || cfg.BaseURL == "" || strings.HasPrefix(cfg.BaseURL, "https://api.openai.com/")
	version := modelnames.GPTVersion(cfg.Model)
	reasons := version.AtLeast(5, 6) || version.AtLeast(5, 4) && cfg.ReasoningEffort != ""
	return official && reasons && cfg.ReasoningEffort != "none" && cfg.Type != revision.Foundry
}

func useResponses(cfg *revision.Model, _ string) bool {
	hasRoute := cfg.Type == revision.OpenAI || cfg.Type == revision.AzureOpenAI || cfg.Type == revision.Foundry
	if !hasRoute || cfg.APIFormat != "" && cfg.APIFormat != "chatCompletions" && cfg.APIFormat != "openai" {
		return false
	}
	cfg.APIFormat = "responses"
	return true
}

func chatWithoutReasoning(cfg *revision.Model, _ string) bool {
	cfg.APIFormat, cfg.ReasoningEffort = "", "none"
	return true
}

func refusesSampling(cfg *revision.Model) bool {
	return modelnames.ClaudeVersion(cfg.Model).AtLeast(4, 7) || isReasoningGPT(cfg)
}

// isReasoningGPT finds the GPTs that take no sampling settings. Those before 6 take them while they do not reason.
func isReasoningGPT(cfg *revision.Model) bool {
	version := modelnames.GPTVersion(cfg.Model)
	reasons := cfg.ReasoningEffort != "none" && (cfg.ReasoningEffort != "" || version.AtLeast(5, 6))
	return version.AtLeast(6, 0) || version.AtLeast(5, 0) && reasons
}

// dropAdditionalField takes a setting out of Bedrock's additional_model_request_fields.
func dropAdditionalField(cfg *revision.Model, name string) bool {
	if !gjson.GetBytes(cfg.AdditionalFields, name).Exists() {
		return false
	}
	rest, _ := sjson.Delete(string(cfg.AdditionalFields), name) // fails only for a bad path
	cfg.AdditionalFields = []byte(rest)
	return true
}

func dropThink(cfg *revision.Model, _ string) bool {
	_, set := cfg.Options["think"]
	cfg.Options = maps.Clone(cfg.Options)
	delete(cfg.Options, "think")
	return set
}

func onBedrock(families ...string) func(*revision.Model) bool {
	return func(cfg *revision.Model) bool { return cfg.Type == revision.Bedrock && anyOf(families...)(cfg.Model) }
}
