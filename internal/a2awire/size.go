package a2awire

import (
	"encoding/base64"
	stdjson "encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/runtime/transcript"
)

// A Size is what the memory for a message depends on.
type Size struct{ Bytes, Values int }

// valueCost is the most that a decoded value takes: an object of one member, as a Go map and again in protobuf.
const valueCost = 750

// Cost estimates the memory that is live at once, where there are so many copies of the bytes.
func (s Size) Cost(copies int) int { return s.Bytes*copies + s.Values*valueCost }

// EncodedLen returns how long parts are in the JSON of a transcript or of a request to a model, where data is text too.
func EncodedLen(parts []transcript.Part) (length int) {
	for _, p := range parts {
		length += escapedLen(p.Text, false) + escapedLen(p.Data, false) + base64.StdEncoding.EncodedLen(len(p.Bytes))
		length += escapedLen(p.URL, false) + escapedLen(p.Name, false) + escapedLen(p.MediaType, false)
	}
	return length
}

// escapedLen returns the length of text in a JSON string. encoding/json, which a2a-go uses, also escapes markup.
func escapedLen[T ~string | ~[]byte](text T, markup bool) int {
	length := len(text)
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			length++
		case c < ' ', markup && (c == '<' || c == '>' || c == '&'):
			length += len(`u0000`)
		}
	}
	return length
}

// AddEvent adds the size of a task, a message or an update.
func (s *Size) AddEvent(event a2a.Event) {
	switch e := event.(type) {
	case *a2a.Task:
		for _, message := range e.History {
			s.addMessage(message)
		}
		for _, artifact := range e.Artifacts {
			s.addParts(artifact.Parts)
		}
		s.addMessage(e.Status.Message)
	case *a2a.Message:
		s.addMessage(e)
	case *a2a.TaskStatusUpdateEvent:
		s.addMessage(e.Status.Message)
	case *a2a.TaskArtifactUpdateEvent:
		s.addParts(e.Artifact.Parts)
	}
}

func (s *Size) addMessage(message *a2a.Message) {
	if message != nil {
		s.addParts(message.Parts)
		s.AddValue(message.Metadata)
	}
}

func (s *Size) addParts(parts a2a.ContentParts) {
	for _, p := range parts {
		s.Bytes += escapedLen(p.Text(), true) + base64.StdEncoding.EncodedLen(len(p.Raw())) + len(p.URL()) + len(p.Filename) + len(p.MediaType)
		s.AddValue(p.Data())
	}
}

// AddValue adds the size of decoded JSON.
func (s *Size) AddValue(value any) {
	s.Values++
	switch v := value.(type) {
	case string:
		s.Bytes += escapedLen(v, true)
	case stdjson.RawMessage:
		s.Bytes += escapedLen(v, true)
	case []any:
		for _, item := range v {
			s.AddValue(item)
		}
	case map[string]any:
		for name, item := range v {
			s.Bytes += len(name)
			s.AddValue(item)
		}
	}
}
