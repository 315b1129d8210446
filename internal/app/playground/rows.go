package playground

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
)

const previewRunes = 160

// A row is a line of the delegation tree: a model's reply, or a call to a tool or a subagent.
type row struct {
	// Key stays the same while the turn goes on.
	Key     string `json:"key"`
	Kind    string `json:"kind"` // model, tool or agent
	Depth   int    `json:"depth"`
	Name    string `json:"name"`
	Preview string `json:"preview"`
	// Note is what else there is to know of the step, such as who approved it.
	Note string `json:"note"`
	// Relayed marks a reply that repeats a subagent's answer, and so had no request.
	Relayed bool `json:"relayed"`
	// State is a call's status, or else working or waiting.
	State   string           `json:"state"`
	Start   time.Duration    `json:"start"`
	Elapsed time.Duration    `json:"elapsed"`
	Usage   transcript.Usage `json:"usage"`
	// Entry is the index of the reply, or of the one that made the call. It is 0 for a reply that is not there.
	Entry int    `json:"entry"`
	Call  string `json:"call"`
	// Scope is the call that a reply which is not there would answer.
	Scope string `json:"scope"`
}

// A layout places a turn's steps on a clock that stands still while the turn waits for a person.
type layout struct {
	state transcript.State
	seen  sighting
	rows  []row
	// streamed is what there is of a reply that is meant for the user.
	streamed string
	// decided says, by call, who decided what.
	decided map[string]string

	now      time.Duration
	at       map[*transcript.Entry]time.Duration
	answered map[string]time.Duration // by call
	latest   map[string]time.Duration // by scope
}

func layOut(turn *transcript.Turn, steps []*transcript.Step, seen sighting) *layout {
	l := &layout{
		state: turn.State(), seen: seen, decided: map[string]string{},
		at: map[*transcript.Entry]time.Duration{}, answered: map[string]time.Duration{}, latest: map[string]time.Duration{},
	}
	previous := turn.Entries[0]
	for _, entry := range turn.Entries {
		if previous.Asked == nil {
			l.now += entry.Time.Sub(previous.Time)
		}
		if previous.Asked != nil && entry.Decided != nil {
			l.noteDecisions(previous.Asked, entry.Decided)
		}
		previous, l.at[entry] = entry, l.now
		if entry.Beat == nil && entry.Ended == nil {
			l.latest[entry.Scope] = l.now
		}
		if entry.Result != nil {
			l.answered[entry.Result.CallID] = l.now
		}
	}
	if l.state == transcript.Working {
		l.now += time.Since(previous.Time)
	}
	l.addScope(&transcript.CallNode{Steps: steps}, 0)
	return l
}

func (l *layout) noteDecisions(asked *transcript.Asked, decided *transcript.Decided) {
	for _, decision := range decided.Decisions {
		i := slices.IndexFunc(asked.Requests, func(request transcript.Request) bool { return request.ID == decision.ID })
		if i < 0 {
			continue
		}
		verb := "rejected"
		switch {
		case len(decision.Answers) > 0:
			verb = "answered"
		case decision.Approved:
			verb = "approved"
		}
		l.decided[asked.Requests[i].Paused()] = verb + " by " + decided.Who()
	}
}

// addScope adds the steps with which an agent answers a call, and returns the tokens that they used.
func (l *layout) addScope(parent *transcript.CallNode, depth int) (usage transcript.Usage) {
	owesReply := true
	for n, step := range parent.Steps {
		reply := step.Entry.Reply
		owesReply = len(step.Calls) > 0
		r := row{
			Key: replyKey(parent.Call.ID, n), Kind: "model", Depth: depth, Name: byAgent(step.Entry.Agent, cmp.Or(reply.Model, "model")), Preview: summary(reply), State: string(transcript.StatusOK),
			Start: max(l.at[step.Entry]-reply.Elapsed, 0), Elapsed: reply.Elapsed, Usage: reply.Usage, Entry: step.Entry.Index,
		}
		if !step.Entry.AskedModel() {
			r.Name, r.Relayed = byAgent(step.Entry.Agent, "relayed from "+reply.Relayed), true
		}
		l.rows = append(l.rows, r)
		usage = usage.Plus(reply.Usage)
		for _, node := range step.Calls {
			usage = usage.Plus(l.addCall(step.Entry, node, depth))
			owesReply = owesReply && node.Result != nil
		}
	}
	if owesReply {
		l.addOwedReply(parent, depth)
	}
	return usage
}

// byAgent puts before a name the subagent that the conversation had been transferred to.
func byAgent(agent, name string) string {
	if agent == "" {
		return name
	}
	return agent + ": " + name
}

func replyKey(scope string, n int) string { return fmt.Sprint("reply ", n, " ", scope) }

// addOwedReply adds the reply that a model is writing, or that it failed to give.
func (l *layout) addOwedReply(parent *transcript.CallNode, depth int) {
	scope := parent.Call.ID
	r := row{Key: replyKey(scope, len(parent.Steps)), Kind: "model", Depth: depth, Name: "model", State: string(l.state), Start: l.latest[scope], Scope: scope}
	r.Elapsed = l.now - r.Start
	if parent.Result != nil {
		r.State, r.Elapsed = string(parent.Result.Status), l.answered[scope]-r.Start
	}
	d := l.seen.drafts[r.Key]
	if d.forUser && r.State == string(l.state) { // a subagent that has failed speaks for nobody
		l.streamed = d.text
	}
	if r.State != string(transcript.Working) && (l.seen.unanswered[scope] == nil || r.State == string(transcript.StatusOK)) {
		return
	}
	text := cmp.Or(d.text, d.reasoning)
	r.Preview = preview(strings.ToValidUTF8(text[max(len(text)-previewRunes/2, 0):], ""))
	l.rows = append(l.rows, r)
}

func (l *layout) addCall(reply *transcript.Entry, node *transcript.CallNode, depth int) transcript.Usage {
	r := row{
		Key: "call " + node.Call.ID, Kind: "tool", Depth: depth, Name: node.Call.Name, Preview: preview(node.Call.Arguments),
		State: string(l.state), Start: l.at[reply], Entry: reply.Index, Call: node.Call.ID, Note: l.noteOn(node),
	}
	end := l.now
	if node.Result != nil {
		r.State, end = string(node.Result.Status), l.answered[node.Call.ID]
		if node.Delegated == nil { // it may have queued
			r.Start = max(end-node.Result.Elapsed, r.Start)
		}
	}
	r.Elapsed = end - r.Start
	at := len(l.rows)
	l.rows = append(l.rows, r)
	if node.Delegated != nil {
		r.Kind, r.Preview = "agent", preview(node.Delegated.Request)
		r.Usage = l.addScope(node, depth+1)
		l.rows[at] = r
	}
	return r.Usage
}

func (l *layout) noteOn(node *transcript.CallNode) string {
	var notes []string
	if node.Call.Wrapped != "" {
		notes = append(notes, "through call_tool")
	}
	if node.Result != nil && node.Result.Transfer != nil {
		notes = append(notes, "hands over to "+cmp.Or(node.Result.Transfer.To, "the root agent"))
	}
	if decision := l.decided[node.Call.ID]; decision != "" {
		notes = append(notes, decision)
	}
	return strings.Join(notes, ", ")
}

func summary(reply *transcript.Reply) string {
	if reply.Text != "" || len(reply.Calls) == 0 {
		return preview(reply.Text)
	}
	names := make([]string, len(reply.Calls))
	for i, call := range reply.Calls {
		names[i] = call.Name
	}
	return preview("calls " + strings.Join(names, ", "))
}

// preview returns the start of a text, on one line.
func preview(text string) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%.*s", previewRunes, text)), " ")
}
