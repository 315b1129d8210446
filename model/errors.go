package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/redact"
)

// Failures of the exchange itself.
var (
	// ErrCutShort means that a reply stopped before its end. It is retried.
	ErrCutShort = errors.New("the model's reply was cut short")
	// ErrTimeout means that the provider was silent or slow for too long. It is retried once.
	ErrTimeout = errors.New("the model timed out")
	// ErrReplyTooLarge means that a reply is longer than Options.MaxReplyBytes.
	ErrReplyTooLarge = errors.New("the model's reply is too large")
)

// A ProviderError is a failure that the provider reported, as an HTTP status or inside a reply.
// errors.Is tells whether it is an ErrContextOverflow or an ErrRejected. It is never both.
type ProviderError struct {
	// Status is the HTTP status. For an error inside a reply it is the equivalent status, or zero if unknown.
	Status int
	// Code is the provider's name for the failure, such as "rate_limit_exceeded", or empty.
	Code    string
	Message string
	// RetryAfter is how long the provider asks callers to wait, or zero.
	RetryAfter time.Duration
}

const maxErrorMessage = 2000

// ParseError reads an error body in any provider's shape. Status is zero for an error inside a reply.
func ParseError(status int, body []byte) *ProviderError {
	root := gjson.ParseBytes(body)
	if root.IsArray() {
		root = root.Get("0")
	}
	first := func(kind gjson.Type, paths ...string) gjson.Result {
		for _, path := range paths {
			if found := root.Get(path); found.Type == kind && found.String() != "" {
				return found
			}
		}
		return gjson.Result{}
	}
	message := cmp.Or(first(gjson.String, "error.message", "error", "message", "Message", "detail").Str, string(body))
	// A router such as OpenRouter says only "Provider returned error", and attaches the cause.
	message = strings.Join(strings.Fields(message+" "+root.Get("error.metadata.raw").Str), " ")
	if len(message) > maxErrorMessage {
		message = message[:maxErrorMessage] + "…"
	}
	failure := &ProviderError{
		Status:  status,
		Code:    first(gjson.String, "error.code", "error.type", "error.status", "code", "type").Str,
		Message: strings.ToValidUTF8(message, ""),
	}
	if status == 0 {
		failure.Status = statusOf(cmp.Or(root.Get("error.code").Int(), root.Get("code").Int()), failure.Code+" "+root.Get("error.type").Str)
	}
	// Google gives the wait in the body.
	failure.RetryAfter, _ = time.ParseDuration(root.Get("error.details.#(retryDelay).retryDelay").Str)
	return failure
}

// statusOf finds the HTTP status that an error inside a reply stands for.
func statusOf(code int64, names string) int {
	switch {
	case code >= 400 && code < 600:
		return int(code)
	case containsAny(names, "rate_limit", "too_many_requests"):
		return http.StatusTooManyRequests
	case containsAny(names, "invalid_", "content_filter", "content_policy"):
		return http.StatusBadRequest
	}
	return 0
}

func (e *ProviderError) Error() string {
	if e.Status == 0 {
		return "the provider reported an error: " + cmp.Or(e.Message, e.Code)
	}
	return fmt.Sprintf("the provider answered %d: %s", e.Status, cmp.Or(e.Message, e.Code, http.StatusText(e.Status)))
}

// Redact takes credentials, and any JWT, out of the message of a server that repeats what it was sent.
// The runtime cannot, since it knows only the credentials in the config.
func (e *ProviderError) Redact(credentials ...string) {
	redactor := redact.New(credentials...)
	e.Message = redact.JWTs(redactor.Text(e.Message))
	e.Code = redactor.Text(e.Code)
}

// Is reports whether the failure is of the class ErrContextOverflow or ErrRejected.
func (e *ProviderError) Is(class error) bool {
	return class == ErrContextOverflow && e.overflow() || class == ErrRejected && e.rejected()
}

func (e *ProviderError) says(phrases ...string) bool {
	return containsAny(strings.ToLower(e.Code+" "+e.Message), phrases...)
}

func (e *ProviderError) overflow() bool {
	if e.Status == http.StatusRequestEntityTooLarge { // a limit in bytes, often a proxy's
		return true
	}
	// Throttling is worded much the same: Bedrock's is "Too many tokens, please wait".
	return e.Status != http.StatusTooManyRequests && e.says(
		"context_length_exceeded", "context length", "context window", // OpenAI, Azure, vLLM, SGLang, Mistral, Ollama
		"input tokens exceed the configured limit",                                                     // OpenAI
		"maximum model length",                                                                         // vLLM
		"'max_tokens' or 'max_completion_tokens' is too large", "max_tokens must be at least 1, got -", // vLLM
		"exceed_context_size", "exceeds the available context size", "context size has been exceeded", // llama.cpp
		"prompt too long",                            // Ollama
		"contextwindowexceeded",                      // LiteLLM
		"prompt is too long", "exceed context limit", // Anthropic
		"exceeds the maximum number of tokens", "input token count is", // Gemini, Vertex
		"input is too long", "too many input tokens", "too many total text bytes", // Bedrock
		"maximum prompt length", "reduce the length of the messages", // xAI, Groq
	)
}

func (e *ProviderError) rejected() bool {
	switch e.Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return !e.overflow() && !e.outOfCredit() && !e.misconfigured()
	}
	return false
}

// misconfigured finds faults of the key, the model's name or a setting, which some providers report as a 400.
func (e *ProviderError) misconfigured() bool {
	return e.says(
		"api key", "api_key", "api-key", "authentication", "authorization header", "security token",
		"invalid model", "invalid_model", "unknown model", "unknown_model", "model_not_found", "model not found",
		"model identifier", "not a valid model", "model is required", "inference profile", "api version", "api-version",
		"unsupported_parameter", "unsupported_value", "unsupportedparams", "unrecognized request argument",
		"does not support tools", "does not support thinking", "--enable-auto-tool-choice", "--jinja",
		"location is not supported",
	)
}

func (e *ProviderError) outOfCredit() bool {
	return e.says("insufficient_quota", "credit balance", "budget_exceeded", "budget has been exceeded")
}

// retryable reports whether the same request could succeed later.
func (e *ProviderError) retryable() bool {
	switch e.Status {
	case 0, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
	default:
		if e.Status < 500 || e.Status == http.StatusNotImplemented {
			return false
		}
	}
	return !e.overflow() && !e.outOfCredit()
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
