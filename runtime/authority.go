package runtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// binding is a digest of what a person's answer holds for: this agent, this tool where it runs, and these arguments.
func (a *agentRun) binding(tool *toolbridge.Tool, arguments transcript.JSON) string {
	return hashHex(fmt.Appendf(nil, "%q %q %s", a.agent.path, a.turn.compiled.origin(tool), arguments))[:32]
}

// origin leaves credentials out, so that none is hashed into the store and a rotated key voids nothing.
func (p *compiledAgent) origin(tool *toolbridge.Tool) string {
	return p.redactor.Text(cmp.Or(tool.Origin, tool.Spec.Name))
}

// recheck asks the agent's revision as it is now, which may have changed during the turn, whether it still has a tool
// and whether that needs approval.
func (a *agentRun) recheck(ctx context.Context, tool *toolbridge.Tool) (allowed, gated bool) {
	rt, begun := a.turn.rt, a.turn.compiled
	if rt.opts.Current == nil {
		return true, false
	}
	rev := rt.opts.Current(begun.current)
	if rev == nil || rev.Digest == begun.current.Digest {
		return rev != nil, false
	}
	p, err := rt.compile(ctx, rev, rev.Digest)
	if err != nil {
		return false, false
	}
	agent := p.root.find(a.agent.path)
	if agent == nil {
		return false, false
	}
	turn := *a.toolTurn
	turn.Request = "" // nothing is to be recalled
	origin := begun.origin(tool)
	for _, now := range agent.toolbox.Offer(ctx, &turn).Tools {
		if p.origin(now) == origin {
			return true, now.NeedsApproval
		}
	}
	return false, false
}

// askFor returns a tool's requests, bound to the call as it would run now.
func (a *agentRun) askFor(tool *toolbridge.Tool, arguments transcript.JSON, requests ...transcript.Request) toolbridge.Outcome {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].Binding = a.binding(tool, arguments)
	}
	return toolbridge.Outcome{Ask: requests}
}

// boundTool returns the tool that a request was made for, or nil. It goes by no name, since the names that
// tools are offered under depend on which servers are up.
func (a *agentRun) boundTool(request transcript.Request, arguments transcript.JSON) *toolbridge.Tool {
	for _, tool := range a.tools {
		if a.binding(tool, arguments) == request.Binding {
			return tool
		}
	}
	return nil
}

// mustHaveMeant reports whether a request that was stored without a binding can only have been for this tool.
func (a *agentRun) mustHaveMeant(tool *toolbridge.Tool) bool {
	if tool.Server == "" {
		return true
	}
	p := a.turn.compiled
	var pinned string
	err := a.log.Read(func(log *transcript.Log) (err error) {
		pinned, err = log.Revision()
		return err
	})
	return err == nil && pinned == p.digest && !p.serversChanged && a.agent.config.ServersThatMayHave(tool.Spec.Name) <= 1
}

// needs returns the servers that this run's approved calls are to run on.
func (a *agentRun) needs() (servers []string) {
	for _, answers := range a.turn.answers.given {
		request := answers[0].Request
		if !a.begun && request.Agent == a.agent.path && isLocalApproval(request) && answers[0].Decision.Approved {
			if request.Binding == "" {
				servers = append(servers, toolbridge.AllServers)
			} else {
				servers = append(servers, request.Server)
			}
		}
	}
	return servers
}
