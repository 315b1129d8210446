//go:build linux

package soak

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// TestReplicas sends each request of a session to the next of three replicas, and kills them as it goes.
func TestReplicas(t *testing.T) {
	t.Parallel()
	const users, turns = 12, 2
	sessions := size(18, 1000)
	w, front, moments := newWorld(t, bucket(t), swarm), newBalancer(t), random("replicas")
	replicas := []*process{front.add(w.start(t)), front.add(w.start(t)), front.add(w.start(t))}
	c := dial(t, front.url)
	done := inBackground(t, func() { w.converse(c, users, turns, func(begun int) bool { return begun < sessions }) })
	kills := 0
	for ; w.awaitMoment(moments, float64(size(60, 400)), done); kills++ {
		victim := moments.IntN(len(replicas))
		front.kill(replicas[victim])
		replicas[victim] = front.add(w.start(t))
	}
	for _, p := range replicas {
		front.kill(p)
	}
	t.Logf("%d kills", kills)
	if sum := w.verify(t); sum.sessions != sessions || sum.acknowledged < sessions*turns || kills == 0 {
		t.Error("the run missed a part of the scenario")
	}
}

func TestTaskOnAnotherReplica(t *testing.T) {
	t.Parallel()
	agent := newPuppet(t, bucket(t))
	runner, other := dial(t, agent.start(t).url), dial(t, agent.start(t).url)
	kept := runner.begin(message("kept", "call hold 0"))
	canceled := runner.begin(message("canceled", "call hold 0 then fetch 1"))
	agent.awaitHolds(t, 2)
	other.want(kept.ID, a2a.TaskStateWorking)

	task, err := other.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: canceled.ID})
	rig.Must(t, err)
	wantState(t, task, a2a.TaskStateCanceled)

	// The tool returns only once the other replica has shown the task at work.
	task, err = follow(other.subscribe(t.Context(), kept.ID), func(*a2a.Task) { agent.release() })
	rig.Must(t, err)
	wantState(t, task, a2a.TaskStateCompleted)
	rig.Contains(t, a2awire.Answer(task), "the tool said released")

	// This waits for the canceled turn to stop where it ran.
	rig.Contains(t, a2awire.Answer(runner.say("canceled", "Hello", a2a.TaskStateCompleted)), "has 5 bytes")
	runner.want(canceled.ID, a2a.TaskStateCanceled)
	if agent.fetches.Load() > 0 {
		t.Error("the canceled turn went on to its next call")
	}
}
