package runtime

import (
	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

type readArguments struct {
	CallID  string `json:"call_id" jsonschema:"The call_id that the excerpt names."`
	Offset  int    `json:"offset,omitzero" jsonschema:"The byte to start at. The default is 0."`
	Limit   int    `json:"limit,omitzero" jsonschema:"The most bytes to return."`
	Pattern string `json:"pattern,omitzero" jsonschema:"An RE2 regular expression. Matches are returned with their offsets and the text around them."`
}

func readerSpec() *transcript.ToolSpec {
	return &transcript.ToolSpec{
		Name:        toolbridge.ReadResultTool,
		Description: "Reads more of an earlier tool result that was shown as an excerpt. Give offset to page, or pattern to search.",
		Schema:      toolbridge.SchemaOf[readArguments](),
	}
}

func (a *agentRun) readResult(arguments transcript.JSON) toolbridge.Outcome {
	var query readArguments
	if err := json.Unmarshal(arguments, &query, transcript.Lenient()); err != nil {
		return toolbridge.Errorf("The arguments do not fit the tool's schema: %v", err)
	}
	var entry *transcript.Entry
	err := a.log.Read(func(log *transcript.Log) (err error) {
		index, _ := log.Call(query.CallID)
		entry, err = log.Entry(index)
		return err
	})
	if err != nil {
		return toolbridge.Errorf("The result could not be read: %s", ForClient(err))
	}
	if entry.Result == nil || entry.Thread != a.thread {
		return toolbridge.Errorf("No result has the call_id %.100q.", query.CallID)
	}
	page, err := history.Page(entry.Result, history.Query{Offset: query.Offset, Limit: query.Limit, Pattern: query.Pattern}, a.turn.limits.ExcerptBytes)
	if err != nil {
		return toolbridge.Errorf("The pattern is not valid: %v", err)
	}
	return toolbridge.Text(page)
}
