package prompttest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const recordAgain = "record it again with --record-model, which runs no tool, or with --record"

// told returns what an agent's recorded model was told in this turn, or nil, and names that time for a message.
func (x *execution) told(agent string) (_ *recordedAgent, since string) {
	if own := agentAt(x.recorded().Turns[x.number].agents, agent); own != nil {
		return own, fmt.Sprintf("turn %d ran", x.number+1)
	}
	return agentAt(x.recorded().agents, agent), "the recording"
}

// compareAgent notes how a request differs from what the recorded model was told, and if it is for another model.
func (x *execution) compareAgent(recorded *recordedAgent, request *model.Request, since string) {
	for _, change := range x.changes(recorded, request.System, request.Output, since) {
		x.addOnce(&x.attempt.Stale, change)
	}
	a := x.member(request.Agent)
	x.noteUntested(x.untestedModels(recorded, a))
	if recorded.Model == "" && recorded.Path == "" { // the first release named only the root's model
		x.noteUntested(x.untested(replying, recordedModel{Model: x.recorded().Model}, a.config.Model))
	}
}

func (x *execution) noteUntested(remarks []string) {
	for _, remark := range remarks {
		x.addOnce(&x.attempt.Untested, remark)
	}
}

// changes says how a prompt, an output schema and the plan's tools differ from those that an agent had.
func (p *plan) changes(recorded *recordedAgent, prompt string, output transcript.JSON, since string) (changes []string) {
	name := p.nameOf(recorded.Path)
	if !p.scrub.same(recorded.Prompt, prompt) {
		line, was, is := firstChange(string(recorded.Prompt), string(p.scrub.text(prompt)))
		changes = append(changes, fmt.Sprintf("the prompt of %s has changed since %s: line %d was %q and is %q", name, since, line, was, is))
	}
	if !p.sameJSON(recorded.Output, output) {
		changes = append(changes, fmt.Sprintf("the output schema of %s has changed since %s", name, since))
	}
	for _, source := range p.member(recorded.Path).gained(recorded) {
		changes = append(changes, fmt.Sprintf("%s has gained %s since %s", name, source, since))
	}
	// A request lacks the tools that the model searches for.
	if tools := p.toolChanges(recorded.Tools, p.specs(p.member(recorded.Path))); tools != nil {
		changes = append(changes, fmt.Sprintf("the tools of %s have changed since %s: %s", name, since, strings.Join(tools, ", ")))
	}
	return changes
}

func (p *plan) toolChanges(recorded []recordedTool, specs []*transcript.ToolSpec) (changes []string) {
	for _, tool := range recorded {
		switch spec := specNamed(specs, tool.Name); {
		case spec == nil:
			changes = append(changes, tool.Name+" is gone")
		case !p.scrub.same(text(authorsPart(tool.Name, string(tool.Description))), authorsPart(tool.Name, spec.Description)):
			changes = append(changes, tool.Name+" has another description")
		case tool.Schema != "" && !p.sameJSON(tool.Schema, spec.Schema):
			change := " has another schema"
			if tool.Name == toolbridge.LoadSkillTool {
				change = " describes other skills"
			}
			changes = append(changes, tool.Name+change)
		}
	}
	for _, spec := range specs {
		if spec.Name != askUser && !slices.ContainsFunc(recorded, func(t recordedTool) bool { return t.Name == spec.Name }) {
			changes = append(changes, spec.Name+" is new")
		}
	}
	return changes
}

func specNamed(specs []*transcript.ToolSpec, name string) *transcript.ToolSpec {
	if i := slices.IndexFunc(specs, func(spec *transcript.ToolSpec) bool { return spec.Name == name }); i >= 0 {
		return specs[i]
	}
	return nil
}

// authorsPart leaves Bridle's own words out of a tool's description. In the transfer tool's, the agents follow them.
func authorsPart(tool, description string) string {
	if tool == toolbridge.TransferTool {
		_, description, _ = strings.Cut(description, "\n")
	}
	return description
}

func (p *plan) sameJSON(recorded text, now transcript.JSON) bool {
	return string(compact(recorded)) == string(now) || matches(decodeValue([]byte(recorded)), decodeValue([]byte(p.scrub.text(string(now)))), false)
}

// firstChange returns the first line that differs, from shortly before where it does.
func firstChange(before, after string) (line int, was, is string) {
	old, edited := strings.Split(before, "\n"), strings.Split(after, "\n")
	for line < len(old) && line < len(edited) && old[line] == edited[line] {
		line++
	}
	a, b := []rune(append(old, "")[line]), []rune(append(edited, "")[line])
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	const lead, shown = 30, 90
	from := max(0, same-lead)
	return line + 1, string(a[from:min(len(a), from+shown)]), string(b[from:min(len(b), from+shown)])
}

// compareResults notes the calls for which the recorded model read something else.
func (x *execution) compareResults(calls []*call) {
	for _, c := range calls {
		recorded := x.replay.played(c.ID)
		if recorded == nil {
			continue
		}
		if c.relayed && !recorded.Relayed {
			x.stale("%s now relays the answer of %s, where its model replied in the recording", x.nameOf(c.agent), c.Name)
		}
		if recorded.Via == toolbridge.SearchTool { // a search is in no path, so this was taken for another call
			x.stale("%s searched for its tools in the recording, and now has nothing to search; was BRIDLE_MAX_OFFERED_TOOLS set?", x.nameOf(c.agent))
		}
		if recorded.Status == "" || c.result == nil {
			continue
		}
		was := recorded.result()
		// Why a call did not run is told in Bridle's own words, which a release may change.
		ownWords := recorded.Made && !x.prepared[c.ID] && was.Status != transcript.StatusOK && was.Status != transcript.StatusDenied
		if was.Status != c.result.Status || !ownWords && !x.scrub.same(text(transcript.Join(was.Parts)), transcript.Join(c.result.Parts)) {
			x.stale("the result of %s has changed since the recording", c.label())
		}
	}
}
