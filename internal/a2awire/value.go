package a2awire

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// An Encoding is how a message will travel, which decides what becomes of an integer that a float64 cannot hold.
type Encoding int

const (
	// JSON keeps such an integer as a number.
	JSON Encoding = iota
	// Protobuf has only float64 numbers, so it carries the digits as a string.
	Protobuf
)

// isBigInteger reports whether a JSON number is an integer beyond those that a float64 holds exactly.
func isBigInteger(number []byte) bool {
	if len(number) < 16 || bytes.ContainsAny(number, ".eE") {
		return false
	}
	n, err := strconv.ParseInt(string(number), 10, 64)
	return err != nil || n > 1<<53 || n < -(1<<53)
}

// Value decodes JSON text for a data part or metadata. Text that is not JSON becomes a string.
// Text with more than MaxValues values is not decoded: JSON sends it on as it is, and protobuf as a string.
func (e Encoding) Value(text transcript.JSON) any {
	if len(text) > MaxValues {
		if values, _ := Measure(text); values > MaxValues {
			return e.undecoded(text)
		}
	}
	numbers := json.UnmarshalFromFunc(func(dec *jsontext.Decoder, into *any) error {
		if dec.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		number, err := dec.ReadValue()
		if _, rangeErr := strconv.ParseFloat(string(number), 64); e == Protobuf && (isBigInteger(number) || rangeErr != nil) {
			*into = string(number)
		} else {
			*into = stdjson.Number(number)
		}
		return err
	})
	var value any
	if json.Unmarshal(text, &value, textx.LenientJSON(), json.WithUnmarshalers(numbers)) != nil {
		return validText(string(text))
	}
	return value
}

// undecoded keeps an object a map if it has few members, since A2A 0.3 and ADK take nothing else.
func (e Encoding) undecoded(text transcript.JSON) any {
	const fewMembers = 100
	valid := validText(string(text))
	if e == Protobuf || !stdjson.Valid(text) {
		return valid
	}
	parsed, members := gjson.Parse(valid), map[string]any{}
	if parsed.IsObject() {
		parsed.ForEach(func(name, value gjson.Result) bool {
			members[name.Str] = stdjson.RawMessage(value.Raw)
			return len(members) <= fewMembers
		})
	}
	if len(members) == 0 || len(members) > fewMembers {
		return stdjson.RawMessage(valid)
	}
	return members
}

// validText replaces bytes that are not UTF-8, which protobuf refuses to send.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// encode returns the JSON text of a data part or of metadata, with what Shield hid restored.
func encode(value any) (transcript.JSON, error) {
	return json.Marshal(value, json.WithMarshalers(unshield), textx.LenientJSON(), json.Deterministic(true))
}

// convert reads a decoded JSON value into a struct.
func convert(value, into any) error {
	text, err := encode(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into, textx.LenientJSON())
}

// unshield writes, in place of what Shield and Value made, the JSON that it stands for.
var unshield = json.JoinMarshalers(
	json.MarshalToFunc(func(enc *jsontext.Encoder, number stdjson.Number) error {
		return enc.WriteValue(jsontext.Value(number))
	}),
	json.MarshalToFunc(func(enc *jsontext.Encoder, object map[string]any) error {
		if packed, ok := object[packedKey].(string); ok {
			return enc.WriteValue(jsontext.Value(packed))
		}
		digits, _ := object[shieldKey].(string)
		if number := jsontext.Value(digits); len(object) == 1 && number.Kind() == '0' && number.IsValid() {
			return enc.WriteValue(number)
		}
		return errors.ErrUnsupported
	}),
)

// Unshielded returns a decoded value with the integers that Shield hid restored, ready to be sent on.
func (e Encoding) Unshielded(value any) any {
	text, err := encode(value)
	if err != nil {
		return nil
	}
	return e.Value(text)
}
