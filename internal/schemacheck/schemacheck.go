// Package schemacheck validates values against a JSON Schema, within bounds of time and memory.
//
// The validator cannot be interrupted, and tries every choice of an anyOf while it keeps an error for each. A few
// kilobytes of choices over references can take it for ever, so its work is estimated before it starts.
package schemacheck

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp/syntax"

	"github.com/google/jsonschema-go/jsonschema"
)

const (
	maxBytes        = 256 << 10
	maxPathBytes    = 16 << 20 // of the places of all subschemas, which the validator spells out
	maxExpansion    = 10_000   // subschemas that apply to one value
	maxDepth        = 200      // subschemas within each other, through references and into the value
	maxInstructions = 100_000  // of all patterns, compiled; as in kagent
	maxWork         = 64 << 20 // roughly, bytes of errors
)

// ErrTooCostly means that a value was not validated.
var ErrTooCostly = errors.New("it nests too deep, or meets too many choices, to be checked against the schema")

// A Schema is safe for concurrent use.
type Schema struct {
	root     *node
	resolved *jsonschema.Resolved
}

// Parse reads a schema of any draft as one of 2020-12, since the validator knows only some drafts.
func Parse(text []byte) (*Schema, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d KiB", len(text), maxBytes>>10)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, err
	}
	schema.Schema = ""
	return New(&schema)
}

// New refuses a schema that is unsound, or too costly whatever the value. It loads no reference from elsewhere.
func New(schema *jsonschema.Schema) (*Schema, error) {
	g, err := newGraph(schema)
	if err != nil {
		return nil, err
	}
	instructions := 0
	for _, n := range g.nodes {
		if err := n.expand(0); err != nil {
			return nil, err
		}
		instructions += patternSize(n.Pattern)
		for pattern := range n.PatternProperties {
			instructions += patternSize(pattern)
		}
	}
	if instructions > maxInstructions {
		return nil, fmt.Errorf("its patterns compile to more than the limit of %d instructions", maxInstructions)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	return &Schema{g.nodes[0], resolved}, nil
}

// Validate checks a value as encoding/json decodes it. An error other than ErrTooCostly may quote the value.
func (s *Schema) Validate(value any) error {
	if !(&estimate{}).apply(s.root, value, 0, 0) {
		return ErrTooCostly
	}
	return s.resolved.Validate(value)
}

// expand counts the subschemas that apply to the same value as n.
func (n *node) expand(depth int) error {
	const inProgress = -1
	switch {
	case n.expansion == inProgress:
		return fmt.Errorf("the references at %.200s go round in a circle", n.path)
	case n.expansion > 0:
		return nil
	case depth > maxDepth:
		return fmt.Errorf("its references lead deeper than the limit of %d levels", maxDepth)
	}
	n.expansion = inProgress
	total := 1
	for _, e := range n.edges {
		if e.target != itself {
			continue
		}
		if err := e.to.expand(depth + 1); err != nil {
			return err
		}
		total += e.to.expansion
		if total > maxExpansion {
			return fmt.Errorf("with its references written out, %.200s has more than the limit of %d subschemas for one value", n.path, maxExpansion)
		}
	}
	n.expansion = total
	return nil
}

// patternSize leaves a malformed pattern for the validator to refuse.
func patternSize(pattern string) int {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if pattern == "" || err != nil {
		return 0
	}
	return programSize(parsed)
}

func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += programSize(sub)
	}
	return size * max(1, re.Min, re.Max)
}
