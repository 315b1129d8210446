package prompttest

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// validate reports each name that no call could match, since a check on it could never fail or never pass.
func (p *plan) validate(report *parser) {
	byAgent := map[string][]*transcript.ToolSpec{}
	for _, a := range p.members {
		byAgent[a.path] = p.specs(a)
	}
	for _, given := range p.prepared() {
		isSubagent := func(a *member) bool {
			parent, name := path.Split(a.path)
			return a.path != "" && !given.wild() && given.names(strings.TrimSuffix(parent, "/"), name)
		}
		if slices.ContainsFunc(p.members, isSubagent) {
			report.fail(given.Position, "%s is a subagent, which runs for real; prepare the results of its tools", given.name)
		} else if path.Base(given.name) == toolbridge.TransferTool && p.members[0].routes != nil {
			report.fail(given.Position, "%s runs for real; prepare the results of the subagents' tools", given.name)
		} else if !given.declares() {
			p.validatePattern(report, given.pattern, byAgent)
		}
	}
	for _, each := range p.turns {
		for _, wanted := range each.patterns {
			p.validatePattern(report, wanted, byAgent)
		}
	}
}

func (p *plan) validatePattern(report *parser, wanted *pattern, byAgent map[string][]*transcript.ToolSpec) {
	var found []*transcript.ToolSpec
	for agent, specs := range byAgent {
		for _, spec := range specs {
			if wanted.names(agent, spec.Name) {
				found = append(found, spec)
			}
		}
	}
	argument, takes := unknownArgument(wanted, found)
	if found != nil && argument == "" || p.vouches(wanted, found == nil) {
		return
	}
	if found != nil {
		report.fail(wanted.Position, "%s has no argument %q%s", wanted.name, argument, textx.Hint(argument, takes))
		return
	}
	var names []string
	for agent, specs := range byAgent {
		for _, spec := range specs {
			names = append(names, spec.Name, path.Join(agent, spec.Name), path.Join(path.Base("/"+agent), spec.Name))
			if _, short, found := strings.Cut(spec.Name, "__NS__"); found {
				names = append(names, short)
			}
		}
	}
	report.fail(wanted.Position, "%s has no tool or subagent %q%s", p.rev.Name, wanted.name,
		cmp.Or(textx.Hint(wanted.name, names), "; if a server has it, record the test or give it a description under tools"))
}

// unknownArgument returns an argument of the pattern that none of the tools lists, and those that they do list.
func unknownArgument(wanted *pattern, tools []*transcript.ToolSpec) (unknown string, takes []string) {
	if len(wanted.arguments) == 0 {
		return "", nil
	}
	for _, tool := range tools {
		schema, _ := decodeValue(tool.Schema).(map[string]any)
		properties, listed := schema["properties"].(map[string]any)
		if more := schema["additionalProperties"]; !listed || more != nil && more != false {
			return "", nil
		}
		takes = slices.AppendSeq(takes, maps.Keys(properties))
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.arguments)) {
		if !slices.Contains(takes, name) {
			return name, takes
		}
	}
	return "", nil
}

// vouches reports whether a name that is not on offer is still no slip: the recorded model made such a call,
// or the tool is known and the manifests withhold it.
func (p *plan) vouches(wanted *pattern, withheld bool) (vouched bool) {
	if recorded := p.recorded(); recorded != nil {
		for _, each := range recorded.Turns {
			eachCall(each.Steps, "", func(agent string, c *recordedCall) {
				vouched = vouched || wanted.names(agent, string(c.Name)) && (wanted.arguments == nil || matches(wanted.arguments, c.arguments(), true))
			})
		}
	}
	if vouched || !withheld {
		return vouched
	}
	return slices.ContainsFunc(p.members, func(a *member) bool {
		agent := cmp.Or(agentAt(p.known, a.path), &recordedAgent{})
		return slices.ContainsFunc(agent.Tools, func(t recordedTool) bool { return t.From != fromAgent && wanted.names(a.path, t.Name) }) ||
			slices.ContainsFunc(p.prepared(), func(given *prepared) bool { return given.declares() && wanted.names(a.path, path.Base(given.name)) })
	})
}
