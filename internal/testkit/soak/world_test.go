//go:build linux

package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

// In a turn the root calls look and measure at once, then its subagent, which calls inspect. One of the two then
// calls change, which needs approval. Every second turn begins with a compaction.
const swarm = `
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: agent, namespace: soak}
spec:
  harness: {workload: {}, kagent: {compaction: {compactionInterval: 2}}}
  template:
    description: Root
    modelConfig: {name: model}
    systemPrompt: You are the root.
    tools:
      - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [look, measure]}
      - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [change], requireApproval: true}
      - subAgent: {name: helper, description: Helps, templateRef: {name: helper}}
---
apiVersion: api.kagent.dev/v1alpha3
kind: AgentTemplate
metadata: {name: helper, namespace: soak}
spec:
  description: Helps
  modelConfig: {name: model}
  systemPrompt: You are the helper.
  tools:
    - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [inspect]}
    - mcp: {server: {kind: RemoteMCPServer, name: tools}, tools: [change], requireApproval: true}
`

// A phase is where a turn stands, as its user, model and tools see it.
type phase string

const (
	sending     phase = "message sent, not yet acknowledged"
	admitted    phase = "acknowledged, before the first request"
	summarising phase = "in the summariser"
	rootModel   phase = "in the root's model call"
	helperModel phase = "in the subagent's model call"
	calling     phase = "between a reply and its calls"
	inTool      phase = "in a tool"
	inGatedTool phase = "in the approved tool"
	returning   phase = "between a result and the next request"
	asking      phase = "between a gated call and its question"
	waiting     phase = "waiting for approval"
	deciding    phase = "decision sent, not yet acknowledged"
	answering   phase = "between the last reply and the answer"
	recovering  phase = "recovering from the kill before"
	starting    phase = "process starting"
	idle        phase = ""
)

var phases = []phase{
	starting, sending, admitted, summarising, rootModel, calling, inTool, returning, helperModel,
	asking, waiting, deciding, inGatedTool, answering, recovering,
}

// The promises. A breach is reported under one of them.
const (
	lostTurn     = "acknowledged turn lost"
	ranTwice     = "tool call run twice"
	unapproved   = "gated call run unapproved"
	unusable     = "session left unusable"
	stillWorking = "task left working"
)

// A world is all that outlives the kills: the model, the tools, and what they and the users have seen.
type world struct {
	launch
	// progress gets a tick whenever a turn changes phase, if someone is listening.
	progress chan struct{}

	mu       sync.Mutex
	phases   map[string]phase   // by session
	sessions map[string][]*turn // by session
	turns    map[string]*turn   // by name
	breaches map[string][]string
}

// A turn is one message, named SESSION.tN. The name is its text, its id, and the argument of its calls.
type turn struct {
	name, session string
	// gatedInHelper and approve are the seeded choices.
	gatedInHelper, approve bool

	// The world's mutex guards the rest.
	told     map[a2a.TaskID]a2a.TaskState // the last that the user heard of each task
	decided  bool
	toolRuns map[string]int
}

func (t *turn) answer() string { return "done:" + t.name + ";" }

var (
	turnName   = regexp.MustCompile(`s\d+\.t\d+`)
	turnAnswer = regexp.MustCompile(`done:s\d+\.t\d+;`)
)

func newWorld(t *testing.T, s store, agent string) *world {
	w := &world{
		launch: launch{store: s}, progress: make(chan struct{}, 64),
		phases: map[string]phase{}, sessions: map[string][]*turn{}, turns: map[string]*turn{}, breaches: map[string][]string{},
	}
	w.manifests = serveAgent(t, agent, w.reply, w.tool("look"), w.tool("measure"), w.tool("inspect"), w.tool("change"))
	return w
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) breach(promise, format string, args ...any) {
	w.locked(func() { w.breaches[promise] = append(w.breaches[promise], fmt.Sprintf(format, args...)) })
}

func (w *world) newTurn(session string) (t *turn) {
	w.locked(func() {
		name := fmt.Sprintf("%s.t%d", session, len(w.sessions[session]))
		choices := random(name)
		t = &turn{
			name: name, session: session, gatedInHelper: choices.IntN(2) == 0, approve: choices.IntN(4) > 0,
			told: map[a2a.TaskID]a2a.TaskState{}, toolRuns: map[string]int{},
		}
		w.sessions[session], w.turns[name] = append(w.sessions[session], t), t
	})
	return t
}

func (w *world) turnIn(text string) (t *turn) {
	w.locked(func() { t = w.turns[turnName.FindString(text)] })
	return t
}

func (w *world) enter(t *turn, p phase) {
	w.locked(func() { w.phases[t.session] = p })
	select {
	case w.progress <- struct{}{}:
	default:
	}
}

// dwell stays in a phase for long enough that a kill can land there.
func (w *world) dwell(t *turn, p phase) {
	w.enter(t, p)
	time.Sleep(rand.N(2 * time.Millisecond))
}

func (w *world) tool(name string) testmcp.Tool {
	return testmcp.Tool{Name: name, Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		t, during := w.turnIn(string(arguments)), inTool
		var runs int
		var approved bool
		w.locked(func() {
			t.toolRuns[name]++
			runs, approved = t.toolRuns[name], t.decided && t.approve
		})
		if runs > 1 {
			w.breach(ranTwice, "%s of %s", name, t.name)
		}
		if name == "change" {
			during = inGatedTool
			if !approved {
				w.breach(unapproved, "%s", t.name)
			}
		}
		w.dwell(t, during)
		w.enter(t, returning)
		return "ok", nil
	}}
}

// checkUp starts a message that is answered at once.
const checkUp = "Are you there? "

// reply is the model.
func (w *world) reply(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	prompt := request.Prompt()
	t := w.turnIn(prompt)
	if strings.HasPrefix(prompt, "Summarize") {
		w.dwell(t, summarising)
		return scripted.Say("Of " + t.name + " and others: " + strings.Join(turnAnswer.FindAllString(prompt, -1), " ")), nil
	}
	root, last := strings.Contains(request.System, "root"), ""
	if results := request.Results(); len(results) > 0 {
		last = results[len(results)-1].Name
	}
	if root {
		w.checkHistory(t, request.Text())
		w.dwell(t, rootModel)
	} else {
		w.dwell(t, helperModel)
	}
	arguments := fmt.Sprintf(`{"request":%q}`, t.name)
	reply, next := scripted.Say(t.answer()), answering
	switch {
	case strings.HasPrefix(prompt, checkUp):
	case root && last == "":
		reply, next = scripted.Call("look", arguments, "measure", arguments), calling
	case last == "look", last == "measure":
		reply, next = scripted.Call("helper", arguments), calling
	case last == "":
		reply, next = scripted.Call("inspect", arguments), calling
	case last == "inspect" && t.gatedInHelper, last == "helper" && !t.gatedInHelper:
		reply, next = scripted.Call("change", arguments), asking
	case !root:
		reply, next = scripted.Say("I have helped."), returning
	}
	w.enter(t, next)
	return reply, nil
}

// checkHistory requires that the model is sent, in full or summarised, each answer that the user has had.
func (w *world) checkHistory(now *turn, history string) {
	var missing []string
	w.locked(func() {
		for _, t := range w.sessions[now.session] {
			for _, state := range t.told {
				if t != now && state == a2a.TaskStateCompleted && !strings.Contains(history, t.answer()) {
					missing = append(missing, t.name)
				}
			}
		}
	})
	if missing != nil {
		w.breach(lostTurn, "in %s the model was not sent %s", now.name, missing)
	}
}
