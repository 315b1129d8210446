package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/schemacheck"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

const maxSchemaBytes = 64 << 10

// stringFormats is the values of "format" that kagent takes.
var stringFormats = []string{"date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"}

// output refuses what is no JSON Schema. A schema outside the subset that kagent takes is Invalid, but runs.
func (c *compilation) output(owner *resource, at yamlfile.Value, text []byte) *revision.Output {
	text, err := revision.CompactJSON(text)
	if err == nil && len(text) > maxSchemaBytes {
		err = fmt.Errorf("it has %d bytes, and the limit is 64 KiB", len(text))
	}
	if err == nil {
		_, err = schemacheck.Parse(text)
	}
	var root map[string]any
	if err == nil && (json.Unmarshal(text, &root) != nil || root["type"] != "object") {
		err = errors.New(`its root must have "type": "object"`)
	}
	if err != nil {
		c.fail(Compatible, at, "%s: the output schema cannot be used: %.300v", owner, err)
		return nil
	}
	walk := &schemaWalk{open: map[string]bool{}}
	walk.definitions, _ = root["$defs"].(map[string]any)
	walk.visit(root, "#")
	slices.Sort(walk.problems)
	for _, problem := range slices.Compact(walk.problems) {
		c.report(Compatible, at.Finding(diag.Invalid, "%s: kagent refuses the output schema: %.300s", owner, problem))
	}
	return &revision.Output{JSONSchema: text}
}

type schemaWalk struct {
	definitions map[string]any
	open        map[string]bool // true while a definition is being visited, false after
	problems    []string
}

func (w *schemaWalk) visit(node any, path string) {
	schema, _ := node.(map[string]any)
	for keyword, value := range schema {
		at := path + "/" + keyword
		switch keyword {
		case "required", "enum", "const", "title", "description", "$id", "$schema", "type":
		case "pattern", "format":
			if types, _ := schema["type"].([]any); schema["type"] != "string" && !slices.Contains(types, "string") {
				w.problems = append(w.problems, at+` needs "type": "string" beside it`)
			}
			if keyword == "format" && !slices.Contains(stringFormats, fmt.Sprint(value)) {
				w.problems = append(w.problems, at+" must be one of "+strings.Join(stringFormats, ", "))
			}
		case "items", "additionalProperties":
			w.visit(value, at)
		case "anyOf":
			choices, _ := value.([]any)
			for i, choice := range choices {
				w.visit(choice, fmt.Sprint(at, "/", i))
			}
		case "properties", "$defs":
			children, _ := value.(map[string]any)
			for name, child := range children {
				if at == "#/$defs" {
					w.follow(at + "/" + name)
				} else {
					w.visit(child, at+"/"+name)
				}
			}
		case "$ref":
			w.follow(fmt.Sprint(value))
		default:
			w.problems = append(w.problems, at+" is not a supported keyword")
		}
	}
}

func (w *schemaWalk) follow(reference string) {
	name, local := strings.CutPrefix(reference, "#/$defs/")
	switch open, seen := w.open[name]; {
	case !local || w.definitions[name] == nil:
		w.problems = append(w.problems, "$ref "+reference+" does not name an entry of #/$defs")
	case open:
		w.problems = append(w.problems, "a $ref is recursive")
	case !seen:
		w.open[name] = true
		w.visit(w.definitions[name], reference)
		w.open[name] = false
	}
}
