package markup

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	fence = "```"
	// maxHeld is how much of a text's start decides what it may be.
	maxHeld = 128
)

// tags are how the templates of Qwen, Llama, Mistral, Granite, Gemma, LFM and DeepSeek start a call.
var tags = []string{"<tool_call>", "<function=", "<function_call", "<|python_tag|>", "[TOOL_CALLS]", "<|tool_call", "<｜tool▁call"}

// callKeys are the members that a call in bare JSON has.
var callKeys = []string{"name", "arguments", "parameters", "type", "id", "function", "tool_calls"}

// openers are all the ways in which a printed call starts, without white space.
var openers = func() (list []string) {
	for _, wrapper := range []string{"", fence, fence + "json", fence + "xml", "<tools>"} {
		for _, tag := range tags {
			list = append(list, wrapper+tag)
		}
		for _, key := range callKeys {
			list = append(list, wrapper+`{"`+key+`"`, wrapper+`[{"`+key+`"`)
		}
	}
	return append(list, fence+"tool_code", "<|channel|>")
}()

// pythonStart is as much as has come of the start of "[name(".
var pythonStart = textx.Regexp(`^\[[\w.-]*(?:(\()|$)`)

// classify reports whether a text starts as a printed call does, or may yet.
func classify(text string) (does, may bool) {
	start := strings.Join(strings.Fields(text[:min(len(text), maxHeld)]), "")
	for _, opener := range openers {
		does = does || strings.HasPrefix(start, opener)
		may = may || strings.HasPrefix(opener, start)
	}
	if match := pythonStart().FindStringSubmatch(start); match != nil {
		does, may = does || match[1] != "", true
	}
	return does, may && len(text) < maxHeld
}

var (
	fenced = textx.Regexp("(?s)^```(?:json|xml)?(.*)```$|^<tools>(.*)</tools>$")
	// namedCall captures the tool's name in the Python of Llama and Gemma, and in gpt-oss's channels.
	namedCall = textx.Regexp(`(?s)^\[([\w.-]+)\(.*\)\]$|^tool_code\s+(?:print\()?(?:\w+\.)?([\w-]+)\(.*\)\s*$|^<\|channel\|>\w+ to=functions\.([\w-]+)`)
	// taggedCall is a tag, at most a tool's name, and then arguments or more markup up to the end. Prose about a tag is none.
	taggedCall = textx.Regexp(`(?s)^[<\[][^>\]]*[>\]]\s*[\w.:-]*\s*[<\[{(].*[>\]})]$|^<function=[^>]*>$`)
)

// isPrintedCall reports whether the whole of a text is a call.
func isPrintedCall(text string, request *model.Request) bool {
	if does, _ := classify(text); !does || request.Tools == nil {
		return false
	}
	text = strings.TrimSpace(fenced().ReplaceAllString(strings.TrimSpace(text), "$1$2"))
	if match := namedCall().FindStringSubmatch(text); match != nil {
		return offers(request, cmp.Or(match[1:]...))
	}
	if slices.ContainsFunc(tags, func(tag string) bool { return strings.HasPrefix(text, tag) }) {
		return taggedCall().MatchString(text)
	}
	// Under an output schema, JSON is for the schema to judge.
	if request.Output != nil || !strings.HasSuffix(text, "}") && !strings.HasSuffix(text, "]") {
		return false
	}
	call := gjson.Parse(text)
	for _, wrapper := range []string{"tool_calls", "0", "function"} {
		if inner := call.Get(wrapper); inner.Type == gjson.JSON {
			call = inner
		}
	}
	offered := offers(request, call.Get("name").Str)
	// A description makes it a tool's definition.
	return offered && (call.Get("arguments").Exists() || call.Get("parameters").Exists()) && !call.Get("description").Exists()
}

func offers(request *model.Request, name string) bool {
	name = strings.TrimPrefix(name, "functions.")
	return slices.ContainsFunc(request.Tools.Specs, func(spec *transcript.ToolSpec) bool { return spec.Name == name })
}

// A callGate holds a stream's text back for as long as it may be a printed call.
type callGate struct {
	stream func(model.Delta)
	held   strings.Builder
	// open is set once the text is known to be no call, and shut once it starts as one.
	open, shut bool
}

func (g *callGate) add(delta model.Delta) {
	if !g.open && delta.Text != "" {
		g.held.WriteString(delta.Text)
		delta.Text = ""
		if !g.shut {
			does, may := classify(g.held.String())
			g.open, g.shut = !does && !may, does
		}
		if g.open {
			delta.Text = g.held.String()
			g.held.Reset()
		}
	}
	if delta != (model.Delta{}) {
		g.stream(delta)
	}
}

func (g *callGate) flush() {
	if g.held.Len() > 0 {
		g.stream(model.Delta{Text: g.held.String()})
	}
}
