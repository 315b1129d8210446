package kagent

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// actorLayout is what the UI of kagent 1.x reads: an artifact for each reply and each result.
type actorLayout struct {
	// unshown is, for each scope, the usage of replies that got no artifact: a subagent's answer, which is shown as
	// the result of its call, and JSON that is yet to be validated. It goes on the artifact that stands for them.
	unshown map[string]transcript.Usage
}

func newActorLayout() *actorLayout { return &actorLayout{unshown: map[string]transcript.Usage{}} }

func (*actorLayout) DraftArtifact(v *a2atask.View) *a2a.Artifact {
	return &a2a.Artifact{ID: a2a.ArtifactID(v.ReplyID(""))}
}

func (l *actorLayout) Reply(v *a2atask.View, e *transcript.Entry) []a2a.Event {
	l.unshown[e.Scope] = l.unshown[e.Scope].Plus(e.Reply.Usage)
	parts := v.CallParts(e.Reply.Calls)
	if e.Scope == "" {
		v.EndDraft()
		if e.Reply.Text != "" && v.ShowsText() {
			parts = slices.Insert(parts, 0, a2awire.TextPart(e.Reply.Text))
		}
	}
	return l.show(v, e, v.ReplyID(e.Scope), e.Scope, parts...)
}

func (l *actorLayout) Result(v *a2atask.View, e *transcript.Entry) []a2a.Event {
	return l.show(v, e, v.ResultID(e.Result), e.Result.CallID, v.ResultPart(e.Result))
}

func (l *actorLayout) Answer(v *a2atask.View, e *transcript.Entry) []a2a.Event {
	if e.Ended.Output == nil {
		return nil
	}
	return l.show(v, e, v.ID("output", 1), "", v.OutputPart(e.Ended.Output))
}

// show publishes parts, with the usage that is outstanding for a scope.
func (l *actorLayout) show(v *a2atask.View, e *transcript.Entry, id, scope string, parts ...*a2a.Part) []a2a.Event {
	if len(parts) == 0 {
		return nil
	}
	artifact := &a2a.Artifact{ID: a2a.ArtifactID(id), Parts: parts}
	v.SetOrigin(e, artifact)
	if usage := l.unshown[scope]; usage.Total() > 0 {
		artifact.SetMeta(a2awire.KeyUsage, replyUsage(usage))
	}
	delete(l.unshown, scope)
	return []a2a.Event{v.Publish(artifact)}
}

// replyUsage has Gemini's names, under which thoughts are not among the candidates' tokens.
func replyUsage(u transcript.Usage) map[string]any {
	return map[string]any{
		"promptTokenCount": u.Input, "candidatesTokenCount": u.Output - u.Reasoning, "thoughtsTokenCount": u.Reasoning,
		"cachedContentTokenCount": u.CachedInput, "totalTokenCount": u.Total(),
	}
}
