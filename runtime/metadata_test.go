package runtime_test

import (
	"fmt"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestSpansHaveNoCredentialOfAMessagesMetadata(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("made-up", "{}")))
	spans := tracetest.NewSpanRecorder()
	w.opts.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	_, err := runtime.Collect(w.session().Turn(t.Context(), w.revision(), runtime.Input{Parts: transcript.Text("hi"), Metadata: map[string]string{
		"access_token": "hunter2", "callback": "https://ann:hunter2@hooks.test/", "grant": "a/hunter2hunter2hunter2hunter2",
		"channel": "ops", "long": strings.Repeat("x", 1000),
	}}))
	rig.Must(t, err)
	var recorded string
	for _, span := range spans.Ended() {
		for _, kv := range span.Attributes() {
			recorded += fmt.Sprintf("%s=%s\n", kv.Key, kv.Value.AsString())
		}
	}
	contains(t, recorded, "a2a.message.metadata.channel=ops\n", "metadata.access_token=[redacted]", "metadata.long="+strings.Repeat("x", 256)+"\n")
	equal(t, strings.Contains(recorded, "hunter2"), false)
}
