package blocks

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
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
	case "max_tokens", "model_context_window_exceeded":
		d.Finish = transcript.FinishLength
	case "refusal", "guardrail_intervened", "content_filtered":
		d.Finish = transcript.FinishFiltered
	case "malformed_model_output", "malformed_tool_use":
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
	odd := func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	if name != "" && len(name) <= 64 && !strings.ContainsFunc(name, odd) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return "x_" + hex.EncodeToString(sum[:12])
}

// Arguments returns a call's arguments as an object, whatever the model wrote.
func Arguments(call transcript.Call) transcript.JSON {
	object, _ := call.Object()
	return bytes.ToValidUTF8(object, []byte("\uFFFD"))
}

// CacheTTL returns the lifetime of a cache breakpoint. It is empty for the default of five minutes, which some models refuse to be told.
func CacheTTL(cfg *revision.Model) (string, error) {
	switch cfg.CacheTTL {
	case "", "5m":
		return "", nil
	case "1h":
		return cfg.CacheTTL, nil
	}
	return "", fmt.Errorf("cache_ttl is %q; it must be 5m or 1h", cfg.CacheTTL)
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
