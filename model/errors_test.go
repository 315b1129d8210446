package model

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestErrorClasses(t *testing.T) {
	for _, c := range []struct {
		status               int
		body, message, class string
	}{
		{400, `{"error":{"message":"Too long","code":"context_length_exceeded"}}`, "Too long", "overflow"},
		{500, `{"error":{"code":500,"message":"Context size has been exceeded."}}`, "Context size has been exceeded.", "overflow"},
		{400, `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed"}}]`, "The input token", "overflow"},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, "Provider returned error prompt is too long", "overflow"},
		{429, `{"message":"Too many input tokens, please wait"}`, "Too many", "retryable"},
		{429, `{"error":{"message":"Check your plan","code":"insufficient_quota"}}`, "Check your plan", "quota"},
		{400, `{"error":{"message":"Invalid image","code":"invalid_image"}}`, "Invalid image", "rejected"},
		{413, "<h1>Request Entity\n Too Large</h1>", "<h1>Request Entity Too Large</h1>", "overflow"},
		{400, `{"error":"This request is larger than the model's context window"}`, "This request", "overflow"},
		{422, `{"detail":[{"msg":"Extra inputs"}]}`, `{"detail"`, "rejected"},
		{400, `{"error":{"message":"API key not valid"}}`, "API key not valid", "unauthorized"},
		{400, `{"error":{"message":"No connected db.","type":"no_db_connection","code":"400"}}`, "No connected db.", "unauthorized"},
		{400, `{"error":"llama2 does not support tools"}`, "llama2 does not", "no tools"},
		{400, `{"error":{"message":"You have reached your specified API usage limits."}}`, "You have", "quota"},
		{429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 30000, Requested 40000. The input or output tokens must be reduced"}}`, "Request", "overflow"},
		{404, "404 page not found", "404", "not found"},
		{400, `{"error":{"message":"No","code":"unsupported_value"}}`, "No", "final"},
		{0, `{"status":"failed","error":{"code":"cyber_policy","message":"Flagged"}}`, "Flagged", "rejected"},
		{502, "", "", "retryable"},
		{0, `{"error":{"type":"overloaded_error","message":"Overloaded"}}`, "Overloaded", "retryable"},
		{0, `{"error":{"type":"invalid_request_error","message":"No"}}`, "No", "rejected"},
	} {
		err, class := ParseError(c.status, []byte(c.body)), ""
		for name, is := range map[string]bool{
			"overflow": errors.Is(err, ErrContextOverflow), "rejected": errors.Is(err, ErrRejected), "retryable": retryable(err),
			"quota": errors.Is(err, ErrQuota), "unauthorized": errors.Is(err, ErrUnauthorized), "not found": errors.Is(err, ErrNotFound),
			"no tools": errors.Is(err, ErrNoToolSupport),
		} {
			if is {
				class += name
			}
		}
		if class != strings.TrimSuffix(c.class, "final") || !strings.HasPrefix(err.Message, c.message) {
			t.Errorf("%d %s: got class %q and message %q", c.status, c.body, class, err.Message)
		}
	}
}

func TestErrorDetails(t *testing.T) {
	if err := ParseError(429, []byte(`{"error":{"details":[{},{"retryDelay":"13s"}]}}`)); err.RetryAfter != 13*time.Second {
		t.Errorf("got %+v", err)
	}
	if err := ParseError(500, []byte(strings.Repeat("é", 50_000))); len(err.Error()) > 2100 {
		t.Errorf("the message has %d bytes", len(err.Error()))
	}
}
