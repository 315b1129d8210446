package transcript

import (
	"slices"
	"time"
)

// A Turn is the entries from a Started to its Ended, or as many as there are so far.
type Turn struct {
	Entries []*Entry
}

// Turns groups a session's entries into turns.
func Turns(entries []*Entry) []*Turn {
	var turns []*Turn
	var open *Turn
	for _, e := range entries {
		if e.Started != nil {
			open = &Turn{}
			turns = append(turns, open)
		}
		if open != nil {
			open.Entries = append(open.Entries, e)
		}
		if e.Ended != nil {
			open = nil
		}
	}
	return turns
}

// Started returns the entry that opened the turn.
func (t *Turn) Started() *Started { return t.Entries[0].Started }

// Ended returns the entry that closed the turn, or nil.
func (t *Turn) Ended() *Ended { return t.Last().Ended }

// Asked returns what the turn waits for, or nil.
func (t *Turn) Asked() *Asked { return t.Last().Asked }

// Updated returns the time of the latest entry.
func (t *Turn) Updated() time.Time { return t.Last().Time }

// Last returns the latest entry.
func (t *Turn) Last() *Entry { return t.Entries[len(t.Entries)-1] }

// State returns where the turn stands.
func (t *Turn) State() State {
	switch last := t.Last(); {
	case last.Ended != nil:
		return last.Ended.State
	case last.Asked != nil:
		return Waiting
	}
	return Working
}

// Answer returns the final text of a completed turn, or its JSON when the agent has an output schema.
func (t *Turn) Answer() string {
	if t.State() != Completed {
		return ""
	}
	if output := t.Ended().Output; output != nil {
		return string(output)
	}
	for i := len(t.Entries) - 1; i >= 0; i-- {
		if e := t.Entries[i]; e.Reply != nil && e.Thread == "" {
			return e.Reply.Text
		}
	}
	return ""
}

// Usage returns the tokens that the turn used, with those of subagents and summaries.
func (t *Turn) Usage() Usage {
	var sum Usage
	for _, e := range t.Entries {
		sum = sum.Plus(e.Usage())
	}
	return sum
}

// A Step is one model reply and what came of its calls.
type Step struct {
	Entry *Entry // holds the Reply
	Calls []*CallNode
}

// A CallNode is a call in the delegation tree.
type CallNode struct {
	Call   Call
	Result *Result // nil while the call runs or waits
	// Delegated and Steps are set when the tool is a subagent.
	Delegated *Delegated
	Steps     []*Step
}

// Tree returns the root agent's steps, with each subagent's steps under the call that they answer.
func (t *Turn) Tree() []*Step {
	root := &CallNode{}
	nodes := map[string]*CallNode{"": root}
	for _, e := range t.Entries {
		parent := nodes[e.Scope]
		switch {
		case parent == nil:
		case e.Delegated != nil:
			parent.Delegated = e.Delegated
		case e.Reply != nil:
			step := &Step{Entry: e}
			for _, call := range e.Reply.Calls {
				nodes[call.ID] = &CallNode{Call: call}
				step.Calls = append(step.Calls, nodes[call.ID])
			}
			parent.Steps = append(parent.Steps, step)
		case e.Result != nil && nodes[e.Result.CallID] != nil:
			nodes[e.Result.CallID].Result = e.Result
		}
	}
	return root.Steps
}

// Unanswered returns, for each call that has no result, an entry in its thread and scope with a Result that
// lacks only a status and parts. A subagent's calls come before the call that it answers.
func (t *Turn) Unanswered() []*Entry {
	var open []*Entry
	answered := map[string]bool{}
	for _, e := range slices.Backward(t.Entries) {
		switch {
		case e.Result != nil:
			answered[e.Result.CallID] = true
		case e.Reply != nil:
			for _, call := range e.Reply.Calls {
				if !answered[call.ID] {
					open = append(open, &Entry{Thread: e.Thread, Scope: e.Scope, Agent: e.Agent, Result: &Result{CallID: call.ID, Name: call.Name}})
				}
			}
		}
	}
	return open
}

// Runner returns the process that last set the turn working.
func (t *Turn) Runner() Runner {
	switch e := t.TakenOn(); {
	case e.Decided != nil:
		return e.Decided.Runner
	case e.Resumed() != nil:
		return *e.Resumed()
	}
	return t.Started().Runner
}

// TakenOn returns the entry with which the turn's latest process began work on it.
func (t *Turn) TakenOn() *Entry {
	for _, e := range slices.Backward(t.Entries) {
		if e.Decided != nil || e.Resumed() != nil {
			return e
		}
	}
	return t.Entries[0]
}

// Began returns the message that last set the turn working: its latest Decided entry, or else its Started.
func (t *Turn) Began() *Entry {
	for _, e := range slices.Backward(t.Entries) {
		if e.Decided != nil {
			return e
		}
	}
	return t.Entries[0]
}

// Handover returns how the turn was left to the next process, or nil if it was not or one has come.
func (t *Turn) Handover() *Handover { return t.Last().Handover() }
