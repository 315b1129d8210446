package prompttest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bridle/bridle/internal/schemacheck"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/transcript"
)

type expectSpec struct {
	yamlfile.Value
	Contains    yamlfile.Value   `yaml:"contains"`
	Calls       yamlfile.Value   `yaml:"calls"`
	Never       yamlfile.Value   `yaml:"never"`
	NotContains yamlfile.Value   `yaml:"not_contains"`
	Regex       yamlfile.Value   `yaml:"regex"`
	Schema      json.RawMessage  `yaml:"schema"`
	Rubric      yamlfile.Value   `yaml:"rubric"`
	First       yamlfile.Value   `yaml:"first"`
	Order       yamlfile.Value   `yaml:"order"`
	Path        yamlfile.Value   `yaml:"path"`
	MaxSteps    int              `yaml:"max_steps" min:"1"`
	MaxTokens   int              `yaml:"max_tokens" min:"1"`
	State       transcript.State `yaml:"state" enum:"completed|failed|waiting"`
}

// An outcome is what came of a turn.
type outcome struct {
	*transcript.Turn
	root  *call
	calls []*call
	// judge returns why the answer misses a rubric, or "".
	judge func(rubric string) string
}

// A check is one expectation.
type check struct {
	yamlfile.Position
	// miss returns what is wrong, or "".
	miss func(*outcome) string
	// expected is the path that a failure shows.
	expected []*pattern
}

func (p *parser) expect(t *turn, spec *expectSpec) {
	for key, value := range spec.Fields() {
		if len(oneOrMore(value)) == 0 && (key != "path" || !value.Exists()) {
			p.fail(value.Position, "%s is empty, so it checks nothing", key)
		}
	}
	p.expectCalls(t, spec)
	p.expectAnswer(t, spec)
	if limit := spec.MaxSteps; limit > 0 {
		t.add(spec.Field("max_steps").Position, nil, func(o *outcome) string {
			steps := len(slices.DeleteFunc(slices.Clone(o.Entries), func(e *transcript.Entry) bool { return !e.AskedModel() }))
			return unless(steps <= limit, "the turn took %d steps, and max_steps is %d", steps, limit)
		})
	}
	if limit := spec.MaxTokens; limit > 0 {
		t.add(spec.Field("max_tokens").Position, nil, func(o *outcome) string {
			if used := o.Usage().Total(); used > 0 {
				return unless(used <= limit, "the turn used %d tokens, and max_tokens is %d", used, limit)
			}
			return "max_tokens cannot be checked: the model reported no tokens"
		})
	}
}

func (t *turn) add(at yamlfile.Position, expected []*pattern, miss func(*outcome) string) {
	t.checks = append(t.checks, check{at, miss, expected})
}

func unless(fine bool, format string, args ...any) string {
	if fine {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (p *parser) expectCalls(t *turn, spec *expectSpec) {
	patterns := func(key string) (all []*pattern) {
		for _, item := range oneOrMore(spec.Field(key)) {
			var given struct {
				patternSpec
				Status string `yaml:"status" enum:"ok|error|denied|waiting"`
			}
			all = append(all, p.pattern(t, item, key, &given, &given.patternSpec))
			all[len(all)-1].status = given.Status
		}
		return all
	}
	if first := patterns("first"); first != nil {
		t.add(spec.First.Position, first, func(o *outcome) string {
			if len(o.root.replies) == 0 {
				return fmt.Sprintf("%s was not called", first[0])
			}
			made := o.root.replies[0]
			return unless(len(made) == len(first) && unassigned(first, made) == nil, "the agent did not begin with %s alone", joined(first))
		})
	}
	if wanted := patterns("calls"); wanted != nil {
		t.add(spec.Calls.Position, wanted, func(o *outcome) string {
			left := unassigned(wanted, o.calls)
			return unless(left == nil, "no call matches %s", joined(left))
		})
	}
	if order := patterns("order"); order != nil {
		t.add(spec.Order.Position, order, func(o *outcome) string {
			n := inOrder(order, o.calls)
			switch {
			case n == len(order):
				return ""
			case slices.ContainsFunc(o.calls, order[n].matches):
				return fmt.Sprintf("%s was not called after %s", order[n], order[n-1])
			}
			return fmt.Sprintf("no call matches %s", order[n])
		})
	}
	if path := patterns("path"); spec.Path.Exists() {
		t.add(spec.Path.Position, append([]*pattern{}, path...), func(o *outcome) string { return unless(isPath(path, o.root), "the path differs") })
	}
	for _, never := range patterns("never") {
		t.add(never.Position, nil, func(o *outcome) string {
			if i := slices.IndexFunc(o.calls, never.matches); i >= 0 {
				return fmt.Sprintf("%s was called, against never: %s", o.calls[i].label(), never)
			}
			return ""
		})
	}
}

func joined(patterns []*pattern) string { return strings.Join(described(patterns), ", ") }

func described(patterns []*pattern) []string {
	lines := make([]string, len(patterns))
	for i, p := range patterns {
		lines[i] = p.String()
	}
	return lines
}

func (p *parser) expectAnswer(t *turn, spec *expectSpec) {
	each := func(key string, add func(at yamlfile.Position, wanted string)) {
		for _, item := range oneOrMore(spec.Field(key)) {
			if strings.TrimSpace(item.Scalar()) == "" {
				p.fail(item.Position, "%s must be text that is not empty, or a list of such; text with \": \" needs quotes", key)
			} else {
				add(item.Position, item.Scalar())
			}
		}
	}
	has := func(o *outcome, wanted string) bool {
		return strings.Contains(strings.ToLower(o.Answer()), strings.ToLower(wanted))
	}
	each("contains", func(at yamlfile.Position, wanted string) {
		t.add(at, nil, func(o *outcome) string { return unless(has(o, wanted), "the answer does not contain %q", wanted) })
	})
	each("not_contains", func(at yamlfile.Position, unwanted string) {
		t.add(at, nil, func(o *outcome) string { return unless(!has(o, unwanted), "the answer contains %q", unwanted) })
	})
	each("regex", func(at yamlfile.Position, expression string) {
		compiled, err := regexp.Compile(expression)
		if err != nil {
			p.fail(at, "regex: %v", err)
		}
		t.add(at, nil, func(o *outcome) string {
			return unless(compiled.MatchString(o.Answer()), "the answer does not match %s", expression)
		})
	})
	if at := spec.Field("schema").Position; spec.Schema != nil {
		schema, err := compileSchema(spec.Schema)
		if err != nil {
			p.fail(at, "schema: %v", err)
		}
		t.add(at, nil, func(o *outcome) string {
			var answer any
			if json.Unmarshal([]byte(o.Answer()), &answer) != nil {
				return "the answer is not JSON"
			}
			err := schema.Validate(answer)
			return unless(err == nil, "the answer does not fit the schema: %v", err)
		})
	}
	each("rubric", func(at yamlfile.Position, rubric string) {
		t.add(at, nil, func(o *outcome) string { return o.judge(rubric) })
	})
}

// compileSchema refuses a keyword that validation would ignore, and loads no reference from elsewhere.
func compileSchema(data json.RawMessage) (*schemacheck.Schema, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(data, &schema); err != nil {
		return nil, err
	}
	for pending := []*jsonschema.Schema{&schema}; len(pending) > 0; pending = pending[1:] {
		s := pending[0]
		if s == nil {
			continue
		}
		for keyword := range s.Extra {
			if !strings.HasPrefix(keyword, "x-") {
				common := strings.Fields("type properties required items enum const pattern minimum maximum minItems maxItems minLength maxLength additionalProperties")
				return nil, fmt.Errorf("%.64q is no keyword of JSON Schema%s", keyword, textx.Hint(keyword, common))
			}
		}
		pending = append(append(pending, s.Items, s.AdditionalProperties, s.Not, s.Contains), slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems)...)
		for _, table := range []map[string]*jsonschema.Schema{s.Properties, s.Defs, s.Definitions} {
			for _, child := range table {
				pending = append(pending, child)
			}
		}
	}
	return schemacheck.New(&schema)
}
