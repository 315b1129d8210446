package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/credentials/insecure"
)

type stopper interface{ Shutdown(context.Context) error }

// A link makes an OTLP exporter when there is something to send, and can drop it along with its connection.
// It logs failures itself, because the SDK would hand them to OpenTelemetry's global handler.
type link[E stopper] struct {
	connect func(context.Context) (E, error)
	logger  *slog.Logger

	lock     chan struct{} // a mutex whose wait can time out
	exporter *E
	warnedAt time.Time
}

func newLink[E stopper](d *destination, opts *Options, connect func(context.Context) (E, error)) *link[E] {
	return &link[E]{connect: connect, logger: opts.Logger.With("signal", d.signal), lock: make(chan struct{}, 1)}
}

func (l *link[E]) locked(ctx context.Context, do func()) {
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
		do()
	case <-ctx.Done():
	}
}

func (l *link[E]) send(ctx context.Context, export func(E) error) {
	l.locked(ctx, func() {
		if l.exporter == nil {
			exporter, err := l.connect(ctx)
			if err != nil {
				l.warn(err)
				return
			}
			l.exporter = &exporter
		}
		if err := export(*l.exporter); err != nil {
			l.warn(err)
			l.drop(ctx) // A new connection owes no back-off, so a collector that is back gets the next batch.
		}
	})
}

func (l *link[E]) warn(err error) {
	if time.Since(l.warnedAt) >= quietPeriod {
		l.warnedAt = time.Now()
		l.logger.Warn("telemetry was not exported", "error", err)
	}
}

func (l *link[E]) drop(ctx context.Context) {
	if l.exporter != nil {
		_ = (*l.exporter).Shutdown(context.WithoutCancel(ctx)) // Nothing is in flight, so this only closes.
		l.exporter = nil
	}
}

func (l *link[E]) disconnect(ctx context.Context) { l.locked(ctx, func() { l.drop(ctx) }) }

func (l *link[E]) Shutdown(ctx context.Context) error {
	l.disconnect(ctx)
	return nil
}

// httpHeaders ends the connection with each request where none may be kept: the HTTP exporters share
// one pool, which their Shutdown leaves open.
func (d *destination) httpHeaders(opts *Options) map[string]string {
	if opts.Snapshotted {
		d.headers["Connection"] = "close"
	}
	return d.headers
}

// options adds noTLS for an http:// endpoint, where the exporters would let a certificate overrule the scheme.
func options[O any](d *destination, noTLS O, common ...O) []O {
	if strings.HasPrefix(d.url, "http://") {
		return append(common, noTLS)
	}
	return common
}

func retryConfig(opts *Options) otlptracegrpc.RetryConfig {
	return otlptracegrpc.RetryConfig{
		Enabled: !opts.Snapshotted, InitialInterval: time.Second, MaxInterval: 5 * time.Second, MaxElapsedTime: 20 * time.Second,
	}
}

type spanExporter struct{ *link[sdktrace.SpanExporter] }

func newSpanExporter(d *destination, opts *Options) spanExporter {
	return spanExporter{newLink(d, opts, func(ctx context.Context) (sdktrace.SpanExporter, error) {
		if d.grpc {
			return otlptracegrpc.New(ctx, options(d, otlptracegrpc.WithTLSCredentials(insecure.NewCredentials()),
				otlptracegrpc.WithEndpointURL(d.url), otlptracegrpc.WithHeaders(d.headers),
				otlptracegrpc.WithTimeout(d.timeout), otlptracegrpc.WithRetry(retryConfig(opts)))...)
		}
		return otlptracehttp.New(ctx, options(d, otlptracehttp.WithTLSClientConfig(nil),
			otlptracehttp.WithEndpointURL(d.url), otlptracehttp.WithHeaders(d.httpHeaders(opts)),
			otlptracehttp.WithTimeout(d.timeout), otlptracehttp.WithRetry(otlptracehttp.RetryConfig(retryConfig(opts))))...)
	})}
}

func (s spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	s.send(ctx, func(e sdktrace.SpanExporter) error { return e.ExportSpans(ctx, spans) })
	return nil
}

type metricExporter struct {
	*link[sdkmetric.Exporter]
	temporality sdkmetric.TemporalitySelector
}

func newMetricExporter(d *destination, temporality sdkmetric.TemporalitySelector, opts *Options) metricExporter {
	return metricExporter{temporality: temporality, link: newLink(d, opts, func(ctx context.Context) (sdkmetric.Exporter, error) {
		if d.grpc {
			return otlpmetricgrpc.New(ctx, options(d, otlpmetricgrpc.WithTLSCredentials(insecure.NewCredentials()),
				otlpmetricgrpc.WithEndpointURL(d.url), otlpmetricgrpc.WithHeaders(d.headers),
				otlpmetricgrpc.WithTimeout(d.timeout), otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig(retryConfig(opts))))...)
		}
		return otlpmetrichttp.New(ctx, options(d, otlpmetrichttp.WithTLSClientConfig(nil),
			otlpmetrichttp.WithEndpointURL(d.url), otlpmetrichttp.WithHeaders(d.httpHeaders(opts)),
			otlpmetrichttp.WithTimeout(d.timeout), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig(retryConfig(opts))))...)
	})}
}

func (m metricExporter) Temporality(kind sdkmetric.InstrumentKind) metricdata.Temporality {
	return m.temporality(kind)
}

func (metricExporter) Aggregation(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	return sdkmetric.DefaultAggregationSelector(kind)
}

func (metricExporter) ForceFlush(context.Context) error { return nil }

func (m metricExporter) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	// The reader also ticks in a process that has served nothing, which must stay unconnected.
	if len(metrics.ScopeMetrics) > 0 {
		m.send(ctx, func(e sdkmetric.Exporter) error { return e.Export(ctx, metrics) })
	}
	return nil
}
