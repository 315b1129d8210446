package runtime

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
)

// reply gets and stages the model's next whole reply that has text or calls.
func (a *agentRun) reply() (*transcript.Reply, error) {
	if err := a.compactIfDue(); err != nil {
		return nil, err
	}
	a.begun, a.streamed = true, false
	for range 2 {
		if err := a.stopTurnOn(a.turn.budget.takeStep()); err != nil {
			return nil, err
		}
		reply, err := a.generateWithinContext()
		if err != nil {
			return nil, err
		}
		if err := a.log.StageReply(a.entry(transcript.Entry{Reply: reply})); err != nil {
			return nil, err
		}
		if reply.Finish != "" {
			return nil, a.refuseCutReply(reply)
		}
		if !history.IsEmpty(reply) {
			return reply, nil
		}
	}
	return nil, failuref(transcript.ReasonEmptyReply, "the model gave nothing: its reply was empty, also when asked again")
}

// generateWithinContext shrinks the history for as long as the provider refuses it and something can be given up.
func (a *agentRun) generateWithinContext() (*transcript.Reply, error) {
	var shrinker history.Shrinker
	for {
		thread, err := a.history()
		if err != nil {
			return nil, err
		}
		reply, err := a.generate(thread)
		if err == nil {
			return reply, nil
		}
		shrunk, shrinkErr := a.shrink(&shrinker, thread, err)
		switch {
		case shrinkErr != nil:
			return nil, shrinkErr
		case shrunk:
			continue
		case errors.As(err, new(*failure)):
			return nil, err
		case isRefusal(err):
			// What the provider will not take would fail every later request of the session too.
			trimErr := a.stage(transcript.Entry{Trimmed: &transcript.Trimmed{}})
			return nil, cmp.Or[error](trimErr, &failure{transcript.ReasonRejected, err.Error()})
		}
		return nil, &failure{transcript.ReasonModel, err.Error()}
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, model.ErrContextOverflow) || errors.Is(err, model.ErrRejected)
}

func (a *agentRun) generate(thread *history.Thread) (*transcript.Reply, error) {
	t := a.turn
	a.toolList = a.agent.toolList(a.tools, thread.Excerpted())
	toolsDigest := a.saveToolList(a.toolList, thread.ToolsDigest())
	request := &model.Request{
		System: a.agent.config.Instruction, Messages: thread.SeenBy(a.handedTo()), Tools: a.toolList.tools, Stream: a.agent.config.Stream,
	}
	structured := a.scope == "" && t.compiled.output != nil
	if structured {
		request.Output = t.compiled.output.text
	}
	quiet := structured || a.streamed
	reply, err := a.callModel(a.agent.model, request, func(delta model.Delta) {
		if !quiet {
			a.streamed = a.streamed || delta.Text != ""
			t.feed.write(Event{Delta: &Delta{Thread: a.thread, Scope: a.scope, Text: delta.Text, Reasoning: delta.Reasoning}})
		}
	})
	digest, storeErr := toolsDigest()
	if err != nil {
		return nil, err
	}
	if storeErr != nil {
		return nil, a.stopTurnOn(&failure{transcript.ReasonStore, storeErr.Error()})
	}
	reply.Offer = digest
	return reply, nil
}

// callModel asks a model, and the fallback if that fails. The reply is the caller's own copy.
func (a *agentRun) callModel(m *lazyModel, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	t := a.turn
	request.CallerToken, request.Agent = t.input.Caller.Token(), a.agent.path
	primary, err := m.get()
	if err != nil {
		return nil, a.explainRetired(m.config, err)
	}
	start, streamed := time.Now(), false
	ctx, end := a.traceModel(m.config, request)
	reply, err := primary.Generate(ctx, request, func(delta model.Delta) {
		streamed = true
		stream(delta)
	})
	// The fallback has a key of its own, which must not stand in for a caller's token.
	if fallback := t.rt.opts.Fallback; fallback != nil && !m.config.APIKeyPassthrough && err != nil && !isRefusal(err) && ctx.Err() == nil {
		t.warn("asking the fallback model, since " + m.config.Model + " failed: " + err.Error())
		if streamed {
			stream = func(model.Delta) {}
		}
		primaryErr := err
		reply, err = fallback.Generate(ctx, request, stream)
		if err != nil {
			err = errors.Join(primaryErr, err)
		}
		if isRefusal(err) {
			// That the fallback refuses a request is no reason to cut the history.
			err = errors.New(err.Error())
		}
	}
	end(reply, err)
	if err != nil {
		return nil, cmp.Or(context.Cause(a.ctx), a.explainRetired(m.config, err))
	}
	own := *reply
	own.Calls = slices.Clone(own.Calls)
	own.Model, own.Elapsed = cmp.Or(own.Model, m.config.Model), time.Since(start)
	t.budget.spend(request, &own)
	return &own, nil
}

// refuseCutReply closes the calls of a reply that is not whole without running any.
func (a *agentRun) refuseCutReply(reply *transcript.Reply) error {
	failed := failuref(transcript.ReasonOutputLimit, "the model's reply was cut short: it hit the output limit (max tokens)")
	if reply.Finish == transcript.FinishFiltered {
		failed = failuref(transcript.ReasonModel, "the model's reply was stopped by the provider's content filter")
	}
	for _, call := range reply.Calls {
		result := &transcript.Result{CallID: call.ID, Name: call.Name, Status: transcript.StatusError, Parts: transcript.Text(notRun + failed.message)}
		if err := a.stage(transcript.Entry{Result: result}); err != nil {
			return err
		}
	}
	return failed
}
