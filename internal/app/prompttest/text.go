package prompttest

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/internal/redact"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A text is a string that others wrote. In YAML it reads back exactly, and holds no raw control character.
type text string

// MarshalYAML quotes what the library would write as a block that it cannot read again.
func (t text) MarshalYAML() (any, error) {
	s := strings.ToValidUTF8(string(t), "\uFFFD")
	if s != strings.TrimLeftFunc(s, unicode.IsSpace) || strings.HasSuffix(s, "\n\n") || s == "<<" ||
		strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }) {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: s}, nil
	}
	return s, nil
}

// A part is a transcript.Part as test files and recordings spell it.
type part struct {
	Text      text `yaml:"text,omitempty"`
	JSON      text `yaml:"json,omitempty"`
	Base64    text `yaml:"base64,omitempty"`
	URL       text `yaml:"url,omitempty"`
	MediaType text `yaml:"media_type,omitempty"`
	Name      text `yaml:"name,omitempty"`
}

func (p part) decode() (transcript.Part, error) {
	decoded := transcript.Part{Text: string(p.Text), URL: string(p.URL), MediaType: string(p.MediaType), Name: string(p.Name)}
	var err error
	switch {
	case p.Base64 != "":
		decoded.Bytes, err = base64.StdEncoding.DecodeString(string(p.Base64))
	case p.JSON != "":
		decoded.Data, err = jsontext.AppendFormat(nil, []byte(p.JSON))
	}
	return decoded, err
}

func joinParts(first text, more []part) (parts []transcript.Part) {
	if first != "" {
		parts = transcript.Text(string(first))
	}
	for _, p := range more {
		decoded, _ := p.decode() // a test file's parts were checked, and a recording's were written by us
		parts = append(parts, decoded)
	}
	return parts
}

// A scrubber takes credentials out of text: the values that it holds, and whatever has the shape of one.
type scrubber struct{ known redact.Redactor }

// newScrubber knows the credentials of revisions, as far as env has them.
func newScrubber(env revision.Env, revisions ...*revision.Revision) (s scrubber) {
	for _, rev := range revisions {
		if resolved, err := rev.Resolve(rev.Env(env).Or(blankEnv)); err == nil {
			s.known = s.known.With(resolved.Secrets...)
		}
	}
	return s
}

func blankEnv(string) (string, bool) { return "", true }

func (s scrubber) text(raw string) text {
	return text(strings.ToValidUTF8(redact.Shapes(s.known.Text(raw)), "\uFFFD"))
}

// same reports whether something would be recorded as it was.
func (s scrubber) same(recorded text, now string) bool {
	return string(recorded) == now || recorded == s.text(now)
}

// parts returns a leading text by itself, as that is all that most messages have.
func (s scrubber) parts(parts []transcript.Part) (first text, more []part) {
	for i, p := range parts {
		if i == 0 && p.Text != "" && p.Name+p.MediaType == "" {
			first = s.text(p.Text)
			continue
		}
		if bytes.IndexByte(p.Bytes, 0) < 0 && bytes.Equal(p.Bytes, bytes.ToValidUTF8(p.Bytes, nil)) {
			p.Bytes = []byte(s.text(string(p.Bytes)))
		}
		more = append(more, part{
			Text: s.text(p.Text), JSON: s.text(string(p.Data)), Base64: text(base64.StdEncoding.EncodeToString(p.Bytes)),
			URL: s.text(p.URL), MediaType: text(p.MediaType), Name: text(p.Name),
		})
	}
	return first, more
}

// indented puts each member of a JSON text on a line, so that a change to it is a small diff.
func indented(value transcript.JSON) string {
	if formatted, err := jsontext.AppendFormat(nil, value, jsontext.WithIndent("  ")); err == nil {
		return string(formatted)
	}
	return string(value)
}

// compact gives nil for what is not JSON.
func compact(value text) transcript.JSON {
	formatted, err := jsontext.AppendFormat(nil, []byte(value))
	if err != nil {
		return nil
	}
	return formatted
}
