package a2aserver

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/budget"
	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/runtime"
)

// A handler is the a2asrv.RequestHandler for the transports of one encoding.
type handler struct {
	*Server
	encoding a2awire.Encoding
}

// accept finds the agent that a request is for, and starts its spans.
func (h *handler) accept(ctx context.Context, method, tenant string) (context.Context, *a2atask.Call, error) {
	arrived := arrivalOf(ctx)
	transport, _ := a2asrv.CallContextFrom(ctx)
	versions, _ := transport.ServiceParams().Get(a2a.SvcParamVersion) // from a header, or the URL's query
	if asked := cmp.Or(versions...); !isServed(asked) {
		return ctx, nil, fmt.Errorf("%w: %q; this server speaks 1.0 and 0.3", a2a.ErrVersionNotSupported, asked)
	}
	if h.opts.Kagent != nil {
		tenant = "" // the gateway's own routing
	}
	agent, err := h.agent(ctx, cmp.Or(arrived.agent, tenant))
	if err != nil {
		return ctx, nil, a2a.NewError(a2a.ErrInvalidParams, err.Error())
	}
	if hitl := (&a2a.AgentExtension{URI: a2awire.HITL}); transport.Extensions().Requested(hitl) {
		transport.Extensions().Activate(hitl)
	}
	c := &a2atask.Call{Agent: agent, Caller: Caller(arrived.header), Encoding: h.encoding, Version: transport.ProtocolVersion}
	return c.Trace(ctx, h.tracer, arrived.route, method), c, nil
}

// isServed reports whether the server speaks a protocol version. A2A ignores patch numbers.
func isServed(version string) bool {
	return version == "" || strings.HasPrefix(version+".", "1.0.") || strings.HasPrefix(version+".", "0.3.")
}

// send starts a turn that no longer depends on its caller.
func (h *handler) send(ctx context.Context, method string, request *a2a.SendMessageRequest, r *a2atask.Run) (*a2atask.Call, error) {
	ctx, c, err := h.accept(ctx, method, request.Tenant)
	if err != nil {
		return nil, err
	}
	arrivalOf(ctx).long.Restore(request.Message)
	in, err := readInput(request, h.opts.MaxRequestBytes)
	pushConfig := configOf(request).PushConfig
	if err == nil {
		err = h.checkPushConfig(ctx, c, request.Message, pushConfig)
	}
	if err == nil && h.draining.Err() != nil {
		err = runtime.ErrShutdown
	}
	var release func()
	if err == nil { // the turn keeps the message, whatever becomes of the request
		release, err = budget.Hold(ctx, arrivalOf(ctx).cost)
	}
	if err != nil {
		err = h.work.Explain(err)
		c.End(nil, err)
		return nil, err
	}
	in.Caller, in.Gone = c.Caller, ctx.Done()
	h.work.Launch(r, func() (err error) {
		defer release()
		ctx, cancel := h.untilShutdown(context.WithoutCancel(ctx))
		defer cancel()
		defer func() { c.End(r.Task(), err) }()
		return h.work.Explain(h.tasks.Send(ctx, c, request.Message, in, r))
	})
	if pushConfig != nil {
		if err := h.setConfigOfSend(ctx, c, pushConfig, r); err != nil {
			c.Answered()
			return nil, err
		}
	}
	return c, nil
}

func (h *handler) SendMessage(ctx context.Context, request *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	r := a2atask.NewRun()
	c, err := h.send(ctx, "SendMessage", request, r)
	if err != nil {
		return nil, err
	}
	defer c.Answered()
	task, err := r.Wait(ctx, configOf(request).ReturnImmediately)
	if err != nil {
		return nil, err
	}
	task, err = h.holdAnswer(ctx, withHistory(task, configOf(request).HistoryLength))
	if err != nil {
		return nil, err
	}
	return task, nil
}

func (h *handler) SendStreamingMessage(ctx context.Context, request *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		r := a2atask.NewRun()
		feed := r.Follow()
		c, err := h.send(ctx, "SendStreamingMessage", request, r)
		if err != nil {
			yield(nil, err)
			return
		}
		defer c.Answered()
		for event, err := range feed.Events(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			if task, ok := event.(*a2a.Task); ok {
				event = withHistory(task, configOf(request).HistoryLength)
			}
			if !h.yieldHeld(ctx, event, yield) {
				return
			}
		}
	}
}

func (h *handler) SubscribeToTask(ctx context.Context, request *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		_, err := h.onTask(ctx, "SubscribeToTask", request.Tenant, request.ID, func(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
			r, err := h.watchTask(ctx, c, id, func(held *a2a.Task) bool { return yield(held, nil) })
			if r == nil {
				return nil, err
			}
			// A person may take days, which is no work for a drain to wait for.
			defer context.AfterFunc(h.draining, func() {
				if task := r.Task(); task != nil && task.Status.State == a2a.TaskStateInputRequired && !chanx.IsClosed(r.Done()) {
					cancel(runtime.ErrShutdown)
				}
			})()
			for event, err := range r.Follow().Events(ctx) {
				if err != nil {
					return nil, cmp.Or(context.Cause(ctx), err)
				}
				if !h.yieldHeld(ctx, event, yield) {
					return nil, nil
				}
			}
			return r.Task(), nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

func (h *handler) GetTask(ctx context.Context, request *a2a.GetTaskRequest) (*a2a.Task, error) {
	if err := checkHistoryLength(request.HistoryLength); err != nil {
		return nil, err
	}
	task, err := h.onTask(ctx, "GetTask", request.Tenant, request.ID, h.getTask)
	if err != nil {
		return nil, err
	}
	return h.holdAnswer(ctx, withHistory(task, request.HistoryLength))
}

func (h *handler) CancelTask(ctx context.Context, request *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := h.onTask(ctx, "CancelTask", request.Tenant, request.ID, h.cancelTask)
	if err != nil {
		return nil, err
	}
	return h.holdAnswer(ctx, task)
}

func (h *handler) onTask(ctx context.Context, method, tenant string, id a2a.TaskID,
	act func(context.Context, *a2atask.Call, a2a.TaskID) (*a2a.Task, error),
) (*a2a.Task, error) {
	if id == "" {
		return nil, a2atask.Invalid("the task's id is missing")
	}
	ctx, c, err := h.accept(ctx, method, tenant)
	if err != nil {
		return nil, err
	}
	task, err := act(ctx, c, id)
	err = h.work.Explain(err)
	c.End(task, err)
	return task, err
}

func (h *handler) ListTasks(ctx context.Context, request *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	if err := checkStatus(arrivalOf(ctx).status); err != nil {
		return nil, err
	}
	ctx, c, err := h.accept(ctx, "ListTasks", request.Tenant)
	if err != nil {
		return nil, err
	}
	response, err := h.tasks.List(ctx, c, request)
	if err == nil {
		err = budget.Keep(ctx, encodingCost(response.Tasks...))
	}
	err = h.work.Explain(err)
	c.End(nil, err)
	return response, err
}

func (*handler) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "this agent has no extended card")
}
