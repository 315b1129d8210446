package main

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/bridle/bridle/runtime/revision"
)

func TestEveryLimitHasItsOwnVariable(t *testing.T) {
	s := &settings{}
	setFields := func() (set, all int) {
		for _, options := range []any{s.limits, s.models, s.tools} {
			for _, field := range reflect.ValueOf(options).Fields() {
				if field.CanInt() {
					if all++; !field.IsZero() {
						set++
					}
				}
			}
		}
		return set, all
	}
	for _, setting := range s.all() {
		if setting.parse("7") != nil {
			_ = setting.parse("7s") // what takes neither is no limit
		}
	}
	if set, all := setFields(); set != all {
		t.Errorf("variables set %d of %d limits: %+v", set, all, s)
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, setting := range new(settings).all() {
		if !strings.Contains(string(manual), "| `"+setting.variable+"`") {
			t.Errorf("docs/cli.md lacks %s", setting.variable)
		}
	}
}

func TestUnits(t *testing.T) {
	t.Setenv("BRIDLE_SESSION_TTL", "30d")
	t.Setenv("BRIDLE_MAX_REQUEST_BYTES", " 2MiB\n")
	s := &settings{}
	if err := s.readVariables(&pflag.FlagSet{}); err != nil || s.sessionTTL != 30*24*time.Hour || s.maxRequestBytes != 2<<20 {
		t.Errorf("got %v and %d, %v", s.sessionTTL, s.maxRequestBytes, err)
	}
}

func TestVariablesOutrankTheConfigsTelemetry(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "")
	env := telemetryEnv(&revision.Telemetry{
		Traces:             &revision.OTLP{Endpoint: "http://collector.invalid", Protocol: "http/protobuf", Timeout: 1.5},
		ResourceAttributes: map[string]string{"team": "a,b"},
		Logs:               &revision.OTLP{}, MaxCaptureBytes: 4096,
	})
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
