package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// verify checks that a turn did all its work, and if so adds it to the history that later turns must carry.
func (c *conversation) verify(x *exchange) error {
	err := checkReply(x) // first, since it may wait for the turn's end
	seen := c.backend.take(x.script)
	defer c.backend.recycle(seen)
	history := c.history
	if every := c.agent.summaryEvery; every > 0 && c.turns > 0 && c.turns%every == 0 {
		history = []string{c.last.summary()}
	}
	if err == nil {
		err = checkWork(seen, c.agent, history, x.script)
	}
	if err != nil {
		return fmt.Errorf("turn %d: %w", c.turns+1, err)
	}
	x.modelAsked = seen.modelAsked
	c.turns, c.last = c.turns+1, x.script
	c.history = append(append(history, seen.steps[len(seen.steps)-1].texts...), x.script.answer())
	return nil
}

func checkReply(x *exchange) error {
	if x.err != nil {
		return x.err
	}
	events, err := x.reply()
	if err != nil {
		return err
	}
	task := foldEvents(events)
	if status := task.Status; status.State != a2a.TaskStateCompleted {
		var reason string
		if status.Message != nil {
			reason = textOf(status.Message.Parts)
		}
		return fmt.Errorf("the task ended as %s: %.300q", status.State, reason)
	}
	var answer strings.Builder
	for _, artifact := range task.Artifacts {
		answer.WriteString(textOf(artifact.Parts))
	}
	if got, want := answer.String(), x.script.answer(); got != want {
		return fmt.Errorf("the answer is %.60q (%d bytes), not %.60q (%d bytes)", got, len(got), want, len(want))
	}
	return nil
}

// foldEvents returns the task as a client holds it at the end of a stream.
func foldEvents(events []a2a.Event) *a2a.Task {
	task := new(a2a.Task)
	for _, event := range events {
		switch event := event.(type) {
		case *a2a.Task:
			task = event
		case *a2a.TaskStatusUpdateEvent:
			task.Status = event.Status
		case *a2a.TaskArtifactUpdateEvent:
			i := slices.IndexFunc(task.Artifacts, func(a *a2a.Artifact) bool { return a.ID == event.Artifact.ID })
			switch {
			case i < 0:
				task.Artifacts = append(task.Artifacts, event.Artifact)
			case event.Append:
				task.Artifacts[i].Parts = append(task.Artifacts[i].Parts, event.Artifact.Parts...)
			default:
				task.Artifacts[i] = event.Artifact
			}
		}
	}
	return task
}

func textOf(parts a2a.ContentParts) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text())
	}
	return text.String()
}

func checkWork(seen *evidence, a agent, history []string, s script) error {
	var tools []string
	for i := range s.calls {
		tools = append(tools, s.call(i).Name)
	}
	if !slices.Equal(seen.toolRuns, tools) {
		return fmt.Errorf("the tools that ran are %v, not %v", seen.toolRuns, tools)
	}
	if len(seen.requests) != len(seen.steps) {
		return fmt.Errorf("the model was called %d times, not %d", len(seen.requests), len(seen.steps))
	}
	for i, step := range seen.steps {
		if err := checkRequest(seen.requests[i].Bytes(), a.offered(), slices.Concat(history, step.texts)); err != nil {
			return fmt.Errorf("model request %d %w", i+1, err)
		}
	}
	return nil
}

// checkRequest requires the prompt, so many tools, and the texts whole and in order.
func checkRequest(request []byte, tools int, texts []string) error {
	if !bytes.Contains(request, []byte(systemPrompt)) {
		return errors.New("lacks the system prompt")
	}
	rest, wanted := request, []byte(nil)
	for _, text := range texts {
		var found bool
		wanted = append(wanted[:0], text...)
		_, rest, found = bytes.Cut(rest, wanted)
		if !found {
			return fmt.Errorf("lacks history: %.40q is missing, cut short or out of order", text)
		}
	}
	// A call in the history names its tool too, so count the descriptions.
	if offered := bytes.Count(request, []byte(toolDescription)); offered != tools {
		return fmt.Errorf("offers %d tools, not %d", offered, tools)
	}
	return nil
}
