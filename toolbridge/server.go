package toolbridge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/internal/child"
	"github.com/bridle/bridle/toolbridge/internal/identity"
	"github.com/bridle/bridle/toolbridge/internal/mcpclient"
)

// A server is one MCP entry of an agent.
type server struct {
	pool   *mcpclient.Pool
	key    mcpclient.Key
	config mcpclient.Server
	policy *identity.Policy
	// prefix goes before a tool's name that clashes, and label names the server in messages.
	prefix, label string
	// name is the label's own part, and origin all that decides where a call lands.
	name, origin string
	allowed      []string
	approval     revision.Approval
}

// pluginStem numbers the servers that a Source brings along.
const pluginStem = "plugin"

// servers numbers the entries that have no name, after stem.
func (b *Bridge) servers(list *Servers, stem string) []*server {
	var all []*server
	add := func(s *server, name, address string) {
		s.pool, s.prefix = b.pool, cmp.Or(name, stem+strconv.Itoa(len(all)+1))
		s.name = cmp.Or(name, address)
		s.label = "MCP server " + s.name
		s.origin = fmt.Sprintln(name, address, s.origin)
		s.key = sha256.Sum256(fmt.Appendf(nil, "%#v %q %t", s.config, s.policy.Static, s.policy.Passthrough))
		all = append(all, s)
	}
	for i, entry := range slices.Concat(list.HTTP, list.SSE) {
		params := entry.Params
		policy := b.policy(params.URL, params.Headers, entry.AllowedHeaders)
		policy.Passthrough = entry.TokenPassthrough
		add(&server{
			allowed: entry.Tools, approval: entry.Approval, policy: policy,
			origin: revision.Route([]string{params.URL}, params.Headers),
			config: mcpclient.Server{
				URL: params.URL, SSE: i >= len(list.HTTP), TLS: params.TLS,
				KeepSession: params.TerminateOnClose != nil && !*params.TerminateOnClose,
				Timeout:     seconds(params.Timeout), ReadTimeout: seconds(params.SSEReadTimeout),
			},
		}, entry.Name, httpx.RedactURL(params.URL))
	}
	for _, entry := range list.Stdio {
		add(&server{
			allowed: entry.Tools, approval: entry.Approval, policy: &identity.Policy{Secrets: slices.Collect(maps.Values(entry.Env))},
			origin: revision.Route(append([]string{entry.Dir, entry.Command}, entry.Args...), entry.Env),
			config: mcpclient.Server{Command: entry.Command, Args: entry.Args, Env: b.environment(entry.Env), Dir: entry.Dir, Timeout: seconds(entry.Timeout)},
		}, entry.Name, filepath.Base(entry.Command))
		config := &all[len(all)-1].config
		config.Start = func(cmd *exec.Cmd) error { return b.startServer(cmd, entry, stem == pluginStem) }
	}
	return all
}

func seconds(n float64) time.Duration {
	const year = 365 * 24 * 60 * 60 // more would overflow in the end
	return time.Duration(min(max(n, 0), year) * float64(time.Second))
}

func (b *Bridge) environment(own map[string]string) []string {
	env := child.Env(b.opts.Env)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}

// link returns a link of the caller's own if anything of theirs is forwarded. A server may tie its session,
// and the tools that it lists, to the credentials that opened it.
func (s *server) link(caller Caller) *mcpclient.Link {
	credentials := s.policy.For(caller.Header)
	var callerKey mcpclient.Key
	if key := credentials.Key(); key != "" {
		callerKey = sha256.Sum256([]byte(key))
	}
	return s.pool.Link(s.key, callerKey, &s.config, credentials)
}

// tools applies the allow-list and the approvals, which both go by the server's own names.
func (s *server) tools(catalogue *mcpclient.Catalogue) (tools []*Tool, warnings []string) {
	for _, tool := range catalogue.Withheld {
		if slices.Contains(s.allowed, tool.Name) || len(s.allowed) == 0 && !tool.Intended {
			warnings = append(warnings, fmt.Sprintf("the tool %q of %s is not offered: %s", tool.Name, s.label, tool.Reason))
		}
	}
	warnings = append(warnings, s.lacks(catalogue, s.allowed)...)
	approval, doubts := ApprovalAmong(s.approval, s.allowed, toolNames(catalogue))
	for _, doubt := range doubts {
		warnings = append(warnings, s.label+" "+doubt)
	}
	for i := range catalogue.Tools {
		spec := &catalogue.Tools[i]
		if len(s.allowed) > 0 && !slices.Contains(s.allowed, spec.Name) {
			continue
		}
		tools = append(tools, &Tool{
			Spec:          spec,
			Searchable:    len(s.allowed) == 0,
			Server:        s.name,
			Origin:        s.origin + spec.Name,
			NeedsApproval: approval.All || slices.Contains(approval.Tools, spec.Name),
			Run: func(ctx context.Context, call *Call) Outcome {
				return Outcome{Result: s.link(call.Turn.Caller).Call(ctx, s.label, spec.Name, call.Arguments)}
			},
		})
	}
	return tools, warnings
}

// lacks has a warning for each wanted tool that is not in the catalogue.
func (s *server) lacks(catalogue *mcpclient.Catalogue, wanted []string) (warnings []string) {
	names := toolNames(catalogue)
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			warnings = append(warnings, fmt.Sprintf("%s has no tool %q%s", s.label, name, textx.Hint(name, names)))
		}
	}
	return warnings
}

func toolNames(catalogue *mcpclient.Catalogue) (names []string) {
	for _, spec := range catalogue.Tools {
		names = append(names, spec.Name)
	}
	for _, tool := range catalogue.Withheld {
		names = append(names, tool.Name)
	}
	return names
}

// ApprovalAmong returns what needs approval, given an entry's setting and allow-list and the names of its server's tools.
// A name that is none of them must not leave the tool that was meant unguarded: the nearest one needs approval, or else
// all do. Each doubt says so, in words that follow the server's name.
func ApprovalAmong(given revision.Approval, allowed, names []string) (approval revision.Approval, doubts []string) {
	approval = revision.Approval{All: given.All, Tools: slices.Clone(given.Tools)}
	for _, name := range given.Tools {
		if slices.Contains(names, name) {
			continue
		}
		effect := "all its tools need"
		nearest := textx.Nearest(name, names)
		if nearest != "" {
			approval.Tools, effect = append(approval.Tools, nearest), strconv.Quote(nearest)+" needs"
		}
		// The allow-list has the same name, so what was meant is not offered.
		if !slices.Contains(allowed, name) {
			approval.All = approval.All || nearest == ""
			doubts = append(doubts, fmt.Sprintf("has no tool %q to require approval for, so %s it", name, effect))
		}
	}
	return approval, doubts
}
