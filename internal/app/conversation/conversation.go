// Package conversation gives the terminal and the MCP front door one view of talking to an agent,
// whether it runs in this process or behind A2A.
package conversation

import (
	"context"
	"slices"

	"github.com/bridle/bridle/runtime/transcript"
)

// A Conversation is one session with one agent. It is not safe for concurrent use.
type Conversation interface {
	// Send returns when the turn has ended or waits for a person. A turn that fails is an Outcome and no error.
	// Canceling ctx cancels the turn.
	Send(ctx context.Context, message Message, observe func(Progress)) (*Outcome, error)
	// Waiting returns the turn that waits for a person, or nil.
	Waiting(ctx context.Context) (*Outcome, error)
	// Cancel ends a turn that waits.
	Cancel(ctx context.Context, task string) (*Outcome, error)
}

// A Message is a request, or the decisions that a turn waits for. Text never approves a call.
type Message struct {
	Text      string
	Decisions []transcript.Decision
	// Task names the waiting turn that is being answered.
	Task string
	// Finish sends nothing, and has a Local conversation carry on with its interrupted turn.
	Finish bool
}

// Progress is something that happened in a turn. One of Text, Call, Result, Warning and Rejoined is set.
type Progress struct {
	// Agent is the path of the subagent at work, and empty for the root.
	Agent string
	// Text is a piece of what the root agent is saying. With Whole set, it is all of the current reply so far.
	Text    string
	Whole   bool
	Call    *transcript.Call
	Result  *transcript.Result
	Warning string
	// Retry marks a Warning that the turn waits to ask its model again.
	Retry bool
	// Rejoined means that the connection broke and has been made again. The current reply may start over.
	Rejoined bool
}

// An Outcome is where a turn stands when it has stopped working.
type Outcome struct {
	Session string           `json:"session"`
	Task    string           `json:"task,omitzero"`
	State   transcript.State `json:"state"`
	// Answer is the final text, or the question of an agent that waits and asks in plain text.
	Answer string `json:"answer"`
	// Output is the answer of an agent that has an output schema.
	Output transcript.JSON `json:"output,omitzero"`
	// Reason and Error say why the turn did not complete.
	Reason transcript.Reason `json:"reason,omitzero"`
	Error  string            `json:"error,omitzero"`
	// Requests is what the turn waits for.
	Requests []transcript.Request `json:"requests,omitzero"`
	Usage    transcript.Usage     `json:"usage,omitzero"`
}

// Questions returns what the turn asks, and nil if it waits for approvals or for nothing.
func (o *Outcome) Questions() []transcript.Question {
	if len(o.Requests) == 0 {
		return nil
	}
	return o.Requests[0].Questions
}

// NeedsApproval reports whether the turn waits for a decision on calls.
func (o *Outcome) NeedsApproval() bool { return len(o.Requests) > 0 && len(o.Questions()) == 0 }

// NeedsApprover reports whether the turn waits with a call that its requester cannot approve.
func (o *Outcome) NeedsApprover() bool {
	return slices.ContainsFunc(o.Requests, func(request transcript.Request) bool { return request.SeparateApprover })
}
