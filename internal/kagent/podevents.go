package kagent

import (
	stdjson "encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/adk/v2/session"
	"google.golang.org/genai"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/adkx"
	"github.com/bridle/bridle/runtime/transcript"
)

// commitKey is the key in an event's custom metadata under which Bridle keeps its own records.
const commitKey = "bridle"

// A commit is records of a session's log. An event that only shows a message to other runtimes has an empty one.
type commit struct {
	Next    string   `json:"next,omitempty"`
	Records [][]byte `json:"records,omitempty"`
}

// writeEvents returns a commit as ADK events, which kagent's own runtime reads as the same conversation.
// The first has the given id and holds the records. An event has room for one message, so more may follow.
func writeEvents(id, app string, c *commit) ([]row, error) {
	_, agent, _ := strings.Cut(app, "__NS__")
	var events []*session.Event
	for _, record := range c.Records {
		entry, err := transcript.Decode(record)
		if err != nil {
			return nil, err
		}
		if entry.Started != nil && strings.HasPrefix(entry.Started.TaskID, importedPrefix) {
			break // the rest is events already
		}
		if content := contentOf(entry); content != nil {
			event := &session.Event{Timestamp: entry.Time, InvocationID: "e-" + id, Author: agent}
			event.Content = content
			if entry.Started != nil {
				event.Author = genai.RoleUser
			}
			events = append(events, event)
		}
	}
	if len(events) == 0 { // kagent skips an event that has no content, author or invocation
		events = []*session.Event{{Timestamp: time.Now().UTC()}}
	}
	rows := make([]row, len(events))
	for i, event := range events {
		event.ID, event.CustomMetadata = id, map[string]any{commitKey: c}
		data, err := stdjson.Marshal(event)
		if err != nil {
			return nil, err
		}
		rows[i] = row{ID: id, Data: string(data)}
		id, c = uuid.NewString(), &commit{}
	}
	return rows, nil
}

// contentOf returns what an entry adds to the conversation with the user, or nil.
func contentOf(entry *transcript.Entry) *genai.Content {
	content := &genai.Content{Role: genai.RoleUser}
	switch {
	case entry.Thread != "":
	case entry.Started != nil:
		for _, part := range entry.Started.Parts {
			content.Parts = append(content.Parts, adkx.Part(part))
		}
	case entry.Reply != nil:
		content.Role = genai.RoleModel
		if entry.Reply.Text != "" {
			content.Parts = append(content.Parts, genai.NewPartFromText(entry.Reply.Text))
		}
		for _, call := range entry.Reply.Calls {
			object, _ := call.Object()
			args, _ := a2awire.JSON.Value(object).(map[string]any)
			content.Parts = append(content.Parts, &genai.Part{FunctionCall: &genai.FunctionCall{ID: call.ID, Name: call.Name, Args: args}})
		}
	case entry.Result != nil:
		result := entry.Result
		response := &genai.FunctionResponse{ID: result.CallID, Name: result.Name, Response: a2awire.JSON.Response(result, "")}
		content.Parts = []*genai.Part{{FunctionResponse: response}}
	}
	if len(content.Parts) == 0 {
		return nil
	}
	return content
}
