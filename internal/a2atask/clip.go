package a2atask

import (
	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// maxShown is how much of a user's message or of a tool's result a task repeats. The transcript has all of it,
	// but a gRPC client takes 4 MiB unless it is told otherwise, and kagent's TaskStore 16 MiB.
	maxShown = transcript.AbridgedBytes
	// Once a task has repeated maxShownInAll, it repeats minShown of each further message or result.
	maxShownInAll = 12 << 20
	minShown      = 1 << 10
)

// A clipper bounds what one task repeats of its turn. Data past a2awire.MaxValues in all is shown as text.
type clipper struct{ shown a2awire.Size }

func (c *clipper) room() int { return min(maxShown, max(minShown, maxShownInAll-c.shown.Bytes)) }

// decodes reports whether JSON may be shown as data, and then counts its values.
func (c *clipper) decodes(data transcript.JSON) bool {
	if data == nil {
		return true
	}
	values, _ := a2awire.Measure(data)
	if c.shown.Values+values > a2awire.MaxValues {
		return false
	}
	c.shown.Values += values
	return true
}

// parts replaces what there is no room for by a note.
func (c *clipper) parts(parts []transcript.Part) []transcript.Part {
	parts = transcript.AbridgeParts(parts, c.room())
	c.shown.Bytes += transcript.Size(parts)
	for i, p := range parts {
		if p.Omitted > 0 || !c.decodes(p.Data) {
			parts[i] = transcript.Part{Text: p.String()}
		}
	}
	return parts
}

func (c *clipper) result(result *transcript.Result) *transcript.Result {
	clipped := *result
	if len(result.Structured) > c.room() || !c.decodes(result.Structured) {
		clipped.Structured = nil
		if len(result.Parts) == 0 {
			clipped.Parts = transcript.Text(string(result.Structured))
		}
	}
	c.shown.Bytes += len(clipped.Structured)
	clipped.Parts = c.parts(clipped.Parts)
	return &clipped
}

// call never shortens arguments, since they say what was done.
func (c *clipper) call(call transcript.Call) transcript.Call {
	if !c.decodes(transcript.JSON(call.Arguments)) {
		text, _ := json.Marshal(map[string]string{"arguments": call.Arguments}, textx.LenientJSON()) // strings cannot fail
		call.Arguments = string(text)
	}
	return call
}

// Cost estimates, without making it, the memory that the view of these entries takes.
func Cost(entries []*transcript.Entry) int {
	const bytesPerValue = 16 // denser JSON has mostly numbers, which cost little
	var whole, repeated, data int
	repeat := func(parts []transcript.Part, structured transcript.JSON) {
		size, encoded := len(structured)+transcript.Size(parts), len(structured)
		for _, p := range parts {
			encoded += len(p.Data)
		}
		repeated += min(size, maxShown)
		data += min(encoded, maxShown) + len(parts)*bytesPerValue
	}
	for _, e := range entries {
		switch {
		case e.Started != nil:
			repeat(e.Started.Parts, nil)
		case e.Decided != nil:
			repeat(e.Decided.Parts, nil)
		case e.Result != nil:
			repeat(e.Result.Parts, e.Result.Structured)
		case e.Reply != nil:
			whole += len(e.Reply.Text)
			for _, call := range e.Reply.Calls {
				whole += len(call.Arguments)
				data += len(call.Arguments)
			}
		case e.Ended != nil:
			data += len(e.Ended.Output)
		}
	}
	return a2awire.Size{Bytes: whole + min(repeated, maxShownInAll), Values: min(data/bytesPerValue, a2awire.MaxValues)}.Cost(1)
}
