package yamlfile

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// A Value is a piece of a document, with its position. The position of a field is that of its key.
type Value struct {
	Position
	node *yaml.Node
}

// Exists reports whether the value is there and is not null.
func (v Value) Exists() bool { return v.node != nil && v.node.Tag != "!!null" }

func (v Value) is(kind yaml.Kind) bool { return v.Exists() && v.node.Kind == kind }

// Scalar returns the text of a string, number or bool, and "" for anything else.
func (v Value) Scalar() string {
	if !v.is(yaml.ScalarNode) {
		return ""
	}
	return v.node.Value
}

// Fields yields the keys and values of a mapping, in the file's order.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.is(yaml.MappingNode) {
			return
		}
		for pair := range slices.Chunk(v.node.Content, 2) {
			if !yield(pair[0].Value, Value{Position{File: v.File, Line: pair[0].Line}, pair[1]}) {
				return
			}
		}
	}
}

// Field returns a field of a mapping. One that does not exist has the position of the mapping.
func (v Value) Field(key string) Value {
	for name, value := range v.Fields() {
		if name == key {
			return value
		}
	}
	return Value{Position: v.Position}
}

// Items returns the items of a list.
func (v Value) Items() []Value {
	if !v.is(yaml.SequenceNode) {
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = Value{Position{File: v.File, Line: node.Line}, node}
	}
	return items
}

// Mentions reports whether any scalar in v matches.
func (v Value) Mentions(matches func(string) bool) bool {
	for _, field := range v.Fields() {
		if field.Mentions(matches) {
			return true
		}
	}
	return matches(v.Scalar()) || slices.ContainsFunc(v.Items(), func(item Value) bool { return item.Mentions(matches) })
}

// Size returns roughly how many bytes the value has once its aliases are written out.
func (v Value) Size() int {
	size := len(v.Scalar()) + 1
	for key, field := range v.Fields() {
		size += len(key) + field.Size()
	}
	for _, item := range v.Items() {
		size += item.Size()
	}
	return size
}

// Count returns how many keys and values v holds, itself included, once its aliases are written out.
func (v Value) Count() int {
	if v.node == nil {
		return 0
	}
	count := 1
	for _, node := range v.node.Content {
		count += Value{node: node}.Count()
	}
	return count
}

// JSON returns the value as JSON with sorted keys. Integers keep every digit.
func (v Value) JSON() (json.RawMessage, error) {
	data, err := v.appendJSON(nil)
	if err != nil {
		return nil, err
	}
	return jsontext.AppendFormat(nil, data, jsontext.ReorderRawObjects(true))
}

func (v Value) appendJSON(out []byte) (_ []byte, err error) {
	separate := func() {
		if last := out[len(out)-1]; last != '{' && last != '[' {
			out = append(out, ',')
		}
	}
	switch {
	case !v.Exists():
		return append(out, "null"...), nil
	case v.is(yaml.MappingNode):
		out = append(out, '{')
		for key, field := range v.Fields() {
			separate()
			out, _ = jsontext.AppendQuote(out, key)
			out, err = field.appendJSON(append(out, ':'))
			if err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	case v.is(yaml.SequenceNode):
		out = append(out, '[')
		for _, item := range v.Items() {
			separate()
			out, err = item.appendJSON(out)
			if err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case v.isText():
		return jsontext.AppendQuote(out, v.node.Value)
	case jsontext.Value(v.node.Value).IsValid():
		return append(out, v.node.Value...), nil
	}
	var scalar any
	if v.node.Decode(&scalar) == nil {
		if encoded, err := json.Marshal(scalar); err == nil {
			return append(out, encoded...), nil
		}
	}
	return nil, errors.New("holds a number that JSON cannot express")
}

func (v Value) isText() bool {
	return v.node.Tag != "!!int" && v.node.Tag != "!!float" && v.node.Tag != "!!bool"
}
