package kagent

import (
	"os"
	"testing"

	"github.com/bridle/bridle/runtime/revision"
)

func TestVariablesOutrankTheConfigsTelemetry(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "")
	process := None(os.LookupEnv)
	process.Runtime.Telemetry = &revision.Telemetry{
		Traces:             &revision.OTLP{Endpoint: "http://collector.invalid", Protocol: "http/protobuf", Timeout: 1.5},
		ResourceAttributes: map[string]string{"team": "a,b"},
		Logs:               &revision.OTLP{}, MaxCaptureBytes: 4096,
	}
	env := process.TelemetryEnv()
	for name, want := range map[string]string{
		"OTEL_TRACES_EXPORTER": "otlp", "OTEL_METRICS_EXPORTER": "", "OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector.invalid", "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": "1500",
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "", "OTEL_LOGS_EXPORTER": "otlp", "KAGENT_OTEL_MAX_CAPTURE_BYTES": "4096",
	} {
		if got := env.Get(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}
