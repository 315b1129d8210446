package schemacheck_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/schemacheck"
)

// doubling has levels that each refer to the next twice. Each %s of level becomes that reference.
func doubling(levels int, level string) string {
	var definitions strings.Builder
	for i := range levels {
		fmt.Fprintf(&definitions, `"d%d": %s, `, i, strings.ReplaceAll(level, "%s", fmt.Sprintf(`{"$ref": "#/$defs/d%d"}`, i+1)))
	}
	return fmt.Sprintf(`{"type": "object", "properties": {"a": {"$ref": "#/$defs/d0"}}, "$defs": {%s "d%d": {"type": "null"}}}`, &definitions, levels)
}

func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels)
}

func TestSchemasThatAreRefused(t *testing.T) {
	for schema, want := range map[string]string{
		doubling(40, `{"anyOf": [%s, %s]}`):    "limit of 10000 subschemas",
		doubling(40, `{"if": %s, "else": %s}`): "limit of 10000 subschemas",
		doubling(1000, `%s`):                   "limit of 200 levels",
		`{"$defs": {"` + strings.Repeat("n", 30_000) + `": {"anyOf": [{}` + strings.Repeat(",{}", 9000) + `]}}}`: "limit of 16 MiB",
		`{"anyOf": [{"$ref": "#"}]}`:                            "in a circle",
		`{"$ref": "https://example.com/s.json"}`:                "names nothing",
		`{"pattern": "` + strings.Repeat("a{1000}", 200) + `"}`: "instructions",
	} {
		if _, err := schemacheck.Parse([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", schema, err, want)
		}
	}
}

func TestValidate(t *testing.T) {
	const tree = `{"anyOf": [{"type": "number"}, {"type": "object", "additionalProperties": {"$ref": "#"}}]}`
	const rows = `{"items": {"properties": {"a": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "b": {"enum": [1, 2]}}}}`
	errInvalid := errors.New("invalid")
	for _, c := range []struct {
		schema, value string
		want          error
	}{
		{doubling(5, `{"anyOf": [%s, %s]}`), `{"a": null}`, nil},
		{doubling(5, `{"anyOf": [%s, %s]}`), `{"a": 1}`, errInvalid},
		{tree, nested(20), nil},
		{rows, "[" + strings.Repeat(`{"a": "some text", "b": 1},`, 50_000) + "{}]", nil},
		{`{"$id": "https://e.example/s", "items": {"$ref": "https://e.example/s#n"}, "$defs": {"a/b": {"$anchor": "n", "type": "null"}}}`, "[1]", errInvalid},
		{`{"items": {"$ref": "#/definitions/a~1b"}, "definitions": {"a/b": {"type": "null"}}}`, "[null]", nil},

		{doubling(40, `{"anyOf": [{"properties": {"a": %s}}, {"properties": {"a": %s}}]}`), nested(41), schemacheck.ErrTooCostly},
		{doubling(11, `{"anyOf": [%s, %s]}`), `{"a": "` + strings.Repeat("x", 1<<20) + `"}`, schemacheck.ErrTooCostly},
		{`{"type": "object", "additionalProperties": {"$ref": "#"}}`, nested(5000), schemacheck.ErrTooCostly},
	} {
		schema, err := schemacheck.Parse([]byte(c.schema))
		var value any
		err = errors.Join(err, json.Unmarshal([]byte(c.value), &value))
		if err != nil {
			t.Fatalf("%.80s: %v", c.schema, err)
		}
		got := schema.Validate(value)
		if got != nil && !errors.Is(got, schemacheck.ErrTooCostly) {
			got = errInvalid
		}
		if !errors.Is(got, c.want) {
			t.Errorf("%.80s with %.40s: got %v, want %v", c.schema, c.value, got, c.want)
		}
	}
}
