package runtime_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

func TestRelay(t *testing.T) {
	const ask = `{"request":"a b"}`
	once := callsThenSays("worker", ask)
	for name, test := range map[string]struct {
		root, worker scripted.Script
		change       func(*world)
		answer       string
		requests     int
	}{
		"one subagent": {root: once, answer: "re: a b", requests: 2},
		"off":          {root: once, change: func(w *world) { w.opts.Relay = false }, answer: "ok: re: a b", requests: 3},
		"off for the agent": {
			root: once, change: func(w *world) { w.config.Relay = new(false) }, answer: "ok: re: a b", requests: 3,
		},
		"on for the agent": {
			root: once, change: func(w *world) { w.opts.Relay, w.config.Relay = false, new(true) }, answer: "re: a b", requests: 2,
		},
		"two calls": {root: callsThenSays("worker", ask, "worker", ask), answer: "ok: re: a b | ok: re: a b", requests: 4},
		"two levels": {
			root: once, worker: callsThenSays("deep", ask), answer: "re: a b", requests: 3,
			change: func(w *world) { w.config.SubAgents[0].SubAgents = []*revision.Agent{agentConfig("deep", "")} },
		},
		"a subagent that fails": {
			root: once, answer: "error: The agent worker failed", requests: 3,
			worker: func(context.Context, *scripted.Request) (*transcript.Reply, error) { return nil, errors.New("down") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.worker == nil {
				test.worker = echoPrompt
			}
			w := newWorld(t, byAgent(map[string]scripted.Script{"": test.root, "worker": test.worker, "worker/deep": echoPrompt}))
			w.addChild("worker")
			w.opts.Relay = true
			if test.change != nil {
				test.change(w)
			}
			// The second turn shows that an earlier turn's result is not relayed again.
			for n := 1; n <= 2; n++ {
				var streamed strings.Builder
				turn := &transcript.Turn{}
				for event, err := range w.session().Turn(t.Context(), w.revision(), say("go")) {
					equal(t, err, nil)
					if event.Entry != nil {
						turn.Entries = append(turn.Entries, event.Entry)
					} else if event.Delta != nil && event.Delta.ForUser() {
						streamed.WriteString(event.Delta.Text)
					}
				}
				equal(t, strings.HasPrefix(turn.Answer(), test.answer), true)
				equal(t, streamed.String(), turn.Answer())
				equal(t, len(w.model.Requests()), n*test.requests)
			}
		})
	}
}

func TestRelayWhereverTheProcessStops(t *testing.T) {
	for operation, stopped := 1, true; stopped; operation++ {
		w := newWorld(t, byAgent(map[string]scripted.Script{"": callsThenSays("worker", `{"request":"a"}`), "worker": echoPrompt}))
		w.addChild("worker")
		w.opts.Relay, w.store = true, snapshot.Dir(t.TempDir())
		in := runtime.Input{MessageID: "m", Parts: transcript.Text("go")}
		var seen atomic.Int64
		first := w.mortal(func(m *mortal) { m.dead.Store(seen.Add(1) >= int64(operation)) })
		turn, _ := w.try(first.Session, in)
		stopped = first.dead.Load()
		if stopped {
			next := w.mortal(nil)
			_, _ = w.resume(next, runtime.Input{}) // there may be nothing to resume
			turn = w.send(next.Session, in, transcript.Completed)
		}
		equal(t, turn.Answer(), "re: a")
	}
}
