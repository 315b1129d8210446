package a2atask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/transcript"
)

// maxShown is how much of a user's message or of a tool's result a task repeats. The transcript has all of it,
// but a gRPC client takes 4 MiB unless it is told otherwise, and kagent's TaskStore 16 MiB.
const maxShown = 256 << 10

// clipParts replaces what is past maxShown by a note.
func clipParts(parts []transcript.Part) []transcript.Part {
	parts = slices.Clone(parts)
	room := maxShown
	for i, p := range parts {
		size := len(p.Text) + len(p.Data) + len(p.Bytes) + len(p.URL)
		if size <= room {
			room -= size
			continue
		}
		text := p.String()
		if p.Bytes == nil {
			text = fmt.Sprintf("%s\n[%d more bytes, not shown]", strings.ToValidUTF8(text[:room], ""), len(text)-room)
			room = 0
		}
		parts[i] = transcript.Part{Text: text}
	}
	return parts
}

func clipResult(result *transcript.Result) *transcript.Result {
	clipped := *result
	clipped.Parts = clipParts(result.Parts)
	if len(result.Structured) > maxShown {
		clipped.Structured = nil
	}
	return &clipped
}
