//go:build linux

package soak

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/transcript"
)

// askAgain keeps a user who waits for a task from taking the processor that the task needs.
const askAgain = 20 * time.Millisecond

// converse has users hold sessions side by side, for as long as more says so of the number begun.
func (w *world) converse(c *client, users, turns int, more func(begun int) bool) {
	var begun atomic.Int64
	var running sync.WaitGroup
	for range users {
		running.Go(func() {
			for n := int(begun.Add(1)); more(n-1) && c.t.Context().Err() == nil; n = int(begun.Add(1)) {
				for range turns {
					w.takeTurn(c, w.newTurn(fmt.Sprint("s", n)))
				}
			}
		})
	}
	running.Wait()
}

// takeTurn sends a turn's message and, when asked, its decision.
func (w *world) takeTurn(c *client, t *turn) {
	defer w.enter(t, idle)
	task := w.deliver(c, t, t.message(), sending)
	if task == nil || task.Status.State != a2a.TaskStateInputRequired {
		return
	}
	w.dwell(t, waiting)
	requests, err := a2awire.ReadRequests(task.Status.Message)
	if err != nil || len(requests) != 1 {
		w.breach(unusable, "%s asks %v: %v", t.name, requests, err)
		return
	}
	decision := a2awire.Respond([]transcript.Decision{{ID: requests[0].ID, Approved: t.approve}})
	decision.TaskID, decision.ContextID = task.ID, task.ContextID
	w.locked(func() { t.decided = true })
	w.deliver(c, t, decision, deciding)
}

func (t *turn) message() *a2a.Message {
	m := message(t.session, t.name)
	m.ID = t.name
	return m
}

// deliver sends a message until its task has ended or waits. When the connection breaks after the acknowledgement, it
// does one of the things that users do: send the message again, ask for the task, or go on without it and return nil.
func (w *world) deliver(c *client, t *turn, m *a2a.Message, first phase) *a2a.Task {
	choices := random(t.name + string(first))
	var known a2a.TaskID
	seen := func(task *a2a.Task) {
		if known == "" {
			w.enter(t, admitted)
		}
		known = task.ID
		w.locked(func() { t.told[task.ID] = task.Status.State })
	}
	w.enter(t, first)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && c.t.Context().Err() == nil; {
		var task *a2a.Task
		var err error
		switch choice := choices.IntN(3); {
		case known == "" || choice == 0:
			task, err = follow(c.SendStreamingMessage(c.t.Context(), &a2a.SendMessageRequest{Message: m}), seen)
		case choice == 1 && first == deciding: // before the decision, the task may be waiting for it
			return nil
		default:
			task, err = c.get(known)
			if err == nil {
				seen(task)
			}
			if err == nil && task.Status.State == a2a.TaskStateWorking {
				time.Sleep(askAgain)
			}
		}
		if refused(err) {
			w.breach(unusable, "%s: %v", t.name, err)
			return nil
		}
		if task != nil && (task.Status.State.Terminal() || task.Status.State == a2a.TaskStateInputRequired) {
			return task
		}
		w.locked(func() { w.phases[t.session] = recovering })
	}
	w.breach(stillWorking, "%s came to no end", t.name)
	return nil
}
