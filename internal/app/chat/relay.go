package chat

import (
	"iter"
	"strings"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// show relays events, and ends the reply with what the turn waits for, or returns why it failed.
func (c *chat) show(events iter.Seq2[runtime.Event, error], turn *transcript.Turn, from int) error {
	last, err := c.relay(events, turn, from)
	switch {
	case err != nil:
		return err
	case last.Asked != nil:
		c.out.paragraph(c.prompt(last))
		return nil
	}
	return failureOf(last.Ended)
}

// relay writes events to the reply, from the entry at an index on, and returns the last entry.
// turn is what is known of their turn, or nil if they start it.
//
// Calls go into the reasoning: a client would run tool_calls itself, and send content back as history.
func (c *chat) relay(events iter.Seq2[runtime.Event, error], turn *transcript.Turn, from int) (last *transcript.Entry, _ error) {
	writer := &turnWriter{out: c.out}
	if turn != nil {
		last, writer.structured = turn.Last(), turn.Started().OutputSHA256 != ""
	}
	c.out.endParagraph()
	for event, err := range events {
		if err != nil {
			return nil, err
		}
		c.out.begin()
		switch entry := event.Entry; {
		case event.RetryIn > 0:
			writer.progress(codeSpan(event.Warning))
		case event.Delta != nil:
			writer.delta(event.Delta)
		case entry == nil, entry.Index < from:
		case entry.Decided == nil:
			writer.entry(entry)
		case last != nil && last.Asked != nil && (entry.Decided.Expired || entry.Decided.MessageID != c.request.label().String()):
			c.tellDecision(last, entry.Decided)
		}
		if event.Entry != nil {
			last = event.Entry
		}
	}
	return last, nil
}

// A turnWriter writes the agent's side of a turn.
type turnWriter struct {
	out *reply
	// structured means that only the validated output may be shown.
	structured bool
	// streamed is what has been sent of the model's current reply, and reasoned whether its reasoning has been.
	streamed strings.Builder
	reasoned bool
	// scope is where the latest delta came from: the root, or a subagent that answers for it.
	scope string
}

func (w *turnWriter) delta(delta *runtime.Delta) {
	if !delta.ForUser() || !w.out.request.Stream {
		return
	}
	w.out.think(delta.Reasoning)
	w.out.say(delta.Text)
	w.streamed.WriteString(delta.Text)
	w.scope = delta.Scope
	w.reasoned = w.reasoned || delta.Reasoning != ""
}

func (w *turnWriter) entry(entry *transcript.Entry) {
	w.out.usage = w.out.usage.Plus(entry.Usage())
	switch {
	case entry.Started != nil:
		w.structured = entry.Started.OutputSHA256 != ""
	case entry.Reply != nil:
		// A subagent's last reply is left to the root's, which repeats it.
		if !w.structured && (entry.Scope == "" || entry.Scope == w.scope && len(entry.Reply.Calls) > 0) {
			w.finishReply(entry.Reply)
		}
		for _, call := range entry.Reply.Calls {
			w.progress("Calling " + codeSpan(call.Name))
		}
	case entry.Result != nil && entry.Result.Status != transcript.StatusOK:
		w.progress(codeSpan(entry.Result.Name) + ": " + string(entry.Result.Status))
	case entry.Ended != nil:
		w.out.say(string(entry.Ended.Output))
	}
}

// finishReply sends what the deltas have not.
func (w *turnWriter) finishReply(reply *transcript.Reply) {
	if !w.reasoned {
		w.out.think(reply.Reasoning)
	}
	rest, continues := strings.CutPrefix(reply.Text, w.streamed.String())
	if !continues { // the model was asked again, and what has been sent cannot be taken back
		w.out.endParagraph()
	}
	w.out.say(rest)
	w.out.endParagraph()
	w.streamed.Reset()
	w.reasoned = false
}

func (w *turnWriter) progress(line string) { w.out.think("\n\n" + line + "\n\n") }
