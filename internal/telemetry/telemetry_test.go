package telemetry_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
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
)

// env takes NAME=VALUE pairs, where a leading "_" stands for OTEL_EXPORTER_OTLP_.
func env(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, strings.TrimPrefix(name, "OTEL_EXPORTER_OTLP")+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

func start(t *testing.T, opts telemetry.Options, pairs ...string) *telemetry.Telemetry {
	t.Helper()
	tel, err := telemetry.New(env(pairs...), &opts)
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

func TestBadSettingsAreNamed(t *testing.T) {
	for _, pair := range []string{
		"OTEL_TRACES_EXPORTER=zipkin", "_PROTOCOL=http/json", "_TIMEOUT=5s", "_METRICS_ENDPOINT=ftp://me:hunter2@host",
		"_HEADERS=Bearer hunter2", "OTEL_RESOURCE_ATTRIBUTES=a=%zz", "_METRICS_TEMPORALITY_PREFERENCE=often",
		"BRIDLE_FLUSH_TIMEOUT=2", "KAGENT_OTEL_MAX_CAPTURE_BYTES=0", "KAGENT_OTEL_MAX_CAPTURE_BYTES=65537",
		"_CERTIFICATE=missing.pem", "_METRICS_CERTIFICATE=logger.go", "_CLIENT_CERTIFICATE=logger.go", "_CLIENT_KEY=hunter2",
	} {
		_, err := telemetry.New(env(pair, "_ENDPOINT=http://127.0.0.1:1"), nil)
		if name, _, _ := strings.Cut(pair, "="); !strings.Contains(fmt.Sprint(err), name) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: %v", pair, err)
		}
	}
}

func TestPathsAndHeaders(t *testing.T) {
	requests := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprint(r.URL.Path, " ", r.Header.Get("Authorization"), " ", r.Close)
	}))
	defer server.Close()
	turn(t, start(t, telemetry.Options{Snapshotted: true}, "BRIDLE_FLUSH_TIMEOUT=1m", "_PROTOCOL=http/protobuf",
		"_ENDPOINT="+server.URL+"/base/", "_METRICS_ENDPOINT="+server.URL+"/own", "_HEADERS=authorization=Bearer%20k"))
	got := slices.Sorted(slices.Values([]string{<-requests, <-requests}))
	if want := []string{"/base/v1/traces Bearer k true", "/own Bearer k true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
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
