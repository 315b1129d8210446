package playground

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

// A turnView is a turn as the page draws it. Payloads are left to the inspector.
type turnView struct {
	Task    string           `json:"task"`
	State   transcript.State `json:"state"`
	Started time.Time        `json:"started"`
	Request string           `json:"request"`
	// Message is the request's id, by which a tab knows that it has arrived.
	Message string `json:"message"`
	// Seen is the index of the last entry. A message names it, to say what its tab showed.
	Seen int   `json:"seen"`
	Rows []row `json:"rows"`
	// Texts is what the root agent said, as Markdown. The last is the answer, or as much of it as there is.
	Texts []string `json:"texts"`
	// Unfinished means that the last of Texts is not a whole reply.
	Unfinished bool `json:"unfinished"`
	// Speaker is the subagent whose words the answer is, after a handover or by relay.
	Speaker string `json:"speaker"`
	// Output is the answer of an agent with an output schema.
	Output   string   `json:"output"`
	Asks     []ask    `json:"asks"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
	// Failures has a line for each call that failed, and Remarks one for each move to another process.
	Failures []string `json:"failures"`
	Remarks  []string `json:"remarks"`
	// Retry announces another attempt of a model's request, which is RetryIn away or has begun.
	Retry   string        `json:"retry"`
	RetryIn time.Duration `json:"retry_in"`
	// Elapsed leaves out the time spent waiting for a person.
	Elapsed time.Duration    `json:"elapsed"`
	Usage   transcript.Usage `json:"usage"`
}

// An ask is a call that waits for approval, or for answers to its questions.
type ask struct {
	ID        string                `json:"id"`
	Agent     string                `json:"agent"`
	Tool      string                `json:"tool"`
	Arguments string                `json:"arguments"`
	Questions []transcript.Question `json:"questions"`
}

func view(turn *transcript.Turn, seen sighting) *turnView {
	started, steps := turn.Started(), turn.Tree()
	v := &turnView{
		Task: started.TaskID, State: turn.State(), Started: turn.Entries[0].Time, Request: transcript.Join(started.Parts), Usage: turn.Usage(),
		Message: started.MessageID, Seen: turn.Last().Index, Warnings: warningsOf(turn, seen), Failures: failedCalls(turn), Remarks: remarksOn(turn),
	}
	laidOut := layOut(turn, steps, seen)
	v.Rows, v.Elapsed = laidOut.rows, laidOut.now
	if v.State == transcript.Working {
		v.Retry, v.RetryIn = seen.retry, max(time.Until(seen.retryAt), 0)
	}
	if started.OutputSHA256 == "" {
		for _, step := range steps {
			if reply := step.Entry.Reply; reply.Text != "" {
				v.Texts, v.Speaker = append(v.Texts, reply.Text), cmp.Or(reply.Relayed, step.Entry.Agent)
			}
		}
		unfinished := laidOut.streamed
		if ended := turn.Ended(); ended != nil {
			unfinished = cmp.Or(ended.Unfinished, unfinished)
		}
		if unfinished != "" {
			v.Texts, v.Speaker, v.Unfinished = append(v.Texts, unfinished), "", true
		}
	}
	if ended := turn.Ended(); ended != nil {
		v.Output, v.Error = indent(string(ended.Output)), cmp.Or(ended.Message, string(ended.Reason))
	}
	if asked := turn.Asked(); asked != nil {
		for _, request := range asked.Requests {
			agent := request.Agent
			if request.Remote != nil {
				agent = request.Remote.Call.Name
			}
			v.Asks = append(v.Asks, ask{request.ID, agent, request.Label(), indent(request.Call.Arguments), request.Questions})
		}
	}
	return v
}

// maxIndentedBrackets bounds nesting, with whose square a layout grows.
const maxIndentedBrackets = 1000

// indent lays out text that is JSON. The page cannot: parsing would round big numbers and drop repeated keys.
func indent(text string) string {
	var indented bytes.Buffer
	brackets := strings.Count(text, "[") + strings.Count(text, "{")
	if brackets > maxIndentedBrackets || json.Indent(&indented, []byte(text), "", "  ") != nil {
		return text
	}
	return indented.String()
}
