package prompttest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A toolbox is an agent's tools in one run. Without live, nothing in it can reach beyond the process and local skills.
type toolbox struct {
	run  *execution
	live toolbridge.Toolbox
}

func (x *execution) toolbox(config *revision.Agent) toolbridge.Toolbox {
	if x.opts.Mode == Record {
		return &toolbox{x, x.opts.Tools(config)}
	}
	return &toolbox{run: x}
}

func (t *toolbox) Warm(toolbridge.Caller) {}

func (t *toolbox) Offer(ctx context.Context, turn *toolbridge.Turn) toolbridge.Offer {
	var live toolbridge.Offer
	if t.live != nil {
		live = t.live.Offer(ctx, turn)
	} else if turn.Request != "" {
		live.Notes = t.run.notes(turn.Agent)
	}
	offer := toolbridge.Offer{Notes: live.Notes}
	if t.run.opts.Mode != Replay { // a replay compares only the agent's own prompt
		offer.Instructions = string(t.run.serverInstructions(turn.Agent))
	}
	add := func(spec *transcript.ToolSpec, gated, searchable bool) {
		tool, real := &toolbridge.Tool{Spec: spec, NeedsApproval: gated, Searchable: searchable}, toolNamed(live.Tools, spec.Name)
		if real != nil {
			tool.NeedsApproval = real.NeedsApproval
		}
		tool.Run = func(ctx context.Context, given *toolbridge.Call) toolbridge.Outcome {
			return t.run.answer(ctx, spec.Name, given, real)
		}
		offer.Tools = append(offer.Tools, tool)
	}
	var guessed []string
	for _, tool := range t.run.offers[turn.Agent] {
		_, listed := t.run.member(turn.Agent).serversOf(tool.spec.Name)
		add(tool.spec, tool.gated, tool.from == fromServer && !listed)
		if tool.guessed {
			guessed = append(guessed, tool.spec.Name)
		}
	}
	if guessed != nil && t.run.opts.Mode != Replay {
		t.run.note("no recorded schema, so the model has to guess the arguments (use --record, or give a schema under tools): %s", strings.Join(guessed, ", "))
	}
	for _, source := range t.run.unlistedSources(t.run.member(turn.Agent)) {
		t.run.note("%s is untested with %s, which only --record can list", t.run.nameOf(turn.Agent), source)
	}
	for _, tool := range t.run.fixed[turn.Agent] {
		if tool.Spec.Name == askUser && !t.run.member(turn.Agent).isRemote(askUser) {
			offer.Tools = append(offer.Tools, tool)
		} else {
			add(tool.Spec, false, false)
		}
	}
	return offer
}

func toolNamed(tools []*toolbridge.Tool, name string) *toolbridge.Tool {
	if i := slices.IndexFunc(tools, func(tool *toolbridge.Tool) bool { return tool.Spec.Name == name }); i >= 0 {
		return tools[i]
	}
	return nil
}

func (p *plan) serverInstructions(agent string) text {
	return cmp.Or(agentAt(p.known, agent), &recordedAgent{}).Instructions
}

// answer gives a call its prepared result, else the real or the recorded one. With none of them it ends the run.
func (x *execution) answer(ctx context.Context, name string, given *toolbridge.Call, real *toolbridge.Tool) toolbridge.Outcome {
	c := &call{Call: transcript.Call{ID: given.ID, Name: name, Arguments: string(given.Arguments)}, agent: given.Turn.Agent}
	c.arguments = argumentsOf(c.Call)
	if tool := x.preparedFor(c); tool != nil {
		x.mark(x.prepared, c.ID)
		if retry.Sleep(ctx, tool.delay) != nil {
			return toolbridge.Errorf("The test has ended.")
		}
		return toolbridge.Outcome{Result: *tool.result}
	}
	recorded := x.recordedFor(c)
	if real == nil && (recorded == nil || !recorded.stopped()) {
		real = x.skills[c.agent].reader(c.Call)
	}
	if real != nil {
		x.mark(x.real, c.ID)
		return real.Run(ctx, given)
	}
	if recorded != nil {
		x.mark(x.real, c.ID)
		return toolbridge.Outcome{Result: recorded.result()}
	}
	x.abort(fmt.Sprintf("no result is recorded or prepared for the call %s %s", c.label(), c.Arguments), x.alternatives(c)...)
	return toolbridge.Errorf("The test has no result for this call.")
}

func (x *execution) mark(calls map[string]bool, id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	calls[id] = true
}

func (x *execution) preparedFor(c *call) *prepared {
	for _, tool := range x.turn().tools {
		if tool.result != nil && x.use(&tool.rule, c) {
			return tool
		}
	}
	return nil
}

// use reports whether a rule applies to a call, and counts that.
func (x *execution) use(r *rule, c *call) bool {
	if !r.matches(c) {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.uses[r]++
	return x.uses[r] > r.skip && (r.times == 0 || x.uses[r] <= r.skip+r.times)
}

// A stored is a recorded result of a real tool.
type stored struct {
	*recordedCall
	agent     string
	turn      int // negative for a spare one
	arguments map[string]any
	used      bool
}

func storedResults(recorded *recordedTest) (all []*stored) {
	if recorded == nil {
		return nil
	}
	for _, c := range recorded.Spare {
		all = append(all, &stored{recordedCall: c, turn: -1, arguments: c.arguments()})
	}
	for i, each := range recorded.Turns {
		eachCall(each.Steps, "", func(agent string, c *recordedCall) {
			if c.fromTool() {
				all = append(all, &stored{recordedCall: c, agent: agent, turn: i, arguments: c.arguments()})
			}
		})
	}
	return all
}

// recordedFor finds the result of the same call. Equal calls get their results in the recorded order, and the last repeats.
// The world may have changed between turns, so the nearest earlier turn comes before a later one.
func (x *execution) recordedFor(c *call) *recordedCall {
	if x.replay != nil {
		return x.replay.resultOf(c.ID)
	}
	scrubbed := argumentsOf(transcript.Call{Arguments: string(x.scrub.text(c.Arguments))})
	x.mu.Lock()
	defer x.mu.Unlock()
	var same []*stored
	for _, s := range x.stored {
		if string(s.Name) == c.Name && (matches(s.arguments, c.arguments, false) || matches(s.arguments, scrubbed, false)) {
			same = append(same, s)
		}
	}
	if own := slices.DeleteFunc(slices.Clone(same), func(s *stored) bool { return s.agent != c.agent }); len(own) > 0 {
		same = own
	}
	var best *stored
	for _, s := range same {
		if best == nil || s.turn <= x.number {
			best = s
		}
		if s.turn == x.number && !s.used {
			break
		}
	}
	if best == nil {
		return nil
	}
	best.used = true
	return best.recordedCall
}

// alternatives says what would have matched, and how to prepare the call.
func (x *execution) alternatives(c *call) (lines []string) {
	const most = 5
	for _, tool := range x.turn().tools {
		if tool.result != nil && tool.names(c.agent, c.Name) {
			lines = append(lines, fmt.Sprintf("prepared at line %d: %s%s", tool.Line, tool.pattern, unless(!tool.matches(c), " (used up)")))
		}
	}
	for _, s := range x.stored {
		if line := fmt.Sprintf("recorded: %s %s", s.Name, s.Args); string(s.Name) == c.Name && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return append(lines[:min(len(lines), most)],
		fmt.Sprintf("record the test with --record, or add under tools: {name: %s, args: %s, result: ...}", c.Name, compact(text(c.Arguments))))
}

// notes returns what the agent's sources told it in the recorded turn, such as recalled memories.
func (x *execution) notes(agent string) []string {
	recorded := x.recorded()
	if recorded == nil || x.number >= len(recorded.Turns) {
		return nil
	}
	for _, each := range rolesOf(recorded.Turns[x.number]) {
		for _, step := range each.steps {
			if step.Note != "" && cmp.Or(step.By, each.agent) == agent {
				return []string{string(step.Note)}
			}
		}
	}
	return nil
}
