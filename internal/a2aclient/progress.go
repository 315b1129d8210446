package a2aclient

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
)

// partOverhead is what a part counts for beyond its content, so that empty ones also reach the limit.
const partOverhead = 64

// ErrTooLarge means that a task's artifacts are over Options.MaxAnswerBytes.
var ErrTooLarge = errors.New("the answer is too large")

// A progress builds a task from its events. Unlike a2aevent.ApplyUpdate it takes constant time for a chunk.
type progress struct {
	task *a2a.Task
	// waitsAnew says that a status update has asked for input.
	waitsAnew   bool
	size, limit int
}

func settled(task *a2a.Task) bool {
	state := task.Status.State
	return state.Terminal() || state == a2a.TaskStateInputRequired || state == a2a.TaskStateAuthRequired
}

func (p *progress) apply(event a2a.Event) error {
	if event == nil {
		return errors.New("the agent sent an empty event")
	}
	info, first := event.TaskInfo(), p.task == nil
	if first {
		p.task = &a2a.Task{ID: info.TaskID, ContextID: info.ContextID}
	}
	switch event := event.(type) {
	case *a2a.Task:
		task := *event
		p.task, task.Artifacts, p.size = &task, nil, 0
		for _, artifact := range event.Artifacts {
			p.add(artifact, false)
		}
	case *a2a.Message:
		if event.Role != a2a.MessageRoleUser {
			p.task.Status = a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: event}
			p.size += size(event.Parts)
		}
	case *a2a.TaskStatusUpdateEvent:
		// Some agents put their answer in a status message, and then end with a bare status.
		if said := p.task.Status.Message; said != nil {
			p.task.History = []*a2a.Message{said}
		}
		p.task.Status = event.Status
		p.task.ContextID = cmp.Or(p.task.ContextID, info.ContextID)
		p.waitsAnew = settled(p.task)
	case *a2a.TaskArtifactUpdateEvent:
		p.add(event.Artifact, event.Append)
	}
	if p.size > p.limit {
		return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, p.limit)
	}
	return nil
}

func (p *progress) add(artifact *a2a.Artifact, appended bool) {
	if artifact == nil {
		return
	}
	p.size += size(artifact.Parts)
	own := *artifact
	own.Parts = slices.Clip(own.Parts)
	for _, known := range slices.Backward(p.task.Artifacts) {
		if known.ID != artifact.ID {
			continue
		}
		if appended {
			known.Parts = append(known.Parts, artifact.Parts...)
		} else {
			p.size -= size(known.Parts)
			*known = own
		}
		return
	}
	p.size += partOverhead + dataSize(own.Metadata)
	p.task.Artifacts = append(p.task.Artifacts, &own)
}

// dataSize counts each value like a part, since it takes far more memory than its text.
func dataSize(value any) int {
	var size a2awire.Size
	size.AddValue(value)
	return size.Bytes + partOverhead*(size.Values-1)
}

func size(parts a2a.ContentParts) int {
	total := partOverhead * len(parts)
	for _, part := range parts {
		if part != nil {
			total += len(part.Text()) + len(part.Raw()) + len(part.URL()) + dataSize(part.Data()) + dataSize(part.Metadata)
		}
	}
	return total
}
