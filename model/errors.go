package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/httpx"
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
// errors.Is tells its class, such as ErrContextOverflow. It has at most one.
type ProviderError struct {
	// Address is the URL that answered, without credentials or query. It is empty for an error inside a reply.
	Address string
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
	case containsAny(names, "invalid_", "content_filter", "_policy", "image_", "_image", "data_residency"):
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

// Is reports whether the failure is of a class, such as ErrContextOverflow.
func (e *ProviderError) Is(class error) bool { return e.class() == class }

func (e *ProviderError) class() error {
	invalid := e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
	switch {
	case e.outOfCredit():
		return ErrQuota
	case e.overflow():
		return ErrContextOverflow
	case e.refusesTools():
		return ErrNoToolSupport
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden,
		invalid && e.says("api key", "api_key", "api-key", "authentication", "authorization header", "security token"),
		invalid && e.says("no connected db"): // LiteLLM without a database, to any key but its master key
		return ErrUnauthorized
	case e.Status == http.StatusNotFound,
		invalid && e.says("invalid model", "invalid_model", "unknown model", "unknown_model", "model_not_found", "model not found",
			"model identifier", "not a valid model"):
		return ErrNotFound
	case invalid && !e.misconfigured():
		return ErrRejected
	}
	return nil
}

// AddressOf returns the URL whose request failed with err, without credentials or query, or "" if err does not tell.
func AddressOf(err error) string {
	if failure, ok := errors.AsType[*ProviderError](err); ok {
		return failure.Address
	}
	if lost, ok := errors.AsType[*ConnectionError](err); ok {
		return lost.Address
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return httpx.RedactURL(failure.URL)
	}
	return ""
}

func (e *ProviderError) says(phrases ...string) bool {
	return containsAny(strings.ToLower(e.Code+" "+e.Message), phrases...)
}

func (e *ProviderError) overflow() bool {
	if e.Status == http.StatusRequestEntityTooLarge { // a limit in bytes, often a proxy's
		return true
	}
	if e.says("request too large") && e.says("must be reduced") { // OpenAI's 429 for more than a minute's allowance at once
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

func (e *ProviderError) refusesTools() bool {
	return e.says(
		"does not support tools",          // Ollama
		"--enable-auto-tool-choice",       // vLLM
		"requires --jinja",                // llama.cpp
		"support tool use",                // Bedrock, OpenRouter
		"function calling is not enabled", // Gemini
	)
}

// misconfigured finds faults of a setting, which some providers report as a 400.
func (e *ProviderError) misconfigured() bool {
	return e.says(
		"model is required", "inference profile", "api version", "api-version",
		"unsupported_parameter", "unsupported_value", "unsupportedparams", "unrecognized request argument",
		"does not support thinking", "location is not supported",
	)
}

func (e *ProviderError) outOfCredit() bool {
	return e.Status == http.StatusPaymentRequired ||
		e.says("insufficient_quota", "credit balance", "budget_exceeded", "budget has been exceeded", "api usage limits", "billing_hard_limit")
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
	return e.class() == nil
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
