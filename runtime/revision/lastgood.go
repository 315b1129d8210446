package revision

// WithRestrictions returns the same revision under those of an edit that does not compile, in place of any that it had:
// rules that hold beside its own and, unless nil, why it must not run.
func (r *Revision) WithRestrictions(rules ApprovalRules, halt error) *Revision {
	with := *r
	with.rules, with.halt = rules, halt
	return &with
}

// RulesAt is [Agent.RulesAt], with the revision's restrictions.
func (r *Revision) RulesAt(path string) ApprovalRules { return r.Config.RulesAt(path).And(r.rules) }

// Halted returns why the revision must ask no model and call no tool, or nil.
func (r *Revision) Halted() error { return r.halt }
