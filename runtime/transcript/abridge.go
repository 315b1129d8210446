package transcript

import (
	"slices"
	"strings"
)

// AbridgedBytes is how much of a message or result an abridged entry keeps.
const AbridgedBytes = 256 << 10

// Abridge returns the entry if its message or result has at most limit bytes. Otherwise it returns a copy, marked
// Abridged, that has only the start and shares no memory with the rest.
func (e *Entry) Abridge(limit int) *Entry {
	short := *e
	switch {
	case e.Started != nil && Size(e.Started.Parts) > limit:
		started := *e.Started
		started.Parts = AbridgeParts(started.Parts, limit)
		short.Started = &started
	case e.Decided != nil && Size(e.Decided.Parts) > limit:
		decided := *e.Decided
		decided.Parts = AbridgeParts(decided.Parts, limit)
		short.Decided = &decided
	case e.Result != nil && max(Size(e.Result.Parts), len(e.Result.Structured)) > limit:
		result := *e.Result
		if len(result.Structured) > limit {
			if len(result.Parts) == 0 {
				result.Parts = Text(string(result.Structured))
			}
			result.Structured = nil
		}
		result.Parts = AbridgeParts(result.Parts, limit)
		short.Result = &result
	default:
		return e
	}
	short.Abridged = true
	return &short
}

// Size returns the bytes of the parts' content.
func Size(parts []Part) (size int) {
	for _, p := range parts {
		size += len(p.Text) + len(p.Data) + len(p.Bytes) + len(p.URL)
	}
	return size
}

// AbridgeParts returns a copy of parts with room bytes of their content. A file is kept whole or not at all.
func AbridgeParts(parts []Part, room int) []Part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		switch size := Size(parts[i : i+1]); {
		case size <= room:
			room -= size
		case p.Bytes != nil:
			parts[i] = Part{Bytes: []byte{}, MediaType: p.MediaType, Name: p.Name, Omitted: p.Omitted + len(p.Bytes)}
		default:
			omitted := p.Omitted
			p.Omitted = 0
			text := p.String()
			kept := min(room, len(text))
			parts[i] = Part{Text: strings.Clone(text[:kept]), Omitted: omitted + len(text) - kept}
			room = 0
		}
	}
	return parts
}
