package runtime

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A thread is one conversation of a session as its model sees it. It grows with the log and keeps its messages,
// so that a step's cost is flat in the session's length and a request's prefix stays the same.
type thread struct {
	name         string
	excerptBytes int

	// next is the index of the first entry that has not been looked at.
	next     int
	messages []*model.Message
	// sources holds, for each message, the entry that it shows. It is nil for a result that is still to come,
	// and an outline where the entry is large.
	sources []*transcript.Entry
	// awaited maps a call without a result to its place in messages.
	awaited map[string]int
	// summary is the one in force. messages starts with it.
	summary *transcript.Entry
	// request is the place in messages of the latest request.
	request int
	// promptTokens is the provider's latest measure of the history since the summary.
	promptTokens int
	// excerpted means that some result is shown in part.
	excerpted bool
	// attached is the size of the large messages and files among messages, and excerpts that of the excerpts.
	attached, excerpts int
	// offered is the digest of the tools that the latest reply names, which are therefore in the store.
	offered string
	// refused means that the provider has refused a request since its last reply.
	refused bool
	// shared means that the thread has replies of an agent that it was transferred to.
	// unsigned then keeps each reply as the other agents see it.
	shared   bool
	unsigned map[*model.Message]*model.Message
}

// catchUp reads the log up to, but without, an index.
func (h *thread) catchUp(log *transcript.Log, end int) error {
	if err := h.skipToSummary(log, end); err != nil {
		return err
	}
	return h.read(log, end)
}

// skipToSummary starts afresh from the latest summary, if there is a new one. What it replaced is never decoded.
func (h *thread) skipToSummary(log *transcript.Log, end int) error {
	for i := end - 1; i >= h.next; i-- {
		if label := log.Label(i); label.Kind != transcript.KindSummary || label.Thread != h.name {
			continue
		}
		entry, err := log.Entry(i)
		if err != nil {
			return err
		}
		summary := entry.Summary
		*h = thread{name: h.name, excerptBytes: h.excerptBytes, next: summary.Keep, summary: entry}
		h.add(&model.Message{User: transcript.Text(summaryPreamble + summary.Text)}, entry)
		if summary.Request == 0 {
			return nil
		}
		return h.apply(log, summary.Request)
	}
	return nil
}

const summaryPreamble = "[A summary of the earlier conversation]\n"

func (h *thread) read(log *transcript.Log, end int) error {
	for ; h.next < end; h.next++ {
		label := log.Label(h.next)
		if label.Thread != h.name {
			continue
		}
		switch label.Kind {
		case transcript.KindStarted, transcript.KindDelegated, transcript.KindNote,
			transcript.KindReply, transcript.KindResult, transcript.KindTrimmed:
			if err := h.apply(log, h.next); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *thread) add(message *model.Message, source *transcript.Entry) {
	h.messages, h.sources = append(h.messages, message), append(h.sources, source)
}

func (h *thread) apply(log *transcript.Log, index int) error {
	entry, err := log.Entry(index)
	if err != nil {
		return err
	}
	switch {
	case entry.Started != nil:
		h.addRequest(entry.Started.Parts, entry)
	case entry.Delegated != nil:
		h.addRequest(transcript.Text(entry.Delegated.Request), entry)
	case entry.Note != nil && len(h.messages) > 0:
		h.addNote(transcript.Part{Text: entry.Note.Text})
	case entry.Reply != nil && !isEmpty(entry.Reply):
		h.addReply(entry)
		h.shared = h.shared || entry.Agent != ""
		h.offered = entry.Reply.Offer
		h.refused = false
		if h.summary == nil || entry.Index > h.summary.Index {
			h.promptTokens = entry.Reply.Usage.Total()
		}
	case entry.Result != nil:
		if place, awaited := h.awaited[entry.Result.CallID]; awaited {
			delete(h.awaited, entry.Result.CallID)
			h.showResult(place, entry, h.excerptBytes)
		}
	case entry.Trimmed != nil:
		h.refused = h.refused || entry.Trimmed.Bytes == 0
		return h.trim(log, entry.Trimmed.Bytes)
	}
	return nil
}

func (h *thread) addRequest(parts []transcript.Part, source *transcript.Entry) {
	h.request = len(h.messages)
	h.add(nil, outline(source))
	h.set(h.request, &model.Message{User: parts})
}

// addNote extends the last message, which has not been sent yet: the request or, after a transfer, a result.
func (h *thread) addNote(note transcript.Part) {
	last := len(h.messages) - 1
	if message := h.messages[last]; message.Result != nil {
		result := *message.Result
		result.Parts = append(slices.Clip(result.Parts), note)
		h.set(last, &model.Message{Result: &result})
	} else {
		h.set(last, &model.Message{User: append(slices.Clip(message.User), note)})
	}
}

// addReply keeps a place for each result, so that they follow in the calls' order whichever comes first.
func (h *thread) addReply(entry *transcript.Entry) {
	h.add(&model.Message{Reply: entry.Reply}, entry)
	for _, call := range entry.Reply.Calls {
		if h.awaited == nil {
			h.awaited = map[string]int{}
		}
		h.awaited[call.ID] = len(h.messages)
		h.add(nil, nil)
	}
}

func (h *thread) showResult(place int, source *transcript.Entry, limit int) {
	result, cut := excerpt(source.Result, limit)
	h.sources[place] = outline(source)
	h.set(place, &model.Message{Result: result})
	if cut {
		h.excerpted = true
		h.excerpts += limit
	}
}

// outline returns an entry without the content of a large message or result.
func outline(entry *transcript.Entry) *transcript.Entry {
	if short := entry.Abridge(snapshot.LargeRecord); short != entry {
		return short.Abridge(0)
	}
	return entry
}

// unsent returns the place of the first message after the last reply: what the provider has never accepted.
func (h *thread) unsent() int {
	place := len(h.sources)
	for place > 0 && (h.sources[place-1] == nil || h.sources[place-1].Reply == nil && h.sources[place-1].Summary == nil) {
		place--
	}
	return place
}

func (h *thread) trim(log *transcript.Log, limit int) error {
	// Requests that were made share the old slice.
	h.messages = slices.Clone(h.messages)
	for place := h.unsent(); place < len(h.messages); place++ {
		switch source := h.sources[place]; {
		case source == nil:
		case source.Result != nil && limit > 0:
			whole, err := log.Entry(source.Index)
			if err != nil {
				return err
			}
			h.showResult(place, whole, limit)
		case source.Result != nil:
			result := *source.Result
			result.Parts = transcript.Text(fmt.Sprintf("[The call ended with status %q. Its result is left out: the model's provider refused it.]", result.Status))
			h.set(place, &model.Message{Result: &result})
		case limit == 0:
			h.set(place, &model.Message{User: transcript.Text("[A message is left out here: the model's provider refused it.]")})
		}
	}
	return nil
}

// unanswered returns the calls of the last reply that have no result.
func (h *thread) unanswered() []transcript.Call {
	place := h.unsent() - 1
	if place < 0 || h.messages[place].Reply == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.messages[place].Reply.Calls), func(call transcript.Call) bool {
		_, awaited := h.awaited[call.ID]
		return !awaited
	})
}
