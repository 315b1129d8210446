package toolbridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge/internal/identity"
	"github.com/bridle/bridle/toolbridge/internal/mcpclient"
)

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// A Bridge holds the connections of all agents in a process. Agents that name the same server
// with the same settings share its session and its list of tools. It is safe for concurrent use.
type Bridge struct {
	opts Options
	sts  *identity.STS // nil without token exchange
	pool *mcpclient.Pool
}

// New returns a Bridge. It does no I/O. opts may be nil.
func New(opts *Options) *Bridge {
	b := &Bridge{opts: *cmp.Or(opts, &Options{})}
	b.opts.MaxResultBytes = cmp.Or(b.opts.MaxResultBytes, DefaultMaxResultBytes)
	b.pool = mcpclient.NewPool(&mcpclient.Options{
		MaxResult: b.opts.MaxResultBytes,
		Wait:      cmp.Or(b.opts.ConnectWait, DefaultConnectWait),
		Refresh:   cmp.Or(b.opts.Refresh, DefaultRefresh),
	})
	if id := b.opts.Identity; id.STSWellKnownURI != "" {
		b.sts = &identity.STS{
			WellKnownURI: id.STSWellKnownURI, Resources: id.STSResources, Audiences: id.STSAudiences,
			ActorTokenFile: cmp.Or(id.ActorTokenFile, serviceAccountToken),
		}
	}
	return b
}

// Toolbox returns the tools of a resolved agent, without those of its subagents. It does no I/O.
func (b *Bridge) Toolbox(agent *revision.Agent) Toolbox {
	t := &toolbox{bridge: b, reserved: []string{ReadResultTool}}
	t.servers = b.servers(&Servers{HTTP: agent.HTTPTools, SSE: agent.SSETools, Stdio: agent.StdioTools}, "mcp")
	if agent.Transfers() {
		t.reserved = append(t.reserved, TransferTool)
	}
	for _, child := range agent.SubAgents {
		t.reserved = append(t.reserved, child.Name)
	}
	for _, config := range agent.RemoteAgents {
		remote := b.remoteAgent(config)
		t.remotes, t.fixed = append(t.remotes, remote), append(t.fixed, remote.tool())
	}
	if !agent.BuiltinTools.DisableAskUser {
		t.fixed = append(t.fixed, askUser())
	}
	if b.opts.Sources != nil {
		t.sources = slices.DeleteFunc(slices.Clone(b.opts.Sources(agent)), func(source Source) bool { return source == nil })
	}
	t.unmet = unmetFeature(agent, t.sources)
	return t
}

// ListTools asks one server for all of its tools, under their own names and whatever its allow-list says.
// servers must hold exactly one. The error holds no credentials.
func (b *Bridge) ListTools(ctx context.Context, servers Servers) ([]transcript.ToolSpec, error) {
	all := b.servers(&servers, "mcp")
	if len(all) != 1 {
		return nil, fmt.Errorf("toolbridge: ListTools needs one server, not %d", len(all))
	}
	catalogue, err := all[0].link(Caller{}).List(ctx)
	if err != nil {
		return nil, err
	}
	return catalogue.Tools, nil
}

// Disconnect ends every MCP session that no call is using, closes idle sockets and forgets exchanged tokens.
// Call it before the process is frozen. Lists of tools are kept, and sessions come back when they are needed.
func (b *Bridge) Disconnect() {
	b.pool.Disconnect()
	if b.sts != nil {
		b.sts.Forget()
	}
	httpx.CloseIdle()
}

// Close interrupts running MCP calls, ends every session and waits for stdio servers to exit.
func (b *Bridge) Close() {
	b.pool.Close()
	b.Disconnect()
}

func (b *Bridge) policy(address string, static map[string]string, allowed []string) *identity.Policy {
	return &identity.Policy{
		Propagate: b.opts.Identity.PropagateToken, Allowed: allowed, STS: b.sts, Static: static,
		Secrets: identity.URLSecrets(address),
	}
}
