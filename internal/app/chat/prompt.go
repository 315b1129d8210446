package chat

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// noticePrefix starts what is our word and not the agent's.
const noticePrefix = "**Bridle:** "

const notPassedOn = "Your message was not passed on, since the agent waits for the following."

// remind answers with a notice, and with what a turn waits for, if anything. turn may be nil.
func (c *chat) remind(turn *transcript.Turn, notice string) error {
	c.out.paragraph(noticePrefix + notice)
	if turn != nil && turn.Asked() != nil {
		c.out.paragraph(c.prompt(turn.Last()))
	}
	return nil
}

// tellDecision says how a wait has ended, in words by which firstUntold knows that it has been said.
func (c *chat) tellDecision(asked *transcript.Entry, decided *transcript.Decided) {
	outcome := "approved in part"
	switch approved := func(d transcript.Decision) bool { return d.Approved }; {
	case !asked.Asked.NeedsApproval():
		outcome = "answered"
	case !slices.ContainsFunc(decided.Decisions, approved):
		outcome = "rejected"
	case !slices.ContainsFunc(decided.Decisions, func(d transcript.Decision) bool { return !d.Approved }):
		outcome = "approved"
	}
	c.told = append(c.told, c.code(asked))
	c.out.paragraph(fmt.Sprintf("%sRequest %s was %s by %s.", noticePrefix, c.code(asked), outcome, codeSpan(decided.Who())))
}

// prompt returns the Markdown for an Asked entry.
func (c *chat) prompt(entry *transcript.Entry) string {
	asked := entry.Asked
	if !asked.NeedsApproval() {
		return questions(asked.Requests[0].Questions)
	}
	paragraphs := []string{"**Approval needed**"}
	for _, request := range asked.Requests {
		paragraphs = append(paragraphs, callBlock(request))
	}
	if !asked.Expires.IsZero() {
		paragraphs = append(paragraphs, "Without a decision by "+asked.Expires.UTC().Format(time.DateTime)+" UTC, this counts as rejected.")
	}
	ways := "To refuse, reply `reject %[1]s`, with a reason if you like. To go ahead, reply `approve %[1]s`"
	if slices.ContainsFunc(asked.Requests, func(r transcript.Request) bool { return r.SeparateApprover }) {
		ways = "An approver other than you must decide; write again to see the outcome. To withdraw, reply `reject %[1]s`"
	}
	return strings.Join(append(paragraphs, fmt.Sprintf(ways, c.code(entry))), "\n\n")
}

func questions(asked []transcript.Question) string {
	var paragraphs []string
	for _, question := range asked {
		lines := []string{question.Question}
		for i, choice := range question.Choices {
			lines = append(lines, fmt.Sprintf("%d. %s", i+1, choice))
		}
		paragraphs = append(paragraphs, strings.Join(lines, "\n"))
		if question.Multiple {
			paragraphs = append(paragraphs, "You may name several, with commas between them.")
		}
	}
	if len(asked) > 1 {
		paragraphs = append(paragraphs, "Answer each question on a line of its own.")
	}
	return strings.Join(paragraphs, "\n\n")
}

// markup matches what a client may act on even inside a code block, or after a model has left an HTML comment open:
// tags such as <think>, the end of a comment, fences, and Open WebUI's variables. In indented JSON, only strings hold these.
var markup = textx.Regexp("<[[:alpha:]/!?|]|(?:--!?|\\?|\\]\\])>|◁|```|\\{\\{")

// callBlock shows a call as JSON that has the same value in any client. Since its fence names a language, it cannot
// close one that the model has left open.
func callBlock(request transcript.Request) string {
	arguments, isObject := request.Call.Object()
	if !isObject {
		arguments = encode(request.Call.Arguments)
	}
	block, _ := json.Marshal(struct { // the arguments have just been checked
		Agent     string         `json:"agent,omitzero"`
		Server    string         `json:"server,omitzero"`
		Tool      string         `json:"tool"`
		Hint      string         `json:"hint,omitzero"`
		Arguments jsontext.Value `json:"arguments"`
	}{request.Agent, request.Server, request.Call.Name, request.Hint, jsontext.Value(arguments)}, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	lines := strings.Split(markup().ReplaceAllStringFunc(string(block), escapeMarkup), "\n")
	for i, line := range lines {
		lines[i] = console.Line(line)
	}
	return "```json\n" + strings.Join(lines, "\n") + "\n```"
}

var escapeMarkup = strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "◁", `\u25c1`, "`", `\u0060`, "{", `\u007b`).Replace

// codeSpan shows a name or message as text.
func codeSpan(text string) string {
	return "`" + strings.ReplaceAll(markup().ReplaceAllStringFunc(console.Brief(text, 500), escapeMarkup), "`", "'") + "`"
}
