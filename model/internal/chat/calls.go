package chat

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A fragment is a tool call, or a piece of one.
type fragment struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string         `json:"name"`
		Arguments wire.Arguments `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content"`
}

// calls assembles tool calls. Servers misuse index and id in every way, so neither is trusted alone.
type calls struct {
	all     []*call
	byIndex map[int]*call
	byID    map[string]*call
	signed  bool
}

type call struct {
	id, name  string
	arguments []byte
	extra     jsontext.Value
	// Some servers send all the arguments so far in each fragment, so one that starts with them replaces them.
	// Nested objects can look the same. From then on joined holds the fragments end to end, and wins if it is JSON.
	joined []byte

	// How far the arguments' brackets have been followed, which keeps the work linear.
	scanned, depth    int
	inString, escaped bool
}

func (c *calls) add(f fragment) {
	arguments := string(f.Function.Arguments)
	target := c.continued(f)
	switch {
	case target == nil && f.ID == "" && f.Function.Name == "" && arguments == "":
		return
	case target == nil:
		target = c.open()
	case !target.closed():
	case string(target.arguments) == "{}" && strings.HasPrefix(arguments, "{"): // a placeholder, before the real arguments
		*target = call{id: target.id, name: target.name, extra: target.extra}
	case arguments == "{}" || target.repeatedIn(arguments):
		f.Function.Arguments = ""
	}
	c.extend(target, f)
}

func (c *calls) addWhole(f fragment) { c.extend(c.open(), f) }

func (c *calls) open() *call {
	if c.all == nil {
		c.byIndex, c.byID = map[int]*call{}, map[string]*call{}
	}
	c.all = append(c.all, &call{})
	return c.all[len(c.all)-1]
}

func (c *calls) extend(target *call, f fragment) {
	target.id, target.name = cmp.Or(target.id, f.ID), cmp.Or(target.name, f.Function.Name)
	target.append(string(f.Function.Arguments))
	if wire.Present(f.Extra) {
		target.extra, c.signed = wire.Marshal(f.Extra), true
	}
	c.byIndex[f.Index], c.byID[target.id] = target, target
}

func (c *call) append(piece string) {
	if len(c.arguments) > 0 && len(piece) >= len(c.arguments) && piece[:len(c.arguments)] == string(c.arguments) {
		if c.joined == nil {
			c.joined = bytes.Clone(c.arguments)
		}
		*c = call{id: c.id, name: c.name, extra: c.extra, arguments: c.arguments[:0], joined: c.joined}
	}
	c.arguments = append(c.arguments, piece...)
	if c.joined != nil {
		c.joined = append(c.joined, piece...)
	}
}

// continued returns the call that f belongs to, or nil if f opens one.
func (c *calls) continued(f fragment) *call {
	name, known := f.Function.Name, c.byIndex[f.Index]
	if same := c.byID[f.ID]; f.ID != "" && same != nil && (known != nil && known.id != f.ID || known == nil && name == "") {
		known = same
	}
	switch {
	case known == nil && name == "" && f.ID == "" && len(c.all) > 0 && !c.all[len(c.all)-1].closed():
		return c.all[len(c.all)-1] // the index counts fragments
	case known == nil:
		return nil
	case f.ID != "" && known.id != "" && f.ID != known.id:
		if name == "" && f.Function.Arguments != "" && !known.closed() {
			return known // each fragment has an id of its own
		}
		return nil
	case name == "" || known.name == "":
		return known
	case name != known.name:
		return nil
	}
	// The same name again is a second call only after the first is whole.
	repeat := f.ID != "" && (string(known.arguments) == "{}" || known.repeatedIn(string(f.Function.Arguments)))
	if known.joined != nil && f.Function.Arguments != "" && f.Function.Arguments[0] != '{' {
		return known // what looked like the whole arguments was an object inside them
	}
	if known.closed() && !repeat && (f.Function.Arguments != "" || f.ID == "") {
		return nil
	}
	return known
}

// repeatedIn recognises a last chunk that sends the whole arguments again, as they are or quoted once more.
func (c *call) repeatedIn(arguments string) bool {
	return arguments == string(c.arguments) || strings.HasPrefix(arguments, `"`) && gjson.Parse(arguments).Str == string(c.arguments)
}

// closed reports whether the arguments are an object whose last brace has come.
func (c *call) closed() bool {
	for _, b := range c.arguments[c.scanned:] {
		switch {
		case c.escaped:
			c.escaped = false
		case c.inString:
			c.escaped, c.inString = b == '\\', b != '"'
		case b == '"':
			c.inString = true
		case b == '{':
			c.depth++
		case b == '}':
			c.depth--
		}
	}
	c.scanned = len(c.arguments)
	tail := c.arguments[max(0, len(c.arguments)-8):]
	return c.depth == 0 && !c.inString && bytes.HasSuffix(bytes.TrimSpace(tail), []byte("}"))
}

func (c *calls) list() []transcript.Call {
	var list []transcript.Call
	for _, call := range c.all {
		if call.name == "" && len(call.arguments) == 0 {
			continue
		}
		if call.joined != nil && jsontext.Value(call.joined).IsValid(transcript.Lenient()) {
			call.arguments = call.joined
		}
		list = append(list, transcript.Call{ID: call.id, Name: call.name, Arguments: string(call.arguments), Opaque: transcript.JSON(call.extra)})
	}
	return list
}
