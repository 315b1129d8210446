package blocks

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// ClosedSchema returns the request's output schema with every object closed to other properties, as Claude
// requires. An answer that matches it matches the original. It is nil if closing would forbid what the schema
// asks for, as with a map or a value of any type, or if it has more optional properties than Claude compiles.
func ClosedSchema(request *model.Request) transcript.JSON {
	schema := gjson.ParseBytes(request.Output)
	ok := countOptional(schema, 0) <= maxOptional
	closed := closeSchema(nil, schema, 0, &ok)
	if !ok {
		return nil
	}
	return transcript.JSON(closed)
}

const (
	maxSchemaDepth = 32
	maxOptional    = 24
)

func countOptional(node gjson.Result, depth int) (count int) {
	if node.Type != gjson.JSON || depth > 2*maxSchemaDepth {
		return 0
	}
	if properties := node.Get("properties"); properties.IsObject() {
		count = max(len(properties.Map())-len(node.Get("required").Array()), 0)
	}
	for _, inner := range node.ForEach {
		count += countOptional(inner, depth+1)
	}
	return count
}

func closeSchema(j wire.JSON, schema gjson.Result, depth int, ok *bool) wire.JSON {
	if !schema.IsObject() || depth > maxSchemaDepth {
		*ok = false
		return j.Raw("{}")
	}
	j = j.Raw("{")
	var typed, isObject, hasProperties bool
	for keyword, value := range schema.ForEach {
		switch keyword.Str {
		case "$schema", "$id":
			continue
		case "additionalProperties":
			*ok = *ok && value.Type == gjson.False
			continue
		case "type", "anyOf", "$ref", "enum", "const":
			typed = true
			isObject = isObject || keyword.Str == "type" && strings.Contains(value.Raw, `"object"`)
		case "properties":
			hasProperties = true
		}
		j = j.Comma().Raw(keyword.Raw).Raw(":")
		switch keyword.Str {
		case "items":
			j = closeSchema(j, value, depth+1, ok)
		case "anyOf":
			j = j.Raw("[")
			for _, branch := range value.Array() {
				j = closeSchema(j.Comma(), branch, depth+1, ok)
			}
			j = j.Raw("]")
		case "properties", "$defs":
			j = j.Raw("{")
			for name, sub := range value.ForEach {
				j = closeSchema(j.Comma().Quote(name.Str).Raw(":"), sub, depth+1, ok)
			}
			j = j.Raw("}")
		default:
			j = j.Raw(value.Raw)
		}
	}
	*ok = *ok && typed && (hasProperties || !isObject)
	if isObject {
		j = j.Comma().Raw(`"additionalProperties":false`)
	}
	return j.Raw("}")
}
