package mcpclient

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

// A Withheld is a tool that a server lists and a model is not offered.
type Withheld struct {
	Name, Reason string
	// Intended says that the server wants it so.
	Intended bool
}

// withhold returns nil for a tool that a model can use.
func (l *Link) withhold(tool *listedTool) *Withheld {
	switch {
	case hiddenFromModel(tool.Meta.UI):
		return &Withheld{tool.Name, "it is for the server's own user interface", true}
	case gjson.GetBytes(tool.Execution, "taskSupport").Str == "required":
		return &Withheld{Name: tool.Name, Reason: "it needs MCP tasks, which Bridle does not support"}
	case l.server.streamable() && !validHeaders(tool.Schema):
		return &Withheld{Name: tool.Name, Reason: "its schema has an invalid x-mcp-header"}
	}
	return nil
}

// hiddenFromModel reports whether MCP Apps metadata keeps a tool for the server's own user interface.
func hiddenFromModel(ui jsontext.Value) bool {
	if ui == nil {
		return false
	}
	var meta struct {
		Visibility []string `json:"visibility"`
	}
	return decode(ui, &meta) == nil && len(meta.Visibility) > 0 && !slices.Contains(meta.Visibility, "model")
}

const headerKeyword = "x-mcp-header"

// validHeaders reports whether each x-mcp-header is a header's name of its own, on a string, integer or boolean
// that is reached from the root through "properties" alone.
func validHeaders(schema []byte) bool {
	var root map[string]any
	if !bytes.Contains(schema, []byte(headerKeyword)) || decode(schema, &root) != nil {
		return true
	}
	return root[headerKeyword] == nil && headerNames{}.valid(root, true)
}

// headerNames holds the names that a schema has used so far, in small letters.
type headerNames map[string]bool

func (seen headerNames) valid(schema any, reachable bool) bool {
	if list, isList := schema.([]any); isList {
		return !slices.ContainsFunc(list, func(item any) bool { return !seen.valid(item, false) })
	}
	keywords, _ := schema.(map[string]any)
	for keyword, value := range keywords {
		switch keyword {
		case headerKeyword:
			name, _ := value.(string)
			name = strings.ToLower(name)
			kind, _ := keywords["type"].(string)
			if !reachable || !httpguts.ValidHeaderFieldName(name) || seen[name] || kind != "string" && kind != "integer" && kind != "boolean" {
				return false
			}
			seen[name] = true
		case "const", "default", "enum", "examples": // data, not schemas
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			named, _ := value.(map[string]any)
			for _, inner := range named {
				if !seen.valid(inner, reachable && keyword == "properties") {
					return false
				}
			}
		default:
			if !seen.valid(value, false) {
				return false
			}
		}
	}
	return true
}
