package telemetry

import (
	"context"
	"log/slog"
	"net"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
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
// It logs failures itself, because OpenTelemetry's global handler drops their text.
type link[E stopper] struct {
	connect func(context.Context) (E, error)
	logger  *slog.Logger

	lock     chan struct{} // a mutex whose wait can time out
	exporter *E
	warnedAt time.Time
	// conn is the latest of an HTTP exporter, whose Shutdown leaves it open.
	conn atomic.Pointer[net.Conn]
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

func (l *link[E]) send(ctx context.Context, export func(context.Context, E) error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { l.conn.Store(&got.Conn) }})
	l.locked(ctx, func() {
		if l.exporter == nil {
			exporter, err := l.connect(ctx)
			if err != nil {
				l.warn(err)
				return
			}
			l.exporter = &exporter
		}
		if err := export(ctx, *l.exporter); err != nil {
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
	if conn := l.conn.Swap(nil); conn != nil {
		(*conn).Close()
	}
}

func (l *link[E]) disconnect(ctx context.Context) { l.locked(ctx, func() { l.drop(ctx) }) }

func (l *link[E]) Shutdown(ctx context.Context) error {
	l.disconnect(ctx)
	return nil
}

// options adds noTLS for an http:// endpoint, where the exporters would let a certificate overrule the scheme,
// and the timeout that the environment leaves to the config.
func options[O any](d *destination, noTLS O, timeout func(time.Duration) O, all ...O) []O {
	if strings.HasPrefix(d.url, "http://") {
		all = append(all, noTLS)
	}
	if d.timeout > 0 {
		all = append(all, timeout(d.timeout))
	}
	return all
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
			return otlptracegrpc.New(ctx, options(d, otlptracegrpc.WithTLSCredentials(insecure.NewCredentials()), otlptracegrpc.WithTimeout,
				otlptracegrpc.WithEndpointURL(d.url), otlptracegrpc.WithRetry(retryConfig(opts)))...)
		}
		return otlptracehttp.New(ctx, options(d, otlptracehttp.WithTLSClientConfig(nil), otlptracehttp.WithTimeout,
			otlptracehttp.WithEndpointURL(d.url), otlptracehttp.WithRetry(otlptracehttp.RetryConfig(retryConfig(opts))))...)
	})}
}

func (s spanExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	s.send(ctx, func(ctx context.Context, e sdktrace.SpanExporter) error { return e.ExportSpans(ctx, spans) })
	return nil
}

type metricExporter struct {
	*link[sdkmetric.Exporter]
	// preferences is an exporter that has read the variables for temporality and aggregation, and sends nothing.
	preferences sdkmetric.Exporter
}

func newMetricExporter(d *destination, opts *Options) metricExporter {
	var defaults []otlpmetrichttp.Option
	if opts.Snapshotted && opts.variable(otlpPrefix+"METRICS_TEMPORALITY_PREFERENCE") == "" {
		// A clone starts from the snapshot's counts, so its running totals would never grow.
		defaults = append(defaults, otlpmetrichttp.WithTemporalitySelector(sdkmetric.DeltaTemporalitySelector))
	}
	preferences, _ := otlpmetrichttp.New(context.Background(), append(defaults, otlpmetrichttp.WithTLSClientConfig(nil))...) // only TLS can fail
	return metricExporter{preferences: preferences, link: newLink(d, opts, func(ctx context.Context) (sdkmetric.Exporter, error) {
		if d.grpc {
			return otlpmetricgrpc.New(ctx, options(d, otlpmetricgrpc.WithTLSCredentials(insecure.NewCredentials()), otlpmetricgrpc.WithTimeout,
				otlpmetricgrpc.WithEndpointURL(d.url), otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig(retryConfig(opts))))...)
		}
		return otlpmetrichttp.New(ctx, options(d, otlpmetrichttp.WithTLSClientConfig(nil), otlpmetrichttp.WithTimeout,
			otlpmetrichttp.WithEndpointURL(d.url), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig(retryConfig(opts))))...)
	})}
}

func (m metricExporter) Temporality(kind sdkmetric.InstrumentKind) metricdata.Temporality {
	return m.preferences.Temporality(kind)
}

func (m metricExporter) Aggregation(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	return m.preferences.Aggregation(kind)
}

func (metricExporter) ForceFlush(context.Context) error { return nil }

func (m metricExporter) Export(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	// The reader also ticks in a process that has served nothing, which must stay unconnected.
	if len(metrics.ScopeMetrics) > 0 {
		m.send(ctx, func(ctx context.Context, e sdkmetric.Exporter) error { return e.Export(ctx, metrics) })
	}
	return nil
}
