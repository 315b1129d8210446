package redact

import (
	"context"
	"fmt"
	"log/slog"
)

// Logger returns a logger that redacts each record's message and attributes.
func (r Redactor) Logger(logger *slog.Logger) *slog.Logger {
	if len(r.sets) == 0 {
		return logger
	}
	return slog.New(handler{logger.Handler(), r})
}

type handler struct {
	slog.Handler
	redactor Redactor
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.redactor.Text(record.Message), record.PC)
	for attr := range record.Attrs {
		clean.AddAttrs(h.attr(attr))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(h.attrs(attrs)), h.redactor}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.redactor}
}

func (h handler) attrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		clean[i] = h.attr(attr)
	}
	return clean
}

func (h handler) attr(attr slog.Attr) slog.Attr {
	switch value := attr.Value.Resolve(); value.Kind() {
	case slog.KindGroup:
		attr.Value = slog.GroupValue(h.attrs(value.Group())...)
	case slog.KindString:
		attr.Value = slog.StringValue(h.redactor.Text(value.String()))
	case slog.KindAny:
		if text := fmt.Sprintf("%+v", value.Any()); h.redactor.occursIn(text) {
			attr.Value = slog.StringValue(h.redactor.Text(text))
		}
	default:
	}
	return attr
}
