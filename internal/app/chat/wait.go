package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// A verdict is a message that approves or rejects all the calls of one wait.
type verdict struct {
	approved     bool
	code, reason string
}

const codePattern = `(?:[0-9a-f]{16}-)?[0-9a-f]{8}`

var verdictPattern = textx.Regexp("(?is)^`?(approve|reject) +(" + codePattern + ")`?(?:[\\s:,]+(.*))?$")

// verdict reads only the new message.
func (r *request) verdict() *verdict { return verdictOf(r.last().parts) }

// verdictOf returns nil unless all of a message is a verdict. An approval with more words may have a condition, and is none.
func verdictOf(parts []transcript.Part) *verdict {
	if len(parts) != 1 {
		return nil
	}
	words := verdictPattern().FindStringSubmatch(parts[0].Text)
	if words == nil {
		return nil
	}
	v := &verdict{approved: strings.EqualFold(words[1], "approve"), code: strings.ToLower(words[2]), reason: words[3]}
	if v.approved && v.reason != "" {
		return nil
	}
	return v
}

// code names the wait of an Asked entry. A fork keeps it, and a model cannot know it beforehand.
func (c *chat) code(asked *transcript.Entry) string {
	code := digest(c.id, fmt.Sprint(asked.Index, asked.Time.UnixMicro()))[:8]
	if c.token != "" {
		return c.token + "-" + code
	}
	return code
}

var shownToken = textx.Regexp("`reject ([0-9a-f]{16})-[0-9a-f]{8}`")

// token returns that of the latest code in a chat, or "". By it, a chat with no id finds the session of its wait.
func (r *request) token() string {
	if v := r.verdict(); v != nil && strings.Contains(v.code, "-") {
		return v.code[:tokenLength]
	}
	for _, e := range slices.Backward(r.exchanges) {
		if shown := shownToken().FindAllStringSubmatch(e.reply, -1); shown != nil {
			return shown[len(shown)-1][1]
		}
	}
	return ""
}

// decide acts on a verdict. For a wait that is decided, it shows what came of that.
func (c *chat) decide(ctx context.Context, v *verdict) error {
	var latest *transcript.Turn
	for turn, err := range c.session().Backward(ctx) {
		if err != nil {
			return err
		}
		if latest == nil {
			latest = turn
		}
		i := slices.IndexFunc(turn.Entries, func(e *transcript.Entry) bool { return e.Asked.NeedsApproval() && c.code(e) == v.code })
		if i == len(turn.Entries)-1 {
			return c.submit(ctx, turn, v)
		}
		if i >= 0 && turn.Entries[i+1].Decided != nil {
			return c.replay(c.session(), turn, turn.Entries[i+1].Index)
		}
	}
	return c.remind(latest, "No call waits under the code "+v.code+".")
}

func (c *chat) submit(ctx context.Context, waiting *transcript.Turn, v *verdict) error {
	var decisions []transcript.Decision
	for _, request := range waiting.Asked().Requests {
		decisions = append(decisions, transcript.Decision{ID: request.ID, Approved: v.approved, Reason: v.reason})
	}
	err := c.resume(ctx, waiting, decisions)
	if errors.Is(err, runtime.ErrOwnApproval) {
		return c.remind(waiting, "You cannot approve this yourself: an approver must.")
	}
	return err
}

var listNumber = textx.Regexp(`^\d+[.)] +`)

// answers gives each question a line of the message, or all of it if the lines do not add up.
func (r *request) answers(asked *transcript.Asked) []transcript.Decision {
	waiting, text := &conversation.Outcome{Requests: asked.Requests}, r.last().parts[0].Text
	answers := slices.Repeat([]string{text}, len(waiting.Questions()))
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(answers) > 1 && len(lines) == len(answers) {
		for i, line := range lines {
			answers[i] = listNumber().ReplaceAllString(line, "")
		}
	}
	decisions, _ := console.Answer(waiting, answers) // it checks only their number
	return decisions
}
