package runtime

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// Span and attribute names are those of kagent's runtime, so that its dashboards carry over.

func (t *turn) captureLimit() int {
	if limit := t.rt.opts.MaxCaptureBytes; limit > 0 {
		return limit
	}
	return 32 << 10
}

func (t *turn) span(ctx context.Context, name string, kind trace.SpanKind, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	tracer := t.rt.meters.tracer
	if tracer == nil {
		return ctx, trace.SpanFromContext(context.Background())
	}
	return tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attributes...), trace.WithAttributes(
		attribute.String("gen_ai.task.id", t.taskID),
		attribute.String("gen_ai.conversation.id", t.input.ContextID),
		attribute.String("kagent.user_id", t.input.Caller.User),
		attribute.String("kagent.app_name", revision.AppName(t.session.ref.Agent)),
	))
}

// capture adds content to a span if that is switched on.
func (t *turn) capture(span trace.Span, key string, content func() string) {
	if t.rt.opts.CaptureContent && span.IsRecording() {
		text := strings.ToValidUTF8(t.redactor.Text(content()), "\uFFFD")
		span.SetAttributes(attribute.String(key, textx.Cut(text, t.captureLimit())))
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value, transcript.Lenient()) // a span is not worth failing a turn for
	return string(text)
}

// endSpan records only the kind of a failure, since its message can quote a prompt.
func endSpan(span trace.Span, errorType string) {
	if errorType != "" {
		span.SetAttributes(attribute.String("error.type", errorType))
		span.SetStatus(codes.Error, errorType)
	}
	span.End()
}

func errorType(err error) string {
	var failed *failure
	switch {
	case err == nil, errors.Is(err, errWaiting):
		return ""
	case errors.As(err, &failed):
		return string(failed.reason)
	case errors.Is(err, context.Canceled):
		return string(transcript.Canceled)
	case errors.Is(err, model.ErrContextOverflow):
		return "context_overflow"
	}
	return "_OTHER"
}

// shortDigest is how much of a revision's digest people are shown.
const shortDigest = 12

// traceTurn opens the turn's span. Its end also writes the turn's log line and metrics.
func (t *turn) traceTurn() (context.Context, func(last *transcript.Entry, err error)) {
	start := time.Now()
	ctx, span := t.span(t.ctx, "invocation", trace.SpanKindInternal)
	if span.IsRecording() {
		span.SetAttributes(t.metadataAttributes()...)
	}
	return ctx, func(last *transcript.Entry, err error) {
		ended := transcript.Ended{State: transcript.Waiting}
		if errors.Is(err, ErrMoved) {
			ended.State = transcript.Working
		} else if err != nil {
			ended = transcript.Ended{State: transcript.Failed, Reason: transcript.ReasonStore, Message: err.Error()}
		} else if last.Ended != nil {
			ended = *last.Ended
		}
		elapsed, level := time.Since(start), slog.LevelInfo
		fields := []slog.Attr{
			slog.String("user", t.session.ref.User), slog.String("revision", textx.Cut(t.compiled.digest, shortDigest)),
			slog.String("model", t.compiled.root.config.Model.Model),
			slog.String("state", string(ended.State)), slog.Duration("elapsed", elapsed),
			slog.Int64("steps", t.budget.steps.Load()), slog.Int64("tokens", t.budget.tokens.Load()),
		}
		if ended.State == transcript.Failed {
			level, fields = slog.LevelError, append(fields, slog.String("reason", string(ended.Reason)), slog.String("error", ended.Message))
		}
		t.logger.LogAttrs(ctx, level, "turn", fields...)
		t.rt.meters.turnEnded(ctx, t.session.ref.Agent, &ended, elapsed)
		endSpan(span, string(ended.Reason))
	}
}

func (a *agentRun) traceAgent(ctx context.Context) (context.Context, func(error)) {
	name := strings.ReplaceAll(path.Base(a.turn.session.ref.Agent), "-", "_")
	if a.agent.path != "" {
		name = a.agent.config.Name
	}
	ctx, span := a.turn.span(ctx, "invoke_agent "+name, trace.SpanKindInternal,
		attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", name))
	return ctx, func(err error) { endSpan(span, errorType(err)) }
}

// providerName returns a provider's name in OpenTelemetry's GenAI conventions, or else its own.
func providerName(provider revision.Provider) string {
	switch provider {
	case revision.AzureOpenAI:
		return "azure.ai.openai"
	case revision.Foundry:
		return "azure.ai.inference"
	case revision.Bedrock:
		return "aws.bedrock"
	case revision.Gemini:
		return "gcp.gemini"
	case revision.GeminiVertex, revision.AnthropicVertex:
		return "gcp.vertex_ai"
	case revision.Mistral:
		return "mistral_ai"
	default:
		return string(provider)
	}
}

func (a *agentRun) traceModel(config *revision.Model, request *model.Request) (context.Context, func(*transcript.Reply, error)) {
	t, start := a.turn, time.Now()
	identity := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "generate_content"),
		attribute.String("gen_ai.provider.name", providerName(config.Type)),
		attribute.String("gen_ai.request.model", config.Model),
	}
	ctx, span := t.span(a.ctx, "generate_content "+config.Model, trace.SpanKindClient, identity...)
	t.capture(span, "gcp.vertex.agent.llm_request", func() string {
		// Of a long history the end is what tells one request from the next.
		from, size := len(request.Messages), 0
		for from > 0 && size <= t.captureLimit()/2 {
			from--
			size += history.Size(request.Messages[from : from+1])
		}
		return asJSON(struct {
			System   string `json:"system"`
			Messages string `json:"messages"`
		}{request.System, history.Describe(request.Messages[from:])})
	})
	return ctx, func(reply *transcript.Reply, err error) {
		var usage transcript.Usage
		if err == nil {
			usage = reply.Usage
			span.SetAttributes(
				attribute.String("gen_ai.response.model", cmp.Or(reply.Model, config.Model)),
				attribute.Int("gen_ai.usage.input_tokens", usage.Input),
				attribute.Int("gen_ai.usage.output_tokens", usage.Output),
				attribute.Int("gen_ai.usage.cache_read.input_tokens", usage.CachedInput),
				attribute.Int("gen_ai.usage.cache_creation.input_tokens", usage.CacheWrite),
				attribute.Int("gen_ai.usage.reasoning.output_tokens", usage.Reasoning))
			t.capture(span, "gcp.vertex.agent.llm_response", func() string { return asJSON(reply) })
		}
		t.rt.meters.modelAnswered(ctx, slices.Clip(identity), usage, time.Since(start), errorType(err))
		endSpan(span, errorType(err))
	}
}

// traceCalls gives the calls of one reply a common parent when there are several.
func (a *agentRun) traceCalls(count int) (context.Context, func()) {
	if count < 2 {
		return a.ctx, func() {}
	}
	ctx, span := a.turn.span(a.ctx, "execute_tool (merged)", trace.SpanKindInternal)
	return ctx, func() { span.End() }
}

func (a *agentRun) traceCall(ctx context.Context, call transcript.Call) (context.Context, func(*transcript.Result)) {
	t, name := a.turn, call.Name
	if a.toolList.byName[name] == nil && a.agent.child(name) == nil && !a.agent.isTransfer(name) && name != toolbridge.ReadResultTool && !call.Searches {
		name = "(unknown)" // what a model makes up must not become a series of metrics
	}
	ctx, span := t.span(ctx, "execute_tool "+name, trace.SpanKindInternal,
		attribute.String("gen_ai.operation.name", "execute_tool"),
		attribute.String("gen_ai.tool.name", name), attribute.String("gen_ai.tool.call.id", call.ID))
	t.capture(span, "gcp.vertex.agent.tool_call_args", func() string { return call.Arguments })
	return ctx, func(result *transcript.Result) {
		var failedAs string
		if result != nil {
			if result.Status != transcript.StatusOK {
				failedAs = string(result.Status)
			}
			t.capture(span, "gcp.vertex.agent.tool_response", func() string { return transcript.Join(result.Parts) })
			t.rt.meters.toolReturned(ctx, name, result)
			t.logger.DebugContext(ctx, "tool call", "tool", name, "call", call.ID, "status", result.Status, "elapsed", result.Elapsed)
		}
		endSpan(span, failedAs)
	}
}

// A message's metadata is the client's to choose, and spans wait in memory to be exported.
const (
	maxMetadataKeys  = 64
	maxMetadataBytes = 256
)

// metadataAttributes returns a message's metadata as kagent records it, but without what may be a credential.
func (t *turn) metadataAttributes() (attributes []attribute.KeyValue) {
	keys := slices.Sorted(maps.Keys(t.input.Metadata))
	for _, key := range keys[:min(len(keys), maxMetadataKeys)] {
		value := t.redactor.Text(t.input.Metadata[key])
		_, inURL := revision.SplitURL(value)
		if len(inURL) > 0 || revision.IsCredential(key, strings.ReplaceAll(value, "/", " ")) { // base64 has slashes
			value = redact.Mark
		}
		name := "a2a.message.metadata." + textx.Cut(key, maxMetadataBytes)
		attributes = append(attributes, attribute.String(name, strings.Clone(textx.Cut(value, maxMetadataBytes))))
	}
	return attributes
}
