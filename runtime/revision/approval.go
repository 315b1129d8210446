package revision

import (
	"math"
	"strings"
	"time"
)

// ApprovalRules says who may approve an agent's calls, and until when. They hold for its subagents too.
type ApprovalRules struct {
	// SeparateApprover keeps a requester from approving their own calls.
	SeparateApprover bool `json:"separate_approver,omitzero"`
	// Timeout is the seconds after which a wait for approval ends as a rejection. Zero means never.
	Timeout float64 `json:"approval_timeout,omitzero"`
}

// And returns the stricter of each rule.
func (r ApprovalRules) And(other ApprovalRules) ApprovalRules {
	r.SeparateApprover = r.SeparateApprover || other.SeparateApprover
	if r.Timeout == 0 || other.Timeout != 0 && other.Timeout < r.Timeout {
		r.Timeout = other.Timeout
	}
	return r
}

// Deadline returns when a wait that began at a time expires, or the zero time.
func (r ApprovalRules) Deadline(began time.Time) time.Time {
	if r.Timeout == 0 {
		return time.Time{}
	}
	return began.Add(time.Duration(min(r.Timeout, math.MaxUint32) * float64(time.Second))) // more would overflow
}

// RulesAt returns the rules for the subagent at a path of binding names: its own, and those of the agents above it.
func (a *Agent) RulesAt(path string) ApprovalRules {
	rules := a.ApprovalRules
	for _, child := range a.SubAgents {
		if below, found := strings.CutPrefix(path+"/", child.Name+"/"); found {
			rules = rules.And(child.RulesAt(strings.TrimSuffix(below, "/")))
		}
	}
	return rules
}
