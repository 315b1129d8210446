package conversation

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// A reporter turns the events of one message's task into progress.
type reporter struct {
	observe func(Progress)
	// known has the calls and results that need no report after a gap.
	known map[activityKey]bool
	// draft is the artifact that the current reply is being streamed into, if any.
	draft a2a.ArtifactID
}

type activityKey struct {
	id     string
	result bool
}

func newReporter(observe func(Progress)) *reporter {
	return &reporter{observe: observe, known: map[activityKey]bool{}}
}

func (r *reporter) event(event a2a.Event) {
	switch event := event.(type) {
	case a2aclient.Rejoined:
		r.rejoined(event.Task)
	case *a2a.Task:
		r.news(event) // it is from before this message
		r.warnings(event.Status, event.Metadata)
	case *a2a.TaskStatusUpdateEvent:
		r.warnings(event.Status, event.Metadata)
		if notice, _ := event.Metadata[a2awire.KeyRetry].(string); notice != "" {
			r.observe(Progress{Warning: notice, Retry: true})
		}
		if message := event.Status.Message; message != nil {
			if text := a2awire.Text(message.Parts); text != "" && a2awire.IsPartial(message) {
				r.observe(Progress{Text: text})
			}
			r.report(activity(message.Parts, message.Metadata))
		}
	case *a2a.TaskArtifactUpdateEvent:
		if event.Artifact != nil {
			r.text(event.Artifact, !event.Append)
			r.report(activity(event.Artifact.Parts, event.Artifact.Metadata))
		}
	}
}

// rejoined reports what was missed in a gap.
func (r *reporter) rejoined(task *a2a.Task) {
	r.report(r.news(task))
	r.observe(Progress{Rejoined: true})
	for _, artifact := range task.Artifacts {
		if artifact != nil && r.draft != "" && artifact.ID == r.draft {
			r.text(artifact, true)
		}
	}
	r.warnings(task.Status, task.Metadata)
}

func (r *reporter) text(artifact *a2a.Artifact, whole bool) {
	if text := a2awire.Text(artifact.Parts); text != "" && artifact.Metadata[a2awire.KeyAgent] == nil {
		r.draft = artifact.ID
		r.observe(Progress{Text: text, Whole: whole})
	}
}

func (r *reporter) report(activities []Progress) {
	for _, progress := range activities {
		r.known[keyOf(progress)], r.draft = true, ""
		r.observe(progress)
	}
}

// news returns a task's calls and results that were not known, and notes them.
func (r *reporter) news(task *a2a.Task) (news []Progress) {
	add := func(parts a2a.ContentParts, metadata map[string]any) {
		for _, progress := range activity(parts, metadata) {
			if key := keyOf(progress); !r.known[key] {
				r.known[key], news = true, append(news, progress)
			}
		}
	}
	for _, message := range append(slices.Clip(task.History), task.Status.Message) {
		if message != nil {
			add(message.Parts, message.Metadata)
		}
	}
	for _, artifact := range task.Artifacts {
		if artifact != nil {
			add(artifact.Parts, artifact.Metadata)
		}
	}
	return news
}

// warnings waits until the task is at rest, since a resumed one repeats them in every update.
func (r *reporter) warnings(status a2a.TaskStatus, metadata map[string]any) {
	if !status.State.Terminal() && status.State != a2a.TaskStateInputRequired {
		return
	}
	warnings, _ := metadata[a2awire.KeyWarnings].([]any)
	for _, warning := range warnings {
		if text, _ := warning.(string); text != "" {
			r.observe(Progress{Warning: text})
		}
	}
}

func activity(parts a2a.ContentParts, metadata map[string]any) (all []Progress) {
	agent, _ := metadata[a2awire.KeyAgent].(string)
	for _, each := range a2awire.ReadActivity(parts) {
		if each.Response == nil {
			all = append(all, Progress{Agent: agent, Call: &transcript.Call{ID: each.ID, Name: each.Name, Arguments: string(each.Args)}})
		} else {
			all = append(all, Progress{Agent: agent, Result: each.Result()})
		}
	}
	return all
}

func keyOf(progress Progress) activityKey {
	if progress.Call != nil {
		return activityKey{id: progress.Call.ID}
	}
	return activityKey{id: progress.Result.CallID, result: true}
}
