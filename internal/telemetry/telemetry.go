// Package telemetry builds the OpenTelemetry providers and the logger from the environment.
//
// The providers are never made OpenTelemetry's globals: ADK would send its own spans through them,
// and those hold tool payloads whatever the capture setting.
package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/runtime/revision"
)

// quietPeriod is how long after a slow flush none is waited for, and after a warning none is logged.
const quietPeriod = 30 * time.Second

// Options describes the process.
type Options struct {
	// Name and Namespace are the agent's. Both are empty for a process that serves several agents.
	Name, Namespace string
	// Version is Bridle's version. Empty leaves it out.
	Version string
	// ProcessEnv is the process's own environment, which the SDK and the exporters read too.
	ProcessEnv revision.Env
	// Config has the defaults of kagent's config, which variables override. It may be nil.
	Config *revision.Telemetry
	// Snapshotted says that the process may be frozen or replaced by a clone after any Flush, as under kagent.
	// No connection then outlives a Flush, failed exports are not retried, and metrics default to deltas.
	Snapshotted bool
	// Scrape also keeps the metrics for Prometheus, unless the process is Snapshotted.
	Scrape bool
	// FlushTimeout bounds Flush and Shutdown. Zero means BRIDLE_FLUSH_TIMEOUT, or else 500 ms.
	FlushTimeout time.Duration
	// Logger logs failed exports. Nil discards them.
	Logger *slog.Logger
}

// Telemetry is the providers of a process.
type Telemetry struct {
	// TracerProvider and MeterProvider are nil while their signal is off.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Scrape serves the metrics in Prometheus's format. It is nil unless they are kept for that.
	Scrape http.Handler
	// CaptureContent says whether spans may hold prompts and tool payloads.
	CaptureContent bool
	// MaxCaptureBytes is where each of those is cut. Zero is unset.
	MaxCaptureBytes int

	opts      Options
	pipelines []pipeline
	slowAt    atomic.Int64 // when a flush last ran out of time, in Unix nanoseconds
}

// A pipeline is one signal's provider and its way to the collector.
type pipeline struct {
	provider interface {
		ForceFlush(context.Context) error
		Shutdown(context.Context) error
	}
	disconnect func(context.Context)
}

// New reads OpenTelemetry's variables from opts.ProcessEnv, and the others from env.
// It makes no connection, and nothing at all if export and Scrape are off.
func New(env revision.Env, opts *Options) (*Telemetry, error) {
	t := &Telemetry{opts: *cmp.Or(opts, &Options{})}
	t.opts.Logger = cmp.Or(t.opts.Logger, slog.New(slog.DiscardHandler))
	t.opts.Config = cmp.Or(t.opts.Config, &revision.Telemetry{})
	config := t.opts.Config
	if t.opts.keyword("OTEL_SDK_DISABLED") == "true" {
		return t, nil
	}
	if logs := t.opts.keyword("OTEL_LOGS_EXPORTER"); logs == "otlp" || logs == "" && config.Logs != nil {
		t.opts.Logger.Warn("logs are not exported over OTLP: collect them from standard error")
	}
	traces, metrics := t.opts.destination("TRACES", config.Traces), t.opts.destination("METRICS", config.Metrics)
	var readers []sdkmetric.Option
	if t.opts.Scrape && !t.opts.Snapshotted {
		reader, handler, err := newScrape()
		if err != nil {
			return nil, err
		}
		readers, t.Scrape = append(readers, sdkmetric.WithReader(reader)), handler
	}
	if metrics == nil && t.Scrape != nil {
		t.MeterProvider = sdkmetric.NewMeterProvider(readers...)
	}
	if traces == nil && metrics == nil {
		return t, nil
	}
	timeout, err := flushTimeout(env)
	if err != nil {
		return nil, err
	}
	t.opts.FlushTimeout = cmp.Or(t.opts.FlushTimeout, timeout)
	(&sdkLog{logger: t.opts.Logger}).install()
	resource := t.opts.resource()
	if traces != nil {
		t.MaxCaptureBytes, err = maxCaptureBytes(env, config.MaxCaptureBytes)
		if err != nil {
			return nil, err
		}
		exporter := newSpanExporter(traces, &t.opts)
		provider := sdktrace.NewTracerProvider(
			sdktrace.WithResource(resource), sdktrace.WithIDGenerator(freshIDs{}), sdktrace.WithBatcher(exporter))
		t.TracerProvider, t.CaptureContent = provider, t.opts.captureContent(config.CaptureContent)
		t.pipelines = append(t.pipelines, pipeline{provider, exporter.disconnect})
	}
	if metrics != nil {
		exporter := newMetricExporter(metrics, &t.opts)
		readers = append(readers, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
		provider := sdkmetric.NewMeterProvider(append(readers, sdkmetric.WithResource(resource))...)
		t.MeterProvider = provider
		t.pipelines = append(t.pipelines, pipeline{provider, exporter.disconnect})
	}
	return t, nil
}

// Flush exports what is buffered, even if ctx has ended, and waits for that no longer than the flush timeout.
// For a while after the collector was too slow, it does nothing and leaves exporting to the background.
func (t *Telemetry) Flush(ctx context.Context) {
	if len(t.pipelines) == 0 || time.Since(time.Unix(0, t.slowAt.Load())) < quietPeriod {
		return
	}
	inTime := t.each(ctx, func(ctx context.Context, p pipeline) {
		_ = p.provider.ForceFlush(ctx) // The exporter logs its own failures.
		if t.opts.Snapshotted {
			p.disconnect(ctx)
		}
	})
	if !inTime {
		t.slowAt.Store(time.Now().UnixNano())
		t.opts.Logger.Warn("the telemetry collector did not answer in time", "timeout", t.opts.FlushTimeout)
	}
}

// Shutdown exports what is buffered and stops the providers, within the flush timeout.
func (t *Telemetry) Shutdown(ctx context.Context) {
	t.each(ctx, func(ctx context.Context, p pipeline) {
		_ = p.provider.Shutdown(ctx) // The exporter logs its own failures.
	})
}

// each runs step on all pipelines at once, and reports whether they ended within the flush timeout.
func (t *Telemetry) each(ctx context.Context, step func(context.Context, pipeline)) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.opts.FlushTimeout)
	defer cancel()
	var steps sync.WaitGroup
	for _, p := range t.pipelines {
		steps.Go(func() { step(ctx, p) })
	}
	steps.Wait()
	return ctx.Err() == nil
}

// freshIDs asks the kernel for every id, since all clones of a snapshot would share a seeded generator's state.
type freshIDs struct{}

func (f freshIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	var id trace.TraceID
	rand.Read(id[:])
	return id, f.NewSpanID(ctx, id)
}

func (freshIDs) NewSpanID(context.Context, trace.TraceID) trace.SpanID {
	var id trace.SpanID
	rand.Read(id[:])
	return id
}
