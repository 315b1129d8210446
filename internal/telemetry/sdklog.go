package telemetry

import (
	"log/slog"
	"sync"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
)

// An sdkLog passes on each of the SDK's complaints once, without its error and values: those quote the setting,
// and a header may be a key.
type sdkLog struct {
	logger *slog.Logger
	seen   sync.Map
}

// install replaces OpenTelemetry's global logger and error handler, which print everything.
func (l *sdkLog) install() {
	otel.SetLogger(logr.New(l))
	otel.SetErrorHandler(l)
}

func (l *sdkLog) warn(problem string) {
	if _, repeated := l.seen.LoadOrStore(problem, true); !repeated {
		l.logger.Warn("OpenTelemetry reports a problem: check the OTEL_* variables", "problem", problem)
	}
}

// Enabled admits the SDK's errors and warnings.
func (*sdkLog) Enabled(level int) bool { return level <= 1 }

func (l *sdkLog) Info(_ int, message string, _ ...any)    { l.warn(message) }
func (l *sdkLog) Error(_ error, message string, _ ...any) { l.warn(message) }
func (l *sdkLog) Handle(error)                            { l.warn("a value was refused") }
func (l *sdkLog) WithValues(...any) logr.LogSink          { return l }
func (l *sdkLog) WithName(string) logr.LogSink            { return l }
func (*sdkLog) Init(logr.RuntimeInfo)                     {}
