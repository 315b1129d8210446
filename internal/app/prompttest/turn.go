package prompttest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/transcript"
)

// A turn is one message of a test, with all that applies to it. What was written nearest to it comes first.
type turn struct {
	yamlfile.Position
	parts           []transcript.Part
	tools           []*prepared
	approve, reject []*rule
	answers         [][]string
	state           transcript.State
	checks          []check
	// patterns is every call that the turn's expectations and approvals name.
	patterns []*pattern
}

type turnSpec struct {
	yamlfile.Value
	User    string           `yaml:"user"`
	Expect  expectSpec       `yaml:"expect"`
	Tools   []preparedSpec   `yaml:"tools"`
	Approve yamlfile.Value   `yaml:"approve"`
	Reject  yamlfile.Value   `yaml:"reject"`
	Answers []yamlfile.Value `yaml:"answers"`
	Attach  []part           `yaml:"attach"`
}

// A rule is a pattern that can be used up.
type rule struct {
	*pattern
	skip   int // how many calls it lets by first
	times  int // zero means any number
	reason string
}

type ruleSpec struct {
	patternSpec
	Times int `yaml:"times" min:"1"`
}

// A prepared is what a test says of a tool: its result for some arguments, how it is offered, or both.
type prepared struct {
	rule
	result      *transcript.Result
	delay       time.Duration
	description string
	schema      transcript.JSON
}

func (p *prepared) declares() bool { return p.description != "" || p.schema != nil }

type preparedSpec struct {
	ruleSpec
	Result      yamlfile.Value  `yaml:"result"`
	Error       *string         `yaml:"error"`
	Delay       time.Duration   `yaml:"delay"`
	Description string          `yaml:"description"`
	Schema      json.RawMessage `yaml:"schema"`
}

// turn adds what a spec says to what it inherits.
func (p *parser) turn(spec *turnSpec, base *turn) *turn {
	t := &turn{Position: spec.Position, state: cmp.Or(spec.Expect.State, base.state)}
	if strings.TrimSpace(spec.User) != "" || spec.Attach != nil {
		t.parts = joinParts(text(spec.User), spec.Attach)
	}
	for _, attached := range spec.Attach {
		if _, err := attached.decode(); err != nil {
			p.fail(spec.Field("attach").Position, "attach: %v", err)
		}
	}
	for i := range spec.Tools {
		t.tools = append(t.tools, p.prepared(&spec.Tools[i]))
	}
	for _, item := range oneOrMore(spec.Approve) {
		var given ruleSpec
		approved := p.pattern(t, item, "approve", &given, &given.patternSpec)
		t.approve = append(t.approve, &rule{pattern: approved, times: given.Times})
	}
	for _, item := range oneOrMore(spec.Reject) {
		var given struct {
			ruleSpec
			Reason string `yaml:"reason"`
			Skip   int    `yaml:"skip" min:"1"`
		}
		rejected := p.pattern(t, item, "reject", &given, &given.patternSpec)
		t.reject = append(t.reject, &rule{pattern: rejected, skip: given.Skip, times: given.Times, reason: given.Reason})
	}
	for _, answer := range spec.Answers {
		choices := []string{}
		for _, choice := range oneOrMore(answer) {
			choices = append(choices, choice.Scalar())
		}
		t.answers = append(t.answers, choices)
	}
	p.expect(t, &spec.Expect)
	t.tools, t.approve, t.reject = append(t.tools, base.tools...), append(t.approve, base.approve...), append(t.reject, base.reject...)
	t.checks, t.patterns = slices.Concat(base.checks, t.checks), append(t.patterns, base.patterns...)
	return t
}

// oneOrMore lets a list of one be written as its item.
func oneOrMore(value yamlfile.Value) []yamlfile.Value {
	if items := value.Items(); items != nil || !value.Exists() {
		return items
	}
	return []yamlfile.Value{value}
}

func (p *parser) prepared(spec *preparedSpec) *prepared {
	tool := &prepared{rule: rule{pattern: p.compile(&spec.patternSpec), times: spec.Times}, delay: spec.Delay, description: spec.Description, schema: spec.Schema}
	switch {
	case spec.Result.Exists() && spec.Error != nil:
		p.fail(spec.Position, "give %s a result or an error, not both", spec.Name)
	case spec.Error != nil:
		tool.result = &transcript.Result{Status: transcript.StatusError, Parts: transcript.Text(*spec.Error)}
	case spec.Result.Exists():
		result, err := spec.Result.JSON()
		if err != nil {
			p.fail(spec.Result.Position, "result %v", err)
		} else if result[0] != '{' && result[0] != '[' {
			result = []byte(spec.Result.Scalar())
		}
		tool.result = &transcript.Result{Status: transcript.StatusOK, Parts: transcript.Text(string(result))}
	case !tool.declares() || spec.Args != nil || spec.Delay > 0 || spec.Times > 0:
		p.fail(spec.Position, "%s needs a result or an error", spec.Name)
	}
	if spec.Schema != nil && spec.Schema[0] != '{' {
		p.fail(spec.Field("schema").Position, "schema must be a mapping, such as {type: object}")
	}
	return tool
}
