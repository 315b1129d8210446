package a2awire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/runtime/transcript"
)

// TextPart returns a text part that any transport can send.
func TextPart(text string) *a2a.Part { return a2a.NewTextPart(validText(text)) }

// Parts converts parts for sending. Their data is decoded as far as MaxValues allows for all of them together.
func (e Encoding) Parts(parts []transcript.Part) a2a.ContentParts {
	sent := make(a2a.ContentParts, len(parts))
	room := MaxValues
	for i, p := range parts {
		switch {
		case p.URL != "":
			sent[i] = &a2a.Part{Content: a2a.URL(p.URL)}
		case p.Bytes != nil:
			sent[i] = a2a.NewRawPart(p.Bytes)
		case p.Data != nil:
			values, _ := Measure(p.Data)
			if values > room {
				sent[i] = e.dataPart(e.undecoded(p.Data))
				break
			}
			room -= values
			sent[i] = e.dataPart(e.Value(p.Data))
		default:
			sent[i] = TextPart(p.Text)
		}
		sent[i].MediaType, sent[i].Filename = p.MediaType, p.Name
	}
	return sent
}

// dataPart wraps data that is no object for protobuf, where a2a-go can send only objects.
func (e Encoding) dataPart(value any) *a2a.Part {
	if _, isObject := value.(map[string]any); e == Protobuf && !isObject {
		value = map[string]any{"value": value}
	}
	return a2a.NewDataPart(value)
}

// ReadParts converts received parts. It fails on a part with no content.
func ReadParts(parts a2a.ContentParts) ([]transcript.Part, error) {
	read := make([]transcript.Part, len(parts))
	for i, p := range parts {
		var err error
		read[i], err = readPart(p)
		if err != nil {
			return nil, fmt.Errorf("part %d: %w", i+1, err)
		}
	}
	return read, nil
}

var errEmptyPart = fmt.Errorf("%w: it has no text, data or file", a2a.ErrInvalidParams)

func readPart(p *a2a.Part) (part transcript.Part, err error) {
	if p == nil {
		return part, errEmptyPart
	}
	part.MediaType, part.Name = p.MediaType, p.Filename
	switch content := p.Content.(type) {
	case a2a.Text:
		part.Text = string(content)
	case a2a.URL:
		part.URL = string(content)
	case a2a.Raw:
		part.Bytes = content
		if content == nil {
			part.Bytes = []byte{}
		}
	case a2a.Data:
		part.Data, err = encode(content.Value)
	default:
		err = errEmptyPart
	}
	return part, err
}

// Text renders parts as text, without reasoning and tool activity. Streamed chunks are joined as they are;
// data and files stand on lines of their own.
func Text(parts a2a.ContentParts) string {
	var text strings.Builder
	afterText := false
	for _, p := range parts {
		part, err := readPart(p)
		if err != nil || isActivity(p) || lookup(p.Metadata, KeyThought, "thought") == true {
			continue
		}
		_, isText := p.Content.(a2a.Text)
		if text.Len() > 0 && (!isText || !afterText) {
			text.WriteByte('\n')
		}
		text.WriteString(part.String())
		afterText = isText
	}
	return text.String()
}

// Answer returns what a task says to its caller: the artifacts that follow its last tool activity, else its
// status message, else the agent's last message. For a task that failed or waits, the status message comes first.
func Answer(task *a2a.Task) string {
	var texts []string
	for _, artifact := range task.Artifacts {
		if artifact == nil {
			continue
		}
		if slices.ContainsFunc(artifact.Parts, isActivity) {
			texts = nil
		} else if text := Text(artifact.Parts); text != "" {
			texts = append(texts, text)
		}
	}
	artifacts, status := strings.Join(texts, "\n"), ""
	if task.Status.Message != nil {
		status = Text(task.Status.Message.Parts)
	}
	if task.Status.State != a2a.TaskStateCompleted {
		return cmp.Or(status, artifacts)
	}
	if answer := cmp.Or(artifacts, status); answer != "" || len(task.History) == 0 {
		return answer
	}
	if last := task.History[len(task.History)-1]; last != nil && last.Role == a2a.MessageRoleAgent {
		return Text(last.Parts)
	}
	return ""
}
