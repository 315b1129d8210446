package kagent

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
)

// importedPrefix starts the task id of a turn that was made of another runtime's events.
const importedPrefix = "event-"

// An event is what Bridle reads of an ADK event. ADK's own type would round large integers, and cannot read
// the events of kagent's Python runtime.
type event struct {
	row row

	Author  string `json:"author"`
	Partial bool   `json:"partial"`
	Content struct {
		Parts []eventPart `json:"parts"`
	} `json:"content"`
	Metadata struct {
		Commit *commit `json:"bridle"`
	} `json:"customMetadata"`
}

type eventPart struct {
	Text     string            `json:"text"`
	Thought  bool              `json:"thought"`
	Call     *a2awire.Activity `json:"functionCall"`
	Response *a2awire.Activity `json:"functionResponse"`
	Inline   *eventFile        `json:"inlineData"`
	File     *eventFile        `json:"fileData"`
}

type eventFile struct {
	MediaType string `json:"mimeType"`
	Name      string `json:"displayName"`
	Base64    string `json:"data"`
	URL       string `json:"fileUri"`
}

// readEvent returns an event with no content for a row that it cannot read, which kagent skips too.
func readEvent(r row) *event {
	e := &event{}
	// This matches ADK's three spellings of a name: InvocationID, invocationId and invocation_id.
	if json.Unmarshal([]byte(r.Data), e, textx.LenientJSON(), json.MatchCaseInsensitiveNames(true)) != nil {
		e = &event{}
	}
	e.row = row{ID: r.ID, Created: r.Created}
	return e
}

func (e *event) commit() *commit { return e.Metadata.Commit }

// An importer gathers another runtime's events into turns.
type importer struct {
	turns []*transcript.Turn
	// pending holds the stand-in for the result of each call that was waiting for a person.
	pending map[string]*transcript.Result
}

func importEvents(events []*event) []*transcript.Turn {
	im := &importer{pending: map[string]*transcript.Result{}}
	for _, e := range events {
		if !e.Partial {
			im.read(e)
		}
	}
	for _, turn := range im.turns {
		if reply := turn.Last().Reply; reply != nil && len(reply.Calls) == 0 {
			turn.Entries = append(turn.Entries, &transcript.Entry{Time: time.Now(), Ended: &transcript.Ended{State: transcript.Completed}})
		}
	}
	return im.turns
}

func (im *importer) read(e *event) {
	var said []transcript.Part
	var calls []transcript.Call
	for _, part := range e.Content.Parts {
		switch {
		case part.Call != nil && !part.Call.IsConfirmation():
			calls = append(calls, transcript.Call{ID: part.Call.ID, Name: part.Call.Name, Arguments: argumentsOf(part.Call)})
		case part.Response != nil && !part.Response.IsConfirmation():
			im.addResult(e, part.Response)
		case part.Inline != nil:
			// Python writes the URL-safe alphabet. A file that is in neither is kept as far as it goes.
			data, _ := base64.StdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(part.Inline.Base64))
			said = append(said, transcript.Part{Bytes: data, MediaType: part.Inline.MediaType, Name: part.Inline.Name})
		case part.File != nil:
			said = append(said, transcript.Part{URL: part.File.URL, MediaType: part.File.MediaType, Name: part.File.Name})
		case part.Text != "" && !part.Thought:
			said = append(said, transcript.Part{Text: part.Text})
		}
	}
	switch {
	case len(said) == 0 && len(calls) == 0:
	case e.Author == "user":
		im.start(e, said)
	default:
		im.add(e, transcript.Entry{Reply: &transcript.Reply{Text: transcript.Join(said), Calls: calls}})
	}
}

func argumentsOf(call *a2awire.Activity) string {
	if len(call.Args) == 0 {
		return "{}"
	}
	return string(call.Args)
}

func (im *importer) start(e *event, parts []transcript.Part) {
	started := &transcript.Started{TaskID: importedPrefix + e.row.ID, Parts: parts}
	im.turns = append(im.turns, &transcript.Turn{Entries: []*transcript.Entry{{Time: e.row.Created, Started: started}}})
}

func (im *importer) add(e *event, entry transcript.Entry) {
	if len(im.turns) == 0 { // the start of the turn was imported while it ran
		im.start(e, transcript.Text("[The last turn went on.]"))
	}
	entry.Time = e.row.Created
	turn := im.turns[len(im.turns)-1]
	turn.Entries = append(turn.Entries, &entry)
}

func (im *importer) addResult(e *event, response *a2awire.Activity) {
	result := response.Result()
	if earlier := im.pending[result.CallID]; earlier != nil {
		*earlier = *result
		result = earlier
	} else {
		im.add(e, transcript.Entry{Result: result})
	}
	delete(im.pending, result.CallID)
	if response.IsPending() {
		im.pending[result.CallID] = result
	}
}
