package a2awire

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/textx"
)

const (
	// MaxDepth is how deeply the JSON of a request may nest.
	MaxDepth = 100
	// MaxValues is how many JSON values are decoded for one message or task. Each can take a hundred times its text.
	MaxValues = 100_000
)

var (
	// ErrTooDeep means that JSON nests more deeply than MaxDepth.
	ErrTooDeep = errors.New("JSON nests more than 100 levels deep")
	// ErrTooMany means that a message has more than MaxValues values to decode.
	ErrTooMany = errors.New("it has more than the limit of 100000 values; send bulk data as text or as a file")
)

// shieldKey names the only member of the object that stands for a big integer while a2a-go decodes a message.
const shieldKey = "bridle/integer"

// packedKey does so for a data part's JSON text. A peer must not know it, or could hide any value from the count.
var packedKey = "bridle/" + rand.Text()[:12]

// Measure returns how many values JSON text has, as far as it is valid, and how deeply they nest.
func Measure(text []byte) (values, depth int) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), textx.LenientJSON())
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return values, depth
		}
		depth = max(depth, dec.StackDepth())
		if kind := token.Kind(); kind != '}' && kind != ']' && (kind != '"' || !isName(dec)) {
			values++
		}
	}
}

// isName reports whether the string just read names a member.
func isName(dec *jsontext.Decoder) bool {
	kind, tokens := dec.StackIndex(dec.StackDepth())
	return kind == '{' && tokens%2 == 1
}

// Check returns how many values a request has, or ErrTooDeep or ErrTooMany.
func Check(body []byte) (values int, err error) {
	values, depth := Measure(body)
	switch {
	case depth > MaxDepth:
		return values, ErrTooDeep
	case values > MaxValues:
		return values, ErrTooMany
	}
	return values, nil
}

// Shield prepares a JSON request for a2a-go, so that this package's readers get back what was sent. It returns how many
// values a2a-go will decode, and the errors of Check. A body that is not JSON is left for a2a-go to refuse.
//
//   - a2a-go decodes every number as a float64, so each big integer is wrapped.
//   - It would drop a field that is in snake case, which ProtoJSON allows, so those are respelled.
//   - If there are too many values, data parts are packed as text.
func Shield(body []byte) (shielded []byte, values int, err error) {
	values, err = Check(body)
	if errors.Is(err, ErrTooDeep) {
		return body, values, err
	}
	shielded = rewrite(body, err != nil)
	if err != nil {
		values, _ = Measure(shielded)
	}
	if values > MaxValues {
		return body, values, ErrTooMany
	}
	return shielded, values, nil
}

// shieldResponse is Shield without the limit on depth, which is for requests.
func shieldResponse(body []byte) ([]byte, error) {
	values, _ := Measure(body)
	shielded := rewrite(body, values > MaxValues)
	if values > MaxValues {
		values, _ = Measure(shielded)
	}
	if values > MaxValues {
		return nil, fmt.Errorf("the agent's response: %w", ErrTooMany)
	}
	return shielded, nil
}

// rewrite returns the body itself if nothing in it needs a change.
func rewrite(body []byte, pack bool) []byte {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), textx.LenientJSON())
	var out []byte
	copied := 0
	// drop leaves out the last bytes that were read, so that something else can be appended in their place.
	drop := func(length int) {
		end := int(dec.InputOffset())
		out = append(out, body[copied:end-length]...)
		copied = end
	}
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) && copied > 0 {
			return append(out, body[copied:]...)
		} else if err != nil {
			return body
		}
		read := body[:dec.InputOffset()]
		switch {
		case token.Kind() == '0' && dec.StackDepth() > 1: // the top level holds the JSON-RPC id, which is echoed
			if digits := token.String(); isBigInteger([]byte(digits)) {
				drop(len(digits))
				out = fmt.Appendf(out, `{"%s":"%s"}`, shieldKey, digits)
			}
		case token.Kind() != '"' || dec.StackDepth() > maxFieldDepth || !isName(dec):
		case pack && bytes.HasSuffix(read, []byte(`"data"`)) && partPath().MatchString(string(dec.StackPointer().Parent())):
			data, err := dec.ReadValue()
			if err != nil {
				return body
			}
			drop(len(data))
			out = fmt.Appendf(out, `{"%s":`, packedKey)
			out, _ = jsontext.AppendQuote(out, data) // bytes that are not UTF-8 are replaced
			out = append(out, '}')
		default:
			name := read[bytes.LastIndexByte(read[:len(read)-1], '"'):]
			camel, ok := camelCase[string(name)]
			if ok && len(token.String())+len(`""`) == len(name) && requestPath().MatchString(string(dec.StackPointer().Parent())) {
				drop(len(name))
				out = append(out, camel...)
			}
		}
	}
}

// maxFieldDepth is that of A2A's deepest part: in the status message of a listed task.
const maxFieldDepth = 8

var (
	// partPath matches where requests and responses have parts, and nothing inside data or metadata.
	partPath = textx.Regexp(`^(/(params|result|tasks?|status|statusUpdate|artifactUpdate|message|history|artifacts?|\d+))*/parts/\d+$`)
	// requestPath matches the objects of a request that have fields of several words.
	requestPath = textx.Regexp(`^(/params|(/params)?/(configuration|message|message/parts/\d+))$`)
)

var camelCase = map[string]string{
	`"context_id"`: `"contextId"`, `"task_id"`: `"taskId"`, `"message_id"`: `"messageId"`, `"media_type"`: `"mediaType"`,
	`"history_length"`: `"historyLength"`, `"return_immediately"`: `"returnImmediately"`,
	`"task_push_notification_config"`: `"taskPushNotificationConfig"`, `"page_size"`: `"pageSize"`, `"page_token"`: `"pageToken"`,
	`"status_timestamp_after"`: `"statusTimestampAfter"`, `"include_artifacts"`: `"includeArtifacts"`,
}
