package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// A label is stored as the id of a chat's message, and says where in the chat it stood. All its fields are digests.
type label struct {
	// before and own are its exchange's, key is of its Idempotency-Key and system of the client's system messages.
	before, own, key, system string
}

func (r *request) label() label {
	return label{r.last().before, r.last().own, digest(r.key()), digest(r.system)}
}

func (l label) String() string {
	return strings.Join([]string{"chat", l.before, l.own, l.key, l.system}, ".")
}

// An input is an entry that holds a message of the chat.
type input struct {
	label
	parts []transcript.Part
	turn  *transcript.Turn
	index int
}

// inputOf returns nil for any other entry, such as a decision that came over A2A.
func inputOf(turn *transcript.Turn, entry *transcript.Entry) *input {
	in := &input{turn: turn, index: entry.Index}
	var id string
	switch {
	case entry.Started != nil:
		id, in.parts = entry.Started.MessageID, entry.Started.Parts
	case entry.Decided != nil:
		id, in.parts = entry.Decided.MessageID, entry.Decided.Parts
	}
	fields := strings.Split(id, ".")
	if len(fields) != 5 || fields[0] != "chat" {
		return nil
	}
	in.label = label{fields[1], fields[2], fields[3], fields[4]}
	return in
}

// is reports whether the input is a message in a client's history. Clients put excerpts of files and the like around
// the message that they send, and leave those out once it is history.
func (in *input) is(earlier *exchange, asStored func(string) string) bool {
	if in.own == earlier.own {
		return true
	}
	if stored, shown := verdictOf(in.parts), verdictOf(earlier.parts); stored != nil && shown != nil {
		return stored.code == shown.code // no edit undoes a decision
	}
	if len(in.parts) == 0 || len(earlier.parts) == 0 || earlier.parts[0].Text == "" {
		return false
	}
	sent, text := asStored(in.parts[0].Text), asStored(earlier.parts[0].Text)
	return strings.HasSuffix(sent, "\n"+text) || strings.HasPrefix(sent, text+"\n")
}

// A point is where a request leaves a session.
type point struct {
	// last is the session's latest turn, or nil.
	last *transcript.Turn
	// dropped counts the turns that the user has gone back on, and known the exchanges that the others hold.
	dropped, known int
	// system is that of the latest turn that stays.
	system string
	// repeated is the request's message, if the session has it already.
	repeated *input
}

// locate reads back only as far as the user has gone, which is mostly one turn.
func (c *chat) locate(ctx context.Context, session *runtime.Session) (p point, _ error) {
	r := c.request
	asStored := func(text string) string { return c.Runtime.RedactMessage(ctx, c.agent, text) }
	history := map[string]int{}
	for i, earlier := range r.exchanges[:len(r.exchanges)-1] {
		history[earlier.before] = i
	}
	passed := 0
	for turn, err := range session.Backward(ctx) {
		if err != nil {
			return point{}, err
		}
		passed++
		if p.last == nil {
			p.last = turn
		}
		var latest *input
		for _, entry := range turn.Entries {
			if in := inputOf(turn, entry); in != nil {
				latest = in
				if p.repeated == nil && in.before == r.last().before && in.own == r.last().own {
					p.repeated = in
				}
			}
		}
		if latest == nil {
			continue
		}
		if i, found := history[latest.before]; found && latest.is(r.exchanges[i], asStored) {
			p.known = i + 1
			if first := inputOf(turn, turn.Entries[0]); first != nil {
				p.system = first.system
			}
			break
		}
		p.dropped = passed
	}
	return p, nil
}

// resends tells a copy of an earlier request from a wish for another reply, which has the same body.
// Where nothing shows which it is, it is a copy if a tool might otherwise run twice.
func (r *request) resends(earlier *input) bool {
	if earlier == nil {
		return false
	}
	state := earlier.turn.State()
	called := slices.ContainsFunc(earlier.turn.Entries, func(e *transcript.Entry) bool { return e.Reply != nil && len(e.Reply.Calls) > 0 })
	switch {
	case state.Final() && state != transcript.Completed && !called: // it came to nothing
		return false
	case r.key() != "":
		return earlier.key == r.label().key
	case r.retried(), state == transcript.Working:
		return true
	}
	return called && r.header.Get(headerWebUIChat) == "" // Open WebUI repeats a request only when its user says so
}
