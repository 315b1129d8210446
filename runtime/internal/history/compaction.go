package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Cut says what a summary is to replace. The zero Cut replaces nothing.
type Cut struct {
	keep    int  // the position of the first message that stays
	overlap int  // how many turns before the summary in force are read again
	forRoom bool // a threshold of tokens calls for it
}

// Due returns the cut that an agent's settings call for. newTurn means that the request has had no reply yet.
func (h *Thread) Due(settings *revision.Compaction, newTurn bool) (cut Cut, due bool) {
	switch {
	case settings.Interval > 0 && newTurn && h.turnsBehind() >= settings.Interval:
		cut = Cut{keep: h.request, overlap: settings.OverlapSize}
	case settings.TokenThreshold > 0 && h.tokens() >= settings.TokenThreshold:
		cut = Cut{keep: h.boundary(len(h.messages) - settings.EventRetentionSize), forRoom: true}
	}
	return cut, h.shrinksAt(cut.keep)
}

// Draft returns the summary for a cut, with the text of the one in force, and the messages to merge into that text.
func (h *Thread) Draft(log *transcript.Log, cut Cut) (*transcript.Summary, []*model.Message, error) {
	reread, err := h.overlap(log, cut.overlap)
	if err != nil {
		return nil, nil, err
	}
	summary := &transcript.Summary{Keep: log.Len()}
	if cut.keep < len(h.messages) {
		summary.Keep = h.sources[cut.keep].Index
	}
	if h.request < cut.keep {
		summary.Request = h.sources[h.request].Index
	}
	messages := h.messages[:cut.keep]
	if h.summary != nil {
		summary.Text, messages = h.summary.Summary.Text, messages[1:]
	}
	return summary, slices.Concat(reread, messages), nil
}

// turnsBehind counts the requests before the current one that the summary does not cover.
func (h *Thread) turnsBehind() int {
	count := 0
	for _, source := range h.sources[:h.request] {
		if source.Started != nil || source.Delegated != nil {
			count++
		}
	}
	return count
}

const bytesPerToken = 4

// tokens estimates the size of the next request, from the provider's last count where there is one.
func (h *Thread) tokens() int {
	if h.promptTokens == 0 {
		return Size(h.messages) / bytesPerToken
	}
	return h.promptTokens + Size(h.messages[h.unsent():])/bytesPerToken
}

// Size returns the bytes of text and files in messages.
func Size(messages []*model.Message) int {
	text, files := measure(messages)
	return text + files
}

// measure returns the bytes of text and of files in messages.
func measure(messages []*model.Message) (text, files int) {
	for _, message := range messages {
		parts := message.User
		switch {
		case message.Result != nil:
			parts = message.Result.Parts
		case message.Reply != nil:
			text += len(message.Reply.Text)
			for _, call := range message.Reply.Calls {
				text += len(call.Arguments)
			}
		}
		for _, part := range parts {
			text += len(part.Text) + len(part.Data)
			files += len(part.Bytes)
		}
	}
	return text, files
}

// boundary returns the nearest position at or before one where the history can be cut without parting a call from its result.
func (h *Thread) boundary(pos int) int {
	pos = max(pos, 0)
	for pos > 0 && pos < len(h.messages) && h.messages[pos].Result != nil {
		pos--
	}
	return pos
}

// shrinksAt reports whether there is anything before a position besides the summary and the current request.
func (h *Thread) shrinksAt(keep int) bool {
	spared := 0
	if h.summary != nil {
		spared++
	}
	if h.request < keep {
		spared++
	}
	return keep > spared
}

// overlap returns the last turns that the summary in force replaced.
func (h *Thread) overlap(log *transcript.Log, turns int) ([]*model.Message, error) {
	if h.summary == nil || turns == 0 {
		return nil, nil
	}
	end := h.summary.Summary.Keep
	earlier := &Thread{name: h.name, excerptBytes: h.excerptBytes, next: end}
	for index, kind := range log.Backward(h.name, end) {
		if kind == transcript.KindStarted || kind == transcript.KindDelegated {
			earlier.next = index
			turns--
			if turns == 0 {
				break
			}
		}
	}
	err := earlier.Read(log, end)
	return earlier.messages, err
}

// Describe renders messages as plain text, which any model can read whatever tools it has.
func Describe(messages []*model.Message) string {
	var text strings.Builder
	for _, message := range messages {
		switch {
		case message.Result != nil:
			result := message.Result
			fmt.Fprintf(&text, "result of %s (%s): %s\n", result.Name, result.Status, transcript.Join(result.Parts))
		case message.Reply != nil:
			if message.Reply.Text != "" {
				fmt.Fprintf(&text, "assistant: %s\n", message.Reply.Text)
			}
			for _, call := range message.Reply.Calls {
				fmt.Fprintf(&text, "assistant called %s %s\n", call.Name, call.Arguments)
			}
		default:
			fmt.Fprintf(&text, "user: %s\n", transcript.Join(message.User))
		}
	}
	return text.String()
}

// EstimateTokens stands in for the usage of a call whose provider reported none.
func EstimateTokens(request *model.Request, reply *transcript.Reply) int {
	// Files are left out: an image costs far fewer tokens than its bytes suggest.
	sent, _ := measure(request.Messages)
	size := len(request.System) + sent + Size([]*model.Message{{Reply: reply}}) + len(reply.Reasoning)
	if request.Tools != nil {
		for _, spec := range request.Tools.Specs {
			size += len(spec.Name) + len(spec.Description) + len(spec.Schema)
		}
	}
	return size / bytesPerToken
}
