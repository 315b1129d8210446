package runtime

import (
	"errors"
	"fmt"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
)

// A trial is a history to send, and what it gives up. That is stored only with the reply that it wins,
// so an error's wording chooses what to try and never what the model forgets.
type trial struct {
	thread *history.Thread
	change history.Change
}

var errWindowFull = fmt.Errorf("%w: the window filled during the reply", model.ErrContextOverflow)

func isRefusal(err error) bool {
	return errors.Is(err, model.ErrContextOverflow) || errors.Is(err, model.ErrRejected)
}

// shrink tries smaller requests after the first was refused, until one is accepted or nothing is left to give up.
func (a *agentRun) shrink(first trial, refusal error) (trial, *transcript.Reply, error) {
	var shrinker history.Shrinker
	var reply *transcript.Reply
	tried, untried, err := first, first.thread.AfterRefusal(), refusal
	for isRefusal(err) {
		var remedy history.Remedy
		if errors.Is(err, model.ErrContextOverflow) {
			remedy = shrinker.AfterOverflow(tried.thread)
		} else if len(untried) > 0 {
			tried, remedy, untried = first, untried[0], untried[1:]
		}
		if remedy == (history.Remedy{}) {
			return first, nil, refusal
		}
		next, remedyErr := a.applyRemedy(tried, remedy)
		switch {
		case remedyErr == nil:
			tried = next
			reply, err = a.generate(tried.thread, a.askOwnModel)
		case !isRefusal(remedyErr):
			err = remedyErr
		case errors.Is(err, model.ErrContextOverflow):
			return first, nil, refusal
		}
	}
	if err != nil {
		return first, nil, err
	}
	if errors.Is(refusal, errWindowFull) {
		return tried, reply, nil
	}
	// An outage that is worded like a refusal may just have ended. Only a second refusal shows that the change was needed.
	a.streamed = true
	if whole, err := a.generate(first.thread, a.askOwnModel); err == nil && whole.Finish == "" && !history.IsEmpty(whole) {
		whole.Usage = whole.Usage.Plus(reply.Usage)
		return first, whole, nil
	}
	return tried, reply, nil
}

func (a *agentRun) applyRemedy(to trial, remedy history.Remedy) (trial, error) {
	change := to.change
	switch {
	case remedy.Trimmed != nil:
		change.Trimmed = remedy.Trimmed
		return a.newTrial(change)
	case remedy.HideBefore > 0:
		change.HideBefore = remedy.HideBefore
		return a.newTrial(change)
	case change.HideBefore > 0: // hiding was not enough, so the summariser may as well read those results
		change.HideBefore = 0
		shown, err := a.newTrial(change)
		if err != nil {
			return trial{}, err
		}
		to = shown
	}
	return a.mustSummarize(to, remedy.Cut)
}

func (a *agentRun) newTrial(change history.Change) (trial, error) {
	thread, err := a.history()
	if err == nil {
		err = a.log.Read(func(log *transcript.Log) (err error) {
			thread, err = thread.With(log, change)
			return err
		})
	}
	if err != nil {
		return trial{}, &failure{transcript.ReasonStore, ForClient(err)}
	}
	return trial{thread, change}, nil
}
