package runtime

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// reply gets and stages the model's next whole reply that has text or calls.
func (a *agentRun) reply() (*transcript.Reply, error) {
	first, err := a.compactIfDue()
	if err != nil {
		return nil, err
	}
	a.begun, a.streamed = true, false
	for range 2 {
		if err := a.stopTurnOn(a.turn.budget.takeStep()); err != nil {
			return nil, err
		}
		won, reply, err := a.obtain(first)
		if err != nil {
			return nil, err
		}
		for _, entry := range won.change.Entries() {
			if err := a.stage(entry); err != nil {
				return nil, err
			}
		}
		reply.HiddenBefore = won.change.HideBefore
		a.toolList.resolve(reply.Calls)
		if err := a.log.StageReply(a.entry(transcript.Entry{Reply: reply})); err != nil {
			return nil, err
		}
		if reply.Finish != "" {
			return nil, a.refuseCutReply(reply)
		}
		if !history.IsEmpty(reply) {
			return reply, nil
		}
		first = trial{thread: won.thread}
	}
	return nil, failuref(transcript.ReasonEmptyReply, "the model gave nothing: its reply was empty, also when asked again")
}

// obtain gets a reply from the agent's model, with a smaller history if need be, or else from the fallback.
func (a *agentRun) obtain(first trial) (trial, *transcript.Reply, error) {
	won := first
	reply, err := a.generate(first.thread, a.askOwnModel)
	if isRefusal(err) {
		won, reply, err = a.shrink(first, err)
	}
	if err != nil {
		reply, err = a.fallBack(a.agent.model.config, err, func(ask asker) (*transcript.Reply, error) { return a.generate(first.thread, ask) })
	}
	return won, reply, err
}

// An asker sends a request to a model. The reply is the caller's own copy.
type asker func(*model.Request, func(model.Delta)) (*transcript.Reply, error)

func (a *agentRun) generate(thread *history.Thread, ask asker) (*transcript.Reply, error) {
	t := a.turn
	a.toolList = a.listFor(thread)
	savedOffer := a.saveOffer(a.toolList, thread.LastOffer())
	request := &model.Request{
		System: a.system, Messages: thread.SeenBy(a.handedTo()), Tools: a.toolList.tools, Stream: a.agent.config.Stream,
		CacheKey: hashHex([]byte(t.session.key + "/" + a.thread))[:32],
	}
	if a.structured() {
		request.Output = t.compiled.output.text
	}
	quiet := a.structured() || a.streamed
	reply, err := ask(request, func(delta model.Delta) {
		if !quiet {
			a.streamed = a.streamed || delta.Text != ""
			t.feed.stream(Delta{Thread: a.thread, Scope: a.scope, Text: delta.Text, Reasoning: delta.Reasoning, Relayed: a.relayed})
		}
	})
	offer, storeErr := savedOffer()
	if err != nil {
		return nil, err
	}
	if storeErr != nil {
		return nil, a.stopTurnOn(&failure{transcript.ReasonStore, ForClient(storeErr)})
	}
	if reply.Finish == transcript.FinishWindowFull {
		return nil, errWindowFull
	}
	reply.Offer, reply.Instructions = offer.Tools, offer.Instructions
	return reply, nil
}

// fallBack repeats a request with the fallback model, after the model of config has failed.
// Its error is a failure that explains both, or the cause of the turn's end.
func (a *agentRun) fallBack(config *revision.Model, cause error, repeat func(asker) (*transcript.Reply, error)) (*transcript.Reply, error) {
	if a.ctx.Err() != nil || errors.As(cause, new(*failure)) {
		return nil, cmp.Or(context.Cause(a.ctx), cause)
	}
	failed, fallback := a.explain(config, cause), a.turn.rt.opts.Fallback
	// The fallback has a key of its own, which must not stand in for a caller's token.
	if fallback == nil || config.APIKeyPassthrough {
		return nil, failed
	}
	a.turn.warn("asking the fallback model, since " + failed.message)
	reply, err := repeat(func(request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
		return a.callModel(fallback, config, request, stream)
	})
	if err != nil {
		return nil, cmp.Or[error](context.Cause(a.ctx), failuref(failed.reason, "%s (the fallback model failed too: %v)", failed.message, err))
	}
	return reply, nil
}

func (a *agentRun) askOwnModel(request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	return a.askModel(a.agent.model, request, stream)
}

func (a *agentRun) askModel(m *lazyModel, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	made, err := m.get()
	if err != nil {
		return nil, err
	}
	return a.callModel(made, m.config, request, stream)
}

// callModel traces a request to the model of config, or to one that stands in for it, and counts its tokens.
func (a *agentRun) callModel(m model.Model, config *revision.Model, request *model.Request, stream func(model.Delta)) (*transcript.Reply, error) {
	t := a.turn
	if err := a.stopTurnOn(t.checkAuthority()); err != nil {
		return nil, err
	}
	request.CallerToken, request.Agent, request.Scope = t.input.Caller.Token(), a.agent.path, a.scope
	request.Notify = func(notice model.Notice) { // the model has logged it
		t.feed.write(Event{Warning: t.redactor.Text(notice.Text), RetryIn: notice.Wait})
	}
	start := time.Now()
	ctx, end := a.traceModel(config, request)
	reply, err := m.Generate(ctx, request, stream)
	end(reply, err)
	if err != nil {
		return nil, cmp.Or(context.Cause(a.ctx), err)
	}
	own := *reply
	own.Calls = slices.Clone(own.Calls)
	own.Model, own.Elapsed = cmp.Or(own.Model, config.Model), time.Since(start)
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
