package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// binding is a digest of what a person's answer holds for: this agent, this tool where it runs, and these arguments.
// The request's id salts it, since the origin may hold secrets.
func (a *agentRun) binding(requestID string, tool *toolbridge.Tool, arguments transcript.JSON) string {
	return hashHex(fmt.Appendf(nil, "%q %q %q %s", requestID, a.agent.path, originOf(tool), arguments))[:32]
}

func originOf(tool *toolbridge.Tool) string { return cmp.Or(tool.Origin, tool.Spec.Name) }

// inDoubt reports whether the host cannot tell what the agent may do, so that a person must.
func (a *agentRun) inDoubt(tool *toolbridge.Tool) bool {
	doubted := a.turn.rt.opts.Doubted
	return doubted != nil && !isAskUser(tool) && doubted(a.turn.compiled.current)
}

func isAskUser(tool *toolbridge.Tool) bool {
	return tool.Server == "" && tool.Spec.Name == toolbridge.AskUserTool
}

const doubtHint = "An edit of this agent's manifests has an error, and may have been meant to take this tool away."

// How long a turn does nothing, in case its authority is only late.
const (
	// haltPatience outlasts a key's file that is empty while a command writes it.
	haltPatience = 10 * time.Second
	// accountPatience outlasts the minute by which a kubelet may be late with a new user's token.
	accountPatience = 2 * time.Minute
	authorityPoll   = 100 * time.Millisecond
)

// checkAuthority returns a failure once the turn's account has been revoked or its agent halted. It waits while that may pass.
func (t *turn) checkAuthority() error {
	for since := time.Now(); ; {
		patience, err := t.lacksAuthority()
		switch {
		case err == nil:
			return nil
		case time.Since(since) >= patience:
			return &failure{transcript.ReasonRevoked, err.Error()}
		case retry.Sleep(t.ctx, authorityPoll) != nil:
			return context.Cause(t.ctx)
		}
	}
}

// lacksAuthority returns why the turn may not go on now, or nil, and for how long that is worth waiting out.
func (t *turn) lacksAuthority() (patience time.Duration, _ error) {
	if err := t.rt.CheckAccount(storedAccount(t.began), t.session.ref); err != nil {
		// A process that started after the turn has read a list that is no older than the one that admitted it.
		if errors.Is(err, ErrUnknownAccount) && t.began.Time.After(t.rt.made) {
			patience = accountPatience
		}
		return patience, err
	}
	if t.rt.opts.Current != nil {
		if now := t.rt.opts.Current(t.compiled.current); now != nil {
			return haltPatience, now.Halted()
		}
	}
	return 0, nil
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
	for _, now := range agent.toolbox.Offer(ctx, &turn).Tools {
		if originOf(now) == originOf(tool) {
			return true, now.NeedsApproval
		}
	}
	return false, false
}

// askFor returns a tool's requests, bound to the call as it would run now.
func (a *agentRun) askFor(tool *toolbridge.Tool, arguments transcript.JSON, requests ...transcript.Request) toolbridge.Outcome {
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].ID = cmp.Or(requests[i].ID, randomHex(8))
		requests[i].Binding = a.binding(requests[i].ID, tool, arguments)
	}
	return toolbridge.Outcome{Ask: requests}
}

// boundTool returns the tool that a request was made for, or nil. It goes by no name, since the names that
// tools are offered under depend on which servers are up.
func (a *agentRun) boundTool(request transcript.Request, arguments transcript.JSON) *toolbridge.Tool {
	for _, tool := range a.tools {
		if a.binding(request.ID, tool, arguments) == request.Binding {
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
