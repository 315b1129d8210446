package adkx

import (
	"google.golang.org/genai"

	"github.com/bridle/bridle/runtime/transcript"
)

// Part returns a part of a message as ADK has it.
func Part(part transcript.Part) *genai.Part {
	switch {
	case part.URL != "":
		return genai.NewPartFromURI(part.URL, part.MediaType)
	case part.Bytes != nil:
		return genai.NewPartFromBytes(part.Bytes, part.MediaType)
	}
	return genai.NewPartFromText(part.String())
}
