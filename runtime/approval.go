package runtime

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// The errors of an agent's revision.ApprovalRules. Each is a transcript.ErrDecisions too.
var (
	// ErrOwnApproval means that someone other than the requester must approve. The turn goes on waiting.
	ErrOwnApproval = fmt.Errorf("%w: the approver must not be the requester", transcript.ErrDecisions)
	// ErrExpired means that a decision came too late, and that the calls are rejected.
	ErrExpired = fmt.Errorf("%w: the wait has expired, and its calls are rejected", transcript.ErrDecisions)
)

// What the model is told of a call that the rules have rejected.
const (
	expiredReason = "nobody approved it in time."
	ownReason     = "it now needs the approval of someone other than its requester."
)

// A ruleSet is a config or a revision.
type ruleSet interface {
	RulesAt(path string) revision.ApprovalRules
}

// configsOf returns each config whose rules hold for a turn: the session's, the one it began under, and today's.
func (r *Runtime) configsOf(compiled *compiledAgent) []ruleSet {
	configs := []ruleSet{compiled.root.config, compiled.current}
	if r.opts.Current != nil {
		if now := r.opts.Current(compiled.current); now != nil {
			configs = append(configs, now)
		}
	}
	return configs
}

// restrict returns a wait that began at a time, under the rules of configs as well as those that it has.
func restrict(asked *transcript.Asked, began time.Time, configs ...ruleSet) *transcript.Asked {
	if !asked.NeedsApproval() {
		return asked
	}
	wait := *asked
	wait.Requests = slices.Clone(asked.Requests)
	var all revision.ApprovalRules
	for i := range wait.Requests {
		request := &wait.Requests[i]
		for _, config := range configs {
			rules := config.RulesAt(request.Agent)
			request.SeparateApprover = request.SeparateApprover || rules.SeparateApprover
			all = all.And(rules)
		}
	}
	if deadline := all.Deadline(began); wait.Expires.IsZero() || !deadline.IsZero() && deadline.Before(wait.Expires) {
		wait.Expires = deadline
	}
	return &wait
}

// WaitOf returns what a turn waits for, or nil, under the rules of its agent's current revision as well. That may be nil.
func WaitOf(turn *transcript.Turn, current *revision.Revision) *transcript.Asked {
	if current == nil {
		return turn.Asked()
	}
	return waitOf(turn, current)
}

func waitOf(turn *transcript.Turn, configs ...ruleSet) *transcript.Asked {
	return restrict(turn.Asked(), turn.Updated(), configs...)
}

// judge returns the entry for decisions that fit a wait. If they come too late, it is the wait's expiry.
func judge(wait *transcript.Asked, decided transcript.Decided) (*transcript.Entry, error) {
	now := time.Now().UTC()
	if wait.Expired(now) {
		return expiry(wait, transcript.Decided{MessageID: decided.MessageID, Runner: decided.Runner}), nil
	}
	for _, request := range wait.Requests {
		if request.SeparateApprover && !decided.ByApprover && decided.On(request).Approved {
			return nil, fmt.Errorf(`%w; you may reject %s, and an approver may decide it with "bridle approvals"`, ErrOwnApproval, request.Tool())
		}
	}
	return &transcript.Entry{Time: now, Decided: &decided}, nil
}

// expiry returns the entry that rejects all calls of a wait.
func expiry(wait *transcript.Asked, decided transcript.Decided) *transcript.Entry {
	decided.Expired = true
	for _, request := range wait.Requests {
		decided.Decisions = append(decided.Decisions, transcript.Decision{ID: request.ID, Reason: expiredReason})
	}
	return &transcript.Entry{Decided: &decided}
}

// answersTo returns what a call was told. An approval counts as a rejection if the agent's rules now forbid it: they
// may have changed, and whoever decides on the store does not know today's.
func (t *turn) answersTo(callID string) []toolbridge.Answer {
	given := slices.Clone(t.answers.given[callID])
	for i, answer := range given {
		if !answer.Decision.Approved {
			continue
		}
		wait := restrict(&transcript.Asked{Requests: []transcript.Request{answer.Request}}, t.answers.askedAt, t.rt.configsOf(t.compiled)...)
		switch {
		case wait.Expired(t.began.Time):
			given[i].Decision = transcript.Decision{ID: answer.Request.ID, Reason: expiredReason}
		case wait.Requests[0].SeparateApprover && !t.began.Decided.ByApprover:
			given[i].Decision = transcript.Decision{ID: answer.Request.ID, Reason: ownReason}
		}
	}
	return given
}

// catchUpOnWait notes the wait that a turn has come out of, if any.
func (t *turn) catchUpOnWait(soFar *transcript.Turn) {
	decided := t.began.Decided
	if decided == nil {
		return
	}
	asked := soFar.Entries[t.began.Index-1-t.startIndex]
	t.answers.askedAt = asked.Time
	// Who decides on the store keeps no log, so the server that acts on it does.
	elsewhere := t.first.Index == t.began.Index+2 && decided.Runner.ID != t.rt.logs.Runner().ID
	if t.first == t.began || elsewhere {
		t.session.noteDecision(t.taskID, asked.Asked, t.began)
	}
}

// noteDecision logs each decision on a call, without its arguments or reason, and stops the wait's clock.
func (s *Session) noteDecision(taskID string, asked *transcript.Asked, entry *transcript.Entry) {
	if !asked.NeedsApproval() {
		return
	}
	decided := entry.Decided
	for _, request := range asked.Requests {
		s.rt.opts.Logger.Info("decided a call", "agent", s.ref.Agent, "session", s.ref.ID, "task", taskID, "user", s.ref.User,
			"tool", request.Tool(), "call", request.Paused(), "approved", decided.On(request).Approved, "by", decided.Who(), "at", entry.Time)
	}
	if !asked.Expires.IsZero() {
		s.rt.unmark(expiryMark(s.key, asked.Expires))
	}
}
