//go:build linux

package soak

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// totals counts what an audit went through.
type totals struct {
	sessions, acknowledged, completed, capped, resumed, toolRuns, approvedRuns, summaries int
}

func (s *totals) add(o totals) {
	*s = totals{
		s.sessions + o.sessions, s.acknowledged + o.acknowledged, s.completed + o.completed, s.capped + o.capped, s.resumed + o.resumed,
		s.toolRuns + o.toolRuns, s.approvedRuns + o.approvedRuns, s.summaries + o.summaries,
	}
}

// audit holds what users were told, and what tools did, against what a new process and the store say.
func (w *world) audit(t *testing.T) (sum totals) {
	t.Helper()
	p := w.start(t)
	defer p.kill()
	c := dial(t, p.url)
	logs, err := snapshot.Open(w.store.location, rig.LookupIn(w.store.env))
	rig.Must(t, err)
	if closer, ok := logs.(io.Closer); ok {
		defer closer.Close()
	}
	reader := runtime.New(logs, nil)
	defer reader.Close()

	var sessions map[string][]*turn
	w.locked(func() { sessions = maps.Clone(w.sessions) })
	sum.sessions = len(sessions)
	for batch := range slices.Chunk(slices.Collect(maps.Keys(sessions)), 8) {
		var auditing sync.WaitGroup
		for _, session := range batch {
			auditing.Go(func() {
				for _, turn := range sessions[session] {
					w.auditTasks(c, turn, &sum)
				}
				last := w.newTurn(session)
				if task, err := c.send(message(session, checkUp+last.name)); err != nil || a2awire.Answer(task) != last.answer() {
					w.breach(unusable, "%s takes no further turn: %v", session, err)
				}
				entries, err := reader.Session(runtime.Ref{Agent: "soak/agent", ID: session}).Entries(t.Context())
				if err != nil {
					w.breach(unusable, "%s: %v", session, err)
				}
				w.auditTranscript(sessions[session], entries, &sum)
			})
		}
		auditing.Wait()
	}
	return sum
}

func (w *world) auditTasks(c *client, t *turn, sum *totals) {
	var told map[a2a.TaskID]a2a.TaskState
	w.locked(func() { told = maps.Clone(t.told) })
	for id, heard := range told {
		task, err := c.settled(id)
		if err != nil {
			w.breach(lostTurn, "%s: %v", t.name, err)
			continue
		}
		state := task.Status.State
		switch {
		case a2awire.Text(task.History[0].Parts) != t.name:
			w.breach(lostTurn, "%s has another message", t.name)
		case heard.Terminal() && state != heard:
			w.breach(lostTurn, "%s was %s, and now is %s", t.name, heard, state)
		case !state.Terminal():
			w.breach(stillWorking, "%s is %s", t.name, state)
		case state == a2a.TaskStateCompleted && a2awire.Answer(task) != t.answer():
			w.breach(lostTurn, "%s has the answer %q", t.name, a2awire.Answer(task))
		case state != a2a.TaskStateCompleted && reason(task) != string(transcript.ReasonAttempts):
			w.breach(unusable, "%s is %s, though not past the cap on attempts: %s", t.name, state, a2awire.Answer(task))
		}
		w.locked(func() {
			sum.acknowledged++
			if state == a2a.TaskStateCompleted {
				sum.completed++
			} else {
				sum.capped++
			}
		})
	}
}

// auditTranscript also covers the turns that were stored but never acknowledged.
func (w *world) auditTranscript(turns []*turn, entries []*transcript.Entry, sum *totals) {
	results, summaries := map[[2]string]transcript.Status{}, 0
	for _, stored := range transcript.Turns(entries) {
		name := stored.Started().MessageID
		if !stored.State().Final() || len(stored.Unanswered()) > 0 {
			w.breach(stillWorking, "%s is stored as %s, with %d open calls", name, stored.State(), len(stored.Unanswered()))
		}
		if slices.ContainsFunc(stored.Entries, func(e *transcript.Entry) bool { return e.Resumed() != nil }) {
			w.locked(func() { sum.resumed++ })
		}
		for _, entry := range stored.Entries {
			if entry.Result != nil {
				results[[2]string{name, entry.Result.Name}] = entry.Result.Status
			} else if entry.Summary != nil {
				summaries++
			}
		}
	}
	var hidden []string
	w.locked(func() {
		sum.summaries += summaries
		for _, t := range turns {
			sum.approvedRuns += t.toolRuns["change"]
			for tool, runs := range t.toolRuns {
				sum.toolRuns += runs
				if status := results[[2]string{t.name, tool}]; status != transcript.StatusOK && status != transcript.StatusInterrupted {
					hidden = append(hidden, tool+" of "+t.name)
				}
			}
		}
	})
	if hidden != nil {
		w.breach(lostTurn, "the transcript does not say that these may have run: %s", hidden)
	}
}

// verify fails the test if any promise was broken.
func (w *world) verify(t *testing.T) totals {
	t.Helper()
	sum := w.audit(t)
	t.Logf("seed %d: %+v", *seed, sum)
	w.locked(func() {
		for promise, cases := range w.breaches {
			t.Errorf("%s, %d times:\n%s", promise, len(cases), strings.Join(cases[:min(len(cases), 10)], "\n"))
		}
	})
	return sum
}

// TestAuditNoticesBreaches breaks each promise for real, behind Bridle's back.
func TestAuditNoticesBreaches(t *testing.T) {
	t.Parallel()
	for promise, spoil := range map[string]func(*testing.T, *world, *client){
		lostTurn: func(t *testing.T, w *world, c *client) {
			path := logFile(t, w.store.location)
			backup, err := os.ReadFile(path)
			rig.Must(t, err)
			w.takeTurn(c, w.newTurn("s1"))
			rig.Must(t, os.WriteFile(path, backup, 0o600))
		},
		ranTwice: func(t *testing.T, w *world, c *client) {
			rig.Must(t, os.Remove(logFile(t, w.store.location)))
			w.takeTurn(dial(t, w.start(t).url), w.turnIn("s1.t0"))
		},
		unapproved: func(t *testing.T, w *world, _ *client) {
			path := filepath.Join(w.manifests, "agent.yaml")
			gated, err := os.ReadFile(path)
			rig.Must(t, err)
			rig.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(gated), ", requireApproval: true", "")), 0o600))
			w.takeTurn(dial(t, w.start(t).url), w.newTurn("s2"))
		},
		unusable: func(t *testing.T, w *world, _ *client) { flipBit(t, logFile(t, w.store.location), 100) },
		stillWorking: func(_ *testing.T, w *world, c *client) {
			unanswered := w.newTurn("s1")
			w.deliver(c, unanswered, unanswered.message(), sending)
		},
	} {
		t.Run(promise, func(t *testing.T) {
			w := newWorld(t, directory(t), swarm)
			c := dial(t, w.start(t).url)
			w.takeTurn(c, w.newTurn("s1"))
			w.verify(t)
			spoil(t, w, c)
			w.audit(t)
			w.locked(func() {
				t.Log(w.breaches[promise])
				if len(w.breaches[promise]) == 0 {
					t.Errorf("the audit found only %v", w.breaches)
				}
			})
		})
	}
}
