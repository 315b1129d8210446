package runtime

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const instrumentationName = "github.com/bridle/bridle/runtime"

// instruments is where telemetry goes. A nil tracer, or metering being false, means nowhere.
type instruments struct {
	tracer   trace.Tracer
	metering bool

	turns, toolErrors, commits, cacheTokens   metric.Int64Counter
	tokens                                    metric.Int64Histogram
	turnTime, modelTime, toolTime, commitTime metric.Float64Histogram
}

func newInstruments(opts *Options) *instruments {
	m := &instruments{metering: opts.MeterProvider != nil}
	if opts.TracerProvider != nil {
		m.tracer = opts.TracerProvider.Tracer(instrumentationName)
	}
	if !m.metering {
		return m
	}
	// An instrument works even when making it reports an error, and these names are valid.
	meter := opts.MeterProvider.Meter(instrumentationName)
	counter := func(name, unit, description string) metric.Int64Counter {
		instrument, _ := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		return instrument
	}
	seconds := func(name, description string) metric.Float64Histogram {
		instrument, _ := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(.001, .005, .02, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180, 600))
		return instrument
	}
	m.turns = counter("bridle.turns", "{turn}", "Turns that ended or began to wait")
	m.toolErrors = counter("bridle.tool.errors", "{call}", "Tool calls that did not succeed")
	m.commits = counter("bridle.commits", "{commit}", "Commits to the store")
	m.cacheTokens = counter("bridle.cache.tokens", "{token}", "Input tokens read from or written to a provider's prompt cache")
	m.turnTime = seconds("bridle.turn.duration", "Time until a turn ended or began to wait")
	m.modelTime = seconds("gen_ai.client.operation.duration", "Time of a model call, with its retries")
	m.toolTime = seconds("bridle.tool.duration", "Time of a tool call")
	m.commitTime = seconds("bridle.commit.duration", "Time of a commit to the store")
	m.tokens, _ = meter.Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"), metric.WithDescription("Tokens of a model call"),
		metric.WithExplicitBucketBoundaries(1, 4, 16, 64, 256, 1<<10, 1<<12, 1<<14, 1<<16, 1<<18, 1<<20, 1<<22))
	return m
}

func (m *instruments) turnEnded(ctx context.Context, agent string, ended *transcript.Ended, elapsed time.Duration) {
	if !m.metering {
		return
	}
	labels := metric.WithAttributes(attribute.String("gen_ai.agent.id", agent),
		attribute.String("state", string(ended.State)), attribute.String("reason", string(ended.Reason)))
	m.turns.Add(ctx, 1, labels)
	m.turnTime.Record(ctx, elapsed.Seconds(), labels)
}

func (m *instruments) modelAnswered(ctx context.Context, identity []attribute.KeyValue, usage transcript.Usage, elapsed time.Duration, errorType string) {
	if !m.metering {
		return
	}
	with := func(key, value string) metric.MeasurementOption {
		return metric.WithAttributes(append(identity, attribute.String(key, value))...)
	}
	if errorType != "" {
		m.modelTime.Record(ctx, elapsed.Seconds(), with("error.type", errorType))
		return
	}
	m.modelTime.Record(ctx, elapsed.Seconds(), metric.WithAttributes(identity...))
	m.tokens.Record(ctx, int64(usage.Input), with("gen_ai.token.type", "input"))
	m.tokens.Record(ctx, int64(usage.Output), with("gen_ai.token.type", "output"))
	// As further token types they would count twice in a sum, since they are part of the input.
	m.cacheTokens.Add(ctx, int64(usage.CachedInput), with("direction", "read"))
	m.cacheTokens.Add(ctx, int64(usage.CacheWrite), with("direction", "write"))
}

func (m *instruments) toolReturned(ctx context.Context, name string, result *transcript.Result) {
	if !m.metering {
		return
	}
	labels := metric.WithAttributes(attribute.String("gen_ai.tool.name", name), attribute.String("status", string(result.Status)))
	m.toolTime.Record(ctx, result.Elapsed.Seconds(), labels)
	if result.Status != transcript.StatusOK {
		m.toolErrors.Add(ctx, 1, labels)
	}
}

func (m *instruments) committed(ctx context.Context, elapsed time.Duration, err error) {
	if !m.metering {
		return
	}
	outcome := "ok"
	if errors.Is(err, snapshot.ErrConflict) {
		outcome = "conflict"
	} else if err != nil {
		outcome = "error"
	}
	labels := metric.WithAttributes(attribute.String("outcome", outcome))
	m.commits.Add(ctx, 1, labels)
	m.commitTime.Record(ctx, elapsed.Seconds(), labels)
}
