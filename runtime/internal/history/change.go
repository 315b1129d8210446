package history

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Change is what a request gives up. The zero Change gives up nothing.
type Change struct {
	Summary *transcript.Summary
	Trimmed *transcript.Trimmed
	// HideBefore is the index before which results are hidden. It lasts as the reply's HiddenBefore.
	HideBefore int
}

// Entries returns the entries that make a change last.
func (c Change) Entries() (entries []transcript.Entry) {
	if c.Summary != nil {
		entries = append(entries, transcript.Entry{Summary: c.Summary})
	}
	if c.Trimmed != nil {
		entries = append(entries, transcript.Entry{Trimmed: c.Trimmed})
	}
	return entries
}

// With returns a copy of the thread as it would be after a change's entries.
func (h *Thread) With(log *transcript.Log, change Change) (*Thread, error) {
	changed := *h
	changed.sources = slices.Clone(h.sources)
	if change.Summary != nil {
		if err := changed.startAt(log, &transcript.Entry{Index: log.Len(), Summary: change.Summary}); err != nil {
			return nil, err
		}
		if err := changed.Read(log, log.Len()); err != nil {
			return nil, err
		}
	}
	changed.hide(change.HideBefore)
	if change.Trimmed == nil {
		return &changed, nil
	}
	return &changed, changed.trim(log, change.Trimmed)
}

func (h *Thread) trim(log *transcript.Log, trimmed *transcript.Trimmed) error {
	// Requests that were made share the old slice.
	h.messages = slices.Clone(h.messages)
	all := trimmed.Bytes == 0 && len(trimmed.LeftOut) == 0
	for pos := h.unsent(); pos < len(h.messages); pos++ {
		switch source := h.sources[pos]; {
		case source == nil:
		case all || slices.Contains(trimmed.LeftOut, source.Index):
			h.set(pos, noteFor(source))
			h.leftOut = true
		case source.Result != nil && trimmed.Bytes > 0:
			whole, err := log.Entry(source.Index)
			if err != nil {
				return err
			}
			h.showResult(pos, whole, trimmed.Bytes)
		}
	}
	return nil
}

// noteFor returns what stands in for a message or result that is left out.
func noteFor(source *transcript.Entry) *model.Message {
	if source.Result == nil {
		return &model.Message{User: transcript.Text("[A message is left out here: the model's provider refused it.]")}
	}
	result := *source.Result
	result.Parts = transcript.Text(fmt.Sprintf("[The call ended with status %q. Its result is left out: the model's provider refused it.]", result.Status))
	return &model.Message{Result: &result}
}
