package runtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// binding is a digest of what a person's answer holds for: this agent, this tool where it runs, and these arguments.
func (a *agentRun) binding(tool *toolbridge.Tool, arguments transcript.JSON) string {
	return hashHex(fmt.Appendf(nil, "%q %q %s", a.agent.path, a.turn.program.origin(tool), arguments))[:32]
}

// origin leaves credentials out, so that none is hashed into the store and a rotated key voids nothing.
func (p *program) origin(tool *toolbridge.Tool) string {
	return p.redactor.Text(cmp.Or(tool.Origin, tool.Spec.Name))
}

// recheck asks the agent's revision as it is now, which may have changed during the turn, whether it still has a tool
// and whether that needs approval.
func (a *agentRun) recheck(ctx context.Context, tool *toolbridge.Tool) (allowed, gated bool) {
	rt, begun := a.turn.session.rt, a.turn.program
	if rt.opts.Current == nil {
		return true, false
	}
	rev := rt.opts.Current(begun.current)
	if rev == nil || rev.Digest == begun.current.Digest {
		return rev != nil, false
	}
	p, err := rt.program(ctx, rev, rev.Digest)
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
	l, p := a.turn.ledger, a.turn.program
	l.mu.Lock()
	pinned, err := l.log.Revision()
	l.mu.Unlock()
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

// Another process can end a task at any time, and only a commit proves that none had. So a call starts
// within confirmWindow of the start of a commit, or within slowConfirmWindow of one that was made for it.
// Both are far below staleAfter, so a turn that was given up for dead starts none.
const (
	confirmWindow     = time.Second
	slowConfirmWindow = 5 * time.Second
	confirmAttempts   = 3
)

// confirm returns nil if a call may start now. It is free when the turn has just committed, as it usually has.
func (t *turn) confirm() error {
	if t.session.rt.opts.Exclusive {
		return nil
	}
	t.confirmMu.Lock()
	defer t.confirmMu.Unlock()
	if t.sinceCommit() <= confirmWindow {
		return nil
	}
	for range confirmAttempts {
		if err := t.commitBeat(); err != nil {
			return err
		}
		if t.sinceCommit() <= slowConfirmWindow {
			return nil
		}
	}
	slow := failuref(transcript.ReasonStore, "the store takes over %s for a commit, too long to be sure that the task still runs", slowConfirmWindow)
	t.cancel(slow)
	return slow
}

// sinceCommit returns the time since the last successful commit was sent. Of the two clocks it takes the one that
// has gone further: the monotonic one stands still while a machine is suspended, and the wall clock can be set back.
func (t *turn) sinceCommit() time.Duration {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	return max(time.Since(t.committed), time.Since(t.committed.Round(0)))
}
