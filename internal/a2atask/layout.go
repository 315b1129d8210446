package a2atask

import (
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// answerLayout is for any A2A client: the answer is the task's only artifact, and tool activity is in status messages.
type answerLayout struct {
	text string // of the root's latest reply
}

// NewAnswerLayout returns the layout for any A2A client.
func NewAnswerLayout() Layout { return &answerLayout{} }

func (*answerLayout) DraftArtifact(v *View) *a2a.Artifact {
	return &a2a.Artifact{ID: a2a.ArtifactID(v.ID("answer", 1)), Name: "answer"}
}

func (l *answerLayout) Reply(v *View, e *transcript.Entry) []a2a.Event {
	isRoot := e.Scope == ""
	if isRoot {
		l.text = e.Reply.Text
	}
	if len(e.Reply.Calls) == 0 {
		return nil // the draft stays, for a client that joins before the turn ends
	}
	calls := v.CallParts(e.Reply.Calls)
	message := v.Attach(e, v.ReplyID(e.Scope), &a2a.Message{Role: a2a.MessageRoleAgent, Parts: calls})
	if e.Reply.Text != "" && (!isRoot || v.ShowsText()) {
		message.Parts = slices.Concat(a2a.ContentParts{a2awire.TextPart(e.Reply.Text)}, calls)
	}
	v.SetStatus(e, a2a.TaskStateWorking, message)
	event := v.statusEvent()
	if rest, ok := strings.CutPrefix(e.Reply.Text, v.draft.String()); e.Scope == v.drafter && ok && v.draft.Len() > 0 {
		unsent := *message // without the text that the stream has had
		unsent.Parts, event.Status.Message = calls, &unsent
		if rest != "" {
			unsent.Parts = slices.Concat(a2a.ContentParts{a2awire.TextPart(rest)}, calls)
		}
	}
	return []a2a.Event{event}
}

func (*answerLayout) Result(v *View, e *transcript.Entry) []a2a.Event {
	message := &a2a.Message{Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{v.ResultPart(e.Result)}}
	return v.SetStatus(e, a2a.TaskStateWorking, v.Attach(e, v.ResultID(e.Result), message))
}

func (l *answerLayout) Answer(v *View, e *transcript.Entry) []a2a.Event {
	artifact := l.DraftArtifact(v)
	artifact.Parts = a2a.ContentParts{a2awire.TextPart(l.text)}
	if e.Ended.Output != nil {
		artifact.Parts[0] = v.OutputPart(e.Ended.Output)
	}
	event := v.Publish(artifact)
	// Many clients print each event's text, so the last has only what was not streamed.
	if rest, ok := strings.CutPrefix(l.text, v.draft.String()); ok && v.draft.Len() > 0 {
		event = v.chunk(rest, true)
		event.LastChunk = true
	}
	return []a2a.Event{event}
}
