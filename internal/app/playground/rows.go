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
	// State is a call's status, or else working or waiting.
	State   string           `json:"state"`
	Start   time.Duration    `json:"start"`
	Elapsed time.Duration    `json:"elapsed"`
	Usage   transcript.Usage `json:"usage"`
	// Entry is the index of the reply, or of the one that made the call. It is 0 for a reply that is not there.
	Entry int    `json:"entry"`
	Call  string `json:"call"`
	// Asker is the path of the agent whose reply is not there.
	Asker string `json:"asker"`
}

// A layout places a turn's steps on a clock that stands still while the turn waits for a person.
type layout struct {
	state    transcript.State
	drafts   map[string]*draft
	unstored *unstored
	rows     []row
	// delegates is the paths of the subagents that were called as tools.
	delegates []string

	now      time.Duration
	at       map[*transcript.Entry]time.Duration
	answered map[string]time.Duration // by call
	latest   map[string]time.Duration // by scope
}

// layOut returns a turn's rows, and the time that it has worked.
func layOut(turn *transcript.Turn, steps []*transcript.Step, drafts map[string]*draft, u *unstored) ([]row, time.Duration) {
	l := &layout{
		state: turn.State(), drafts: drafts, unstored: u,
		at: map[*transcript.Entry]time.Duration{}, answered: map[string]time.Duration{}, latest: map[string]time.Duration{},
	}
	previous := turn.Entries[0]
	for _, entry := range turn.Entries {
		if previous.Asked == nil {
			l.now += entry.Time.Sub(previous.Time)
		}
		previous, l.at[entry] = entry, l.now
		if entry.Beat == nil && entry.Ended == nil {
			l.latest[entry.Scope] = l.now
		}
		if entry.Delegated != nil {
			l.delegates = append(l.delegates, entry.Delegated.Agent)
		}
		if entry.Result != nil {
			l.answered[entry.Result.CallID] = l.now
		}
	}
	if l.state == transcript.Working {
		l.now += time.Since(previous.Time)
	}
	l.addScope(&transcript.CallNode{Steps: steps}, 0)
	return l.rows, l.now
}

// addScope adds the steps with which an agent answers a call, and returns the tokens that they used.
func (l *layout) addScope(parent *transcript.CallNode, depth int) (usage transcript.Usage) {
	owesReply := true
	for n, step := range parent.Steps {
		reply := step.Entry.Reply
		owesReply = len(step.Calls) > 0
		l.rows = append(l.rows, row{
			Key: replyKey(parent, n), Kind: "model", Depth: depth, Name: byAgent(step.Entry.Agent, cmp.Or(reply.Model, "model")), Preview: summary(reply), State: string(transcript.StatusOK),
			Start: max(l.at[step.Entry]-reply.Elapsed, 0), Elapsed: reply.Elapsed, Usage: reply.Usage, Entry: step.Entry.Index,
		})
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

// inCharge returns whose request is unanswered in an agent's thread. After a transfer, perhaps in an earlier turn,
// that is an agent below it which no call of this turn accounts for.
func (l *layout) inCharge(owner string) string {
	within := func(agent, other string) bool { return other == "" || strings.HasPrefix(agent+"/", other+"/") }
	for _, agent := range l.unstored.askers() {
		delegated := slices.ContainsFunc(l.delegates, func(other string) bool { return len(other) > len(owner) && within(agent, other) })
		if within(agent, owner) && !delegated {
			return agent
		}
	}
	return owner
}

func replyKey(parent *transcript.CallNode, n int) string {
	return fmt.Sprint("reply ", n, " ", parent.Call.ID)
}

// addOwedReply adds the reply that a model is writing, or that it failed to give.
func (l *layout) addOwedReply(parent *transcript.CallNode, depth int) {
	scope := parent.Call.ID
	r := row{Key: replyKey(parent, len(parent.Steps)), Kind: "model", Depth: depth, Name: "model", State: string(l.state), Start: l.latest[scope]}
	if parent.Delegated != nil {
		r.Asker = parent.Delegated.Agent
	}
	r.Asker = l.inCharge(r.Asker)
	r.Elapsed = l.now - r.Start
	if parent.Result != nil {
		r.State, r.Elapsed = string(parent.Result.Status), l.answered[scope]-r.Start
	}
	if r.State != string(transcript.Working) && (l.unstored.request(r.Asker) == nil || r.State == string(transcript.StatusOK)) {
		return
	}
	if d := l.drafts[scope]; d != nil {
		text := cmp.Or(d.text.String(), d.reasoning.String())
		r.Preview = preview(strings.ToValidUTF8(text[max(len(text)-previewRunes/2, 0):], ""))
	}
	l.rows = append(l.rows, r)
}

func (l *layout) addCall(reply *transcript.Entry, node *transcript.CallNode, depth int) transcript.Usage {
	r := row{
		Key: "call " + node.Call.ID, Kind: "tool", Depth: depth, Name: node.Call.Name, Preview: preview(node.Call.Arguments),
		State: string(l.state), Start: l.at[reply], Entry: reply.Index, Call: node.Call.ID,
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
