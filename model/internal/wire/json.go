package wire

import (
	"encoding/base64"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
)

// JSON is JSON text, which may be under construction.
type JSON []byte

// Raw appends text that is already JSON.
func (j JSON) Raw(text string) JSON { return append(j, text...) }

// Quote appends a string. Invalid UTF-8 becomes U+FFFD.
func (j JSON) Quote(text string) JSON {
	j, _ = jsontext.AppendQuote(slices.Grow(j, len(text)+len(text)/16+slack), text)
	return j
}

// slack is room for what follows a string, so that a long one is not moved for a closing brace.
const slack = 24

// Base64 appends a string of prefix, which needs no escapes, and the encoded data.
func (j JSON) Base64(prefix string, data []byte) JSON {
	j = slices.Grow(j, len(prefix)+base64.StdEncoding.EncodedLen(len(data))+slack)
	return JSON(base64.StdEncoding.AppendEncode(j.Raw(`"`).Raw(prefix), data)).Raw(`"`)
}

// Comma appends a comma, unless an array or object has just been opened.
func (j JSON) Comma() JSON {
	if last := j[len(j)-1]; last == '[' || last == '{' {
		return j
	}
	return append(j, ',')
}

// Open encodes a struct of settings and leaves off the closing brace, so that more members can follow.
func Open(settings any) (JSON, error) {
	encoded, err := json.Marshal(settings, json.Deterministic(true), textx.LenientJSON())
	if err != nil {
		return nil, err
	}
	return slices.Clip(encoded[:len(encoded)-1]), nil
}

// Marshal encodes a value of text and valid JSON, which cannot fail to encode.
func Marshal(value any) []byte {
	encoded, _ := json.Marshal(value, json.Deterministic(true), textx.LenientJSON())
	return encoded
}

// Latest keeps the encoding of the text that it saw last, such as a system prompt. The zero value is ready.
type Latest struct{ kept atomic.Pointer[encodedText] }

type encodedText struct {
	text    string
	encoded JSON
}

// Encode returns encode(text), or nothing for an empty text. encode must be the same in every call.
func (l *Latest) Encode(text string, encode func(string) JSON) JSON {
	if text == "" {
		return nil
	}
	kept := l.kept.Load()
	if kept == nil || kept.text != text {
		kept = &encodedText{text, encode(text)}
		l.kept.Store(kept)
	}
	return kept.encoded
}
