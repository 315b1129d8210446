package blocks

import (
	"bytes"
	"math"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/internal/wire"
	"github.com/bridle/bridle/runtime/transcript"
)

// Nothing stands in where a provider refuses an empty message.
const Nothing = "(empty)"

// Blank reports whether text is one that Claude and Bedrock refuse as a block.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// ResultText returns a result's text. Claude and Bedrock take an empty one, but not for a failure.
func ResultText(result *transcript.Result, text string) string {
	if result.Status != transcript.StatusOK && Blank(text) {
		return string(result.Status) + " " + Nothing
	}
	return text
}

// Stop records a stop reason of Claude's or Bedrock's.
func (d *Draft) Stop(reason string) error {
	switch reason {
	case "":
		return nil
	case "model_context_window_exceeded":
		d.Finish = transcript.FinishWindowFull
	case "max_tokens":
		d.Finish = transcript.FinishLength
	case "refusal", "guardrail_intervened", "content_filtered":
		d.Finish = transcript.FinishFiltered
	case "malformed_model_output", "malformed_tool_use", "schema_enforcement_failed":
		return Garbled(reason)
	}
	d.Done = true
	return nil
}

// Garbled is the error for a reply that the provider could not parse. Another sample usually parses, so it is retried.
func Garbled(reason string) error {
	return &model.ProviderError{Code: reason, Message: "the model's output was malformed: " + reason}
}

// Identifier returns a call's id or name as Claude and Bedrock require it: 1 to 64 letters, digits, "_" or "-".
// One that came from another provider, or that a model made up, is replaced by its hash.
func Identifier(name string) string {
	if wire.IsIdentifier(name) {
		return name
	}
	return "x_" + wire.HashID(name, 24)
}

// SplitFailure returns the parts that a result can hold, and the files that must follow it: Claude takes only text in a failure.
func SplitFailure(result *transcript.Result, isMedia func(transcript.Part) bool) (parts, later []transcript.Part) {
	if result.Status == transcript.StatusOK {
		return result.Parts, nil
	}
	text, files := wire.SplitParts(result.Parts, isMedia)
	if len(files) == 0 {
		return result.Parts, nil
	}
	return transcript.Text(text), append(transcript.Text("[files from the result of "+result.Name+"]"), files...)
}

// Arguments returns a call's arguments as an object, whatever the model wrote.
func Arguments(call transcript.Call) transcript.JSON {
	object, _ := call.Object()
	return bytes.ToValidUTF8(object, []byte("\uFFFD"))
}

// Int32 narrows a setting for an SDK.
func Int32(setting int) int32 { return int32(max(min(setting, math.MaxInt32), math.MinInt32)) }

// Float32 narrows an optional setting for an SDK.
func Float32[T int | float64](setting *T) *float32 {
	if setting == nil {
		return nil
	}
	return new(float32(*setting))
}
