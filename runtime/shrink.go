package runtime

import (
	"errors"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// smallestExcerpt is how far results are trimmed before the history is summarised instead.
const smallestExcerpt = 2 << 10

// A shrinker makes one request smaller each time that the provider refuses it, giving up as little as it can.
// It comes to an end: each trim is to a quarter of the last, and each summary leaves fewer messages.
type shrinker struct {
	*agentRun
	trimmedTo int
}

// after reports whether an attempt that ended in an error is worth repeating, because the history has shrunk.
func (s *shrinker) after(err error, history *thread) (bool, error) {
	switch {
	case errors.Is(err, model.ErrContextOverflow):
		return s.afterOverflow(history)
	case errors.Is(err, model.ErrRejected) && history.refused:
		return s.afterSecondRefusal(history), nil
	}
	return false, nil
}

// afterSecondRefusal looks for the cause in the earlier turns, since leaving out the new messages did not help: an
// overflow in words that we do not know, or a reply that is not taken back. A bad setting fails the summariser too.
func (s *shrinker) afterSecondRefusal(history *thread) bool {
	accepted := history.unsent() - 1
	return accepted >= 0 && accepted < history.request && history.sources[accepted].Reply != nil &&
		s.summarize(history, history.request, 0, summarizer{model: s.agent.summarizer}) == nil
}

func (s *shrinker) afterOverflow(history *thread) (bool, error) {
	unsent := history.messages[history.unsent():]
	total, largest := sizeOf(history.messages), 0
	for _, message := range unsent {
		if message.Result != nil {
			largest = max(largest, len(resultText(message.Result)))
		}
	}
	if s.trimmedTo > 0 {
		largest = min(largest, s.trimmedTo) // the mark in an excerpt does not shrink
	}
	if largest > 2*smallestExcerpt && sizeOf(unsent) > total/2 {
		s.trimmedTo = max(largest/4, smallestExcerpt)
		return true, s.turn.stage(s.entry(transcript.Entry{Trimmed: &transcript.Trimmed{Bytes: s.trimmedTo}}))
	}
	// A summary cannot make room for a huge message, and would only cost the history its detail.
	const huge = 256 << 10
	if request := sizeOf(history.messages[history.request:][:1]); request > huge && request > total/10*9 {
		return false, nil
	}
	last := len(history.messages) - 1
	for _, keep := range []int{history.request, history.boundary(last), last + 1} {
		if history.shrinksAt(keep) {
			return true, s.mustSummarize(history, keep)
		}
	}
	return false, nil
}

// mustSummarize turns to the agent's own model if a separate summariser fails.
func (s *shrinker) mustSummarize(history *thread, keep int) error {
	if s.agent.summarizer != s.agent.model && s.summarize(history, keep, 0, summarizer{model: s.agent.summarizer}) == nil {
		return nil
	}
	if err := s.summarize(history, keep, 0, summarizer{model: s.agent.model, lossy: true}); err != nil {
		return &failure{transcript.ReasonModel, "the history is too long for the model, and summarising it failed: " + err.Error()}
	}
	return nil
}
