package wire

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/runtime/transcript"
)

// maxSchemaDepth bounds the work on a schema. Anything deeper is passed on as it is.
const maxSchemaDepth = 32

// RepairSchema returns a tool's input schema with only the changes that providers insist on. The root becomes
// an object with properties and without anyOf, oneOf or allOf, whose properties it takes over; an array
// gets items; a "required" that is no list goes, as do null "properties"; a property that is true becomes {}.
// Order, numbers, $ref and all other keywords are kept.
// The result is always compact, valid JSON.
func RepairSchema(schema transcript.JSON) transcript.JSON {
	value := jsontext.Value(bytes.Clone(schema))
	if value.Compact() != nil || value.Kind() != '{' {
		value = jsontext.Value("{}")
	}
	return transcript.JSON(repair(repairRoot(gjson.ParseBytes(value)), 0))
}

func isRefusedAtRoot(keyword string) bool {
	return slices.Contains([]string{"allOf", "anyOf", "oneOf", "not", "enum"}, keyword)
}

func repairRoot(schema gjson.Result) gjson.Result {
	sound := schema.Get("type").Str == "object" && schema.Get("properties").IsObject()
	for keyword := range schema.ForEach {
		sound = sound && !isRefusedAtRoot(keyword.Str)
	}
	if sound {
		return schema
	}
	root := members(schema)
	root.set("type", `"object"`)
	root.flattenAlternatives()
	return gjson.Parse(root.String())
}

func repair(schema gjson.Result, depth int) string {
	if !schema.IsObject() || depth > maxSchemaDepth {
		return schema.Raw
	}
	var isArray, hasItems bool
	repaired := rewrite(schema, func(m member) string {
		switch m.name.Str {
		case "type":
			isArray = namesType(m.value, "array")
		case "items":
			hasItems = true
		}
		if m.name.Str == "required" && !m.value.IsArray() || m.name.Str == "properties" && m.value.Type == gjson.Null {
			return ""
		}
		return mapSubschemas(m, func(sub gjson.Result) string {
			if sub.Type == gjson.True && m.name.Str != "additionalProperties" {
				return "{}"
			}
			return repair(sub, depth+1)
		})
	})
	if isArray && !hasItems {
		return strings.TrimSuffix(repaired, "}") + `,"items":{}}`
	}
	return repaired
}

// maxInlinedBytes bounds what InlineRefs adds, which could otherwise double with each level.
const maxInlinedBytes = 64 << 10

// InlineRefs replaces the references in a repaired schema by the definitions that they name, for a provider
// that does not follow them. A reference stays if it is recursive, or once 64 KiB have been added.
func InlineRefs(schema transcript.JSON) transcript.JSON {
	root, budget := members(gjson.ParseBytes(schema)), maxInlinedBytes
	var inline func(gjson.Result, []string) string
	inline = func(schema gjson.Result, within []string) string {
		if !schema.IsObject() || len(within) > maxSchemaDepth {
			return schema.Raw
		}
		node := members(schema)
		ref := node.get("$ref").Str
		if target := root.resolve(schema); ref != "" && target.IsObject() && target.Raw != schema.Raw &&
			len(target.Raw) <= budget && !slices.Contains(within, ref) {
			budget -= len(target.Raw)
			node = slices.Delete(node, node.index("$ref"), node.index("$ref")+1)
			own := node
			node = append(node, slices.DeleteFunc(members(target), func(m member) bool { return own.index(m.name.Str) >= 0 })...)
		}
		for i, m := range node {
			if m.name.Str != "$defs" && m.name.Str != "definitions" {
				node[i].value.Raw = mapSubschemas(m, func(sub gjson.Result) string { return inline(sub, append(within, ref)) })
			}
		}
		return node.String()
	}
	return transcript.JSON(inline(gjson.ParseBytes(schema), nil))
}

// mapSubschemas returns the value of a keyword with change applied to each schema directly in it.
func mapSubschemas(keyword member, change func(gjson.Result) string) string {
	each := func(m member) string { return change(m.value) }
	switch keyword.name.Str {
	case "properties", "patternProperties", "$defs", "definitions":
		if keyword.value.IsObject() {
			return rewrite(keyword.value, each)
		}
	case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf":
		if keyword.value.IsArray() {
			return rewrite(keyword.value, each)
		}
		return change(keyword.value)
	}
	return keyword.value.Raw
}

// IsClosed reports whether every object in a schema requires all its properties and allows no others,
// and every value has a stated type. OpenAI's strict mode takes no other schema.
func IsClosed(schema transcript.JSON) bool { return closed(gjson.ParseBytes(schema), 0) }

func closed(schema gjson.Result, depth int) bool {
	if !schema.IsObject() || depth > maxSchemaDepth {
		return schema.Type == gjson.False
	}
	node := members(schema)
	has := func(name string) bool { return node.get(name).Exists() }
	ok := has("type") || has("anyOf") || has("$ref") && len(node) == 1
	switch {
	case node.hasType("object"):
		ok = node.get("additionalProperties").Type == gjson.False && has("properties") &&
			len(node.get("required").Array()) == len(members(node.get("properties")))
	case node.hasType("array"):
		ok = has("items")
	}
	for _, m := range node {
		mapSubschemas(m, func(sub gjson.Result) string {
			ok = ok && closed(sub, depth+1)
			return ""
		})
	}
	return ok
}

func (o object) hasType(name string) bool { return namesType(o.get("type"), name) }

func namesType(types gjson.Result, name string) bool {
	return types.Str == name || types.IsArray() && slices.ContainsFunc(types.Array(), func(t gjson.Result) bool { return t.Str == name })
}

// flattenAlternatives gives the root the properties of its branches. The tool still checks their combination.
func (o *object) flattenAlternatives() {
	properties, known := members(o.get("properties")), map[string]bool{}
	for _, property := range properties {
		known[property.name.Str] = true
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, branch := range o.get(keyword).Array() {
			for _, property := range members(o.resolve(branch).Get("properties")) {
				if !known[property.name.Str] {
					known[property.name.Str] = true
					properties = append(properties, property)
				}
			}
		}
	}
	*o = slices.DeleteFunc(*o, func(m member) bool { return isRefusedAtRoot(m.name.Str) })
	o.set("properties", properties.String())
}

// resolve follows a reference to one of the root's definitions.
func (o object) resolve(schema gjson.Result) gjson.Result {
	if path := strings.Split(members(schema).get("$ref").Str, "/"); len(path) == 3 && path[0] == "#" {
		return members(o.get(path[1])).get(path[2])
	}
	return schema
}
