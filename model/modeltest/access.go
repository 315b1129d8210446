package modeltest

import (
	"encoding/pem"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
)

// signedIn checks that a request carries key in one header, and nowhere else.
func (t *trial) signedIn(sent Received, key string) {
	t.Helper()
	headers := fmt.Sprint(sent.Header)
	if strings.Count(headers, key+"]") != 1 || strings.Contains(sent.URL.String()+sent.Body, key) || key != testKey && strings.Contains(headers, testKey) {
		t.Errorf("want the key %s in one header: %s %s", key, sent.URL, headers)
	}
}

func accessCases() []contractCase {
	return []contractCase{
		{"the key is sent, and the caller's token is not", true, func(t *trial) {
			sent := t.sent(model.Request{CallerToken: "token-of-a-caller"})
			if !t.NoKey {
				t.signedIn(sent, testKey)
			}
			if strings.Contains(fmt.Sprint(sent), "token-of-a-caller") {
				t.Errorf("sent %v", sent)
			}
		}},
		{"an SDK takes nothing from the environment", true, func(t *trial) {
			for name := range strings.FieldsSeq("OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GOOGLE_API_KEY AWS_BEARER_TOKEN_BEDROCK") {
				t.Setenv(name, "from-the-environment")
			}
			elsewhere := Serve(t, t.fine())
			for name := range strings.FieldsSeq("ANTHROPIC_BASE_URL GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL AWS_ENDPOINT_URL") {
				t.Setenv(name, elsewhere.URL)
			}
			t.configure = func(cfg *revision.Model) {
				cfg.APIKey, cfg.AWSAccessKeyID, cfg.AWSSecretKey, cfg.IgnoreEnv = "", "ID", "secret", true
			}
			t.serve(t.fine())
			// Without a key, some adapters refuse to send anything.
			_, _ = t.try(model.Request{})
			if strings.Contains(fmt.Sprint(t.server.Requests()), "from-the-environment") || len(elsewhere.Requests()) > 0 {
				t.Errorf("sent %v, and elsewhere %v", t.server.Requests(), elsewhere.Requests())
			}
		}},
		{"passthrough sends each caller's own token", true, func(t *trial) {
			t.configure = func(cfg *revision.Model) { cfg.APIKeyPassthrough = true }
			for _, token := range []string{"token-of-one", "token-of-another"} {
				t.signedIn(t.sent(model.Request{CallerToken: token}), token)
			}
			if _, err := t.try(model.Request{}); err == nil || len(t.server.Requests()) != 2 {
				t.Errorf("without a token: got %v after %d requests", err, len(t.server.Requests()))
			}
		}},
		{"an SDK makes no span of its own, which could hold the prompt", true, func(t *trial) {
			spans := tracetest.NewSpanRecorder()
			otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
			defer otel.SetTracerProvider(noop.NewTracerProvider())
			t.sent(model.Request{})
			if len(spans.Started()) > 0 {
				t.Errorf("the span %q was started", spans.Started()[0].Name())
			}
		}},
		{"default headers are sent", true, func(t *trial) {
			t.configure = func(cfg *revision.Model) { cfg.Headers = map[string]string{"x-team": "sre"} }
			if header := t.sent(model.Request{}).Header; header.Get("X-Team") != "sre" {
				t.Errorf("sent %v", header)
			}
		}},
		{"a private CA is trusted only when it is configured", false, func(t *trial) {
			t.secure = true
			t.serve(t.fine())
			if _, err := t.try(model.Request{}); err == nil || !strings.Contains(err.Error(), "certificate") {
				t.Errorf("without the CA: got %v", err)
			}
			t.configure = func(cfg *revision.Model) {
				cfg.CACertPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: t.server.Certificate().Raw}))
				cfg.DisableSystemCAs = true
			}
			t.serve(t.fine())
			t.ask(model.Request{})
		}},
		{"nothing is dialled until a request, and connections are reused", true, func(t *trial) {
			t.serve(t.fine())
			if n := t.server.connections.Load(); n != 0 {
				t.Errorf("%d connections before any request", n)
			}
			const requests = 20
			for range requests {
				t.ask(model.Request{})
			}
			// One can be lost when a stream's end lags behind its last event.
			if n := t.server.connections.Load(); n > requests/2 {
				t.Errorf("%d connections for %d requests", n, requests)
			}
		}},
	}
}
