// Package history turns a session's entries into the messages that a model is sent, and decides what to give up
// when they are too many. It does no I/O, so every process shows the model the same.
package history

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A Thread is one conversation of a session as its model sees it. It grows with the log and keeps its messages,
// so that a step's cost is flat in the session's length and a request's prefix stays the same.
type Thread struct {
	name         string
	excerptBytes int

	next     int
	messages []*model.Message
	// sources holds, for each message, the entry that it shows. It is nil for a result that is still to come,
	// and an outline where the entry is large.
	sources []*transcript.Entry
	// awaited maps a call without a result to its position in messages.
	awaited map[string]int
	// summary is the one in force. messages starts with it.
	summary *transcript.Entry
	// request is the position in messages of the latest request.
	request int
	// promptTokens is the provider's latest measure of the history since the summary.
	promptTokens int
	excerpted    bool
	// attached is the size of the large messages and files among messages, and excerpts that of the excerpts.
	attached, excerpts int
	offer              Offer
	// wrapped holds the ids of the calls that were made through call_tool.
	wrapped map[string]bool
	// leftOut means that something since the last reply is left out, and leftOutBefore that something before it was.
	leftOut, leftOutBefore bool
	// shared means that the thread has replies of an agent that it was transferred to.
	// unsigned then keeps each reply as the other agents see it.
	shared   bool
	unsigned map[*model.Message]*model.Message
}

// New returns an empty thread that shows excerptBytes of each result.
func New(name string, excerptBytes int) *Thread {
	return &Thread{name: name, excerptBytes: excerptBytes}
}

// Next returns the index of the first entry that has not been read.
func (h *Thread) Next() int { return h.next }

// Excerpted reports whether some result is shown in part, or hidden.
func (h *Thread) Excerpted() bool { return h.excerpted }

// An Offer is the digests of the tools and the servers' instructions that a reply's model was given, and whose model that was.
type Offer struct{ Tools, Instructions, Agent string }

// LastOffer returns that of the latest reply under the session's present revision. What it names is in the store.
func (h *Thread) LastOffer() Offer { return h.offer }

// Attached returns the size of the large messages and files that the model sees.
func (h *Thread) Attached() int { return h.attached }

// Bytes returns about how much the thread holds beyond its log.
func (h *Thread) Bytes() int { return h.attached + h.excerpts }

// CatchUp reads the log up to, but without, an index.
func (h *Thread) CatchUp(log *transcript.Log, end int) error {
	if err := h.SkipToSummary(log, end); err != nil {
		return err
	}
	return h.Read(log, end)
}

// SkipToSummary starts afresh from the latest summary, if there is a new one. What it replaced is never decoded.
func (h *Thread) SkipToSummary(log *transcript.Log, end int) error {
	for i := end - 1; i >= h.next; i-- {
		if label := log.Label(i); label.Kind != transcript.KindSummary || label.Thread != h.name {
			continue
		}
		entry, err := log.Entry(i)
		if err != nil {
			return err
		}
		return h.startAt(log, entry)
	}
	return nil
}

// startAt empties the thread of all but a summary and the request that it spares.
func (h *Thread) startAt(log *transcript.Log, entry *transcript.Entry) error {
	summary := entry.Summary
	*h = Thread{name: h.name, excerptBytes: h.excerptBytes, next: summary.Keep, summary: entry}
	h.add(&model.Message{User: transcript.Text(SummaryPreamble + summary.Text)}, entry)
	if summary.Request == 0 {
		return nil
	}
	return h.apply(log, summary.Request)
}

// SummaryPreamble introduces a summary to a model.
const SummaryPreamble = "[A summary of the earlier conversation]\n"

// Read is CatchUp without a look for a summary.
func (h *Thread) Read(log *transcript.Log, end int) error {
	for ; h.next < end; h.next++ {
		label := log.Label(h.next)
		if label.Kind == transcript.KindRevised {
			h.offer = Offer{}
		}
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

func (h *Thread) add(message *model.Message, source *transcript.Entry) {
	h.messages, h.sources = append(h.messages, message), append(h.sources, source)
}

func (h *Thread) apply(log *transcript.Log, index int) error {
	entry, err := log.Entry(index)
	if err != nil {
		return err
	}
	if entry.Reply != nil {
		h.hide(entry.Reply.HiddenBefore)
	}
	switch {
	case entry.Started != nil:
		h.addRequest(entry.Started.Parts, entry)
	case entry.Delegated != nil:
		h.addRequest(transcript.Text(entry.Delegated.Request), entry)
	case entry.Note != nil && len(h.messages) > 0:
		h.addNote(transcript.Part{Text: entry.Note.Text})
	case entry.Reply != nil && !IsEmpty(entry.Reply):
		h.addReply(entry)
		h.shared = h.shared || entry.Agent != ""
		h.offer = Offer{entry.Reply.Offer, entry.Reply.Instructions, entry.Agent}
		h.leftOutBefore, h.leftOut = h.leftOut, false
		if h.summary == nil || entry.Index > h.summary.Index {
			h.promptTokens = entry.Reply.Usage.Total()
		}
	case entry.Result != nil:
		if pos, awaited := h.awaited[entry.Result.CallID]; awaited {
			delete(h.awaited, entry.Result.CallID)
			h.showResult(pos, entry, h.limitFor(entry.Result))
		}
	case entry.Trimmed != nil:
		return h.trim(log, entry.Trimmed)
	}
	return nil
}

func (h *Thread) addRequest(parts []transcript.Part, source *transcript.Entry) {
	h.request = len(h.messages)
	h.add(nil, Outline(source))
	h.set(h.request, &model.Message{User: parts})
}

// addNote extends the last message, which has not been sent yet: the request or, after a transfer, a result.
func (h *Thread) addNote(note transcript.Part) {
	last := len(h.messages) - 1
	if message := h.messages[last]; message.Result != nil {
		result := *message.Result
		result.Parts = append(slices.Clip(result.Parts), note)
		h.set(last, &model.Message{Result: &result})
	} else {
		h.set(last, &model.Message{User: append(slices.Clip(message.User), note)})
	}
}

// addReply keeps a position for each result, so that they follow in the calls' order whichever comes first.
func (h *Thread) addReply(entry *transcript.Entry) {
	h.add(&model.Message{Reply: h.asWritten(entry.Reply)}, entry)
	for _, call := range entry.Reply.Calls {
		if h.awaited == nil {
			h.awaited = map[string]int{}
		}
		h.awaited[call.ID] = len(h.messages)
		h.add(nil, nil)
	}
}

func (h *Thread) showResult(pos int, source *transcript.Entry, limit int) {
	result, cut := excerpt(source.Result, limit)
	h.sources[pos] = Outline(source)
	h.set(pos, &model.Message{Result: result})
	if cut {
		h.excerpted = true
		h.excerpts += limit
	}
}

// Outline returns an entry without the content of a large message or result.
func Outline(entry *transcript.Entry) *transcript.Entry {
	if short := entry.Abridge(snapshot.LargeRecord); short != entry {
		return short.Abridge(0)
	}
	return entry
}

// unsent returns the position of the first message after the last reply: what the provider has never accepted.
func (h *Thread) unsent() int {
	pos := len(h.sources)
	for pos > 0 && (h.sources[pos-1] == nil || h.sources[pos-1].Reply == nil && h.sources[pos-1].Summary == nil) {
		pos--
	}
	return pos
}

// Unanswered returns the calls of the last reply that have no result.
func (h *Thread) Unanswered() []transcript.Call {
	pos := h.unsent() - 1
	if pos < 0 || h.messages[pos].Reply == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.sources[pos].Reply.Calls), func(call transcript.Call) bool {
		_, awaited := h.awaited[call.ID]
		return !awaited
	})
}

// SeenBy returns the thread's messages for one of the agents that share it, as transcript.Entry.Agent names it.
// The others' replies lose their reasoning, whose signatures hold only for the model, prompt and account that made it.
func (h *Thread) SeenBy(agent string) []*model.Message {
	if !h.shared && agent == "" {
		return slices.Clip(h.messages)
	}
	if h.unsigned == nil {
		h.unsigned = map[*model.Message]*model.Message{}
	}
	messages := slices.Clone(h.messages)
	for i, message := range messages {
		if message == nil || message.Reply == nil || h.sources[i].Agent == agent {
			continue
		}
		if h.unsigned[message] == nil {
			reply := &transcript.Reply{Text: message.Reply.Text}
			for _, call := range message.Reply.Calls {
				reply.Calls = append(reply.Calls, transcript.Call{ID: call.ID, Name: call.Name, Arguments: call.Arguments})
			}
			h.unsigned[message] = &model.Message{Reply: reply}
		}
		messages[i] = h.unsigned[message]
	}
	return messages
}

// IsEmpty reports whether a reply has neither text nor calls. A thread leaves it out.
func IsEmpty(reply *transcript.Reply) bool {
	return len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == ""
}
