package prompttest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/runtime/transcript"
)

// These types write the part of the test file's format that an export uses.
type (
	exportedTest struct {
		Agent text           `yaml:"agent"`
		Name  text           `yaml:"name"`
		Turns []exportedTurn `yaml:"turns"`
	}
	exportedTurn struct {
		User    text           `yaml:"user,omitempty"`
		Attach  []part         `yaml:"attach,omitempty"`
		Approve []exportedCall `yaml:"approve,omitempty"`
		Reject  []exportedCall `yaml:"reject,omitempty"`
		Answers [][]text       `yaml:"answers,omitempty,flow"`
		Expect  struct {
			State transcript.State `yaml:"state,omitempty"`
			Path  []exportedCall   `yaml:"path"`
		} `yaml:"expect"`
	}
	exportedCall struct {
		Name   text       `yaml:"name"`
		Args   *yaml.Node `yaml:"args,omitempty"`
		Status string     `yaml:"status,omitempty"`
		Reason text       `yaml:"reason,omitempty"`
		Skip   int        `yaml:"skip,omitempty"`
		Times  int        `yaml:"times,omitempty"`
	}
)

// MarshalYAML writes a bare name where that is all.
func (c exportedCall) MarshalYAML() (any, error) {
	if c == (exportedCall{Name: c.Name}) {
		return c.Name.MarshalYAML()
	}
	type plain exportedCall
	return plain(c), nil
}

func (c *capture) exportTurn(turn *transcript.Turn) (exported exportedTurn) {
	exported.User, exported.Attach = c.scrub.parts(turn.Started().Parts)
	switch {
	case leftWaiting(turn):
		exported.Expect.State = transcript.Waiting
	case turn.State() != transcript.Completed:
		exported.Expect.State = transcript.Failed
	}
	_, calls := callsOf(turn)
	byID := map[string]*call{}
	for _, made := range calls {
		byID[made.ID] = made
		// What one agent asks of another is prose, which a live model words anew.
		_, prose := made.arguments["request"]
		step := c.exportCall(made, made.Name != askUser && !made.delegated && (!prose || len(made.arguments) > 1))
		if made.failedSubagent() && exported.Expect.State != transcript.Failed {
			step.Status = made.status()
		}
		exported.Expect.Path = append(exported.Expect.Path, step)
	}

	var asked *transcript.Asked
	var allowed []*call
	for _, entry := range turn.Entries {
		if entry.Asked != nil {
			asked = entry.Asked
		}
		if entry.Decided == nil {
			continue
		}
		for _, request := range asked.Requests {
			decision := entry.Decided.Decisions[slices.IndexFunc(entry.Decided.Decisions, func(d transcript.Decision) bool { return d.ID == request.ID })]
			switch {
			case request.Remote != nil: // the recording holds what the remote agent said in the end
			case len(request.Questions) > 0:
				for _, answer := range decision.Answers {
					var choices []text
					for _, choice := range answer {
						choices = append(choices, c.scrub.text(choice))
					}
					exported.Answers = append(exported.Answers, choices)
				}
			case decision.Approved:
				approved := c.exportCall(byID[request.Call.ID], true)
				if leftWaiting(turn) { // it must not answer the last request too
					approved.Times = 1
				}
				exported.Approve, allowed = append(exported.Approve, approved), append(allowed, byID[request.Call.ID])
			default:
				// A rejection is looked for first, so it must not catch a like call that was approved, before it or after.
				made := byID[request.Call.ID]
				rejected, like := c.exportCall(made, true), &pattern{name: made.label(), arguments: made.arguments}
				for _, earlier := range allowed {
					if like.matches(earlier) {
						rejected.Skip++
					}
				}
				rejected.Reason, rejected.Times = c.scrub.text(decision.Reason), 1
				exported.Reject = append(exported.Reject, rejected)
			}
		}
	}
	return exported
}

func (c *capture) exportCall(made *call, withArguments bool) exportedCall {
	exported := exportedCall{Name: c.scrub.text(made.label())}
	if withArguments && len(made.arguments) > 0 {
		if arguments := argumentsOf(transcript.Call{Arguments: string(c.scrub.text(made.Arguments))}); arguments != nil {
			exported.Args = nodeOf(arguments, false)
		}
	}
	return exported
}

// nodeOf spells a JSON value as a pattern that matches it.
func nodeOf(value any, literal bool) *yaml.Node {
	switch value := value.(type) {
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !literal && len(value) == 1 && strings.HasPrefix(name, "$") {
				return nodeOf(map[string]any{"$literal": value}, true)
			}
			node.Content = append(node.Content, nodeOf(name, literal), nodeOf(value[name], literal))
		}
		return node
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range value {
			node.Content = append(node.Content, nodeOf(item, literal))
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
		if strings.Trim(value, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	case json.Number:
		if _, err := value.Float64(); err != nil { // YAML would read it as text
			return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!float", Style: yaml.TaggedStyle, Value: string(value)}
		}
	}
	encoded, _ := json.Marshal(value) // a number, bool or null
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(encoded)}
}
