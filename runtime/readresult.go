package runtime

import (
	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime/internal/history"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

func readerSpec() *transcript.ToolSpec {
	return &transcript.ToolSpec{
		Name:        toolbridge.ReadResultTool,
		Description: "Reads more of an earlier tool result that was shown as an excerpt. Give offset to page, or pattern to search.",
		Schema: transcript.JSON(`{"type":"object","properties":{` +
			`"call_id":{"type":"string","description":"The call_id that the excerpt names."},` +
			`"offset":{"type":"integer","description":"The byte to start at. The default is 0."},` +
			`"limit":{"type":"integer","description":"The most bytes to return."},` +
			`"pattern":{"type":"string","description":"An RE2 regular expression. Matches are returned with their offsets and the text around them."}` +
			`},"required":["call_id"]}`),
	}
}

func (a *agentRun) readResult(arguments transcript.JSON) toolbridge.Outcome {
	var query struct {
		CallID  string `json:"call_id"`
		Offset  int    `json:"offset"`
		Limit   int    `json:"limit"`
		Pattern string `json:"pattern"`
	}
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
