package prompttest

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
)

// A pattern describes calls: "tool", "subagent/tool" or "/tool" for the root's own, with some of their arguments.
type pattern struct {
	yamlfile.Position
	name      string
	arguments map[string]any // nil matches all
	source    string         // the arguments as JSON
	status    string
}

type patternSpec struct {
	yamlfile.Value
	Name string          `yaml:"name,required"`
	Args json.RawMessage `yaml:"args"`
}

// pattern reads a name, or else a mapping into target, which holds spec. It notes the pattern in the turn.
func (p *parser) pattern(t *turn, value yamlfile.Value, key string, target any, spec *patternSpec) *pattern {
	if value.Scalar() != "" {
		*spec = patternSpec{Value: value, Name: value.Scalar()}
	} else {
		p.decode(value, key, target)
	}
	compiled := p.compile(spec)
	t.patterns = append(t.patterns, compiled)
	return compiled
}

func (p *parser) compile(spec *patternSpec) *pattern {
	compiled := &pattern{Position: spec.Position, name: strings.TrimSpace(spec.Name), source: string(spec.Args)}
	if spec.Args != nil {
		arguments, err := compileOperators(decodeValue(spec.Args))
		compiled.arguments, _ = arguments.(map[string]any)
		if err != nil {
			p.fail(spec.Field("args").Position, "args: %v", err)
		} else if compiled.arguments == nil {
			p.fail(spec.Field("args").Position, "args must be a mapping from arguments to their values")
		}
	}
	return compiled
}

func (p *pattern) String() string {
	if p.status != "" {
		return strings.TrimSpace(p.name+" "+p.source) + " (" + p.status + ")"
	}
	return strings.TrimSpace(p.name + " " + p.source)
}

func (p *pattern) matches(c *call) bool {
	return p.names(c.agent, c.Name) && (p.status == "" || p.status == c.status()) &&
		(p.arguments == nil || matches(p.arguments, c.arguments, true))
}

// names reports whether the pattern's name covers a tool of the agent at a path.
func (p *pattern) names(agent, tool string) bool {
	_, last := path.Split(p.name)
	return p.covers(agent) && sameName(last, tool) || p.name == path.Join(agent, tool)
}

// covers reports whether the agents in the pattern's name, if any, end the path.
func (p *pattern) covers(agent string) bool {
	wanted, given := strings.Split(p.name, "/"), strings.Split(path.Join("/", agent, "tool"), "/")
	return len(wanted) <= len(given) && slices.EqualFunc(wanted[:len(wanted)-1], given[len(given)-len(wanted):len(given)-1], sameName)
}

// sameName also takes wildcards, and an agent's own name for the tool namespace__NS__name.
func sameName(wanted, name string) bool {
	if _, short, found := strings.Cut(name, "__NS__"); found && legalName(short) == strings.ReplaceAll(wanted, "-", "_") {
		return true
	}
	matched, _ := path.Match(wanted, name) // a malformed name matches nothing, which is reported
	return matched || wanted == name
}

// unassigned gives each pattern a call of its own, and returns the patterns that cannot have one.
// Taking the first call that fits would fail a general pattern that comes before a specific one.
func unassigned(patterns []*pattern, calls []*call) (left []*pattern) {
	owners := make([]*pattern, len(calls))
	var assign func(p *pattern, tried []bool) bool
	assign = func(p *pattern, tried []bool) bool {
		for i, c := range calls {
			if owners[i] == nil && p.matches(c) {
				owners[i] = p
				return true
			}
		}
		for i, c := range calls {
			if !tried[i] && p.matches(c) {
				tried[i] = true
				if assign(owners[i], tried) {
					owners[i] = p
					return true
				}
			}
		}
		return false
	}
	for _, p := range patterns {
		if !assign(p, make([]bool, len(calls))) {
			left = append(left, p)
		}
	}
	return left
}

// inOrder returns how many of the patterns match a chain of calls, each of which precedes the next.
func inOrder(patterns []*pattern, calls []*call) int {
	var reached []*call
	for n, p := range patterns {
		var next []*call
		for _, c := range calls {
			if p.matches(c) && (n == 0 || slices.ContainsFunc(reached, func(earlier *call) bool { return earlier.precedes(c) })) {
				next = append(next, c)
			}
		}
		reached = next
		if next == nil {
			return n
		}
	}
	return len(patterns)
}

// isPath reports whether the patterns are all the calls below parent. Those of one reply may come in any order.
func isPath(patterns []*pattern, parent *call) bool {
	if len(patterns) != parent.size-1 {
		return false
	}
	for _, reply := range parent.replies {
		var leaves, branches []*call
		for _, c := range reply {
			if c.size == 1 {
				leaves = append(leaves, c)
			} else {
				branches = append(branches, c)
			}
		}
		var loose []*pattern
		for len(branches) > 0 || len(loose) < len(leaves) {
			i := slices.IndexFunc(branches, func(c *call) bool { return patterns[0].matches(c) && isPath(patterns[1:c.size], c) })
			switch {
			case i >= 0:
				patterns = patterns[branches[i].size:]
				branches = slices.Delete(branches, i, i+1)
			case len(loose) == len(leaves):
				return false
			default:
				loose, patterns = append(loose, patterns[0]), patterns[1:]
			}
		}
		if unassigned(loose, leaves) != nil {
			return false
		}
	}
	return true
}

func (p *pattern) wild() bool { return strings.ContainsAny(p.name, "*?[") }
