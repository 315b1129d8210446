package runtime

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/model"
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
		if err := a.stageReply(reply); err != nil {
			return nil, err
		}
		if reply.Finish != "" {
			return nil, a.refuseCutReply(reply)
		}
		if !isEmpty(reply) {
			return reply, nil
		}
	}
	return nil, failuref(transcript.ReasonEmptyReply, "the model gave nothing: its reply was empty, also when asked again")
}

func isEmpty(reply *transcript.Reply) bool {
	return len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == ""
}

// generateWithinContext shrinks the history for as long as the provider refuses it and something can be given up.
func (a *agentRun) generateWithinContext() (*transcript.Reply, error) {
	shrinking := &shrinker{agentRun: a}
	for {
		history, err := a.history()
		if err != nil {
			return nil, err
		}
		reply, err := a.generate(history)
		if shrunk, err := shrinking.after(err, history); err != nil {
			return nil, err
		} else if shrunk {
			continue
		}
		switch {
		case err == nil:
			return reply, nil
		case errors.As(err, new(*failure)):
			return nil, err
		case isRefusal(err):
			// What the provider will not take would fail every later request of the session too.
			trimErr := a.turn.stage(a.entry(transcript.Entry{Trimmed: &transcript.Trimmed{}}))
			return nil, cmp.Or[error](trimErr, &failure{transcript.ReasonRejected, err.Error()})
		}
		return nil, &failure{transcript.ReasonModel, err.Error()}
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, model.ErrContextOverflow) || errors.Is(err, model.ErrRejected)
}

func (a *agentRun) generate(history *thread) (*transcript.Reply, error) {
	t := a.turn
	a.offer = a.agent.offer(a.tools, history.excerpted)
	offerDigest := a.saveOffer(a.offer, history.offered)
	request := &model.Request{
		System: a.agent.config.Instruction, Messages: history.seenBy(a.handedTo()), Tools: a.offer.tools, Stream: a.agent.config.Stream,
	}
	structured := a.scope == "" && t.program.output != nil
	if structured {
		request.Output = t.program.output.text
	}
	quiet := structured || a.streamed
	reply, err := a.callModel(a.agent.model, request, func(delta model.Delta) {
		if !quiet {
			a.streamed = a.streamed || delta.Text != ""
			t.feed.write(Event{Delta: &Delta{Thread: a.thread, Scope: a.scope, Text: delta.Text, Reasoning: delta.Reasoning}})
		}
	})
	digest, storeErr := offerDigest()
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
	if fallback := t.session.rt.opts.Fallback; fallback != nil && !m.config.APIKeyPassthrough && err != nil && !isRefusal(err) && ctx.Err() == nil {
		t.warn("asking the fallback model, since " + m.config.Model + " failed: " + err.Error())
		if streamed {
			stream = func(model.Delta) {}
		}
		var fallbackErr error
		if reply, fallbackErr = fallback.Generate(ctx, request, stream); fallbackErr == nil {
			err = nil
		} else if err = errors.Join(err, fallbackErr); isRefusal(err) {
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

// stageReply makes the ids of a reply's calls unique in the session, and stages it.
func (a *agentRun) stageReply(reply *transcript.Reply) error {
	t := a.turn
	entries := []*transcript.Entry{a.entry(transcript.Entry{Reply: reply})}
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	inReply := make(map[string]bool, len(reply.Calls))
	for i := range reply.Calls {
		call := &reply.Calls[i]
		if _, used := t.ledger.log.Call(call.ID); used || inReply[call.ID] || !plainID(call.ID) {
			call.ID = "call_" + randomHex(12)
		}
		inReply[call.ID] = true
	}
	records, err := encodeAll(entries)
	if err == nil {
		t.stageLocked(entries, records)
	}
	return err
}

// plainID reports whether an id is safe to keep as it is. Some providers pack a long signature into it.
func plainID(id string) bool {
	return id != "" && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
}

// refuseCutReply closes the calls of a reply that is not whole without running any.
func (a *agentRun) refuseCutReply(reply *transcript.Reply) error {
	failed := failuref(transcript.ReasonOutputLimit, "the model's reply was cut short: it hit the output limit (max tokens)")
	if reply.Finish == transcript.FinishFiltered {
		failed = failuref(transcript.ReasonModel, "the model's reply was stopped by the provider's content filter")
	}
	for _, call := range reply.Calls {
		result := &transcript.Result{CallID: call.ID, Name: call.Name, Status: transcript.StatusError, Parts: transcript.Text(notRun + failed.message)}
		if err := a.turn.stage(a.entry(transcript.Entry{Result: result})); err != nil {
			return err
		}
	}
	return failed
}
