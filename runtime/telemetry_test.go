package runtime_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
)

func TestTelemetry(t *testing.T) {
	for _, capture := range []bool{false, true} {
		w := newWorld(t, byAgent(map[string]scripted.Script{
			"":       callsThenSays("worker", `{"request":"private request"}`),
			"worker": callsThenSays("echo", `{"private":"argument"}`, "made-up", "{}"),
		}), testmcp.Echo("echo"))
		w.addChild("worker").Model.Type = "bedrock"
		spans, reader, logs := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader(), &strings.Builder{}
		w.opts.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		w.opts.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
		w.opts.Logger = slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
		w.opts.CaptureContent = capture
		taskID := w.complete(w.session(), "private prompt").Started().TaskID

		names := map[trace.SpanID]string{}
		for _, span := range spans.Ended() {
			names[span.SpanContext().SpanID()] = span.Name()
		}
		var edges []string
		var attributes string
		for _, span := range spans.Ended() {
			edges = append(edges, names[span.Parent().SpanID()]+" > "+span.Name())
			set := attribute.NewSet(span.Attributes()...)
			text := set.Encoded(attribute.DefaultEncoder())
			contains(t, text, "gen_ai.task.id="+taskID, "gen_ai.conversation.id=s", "kagent.user_id=ada", "kagent.app_name=kagent__NS__helper")
			attributes += text
		}
		slices.Sort(edges)
		equal(t, strings.Join(slices.Compact(edges), "\n"), ` > invocation
execute_tool (merged) > execute_tool (unknown)
execute_tool (merged) > execute_tool echo
execute_tool worker > invoke_agent worker
invocation > invoke_agent helper
invoke_agent helper > execute_tool worker
invoke_agent helper > generate_content scripted
invoke_agent worker > execute_tool (merged)
invoke_agent worker > generate_content scripted`)
		equal(t, strings.Contains(attributes, "private"), capture)
		contains(t, logs.String(), "session=s task="+taskID+" user=", " revision=", " model=", " state=completed")
		contains(t, attributes, "gen_ai.provider.name=aws.bedrock", "gen_ai.usage.cache_creation.input_tokens=")
		lacks(t, logs.String(), "private")

		var metrics metricdata.ResourceMetrics
		equal(t, reader.Collect(t.Context(), &metrics), nil)
		contains(t, fmt.Sprint(metrics.ScopeMetrics), "bridle.turns", "bridle.turn.duration", "gen_ai.client.token.usage", "bridle.tool.errors", "bridle.commits", "bridle.cache.tokens")
	}
}

func TestCapturedValuesAreCut(t *testing.T) {
	for limit, want := range map[int]int{0: 32 << 10, 101: 101, 64 << 10: 64 << 10} {
		long := strings.Repeat("é", 40<<10)
		w := newWorld(t, scripted.New(callsThenSays("echo", `{"a":"`+long+`"}`)), testmcp.Echo("echo"))
		spans := tracetest.NewSpanRecorder()
		w.opts.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		w.opts.CaptureContent, w.opts.MaxCaptureBytes = true, limit
		w.complete(w.session(), long)
		longest := map[attribute.Key]int{}
		for _, span := range spans.Ended() {
			for _, a := range span.Attributes() {
				equal(t, utf8.ValidString(a.Value.AsString()), true)
				longest[a.Key] = max(longest[a.Key], len(a.Value.AsString()))
			}
		}
		for _, key := range []attribute.Key{"llm_request", "llm_response", "tool_call_args", "tool_response"} {
			if got := longest["gcp.vertex.agent."+key]; got != want && got != want-1 {
				t.Errorf("with a limit of %d, %s has %d bytes", limit, key, got)
			}
		}
	}
}
