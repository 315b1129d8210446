package runtime

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// resultText returns a result's text and data, without its files. Offsets count bytes of this.
func resultText(result *transcript.Result) string {
	return transcript.Join(slices.DeleteFunc(slices.Clone(result.Parts), transcript.Part.IsFile))
}

// excerpt returns what the model sees of a result: all of it, or its start and end around a mark.
func excerpt(result *transcript.Result, limit int) (_ *transcript.Result, cut bool) {
	if len(result.Structured) > limit { // it is for clients, and a message outlives its entry in memory
		plain := *result
		plain.Structured = nil
		result = &plain
	}
	size := -1
	for _, part := range result.Parts {
		if !part.IsFile() {
			size += len(part.Text) + len(part.Data) + len("\n")
		}
	}
	if size <= limit {
		return result, false
	}
	text := resultText(result)
	head, tail := textx.RuneStart(text, limit*3/4), textx.RuneStart(text, len(text)-limit/8)
	shown := *result
	shown.Parts = transcript.Text(fmt.Sprintf("%s\n\n[Excerpt: this result is truncated, and bytes %d to %d of %d are not shown. "+
		"To page or search them, call %s with call_id %q.]\n\n%s",
		text[:head], head, tail, len(text), toolbridge.ReadResultTool, result.CallID, text[tail:]))
	for _, part := range result.Parts {
		if part.IsFile() {
			shown.Parts = append(shown.Parts, part)
		}
	}
	return &shown, true
}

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
	l := a.turn.ledger
	l.mu.Lock()
	index, _ := l.log.Call(query.CallID)
	entry, err := l.log.Entry(index)
	l.mu.Unlock()
	if err != nil {
		return toolbridge.Errorf("The result could not be read: %s", ForClient(err))
	}
	if entry.Result == nil || entry.Thread != a.thread {
		return toolbridge.Errorf("No result has the call_id %.100q.", query.CallID)
	}
	text := resultText(entry.Result)
	// Half the excerpt's size leaves room for the marks, so that a page is not cut in its turn.
	limit := a.turn.session.rt.opts.Limits.ExcerptBytes / 2
	if query.Limit > 0 {
		limit = min(limit, max(query.Limit, utf8.UTFMax))
	}
	from := textx.RuneStart(text, query.Offset)
	if query.Pattern == "" {
		to := textx.RuneStart(text, from+limit)
		return toolbridge.Text(fmt.Sprintf("[bytes %d to %d of %d]\n%s", from, to, len(text), text[from:to]))
	}
	pattern, err := regexp.Compile("(?m)" + query.Pattern)
	if err != nil {
		return toolbridge.Errorf("The pattern is not valid: %v", err)
	}
	return toolbridge.Text(search(text, from, pattern, limit))
}

// search lists matches, each with its line or, in a long line, what is near it.
func search(text string, from int, pattern *regexp.Regexp, limit int) string {
	const around = 200
	var found strings.Builder
	for from < len(text) {
		match := pattern.FindStringIndex(text[from:])
		if match == nil {
			break
		}
		at := from + match[0]
		if found.Len() >= limit {
			return found.String() + fmt.Sprintf("[more matches: search again with offset %d]", at)
		}
		start, end := textx.RuneStart(text, at-around), textx.RuneStart(text, at+min(match[1]-match[0], around)+around)
		start += strings.LastIndexByte(text[start:at], '\n') + 1
		from = end
		if n := strings.IndexByte(text[at:end], '\n'); n >= 0 {
			end, from = at+n, at+n+1
		}
		fmt.Fprintf(&found, "[byte %d] %s\n", start, text[start:end])
	}
	if found.Len() == 0 {
		return "[no matches]"
	}
	return found.String()
}
