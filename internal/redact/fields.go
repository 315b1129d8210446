package redact

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// Result redacts a result in place.
func (r Redactor) Result(result *transcript.Result) {
	result.Structured, result.Parts = r.JSON(result.Structured), r.Parts(result.Parts)
}

// Parts returns a redacted copy of parts.
func (r Redactor) Parts(parts []transcript.Part) []transcript.Part {
	parts = slices.Clone(parts)
	for i := range parts {
		part := &parts[i]
		for _, field := range []*string{&part.Text, &part.URL, &part.Name, &part.MediaType} {
			*field = r.Text(*field)
		}
		part.Data = r.JSON(part.Data)
		part.Bytes = r.file(part.Bytes)
	}
	return parts
}

// RemoteRequests redacts, in place, hints and what remote agents ask of a person. Our own calls stay exactly as they will run.
func (r Redactor) RemoteRequests(requests []transcript.Request) {
	for i := range requests {
		request := &requests[i]
		request.Hint = r.Text(request.Hint)
		if request.Remote == nil {
			continue
		}
		request.Call.Name = r.Text(request.Call.Name)
		request.Call.Arguments = r.Text(request.Call.Arguments)
		for j := range request.Questions {
			question := &request.Questions[j]
			question.Question = r.Text(question.Question)
			for k, choice := range question.Choices {
				question.Choices[k] = r.Text(choice)
			}
		}
	}
}

// file overwrites a credential in a binary file with as many asterisks, so that its offsets hold.
func (r Redactor) file(content []byte) []byte {
	if len(r.sets) == 0 {
		return content
	}
	text := string(content)
	switch {
	case !r.occursIn(text):
		return content
	case utf8.ValidString(text):
		return []byte(r.Text(text))
	}
	masked := []byte(text)
	for _, m := range r.Credentials().find("", text, maxLayers) {
		copy(masked[m.start:], strings.Repeat("*", int(m.end-m.start)))
	}
	return masked
}

// JSON returns valid JSON without the values. If one spans several tokens, the whole becomes a string.
func (r Redactor) JSON(data transcript.JSON) transcript.JSON {
	if len(r.sets) == 0 {
		return data
	}
	text := string(data)
	if !r.occursIn(text) {
		return data
	}
	clean := jsontext.Value(r.replaceInJSON(text))
	if !clean.IsValid(textx.LenientJSON()) {
		clean, _ = jsontext.AppendQuote(nil, clean) // it repairs invalid UTF-8
	}
	return transcript.JSON(clean)
}

// replaceInJSON rewrites only the tokens that hold a value, and then any credential that spans several.
func (r Redactor) replaceInJSON(data string) string {
	var clean []byte
	var previous string
	decoder, copied := jsontext.NewDecoder(strings.NewReader(data), textx.LenientJSON()), 0
	for {
		start := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if strings.ContainsRune("{}[]", rune(token.Kind())) {
			continue
		}
		text := token.String()
		if redacted := r.replace(previous, text); redacted != text {
			start = len(data) - len(strings.TrimLeft(data[start:], " \t\r\n,:"))
			clean, _ = jsontext.AppendQuote(append(clean, data[copied:start]...), redacted) // it repairs invalid UTF-8
			copied = int(decoder.InputOffset())
		}
		previous = text
	}
	return r.Credentials().replace("", string(clean)+data[copied:])
}
