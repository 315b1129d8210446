package runtime

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/internal/schemacheck"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// An outputSchema is what the root agent's answer must match.
type outputSchema struct {
	text   transcript.JSON
	sha256 string
	schema *schemacheck.Schema
}

func newOutputSchema(output *revision.Output) (*outputSchema, error) {
	schema, err := schemacheck.Parse(output.JSONSchema)
	if err != nil {
		return nil, fmt.Errorf("the output schema: %w", err)
	}
	return &outputSchema{output.JSONSchema, cmp.Or(output.SHA256, hashHex([]byte(output.JSONSchema))), schema}, nil
}

// check turns what came of the root agent into its validated answer. No error quotes the answer.
func (o *outputSchema) check(reply *transcript.Reply, err error) (transcript.JSON, error) {
	invalid := func(why string) error {
		return failuref(transcript.ReasonOutputInvalid, "%s: %s", transcript.ReasonOutputInvalid, why)
	}
	var failed *failure
	if errors.As(err, &failed) && (failed.reason == transcript.ReasonOutputLimit || failed.reason == transcript.ReasonEmptyReply) {
		return nil, invalid(failed.message)
	}
	if err != nil {
		return nil, err
	}
	text := unfence(reply.Text)
	answer := jsontext.Value(text)
	var value any
	err = answer.Compact()
	if err == nil {
		err = json.Unmarshal(answer, &value)
	}
	if err != nil || !jsontext.Value(text).IsValid() {
		return nil, invalid("the answer is not valid JSON")
	}
	err = o.schema.Validate(value)
	if errors.Is(err, schemacheck.ErrTooCostly) {
		return nil, invalid("the answer was refused: " + err.Error())
	}
	if err != nil {
		return nil, invalid("the answer does not match the output schema" + failedAt(err))
	}
	return transcript.JSON(answer), nil
}

// unfence returns the content of a text that is one Markdown code block, and any other text as it is.
func unfence(text string) string {
	content, opened := strings.CutPrefix(strings.TrimSpace(text), "```")
	content, closed := strings.CutSuffix(content, "```")
	if !opened || !closed {
		return text
	}
	if len(content) >= len("json") && strings.EqualFold(content[:len("json")], "json") {
		return content[len("json"):]
	}
	return content
}

// failedAt returns the place in the schema that a validation error names, without the value that it goes on to quote.
func failedAt(err error) (place string) {
	rest := err.Error()
	for strings.HasPrefix(rest, "validating ") {
		place, rest, _ = strings.Cut(strings.TrimPrefix(rest, "validating "), ": ")
	}
	if place == "" {
		return ""
	}
	return " at " + place
}
