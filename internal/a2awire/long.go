package a2awire

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
)

// longContent is the length from which a part's content is worth taking out of a request.
const longContent = 4 << 10

// contentPath matches the text or the file of a part of a request's message, in either version of A2A.
var contentPath = textx.Regexp(`^(/params)?/message/parts/\d+/(text|raw|file/bytes)$`)

// LongParts is the long texts and files of a request's message, by the random names that stand in for them.
// a2a-go would scan each about ten times, which takes longer than all the rest of a turn, and keep copies until the request ends.
type LongParts map[string]a2a.PartContent

// TakeLongParts decodes them, and returns the request without them. What it cannot decode stays, for a2a-go to judge.
func TakeLongParts(body []byte) ([]byte, LongParts) {
	if len(body) < longContent {
		return body, nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), textx.LenientJSON())
	long, short, copied := LongParts{}, []byte(nil), 0
	for {
		start := int(dec.InputOffset())
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) && copied > 0 {
			return append(short, body[copied:]...), long
		} else if err != nil {
			return body, nil
		}
		end := int(dec.InputOffset())
		if end-start < longContent || token.Kind() != '"' || isName(dec) || !contentPath().MatchString(string(dec.StackPointer())) {
			continue
		}
		if standIn, ok := long.take(dec.StackPointer().LastToken(), token.String()); ok {
			opening := start + bytes.IndexByte(body[start:], '"')
			short = append(append(short, body[copied:opening+1]...), standIn...)
			copied = end - 1
		}
	}
}

// take keeps the value of a part's field, and returns what to put in its place.
func (long LongParts) take(field, value string) (standIn string, ok bool) {
	name := rand.Text()
	if field == "text" {
		long[name] = a2a.Text(value)
		return name, true
	}
	content, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return "", false
	}
	long[name] = a2a.Raw(content)
	return base64.StdEncoding.EncodeToString([]byte(name)), true
}

// Restore puts them into the message that a2a-go has decoded, which may be nil.
func (long LongParts) Restore(message *a2a.Message) {
	if message == nil || len(long) == 0 {
		return
	}
	for _, part := range message.Parts {
		if part == nil {
			continue
		}
		if content, ok := long[part.Text()+string(part.Raw())]; ok {
			part.Content = content
		}
	}
}
