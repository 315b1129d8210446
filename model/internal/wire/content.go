package wire

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/transcript"
)

// Interlude is the reply that goes between results and the user, for a model that insists on one.
const Interlude = "I have the results."

// MoveSchemaToPrompt asks in words for what the provider will not enforce. request must be the caller's own copy.
func MoveSchemaToPrompt(request *model.Request) {
	const instruction = "Give your final answer as one JSON object, with no code fence and no other text. It must match this JSON Schema:\n"
	request.System = strings.TrimLeft(request.System+"\n\n"+instruction+string(request.Output), "\n")
	request.Output = nil
}

// URL appends where a file is: its own URL, or a data URL of its bytes.
func (j JSON) URL(file transcript.Part) JSON {
	if file.URL != "" {
		return j.Quote(file.URL)
	}
	return j.Base64("data:"+MediaType(file)+";base64,", file.Bytes)
}

// Function appends the members that describe a tool, in the shape that OpenAI and Ollama share.
func (j JSON) Function(spec *transcript.ToolSpec, schema transcript.JSON) JSON {
	j = j.Raw(`"name":`).Quote(spec.Name).Raw(`,"description":`).Quote(spec.Description)
	return append(j.Raw(`,"parameters":`), schema...)
}

// Tools returns the member "tools", after a comma, or nothing if there are none. It is encoded once under key.
func Tools(tools *model.Tools, key string, element func(JSON, *transcript.ToolSpec) JSON) JSON {
	if tools == nil || len(tools.Specs) == 0 {
		return nil
	}
	return model.Encoded(tools, key, func() JSON {
		j := JSON(`,"tools":[`)
		for _, spec := range tools.Specs {
			j = element(j.Comma(), spec)
		}
		return j.Raw("]")
	})
}

// OutputSchema appends the members with which OpenAI's formats describe a structured answer.
// A nil strict turns that mode on if the schema allows it.
func (j JSON) OutputSchema(schema transcript.JSON, strict *bool) JSON {
	j = j.Raw(`"name":"output",`)
	switch {
	case strict != nil && !*strict:
		j = j.Raw(`"strict":false,`)
	case strict != nil || IsClosed(schema):
		j = j.Raw(`"strict":true,`)
	}
	return append(j.Raw(`"schema":`), schema...)
}

// Arguments is a call's arguments in a reply. Some servers send them as a string, and some as a JSON value.
type Arguments string

// UnmarshalJSONFrom keeps the text as it came.
func (a *Arguments) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind == '"' || kind == 'n' {
		token, err := decoder.ReadToken()
		if err == nil && kind == '"' {
			*a = Arguments(token.String())
		}
		return err
	}
	value, err := decoder.ReadValue()
	*a = Arguments(strings.ToValidUTF8(string(value), "\uFFFD"))
	return err
}

// ArgumentsOf reads Arguments from a member that is valid JSON, or absent.
func ArgumentsOf(member []byte) string {
	var arguments Arguments
	_ = Decode(member, &arguments)
	return string(arguments)
}

// Present reports whether a member of a reply was there and not null.
func Present(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// Text collects a reply's text and reasoning, and passes each piece on.
type Text struct {
	// Stream is told of each piece. Nil tells nobody.
	Stream func(model.Delta)

	text, reasoning strings.Builder
}

// Add appends a piece, which may be empty.
func (t *Text) Add(delta model.Delta) {
	t.text.WriteString(delta.Text)
	t.reasoning.WriteString(delta.Reasoning)
	if t.Stream != nil && delta != (model.Delta{}) {
		t.Stream(delta)
	}
}

// Reply returns a reply with what has been collected.
func (t *Text) Reply() *transcript.Reply {
	return &transcript.Reply{Text: t.text.String(), Reasoning: t.reasoning.String()}
}

// SystemMessage is the system prompt as an element of "messages", after a comma.
func SystemMessage(text string) JSON {
	return JSON(`,{"role":"system","content":`).Quote(text).Raw("}")
}
