package transcript

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Asked makes a turn wait for a person. Nothing of the turn is running once it is written.
type Asked struct {
	// Requests is what must be answered now: approvals, or one request with questions. All share one Remote.
	Requests []Request `json:"requests"`
	// Held is what will be asked afterwards.
	Held []Request `json:"held,omitzero"`
	// Expires, unless it is zero, is when Requests count as rejected.
	Expires time.Time `json:"expires,omitzero"`
}

// NeedsApproval reports whether the wait is for a decision on calls, and not for answers. a may be nil.
func (a *Asked) NeedsApproval() bool { return a != nil && len(a.Requests[0].Questions) == 0 }

// Expired reports whether a decision at this time comes too late.
func (a *Asked) Expired(at time.Time) bool { return !a.Expires.IsZero() && !at.Before(a.Expires) }

// A Request asks a person to approve a call or, when it has Questions, to answer them.
type Request struct {
	ID string `json:"id"`
	// Call is shown to the person. With Remote set it is the remote agent's own call.
	Call      Call       `json:"call"`
	Agent     string     `json:"agent,omitzero"` // path of the subagent that asks; empty for the root
	Questions []Question `json:"questions,omitzero"`
	Remote    *Remote    `json:"remote,omitzero"`
	// Server names the MCP server that the call would run on. It is empty for any other tool.
	Server string `json:"server,omitzero"`
	// Hint is what the tool itself tells the person who is to approve.
	Hint string `json:"hint,omitzero"`
	// Binding is a digest of the agent, the tool, where it runs and the arguments. The answer holds only for those.
	Binding string `json:"binding,omitzero"`
	// SeparateApprover means that the requester may reject the call, and only someone else may approve it.
	SeparateApprover bool `json:"separate_approver,omitzero"`
}

// Label is Tool with what else the person should know.
func (r Request) Label() string {
	label := r.Tool()
	if r.Hint != "" {
		label += " (" + r.Hint + ")"
	}
	if r.SeparateApprover {
		label += " (its requester cannot approve it)"
	}
	return label
}

// Tool names the call's tool for a person, with its server: "wipe on staging".
func (r Request) Tool() string {
	if r.Server == "" {
		return r.Call.Name
	}
	return r.Call.Name + " on " + r.Server
}

// Paused returns the id of the call, in this session, that waits for the answer.
func (r Request) Paused() string {
	if r.Remote != nil {
		return r.Remote.Call.ID
	}
	return r.Call.ID
}

// Remote locates the task of a remote agent that is the one asking.
type Remote struct {
	Call      Call   `json:"call"` // our call to that agent
	TaskID    string `json:"task_id"`
	ContextID string `json:"context_id"`
}

// A Question is one question of the ask_user tool.
type Question struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitzero"`
	Multiple bool     `json:"multiple,omitzero"`
}

// Decided answers the last Asked and sets the turn working again.
type Decided struct {
	MessageID string     `json:"message_id,omitzero"`
	Parts     []Part     `json:"parts,omitzero"` // the message that carried the decisions; the model does not see it
	Decisions []Decision `json:"decisions"`
	// Original is as in Started. It is of the Decisions, or of the Parts if those were the answer.
	Original string `json:"original,omitzero"`
	Runner   Runner `json:"runner,omitzero"`
	// By is the user who decided, at the entry's Time. The first release, in which only a requester could, stored none.
	By string `json:"by,omitzero"`
	// ByApprover means that this is not the requester.
	ByApprover bool `json:"by_approver,omitzero"`
	// Account is as in Started. An approver or a timeout leaves it as it was.
	Account string `json:"account,omitzero"`
	// Expired means that nobody decided in time. All Decisions are then rejections.
	Expired bool `json:"expired,omitzero"`
}

// Who names, for a person, who decided.
func (d *Decided) Who() string {
	switch {
	case d.Expired:
		return "the timeout"
	case d.By != "":
		return d.By
	case d.ByApprover:
		return "the operator"
	}
	return "the requester"
}

// On returns the decision on a request, which must be one of those that d answers.
func (d *Decided) On(request Request) Decision {
	return d.Decisions[slices.IndexFunc(d.Decisions, func(decision Decision) bool { return decision.ID == request.ID })]
}

// A Decision answers the Request with the same ID.
type Decision struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved,omitzero"`
	Reason   string `json:"reason,omitzero"`
	// Answers has one list for each question, in order.
	Answers [][]string `json:"answers,omitzero"`
}

// ErrDecisions means that an answer does not fit what was asked.
var ErrDecisions = errors.New("the answer does not fit the pending request")

// FromText returns the decision that a message with no explicit one stands for. Text can answer a single question,
// and nothing else: for an approval, several questions or blank text the result is nil.
func (a *Asked) FromText(parts []Part) []Decision {
	first, text := a.Requests[0], Join(parts)
	if len(first.Questions) != 1 || strings.TrimSpace(text) == "" {
		return nil
	}
	return []Decision{{ID: first.ID, Answers: [][]string{{text}}}}
}

// Check reports whether decisions answer every request exactly once, and nothing else.
func (a *Asked) Check(decisions []Decision) error {
	for _, request := range a.Requests {
		i := slices.IndexFunc(decisions, func(d Decision) bool { return d.ID == request.ID })
		if i < 0 {
			return fmt.Errorf("%w: %s (id %s) needs an explicit decision", ErrDecisions, request.Call.Name, request.ID)
		}
		if got, want := len(decisions[i].Answers), len(request.Questions); got != want {
			return fmt.Errorf("%w: %d answers for %d questions (id %s)", ErrDecisions, got, want, request.ID)
		}
	}
	if len(decisions) != len(a.Requests) {
		return fmt.Errorf("%w: %d decisions for %d requests", ErrDecisions, len(decisions), len(a.Requests))
	}
	return nil
}
