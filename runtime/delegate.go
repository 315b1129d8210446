package runtime

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// isolatedMark precedes what makes the thread of an isolated subagent unique to one call.
const isolatedMark = "#"

type delegateArguments struct {
	Request string `json:"request" jsonschema:"The whole task for the agent, with all the context that it needs."`
}

// delegate runs a subagent as a tool. Its entries go into the same log, in its own thread, under the call's scope.
func (a *agentRun) delegate(ctx context.Context, call *pendingCall, arguments transcript.JSON) toolbridge.Outcome {
	t := a.turn
	relays, _, err := a.relayStep()
	if a.stopTurnOn(err) != nil {
		return stoppedFirst()
	}
	child := &agentRun{turn: t, log: a.log, agent: call.child, thread: path.Join(a.branch(), call.Name), scope: call.ID}
	child.relayed = relays && (a.scope == "" || a.relayed)
	if call.child.config.Isolated {
		child.thread += isolatedMark + hashHex(call.ID)[:16]
	}
	if strings.Contains(child.thread, isolatedMark) {
		defer a.log.DropThread(child.thread)
	}

	before, resumed := t.scopes[call.ID]
	child.request = before.pendingRequest()
	if !resumed {
		var given delegateArguments
		err := json.Unmarshal(arguments, &given, transcript.Lenient())
		if err != nil || strings.TrimSpace(given.Request) == "" {
			return toolbridge.Errorf(notRun + `it needs the argument "request", a string that holds the task.`)
		}
		child.request = given.Request
		delegated := &transcript.Delegated{Agent: call.child.path, Request: given.Request}
		if err := a.stopTurnOn(child.stage(transcript.Entry{Delegated: delegated})); err != nil {
			return stoppedMidway()
		}
	}

	reply, err := child.run(ctx)
	switch {
	case err == nil:
		return toolbridge.Text(reply.Text)
	case errors.Is(err, errWaiting):
		return toolbridge.Outcome{}
	case ctx.Err() != nil:
		return stoppedMidway()
	case !errors.As(err, new(*failure)):
		// Only a failure is sure to leave the subagent's calls closed.
		_ = a.stopTurnOn(err)
	}
	return toolbridge.Errorf("The agent %s failed: %v", call.Name, err)
}
