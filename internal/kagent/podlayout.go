package kagent

import (
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// podLayout is what the UI of kagent 0.x reads. Every reply and result is a status message, since a reloaded page
// draws the history alone. The answer is repeated whole as the only artifact, which a live page draws.
type podLayout struct {
	text string // of the root's latest reply
}

func (*podLayout) DraftArtifact(v *a2atask.View) *a2a.Artifact {
	return &a2a.Artifact{ID: a2a.ArtifactID(v.ID("answer", 1))}
}

// Chunk implements a2atask.Dialect.
func (*podLayout) Chunk(chunk *a2a.TaskArtifactUpdateEvent) a2a.Event {
	message := a2a.NewMessageForTask(a2a.MessageRoleAgent, chunk, chunk.Artifact.Parts...)
	message.SetMeta(a2awire.KeyADKPartial, true)
	event := a2a.NewStatusUpdateEvent(chunk, a2a.TaskStateWorking, message)
	event.Metadata = message.Metadata
	return event
}

func (l *podLayout) Reply(v *a2atask.View, e *transcript.Entry) []a2a.Event {
	var text, unsent string
	if e.Scope == "" && v.ShowsText() {
		text = e.Reply.Text
		if rest, ok := strings.CutPrefix(text, v.Draft()); ok {
			unsent = rest
		}
		l.text = text
		v.EndDraft()
	}
	calls := v.CallParts(e.Reply.Calls)
	if text == "" && len(calls) == 0 {
		return nil
	}
	event := podStatus(v, e, v.ReplyID(e.Scope), withText(text, calls))
	message := event.Status.Message
	if e.Reply.Usage.Total() > 0 {
		message.SetMeta(a2awire.KeyADKUsage, replyUsage(e.Reply.Usage))
	}
	// The page appends the text of every message to what has been streamed.
	sent := *message
	sent.Parts = withText(unsent, calls)
	event.Metadata, event.Status.Message = message.Metadata, &sent
	if len(sent.Parts) == 0 {
		event.Status.Message = nil
	}
	return []a2a.Event{event}
}

func withText(text string, parts a2a.ContentParts) a2a.ContentParts {
	if text == "" {
		return parts
	}
	return slices.Concat(a2a.ContentParts{a2awire.TextPart(text)}, parts)
}

func (*podLayout) Result(v *a2atask.View, e *transcript.Entry) []a2a.Event {
	part := v.ResultPart(e.Result)
	if e.Result.Status == transcript.StatusDenied {
		part = a2awire.RejectionPart(e.Result)
	}
	return []a2a.Event{podStatus(v, e, v.ResultID(e.Result), a2a.ContentParts{part})}
}

func (l *podLayout) Answer(v *a2atask.View, e *transcript.Entry) (events []a2a.Event) {
	artifact := l.DraftArtifact(v)
	artifact.Parts = a2a.ContentParts{a2awire.TextPart(l.text)}
	if output := e.Ended.Output; output != nil {
		artifact.Parts[0] = v.OutputPart(output)
		events = append(events, podStatus(v, e, v.ID("output", 1), a2a.ContentParts{a2awire.TextPart(string(output))}))
	}
	return append(events, v.Publish(artifact))
}

// Ask implements a2atask.Dialect. A call to a remote agent that asks first gets the link to that agent's chat.
func (*podLayout) Ask(v *a2atask.View, e *transcript.Entry) (before []a2a.Event, message *a2a.Message) {
	if remote := e.Asked.Requests[0].Remote; remote != nil {
		before = append(before, podStatus(v, e, v.ID("pending", e.Index), a2a.ContentParts{a2awire.PendingPart(remote)}))
	}
	return before, v.Encoding().Confirm(e.Asked.Requests)
}

// podStatus makes parts the task's status message, with tool activity marked as ADK marks it.
func podStatus(v *a2atask.View, e *transcript.Entry, id string, parts a2a.ContentParts) *a2a.TaskStatusUpdateEvent {
	for _, part := range parts {
		if kind := part.Metadata[a2awire.KeyPartType]; kind != nil {
			part.Metadata = map[string]any{a2awire.KeyADKType: kind}
		}
	}
	message := v.Attach(e, id, &a2a.Message{Role: a2a.MessageRoleAgent, Parts: parts})
	return v.SetStatus(e, a2a.TaskStateWorking, message)[0].(*a2a.TaskStatusUpdateEvent)
}
