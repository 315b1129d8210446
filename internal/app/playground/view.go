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
	Rows    []row            `json:"rows"`
	// Texts is what the root agent said, as Markdown. The last is the answer, or as much of it as there is.
	Texts []string `json:"texts"`
	// Output is the answer of an agent with an output schema.
	Output   string   `json:"output"`
	Asks     []ask    `json:"asks"`
	Error    string   `json:"error"`
	Warnings []string `json:"warnings"`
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

func (s *Server) view(turn *transcript.Turn, drafts map[string]*draft) *turnView {
	started, steps := turn.Started(), turn.Tree()
	v := &turnView{
		Task: started.TaskID, State: turn.State(), Started: turn.Entries[0].Time, Request: transcript.Join(started.Parts), Usage: turn.Usage(),
	}
	u, _ := s.unstored.Get(started.TaskID)
	v.Warnings = u.warned()
	v.Rows, v.Elapsed = layOut(turn, steps, drafts, u)
	if started.OutputSHA256 == "" {
		for _, step := range steps {
			if text := step.Entry.Reply.Text; text != "" {
				v.Texts = append(v.Texts, text)
			}
		}
		if root := drafts[""]; root != nil && root.text.Len() > 0 {
			v.Texts = append(v.Texts, root.text.String())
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
