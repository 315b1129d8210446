package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/runtime/transcript"
)

// IsIdentifier reports whether a name is 1 to 64 letters, digits, "_" or "-", which every provider takes.
func IsIdentifier(name string) bool {
	odd := func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, odd)
}

// HashID returns an id of size hexadecimal digits that stands for a call's own.
func HashID(id string, size int) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])[:size]
}

// MistralID returns a call's id as Mistral's models require it: nine letters or digits.
func MistralID(id string) string {
	if len(id) == 9 && IsIdentifier(id) && !strings.ContainsAny(id, "_-") {
		return id
	}
	return HashID(id, 9)
}

// RenameProperties returns a repaired schema with each property called what rename returns.
// The description of one that changes gives its own name.
func RenameProperties(schema transcript.JSON, rename func(string) string) transcript.JSON {
	return transcript.JSON(renameProperties(gjson.ParseBytes(schema), rename, 0))
}

func renameProperties(schema gjson.Result, rename func(string) string, depth int) string {
	if !schema.IsObject() || depth > maxSchemaDepth {
		return schema.Raw
	}
	return rewrite(schema, func(m member) string {
		switch {
		case m.name.Str == "required" && m.value.IsArray():
			return rewrite(m.value, func(name member) string { return quote(rename(name.value.String())) })
		case m.name.Str == "$ref" && strings.Contains(m.value.Str, "/properties/"):
			path := strings.Split(m.value.Str, "/")
			for i := 1; i < len(path)-1; i++ {
				if path[i] == "properties" {
					i++
					path[i] = rename(path[i])
				}
			}
			return quote(strings.Join(path, "/"))
		}
		value := mapSubschemas(m, func(sub gjson.Result) string { return renameProperties(sub, rename, depth+1) })
		if m.name.Str != "properties" {
			return value
		}
		properties := members(gjson.Parse(value))
		for i, property := range properties {
			if name := rename(property.name.Str); name != property.name.Str {
				described := members(property.value)
				described.set("description", quote(strings.TrimSpace("Stands for "+quote(property.name.Str)+". "+described.get("description").Str)))
				properties[i].name.Raw, properties[i].value.Raw = quote(name), described.String()
			}
		}
		return properties.String()
	})
}

// RenameKeys returns JSON text with the keys that names has replaced, at any depth. Text that is no JSON stays as it is.
func RenameKeys(text string, names map[string]string) string {
	if len(names) == 0 || !gjson.Valid(text) {
		return text
	}
	return renameKeys(gjson.Parse(text), names, 0)
}

func renameKeys(value gjson.Result, names map[string]string, depth int) string {
	if value.Type != gjson.JSON || depth > maxSchemaDepth {
		return value.Raw
	}
	inner := rewrite(value, func(m member) string { return renameKeys(m.value, names, depth+1) })
	node, changed := members(gjson.Parse(inner)), false
	for i, m := range node {
		if name, ok := names[m.name.Str]; ok {
			node[i].name.Raw, changed = quote(name), true
		}
	}
	if !changed {
		return inner
	}
	return node.String()
}

func quote(text string) string { return string(JSON(nil).Quote(text)) }
