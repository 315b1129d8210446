package history

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// limitFor returns how much of a result's text the model sees unasked. A skill is followed, not searched, so it is whole.
func (h *Thread) limitFor(result *transcript.Result) int {
	if result.Name == toolbridge.LoadSkillTool {
		return max(h.excerptBytes, transcript.AbridgedBytes)
	}
	return h.excerptBytes
}

// isOpaque reports whether a part is a file that a model does not read as text.
func isOpaque(part transcript.Part) bool {
	image := strings.HasPrefix(part.MediaType, "image/") && !strings.HasPrefix(part.MediaType, "image/svg")
	return part.IsFile() && (len(part.Bytes) == 0 || image || bytes.HasPrefix(part.Bytes, []byte("%PDF-")) ||
		bytes.IndexByte(part.Bytes, 0) >= 0 || !utf8.Valid(part.Bytes))
}

// resultText returns a result's text, data and text files. Offsets count bytes of this.
func resultText(result *transcript.Result) string {
	parts := slices.DeleteFunc(slices.Clone(result.Parts), isOpaque)
	for i, part := range parts {
		if part.IsFile() {
			parts[i] = transcript.Part{Text: fmt.Sprintf("[%s]\n%s", strings.TrimSpace("file "+part.Name), part.Bytes)}
		}
	}
	return transcript.Join(parts)
}

// excerpt returns what the model sees of a result: all of it, or its start and end around a mark.
func excerpt(result *transcript.Result, limit int) (_ *transcript.Result, cut bool) {
	if len(result.Structured) > limit { // it is for clients, and a message outlives its entry in memory
		plain := *result
		plain.Structured = nil
		result = &plain
	}
	if textSize(result) <= limit {
		return result, false
	}
	text := resultText(result)
	head, tail := textx.RuneStart(text, limit*3/4), textx.RuneStart(text, len(text)-limit/8)
	shown := *result
	shown.Parts = withOpaque(fmt.Sprintf("%s\n\n[Excerpt: this result is truncated, and bytes %d to %d of %d are not shown. "+
		"To page or search them, call %s with call_id %q.]\n\n%s",
		text[:head], head, tail, len(text), toolbridge.ReadResultTool, result.CallID, text[tail:]), result)
	return &shown, true
}

// textSize returns about the length of resultText, without making it.
func textSize(result *transcript.Result) int {
	size := -1
	for _, part := range result.Parts {
		if !isOpaque(part) {
			size += len(part.Text) + len(part.Data) + len(part.Bytes) + len("\n")
		}
	}
	return size
}

// withOpaque returns a text that stands in for a result's own, and the files that are no part of that.
func withOpaque(text string, result *transcript.Result) []transcript.Part {
	parts := transcript.Text(text)
	for _, part := range result.Parts {
		if isOpaque(part) {
			parts = append(parts, part)
		}
	}
	return parts
}

// A Query asks for part of a result's text: a page from Offset or, with a Pattern, the matches after it.
type Query struct {
	Offset, Limit int
	Pattern       string
}

// Page answers a query on a result, in fewer than excerptBytes. The error is that of the pattern.
func Page(result *transcript.Result, query Query, excerptBytes int) (string, error) {
	text := resultText(result)
	// Half the excerpt's size leaves room for the marks, so that a page is not cut in its turn.
	limit := excerptBytes / 2
	if query.Limit > 0 {
		limit = min(limit, max(query.Limit, utf8.UTFMax))
	}
	from := textx.RuneStart(text, query.Offset)
	if query.Pattern == "" {
		to := textx.RuneStart(text, from+limit)
		return fmt.Sprintf("[bytes %d to %d of %d]\n%s", from, to, len(text), text[from:to]), nil
	}
	pattern, err := regexp.Compile("(?m)" + query.Pattern)
	if err != nil {
		return "", err
	}
	return search(text, from, pattern, limit), nil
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
