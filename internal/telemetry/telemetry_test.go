package telemetry_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

// setenv leaves only these of OpenTelemetry's variables. It takes NAME=VALUE pairs, where a leading "_" stands for
// OTEL_EXPORTER_OTLP_.
func setenv(t *testing.T, pairs ...string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.Contains(name, "OTEL_") || name == "BRIDLE_FLUSH_TIMEOUT" {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if name[0] == '_' {
			name = "OTEL_EXPORTER_OTLP" + name
		}
		t.Setenv(name, value)
	}
}

func start(t *testing.T, opts telemetry.Options, pairs ...string) *telemetry.Telemetry {
	t.Helper()
	setenv(t, pairs...)
	opts.ProcessEnv = os.LookupEnv
	tel, err := telemetry.New(os.LookupEnv, &opts)
	rig.Must(t, err)
	t.Cleanup(func() { tel.Shutdown(context.Background()) })
	return tel
}

// turn makes a span, counts itself and flushes, with a context that has ended as a canceled turn's has.
func turn(t *testing.T, tel *telemetry.Telemetry) {
	ctx, cancel := context.WithCancel(t.Context())
	_, span := tel.TracerProvider.Tracer("test").Start(ctx, "invocation")
	turns, err := tel.MeterProvider.Meter("test").Int64Counter("turns")
	rig.Must(t, err)
	turns.Add(ctx, 1)
	span.End()
	cancel()
	tel.Flush(ctx)
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestOffCostsNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, pairs := range [][]string{
		nil,
		{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=otlp", "_ENDPOINT=http://127.0.0.1:1"},
		{"OTEL_TRACES_EXPORTER=none", "OTEL_METRICS_EXPORTER=none", "_ENDPOINT=http://127.0.0.1:1"},
		{"OTEL_TRACING_ENABLED=false", "_ENDPOINT=http://127.0.0.1:1"},
	} {
		tel := start(t, telemetry.Options{}, pairs...)
		if tel.TracerProvider != nil || tel.MeterProvider != nil || testing.AllocsPerRun(3, func() { tel.Flush(t.Context()) }) > 0 {
			t.Errorf("%q turned something on", pairs)
		}
	}
}

func TestCaptureIsOptIn(t *testing.T) {
	for value, want := range map[string]bool{"": false, "false": false, "NO_CONTENT": false, "EVENT_ONLY": false, "SPAN_ONLY": true} {
		tel := start(t, telemetry.Options{}, "_TRACES_ENDPOINT=http://127.0.0.1:1", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="+value,
			"KAGENT_OTEL_MAX_CAPTURE_BYTES=4096")
		if tel.CaptureContent != want || tel.MaxCaptureBytes != 4096 || tel.TracerProvider == nil || tel.MeterProvider != nil {
			t.Errorf("%q gave %+v", value, tel)
		}
	}
}

func TestBadSettingsOfOurOwnAreNamed(t *testing.T) {
	for _, pair := range []string{"BRIDLE_FLUSH_TIMEOUT=2", "KAGENT_OTEL_MAX_CAPTURE_BYTES=0", "KAGENT_OTEL_MAX_CAPTURE_BYTES=65537"} {
		setenv(t, pair, "_ENDPOINT=http://127.0.0.1:1")
		_, err := telemetry.New(os.LookupEnv, &telemetry.Options{ProcessEnv: os.LookupEnv})
		if name, _, _ := strings.Cut(pair, "="); !strings.Contains(fmt.Sprint(err), name) {
			t.Errorf("%s: %v", pair, err)
		}
	}
}

func TestBadSettingsWarnWithoutTheirValue(t *testing.T) {
	for pair, want := range map[string]string{
		"OTEL_TRACES_EXPORTER=otlp,zipkin": "zipkin", "_PROTOCOL=http/json": "http/protobuf is used", "_PROTOCOL=udp": "grpc is used",
		"_TIMEOUT=5s": "duration", "_HEADERS=Bearer hunter2": "headers", "_HEADERS=key=hunter2%zz": "header",
		"_METRICS_ENDPOINT=http://me:hunter2@%zz": "url", "_METRICS_TEMPORALITY_PREFERENCE=often": "TEMPORALITY",
		"OTEL_RESOURCE_ATTRIBUTES=hunter2": "OTEL_RESOURCE_ATTRIBUTES", "_CERTIFICATE=hunter2": "cert",
	} {
		var out bytes.Buffer
		tel := start(t, telemetry.Options{Logger: slog.New(slog.NewTextHandler(&out, nil))}, "_ENDPOINT=http://127.0.0.1:1", pair)
		if tel.TracerProvider == nil || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter2") {
			t.Errorf("%s: logged %q", pair, &out)
		}
	}
}

func TestVariablesOutrankTheConfig(t *testing.T) {
	requests, closed := make(chan string, 2), make(chan struct{}, 2)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprint(r.URL.Path, " ", r.Header.Get("Authorization"))
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	server.Start()
	defer server.Close()
	export := &revision.OTLP{Endpoint: server.URL + "/config", Protocol: "http/protobuf"}
	opts := telemetry.Options{Snapshotted: true, FlushTimeout: time.Minute, Config: &revision.Telemetry{Traces: export, Metrics: export}}
	for want, pairs := range map[string][]string{
		"/config ,/config ": nil,
		"/base/v1/traces Bearer k,/own Bearer k": {
			"_ENDPOINT=" + server.URL + "/base/", "_METRICS_ENDPOINT=" + server.URL + "/own", "_HEADERS=authorization=Bearer%20k",
		},
	} {
		turn(t, start(t, opts, pairs...))
		if got := strings.Join(slices.Sorted(slices.Values([]string{<-requests, <-requests})), ","); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		for range 2 {
			select {
			case <-closed:
			case <-time.After(20 * time.Second):
				t.Fatal("a connection outlived the flush")
			}
		}
	}
}

// logTo returns options with a logger, and the lines that it writes.
func logTo(t *testing.T) (telemetry.Options, *bufio.Scanner) {
	r, w, err := os.Pipe()
	rig.Must(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	_ = r.SetReadDeadline(time.Now().Add(time.Minute)) // Windows has no deadlines on pipes.
	logger, err := telemetry.NewLogger(w, "", "")
	rig.Must(t, err)
	return telemetry.Options{Snapshotted: true, Logger: logger}, bufio.NewScanner(r)
}

func TestADeadCollectorIsOnlyLogged(t *testing.T) {
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		refusing, silent := listen(t), listen(t)
		go func() {
			for conn, err := refusing.Accept(); err == nil; conn, err = refusing.Accept() {
				conn.Close()
			}
		}()
		for _, c := range []struct {
			collector net.Listener
			timeout   time.Duration
			want      string
		}{{refusing, time.Minute, "was not exported"}, {silent, 20 * time.Millisecond, "did not answer in time"}} {
			opts, lines := logTo(t)
			opts.FlushTimeout = c.timeout
			// The exporter's own timeout is a day, so only the flush timeout can end the turn.
			turn(t, start(t, opts, "_PROTOCOL="+protocol, "_TIMEOUT=86400000", "_ENDPOINT=http://"+c.collector.Addr().String()))
			for !strings.Contains(lines.Text(), c.want) {
				if !lines.Scan() {
					t.Fatalf("%s: %q was not logged", protocol, c.want)
				}
			}
		}
	}
}

func TestAskingForLogsIsAnswered(t *testing.T) {
	opts, lines := logTo(t)
	start(t, opts, "OTEL_LOGS_EXPORTER=otlp")
	if !lines.Scan() || !strings.Contains(lines.Text(), "logs are not exported") {
		t.Errorf("logged %q", lines.Text())
	}
}

func TestLogger(t *testing.T) {
	var out bytes.Buffer
	logger, err := telemetry.NewLogger(&out, "WARNING", "json")
	rig.Must(t, err)
	logger.Info("hidden")
	logger.Warn("shown", "task", "a\nb")
	if got := out.String(); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, `"msg":"shown","task":"a\nb"}`+"\n") {
		t.Errorf("logged %q", got)
	}
	for _, bad := range [][2]string{{"loud", ""}, {"", "xml"}} {
		if _, err := telemetry.NewLogger(io.Discard, bad[0], bad[1]); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
