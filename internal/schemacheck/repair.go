package schemacheck

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// Repair decodes what a model has encoded twice in a tool's arguments: the whole object, or a value in a place where
// the schema allows what the string holds and allows no string. Every other byte stays as it is.
func Repair(schema []byte, arguments string) string {
	if inner, kind := unquote(jsontext.Value(strings.TrimSpace(arguments))); kind == objectType {
		arguments = inner
	}
	r := &repairer{schema: schema, steps: maxRepairSteps}
	return r.repair(arguments, nil)
}

// maxRepairSteps is how many subschemas one repair may visit. Past it, any type counts as allowed.
const maxRepairSteps = 100_000

// A typeSet is a set of JSON's types. A number is an integer or a fraction.
type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	integerType
	fractionType
	stringType
	arrayType
	objectType
	anyType = objectType<<1 - 1
)

var typesByName = map[string]typeSet{
	"null": nullType, "boolean": booleanType, "integer": integerType, "number": integerType | fractionType,
	"string": stringType, "array": arrayType, "object": objectType,
}

// unquote returns the JSON that a string holds, and its type. That is zero for any other value, and for a string in a string.
func unquote(value jsontext.Value) (string, typeSet) {
	text, err := jsontext.AppendUnquote(nil, value)
	inner := jsontext.Value(bytes.TrimSpace(text))
	if err != nil || !inner.IsValid() {
		return "", 0
	}
	return string(inner), typeOf(inner) &^ stringType
}

func typeOf(value jsontext.Value) typeSet {
	switch value.Kind() {
	case 'n':
		return nullType
	case 't', 'f':
		return booleanType
	case '[':
		return arrayType
	case '{':
		return objectType
	case '"':
		return stringType
	}
	if bytes.ContainsAny(value, ".eE") {
		return fractionType
	}
	return integerType
}

type repairer struct {
	schema []byte
	graph  *graph // made for the first string that holds JSON, since most calls have none
	steps  int
}

// A step leads into an object or an array.
type step struct {
	into typeSet
	name string
}

// repair returns the value at a path with its strings decoded, or as it is if it is malformed.
func (r *repairer) repair(value string, path []step) string {
	var repaired strings.Builder
	copied := 0
	decoder := jsontext.NewDecoder(strings.NewReader(value))
	for first := true; first || decoder.StackDepth() > 0; first = false {
		parent, count := decoder.StackIndex(decoder.StackDepth())
		if decoder.PeekKind() != '"' || parent == '{' && count%2 == 0 {
			if _, err := decoder.ReadToken(); err != nil {
				return value
			}
			continue
		}
		quoted, err := decoder.ReadValue()
		if err != nil || r.steps <= 0 {
			return value
		}
		inner, kind := unquote(quoted)
		if kind == 0 || first {
			continue
		}
		place := slices.Concat(path, pathOf(decoder))
		if allowed := r.allowed(place); allowed&stringType == 0 && allowed&kind != 0 {
			end := int(decoder.InputOffset())
			repaired.WriteString(value[copied:end-len(quoted)] + r.repair(inner, place))
			copied = end
		}
	}
	return repaired.String() + value[copied:]
}

func pathOf(decoder *jsontext.Decoder) (path []step) {
	for name := range decoder.StackPointer().Tokens() {
		into := objectType
		if kind, _ := decoder.StackIndex(len(path) + 1); kind == '[' {
			into = arrayType
		}
		path = append(path, step{into, name})
	}
	return path
}

// allowed returns the types that the schema allows at a path, and more of them where it is in doubt.
func (r *repairer) allowed(path []step) typeSet {
	r.steps -= len(path)
	if r.graph == nil {
		var schema jsonschema.Schema
		if len(r.schema) <= maxBytes && json.Unmarshal(r.schema, &schema) == nil {
			r.graph, _ = newGraph(&schema)
		}
	}
	if r.graph == nil {
		r.steps = 0
		return anyType
	}
	return r.allowedBy(r.graph.nodes[0], path, 0)
}

func (r *repairer) allowedBy(n *node, path []step, depth int) typeSet {
	r.steps--
	if n == nil || r.steps <= 0 || depth > maxDepth {
		return anyType
	}
	below := func(keyword string, path []step) typeSet {
		return r.allowedBy(r.graph.byPath[n.path+"/"+keyword], path, depth+1)
	}
	allowed := n.types()
	switch {
	case len(path) == 0:
	case allowed&path[0].into == 0:
		return 0
	default:
		allowed = below(n.keywordFor(path[0]), path[1:])
	}
	if n.Ref != "" {
		allowed &= r.allowedBy(r.graph.resolve(n), path, depth+1)
	}
	for i := range n.AllOf {
		allowed &= below("allOf/"+strconv.Itoa(i), path)
	}
	anyOf := func(keyword string, choices int) (union typeSet) {
		if choices == 0 {
			return anyType
		}
		for i := range choices {
			union |= below(keyword+strconv.Itoa(i), path)
		}
		return union
	}
	return allowed & anyOf("anyOf/", len(n.AnyOf)) & anyOf("oneOf/", len(n.OneOf))
}

// keywordFor returns the place below n of the subschema for a member or item, which need not exist.
func (n *node) keywordFor(to step) string {
	position, _ := strconv.Atoi(to.name)
	switch {
	case to.into == objectType && (n.properties[to.name] != nil || len(n.PatternProperties) > 0):
		return "properties/" + escapePointer.Replace(to.name)
	case to.into == objectType:
		return "additionalProperties"
	case position < len(n.PrefixItems):
		return "prefixItems/" + to.name
	case len(n.ItemsArray) > 0:
		return "items/" + to.name
	}
	return "items"
}

// types returns what "type", or else "enum", allows.
func (n *node) types() (types typeSet) {
	for _, name := range append([]string{n.Type}, n.Types...) {
		types |= typesByName[name]
	}
	if types != 0 {
		return types
	}
	for _, value := range n.Enum {
		encoded, _ := json.Marshal(value) // it was decoded from JSON
		types |= typeOf(encoded)
	}
	if types == 0 {
		return anyType
	}
	return types
}
