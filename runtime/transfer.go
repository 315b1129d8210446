package runtime

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// maxTransfers is how often one request may change hands. The agent that has it then must answer.
const maxTransfers = 10

func (a *agent) isTransfer(tool string) bool {
	return a.routes != nil && tool == toolbridge.TransferTool
}

// transfer answers a call of the transfer tool. Its result is the record of the transfer,
// which takes effect once the reply's other calls have returned.
func (a *agentRun) transfer(call *pendingCall, arguments transcript.JSON) toolbridge.Outcome {
	var given toolbridge.TransferArguments
	err := json.Unmarshal(arguments, &given, transcript.Lenient())
	to, known := a.agent.routes.Paths[given.AgentName]
	switch {
	case err != nil || !known:
		return toolbridge.Errorf(notRun+`"agent_name" must be one of: %s.`, strings.Join(slices.Sorted(maps.Keys(a.agent.routes.Paths)), ", "))
	case !call.firstTransfer:
		return toolbridge.Errorf(notRun + "only the first transfer of a reply counts.")
	case a.transfers >= maxTransfers:
		return toolbridge.Errorf(notRun+"this request has changed hands %d times. Answer it yourself, as well as you can.", maxTransfers)
	}
	outcome := toolbridge.Text(fmt.Sprintf("Transferred to %s, which answers from here on.", given.AgentName))
	outcome.Result.Transfer = &transcript.Transfer{To: to}
	return outcome
}

// lastAgents returns the paths of the agent that made the thread's last reply, and of the one that is to make the next.
func (a *agentRun) lastAgents() (replied, next string, err error) {
	err = a.log.Read(func(log *transcript.Log) (err error) {
		replied, next, err = lastAgents(log, a.thread, a.owner.path)
		return err
	})
	return replied, next, err
}

func lastAgents(log *transcript.Log, thread, owner string) (replied, next string, err error) {
	for index, kind := range log.Backward(thread, log.Len()) {
		if kind != transcript.KindReply {
			continue
		}
		entry, err := log.Entry(index)
		if err != nil {
			return "", "", err
		}
		replied = cmp.Or(entry.Agent, owner)
		first := slices.IndexFunc(entry.Reply.Calls, func(call transcript.Call) bool { return call.Name == toolbridge.TransferTool })
		if first < 0 {
			return replied, replied, nil
		}
		at, _ := log.Call(entry.Reply.Calls[first].ID)
		answer, err := log.Entry(at)
		if err != nil || answer.Result == nil || answer.Result.Transfer == nil {
			return replied, replied, err
		}
		return replied, answer.Result.Transfer.To, nil
	}
	return owner, owner, nil
}

// findAgent picks the agent that begins the run: the one whose calls waited, or else the one in charge.
func (a *agentRun) findAgent() error {
	resuming := a.request == ""
	if !resuming && a.owner.routes == nil {
		return nil
	}
	replied, next, err := a.lastAgents()
	if resuming {
		a.agent = a.owner.successor(replied)
		a.orphaned = a.agent.path != replied
	} else {
		a.agent = a.owner.successor(next)
	}
	return err
}

// nextAgent returns who is in charge after a step's calls have returned.
func (a *agentRun) nextAgent() (*agent, error) {
	if a.owner.routes == nil || !a.begun {
		return a.agent, nil
	}
	_, next, err := a.lastAgents()
	return a.owner.successor(next), err
}

// successor returns the agent at a path that a has transferred to. If the revision has lost it, or has made it
// a tool, its nearest ancestor stands in.
func (a *agent) successor(at string) *agent {
	for _, child := range a.successors {
		if at == child.path || strings.HasPrefix(at, child.path+"/") {
			return child.successor(at)
		}
	}
	return a
}

// handedTo is what entries name as their agent: nothing while the thread's owner has it.
func (a *agentRun) handedTo() string {
	if a.agent == a.owner {
		return ""
	}
	return a.agent.path
}

// branch names the conversations that the agent has with others, which are its own even where it shares a thread.
func (a *agentRun) branch() string {
	below := strings.TrimPrefix(a.agent.path, a.owner.path)
	return path.Join(a.thread, strings.TrimPrefix(below, "/"))
}
