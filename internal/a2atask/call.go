package a2atask

import (
	"cmp"
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A Call is one A2A request, whichever transport carried it.
type Call struct {
	Agent    *revision.Revision
	Caller   toolbridge.Caller
	Encoding a2awire.Encoding
	Version  a2a.ProtocolVersion

	// serverSpan lasts as long as the request, and requestSpan as the work, which may outlive it.
	serverSpan, requestSpan trace.Span
}

// Trace starts the call's spans, for a request that came by a route.
func (c *Call) Trace(ctx context.Context, tracer trace.Tracer, route, method string) context.Context {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(c.Caller.Header))
	ctx, c.serverSpan = tracer.Start(ctx, route, trace.WithSpanKind(trace.SpanKindServer))
	ctx, c.requestSpan = tracer.Start(ctx, "a2a.request", trace.WithAttributes(
		attribute.String("a2a.method", method), attribute.String("kagent.runtime", "bridle"),
		attribute.String("gen_ai.agent.name", c.Agent.Name), attribute.String("gen_ai.agent.id", c.Agent.ID())))
	if c.Caller.User != "" {
		c.note("user.id", c.Caller.User)
	}
	return ctx
}

// Answered ends the span of the request. Its work may go on.
func (c *Call) Answered() { c.serverSpan.End() }

func (c *Call) note(key, value string) { c.requestSpan.SetAttributes(attribute.String(key, value)) }

// NoteSegment records whether a send starts its turn or resumes it.
func (c *Call) NoteSegment(first *transcript.Entry) {
	segment := "initial"
	if first.Started == nil {
		segment = "resumed"
	}
	c.note("kagent.invocation.segment", segment)
}

// End records the outcome and ends both spans. Only its first use counts. task may be nil.
func (c *Call) End(task *a2a.Task, err error) {
	if task != nil {
		c.note("a2a.task.id", string(task.ID))
		c.note("a2a.task.state", string(task.Status.State))
		c.note("gen_ai.conversation.id", task.ContextID)
	}
	switch {
	case err != nil:
		c.fail(a2a.ErrorReason(err))
	case task == nil:
	case task.Status.State == a2a.TaskStateCanceled:
		c.note("kagent.invocation.disposition", "canceled")
	case task.Status.State == a2a.TaskStateFailed && task.Status.Message != nil:
		reason, _ := task.Status.Message.Metadata[a2awire.KeyReason].(string)
		c.fail(cmp.Or(reason, "persistence_failure"))
		if reason == string(transcript.ReasonInterrupted) {
			c.note("kagent.invocation.disposition", reason)
		}
	}
	c.requestSpan.End()
	c.serverSpan.End()
}

// fail leaves out the error's text, which may quote a prompt.
func (c *Call) fail(kind string) {
	c.note("error.type", kind)
	c.requestSpan.SetStatus(codes.Error, "")
}
