package revision

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
)

// narrow leaves an earlier agent only what the current one may call too, with the approvals of both.
// Servers and remote agents are reached as the current one reaches them. It may share values with current.
func narrow(earlier, current *Agent) {
	overHTTP := slices.Concat(earlier.HTTPTools, earlier.SSETools)
	was, now := grantsOf(overHTTP), grantsOf(slices.Concat(current.HTTPTools, current.SSETools))
	earlier.HTTPTools, earlier.SSETools = narrowServers(current.HTTPTools, was, now), narrowServers(current.SSETools, was, now)
	earlier.StdioTools = narrowServers(current.StdioTools, grantsOf(earlier.StdioTools), grantsOf(current.StdioTools))

	var remotes []RemoteAgent
	for _, remote := range earlier.RemoteAgents {
		if now, found := only(current.RemoteAgents, func(a RemoteAgent) bool { return a.Name == remote.Name }); found {
			now.Description, now.IsolateSessions = remote.Description, remote.IsolateSessions
			remotes = append(remotes, now)
		}
	}
	earlier.RemoteAgents = remotes

	builtin := current.BuiltinTools
	builtin.Workspace = builtin.Workspace && earlier.BuiltinTools.Workspace
	builtin.DisableBash = builtin.DisableBash || earlier.BuiltinTools.DisableBash
	builtin.Offline = builtin.Offline || earlier.BuiltinTools.Offline
	builtin.DisableFileSearch = builtin.DisableFileSearch || earlier.BuiltinTools.DisableFileSearch
	builtin.DisableAskUser = builtin.DisableAskUser || earlier.BuiltinTools.DisableAskUser
	earlier.BuiltinTools = builtin
	earlier.ShareTools = earlier.ShareTools && current.ShareTools
	if current.Memory == nil {
		earlier.Memory = nil
	}
	if earlier.SkillsDir != "" {
		earlier.SkillsDir = current.SkillsDir
	}
	if earlier.Plugins != nil {
		earlier.Plugins = narrowPlugins(earlier.Plugins, cmp.Or(current.Plugins, &Plugins{}))
	}

	var children []*Agent
	for _, child := range earlier.SubAgents {
		if now := current.subagent(child.Name); now != nil {
			narrow(child, now)
			children = append(children, child)
		}
	}
	earlier.SubAgents = children
}

func (a *Agent) subagent(name string) *Agent {
	child, _ := only(a.SubAgents, func(child *Agent) bool { return child.Name == name })
	return child
}

// A grant is what one entry lets an agent call on an MCP server.
type grant struct {
	name, address string
	tools         []string // empty allows all
	approval      Approval
}

// A server is an entry for an MCP server, whatever its transport.
type server[T any] interface {
	grant() grant
	with(grant) T
}

func (s MCPServer) grant() grant { return grant{s.Name, s.Params.URL, s.Tools, s.Approval} }

func (s MCPServer) with(g grant) MCPServer {
	s.Name, s.Tools, s.Approval = g.name, g.tools, g.approval
	return s
}

func (s StdioServer) grant() grant {
	return grant{s.Name, fmt.Sprintf("%q %q", s.Command, s.Args), s.Tools, s.Approval}
}

func (s StdioServer) with(g grant) StdioServer {
	s.Name, s.Tools, s.Approval = g.name, g.tools, g.approval
	return s
}

func grantsOf[T server[T]](servers []T) (grants []grant) {
	for _, s := range servers {
		grants = append(grants, s.grant())
	}
	return grants
}

// narrowServers returns current servers, once for each earlier entry for them, with what both entries allow.
func narrowServers[T server[T]](servers []T, earlier, current []grant) (narrowed []T) {
	for _, was := range earlier {
		for _, s := range servers {
			now := s.grant()
			if !sameServer(was, now, earlier, current) {
				continue
			}
			if both, some := was.intersect(now); some {
				narrowed = append(narrowed, s.with(both))
			}
		}
	}
	return narrowed
}

// sameServer goes by the name, and else by the address. Of servers without a name, the only one that is gone
// has moved to the only one that is new.
func sameServer(was, now grant, earlier, current []grant) bool {
	at := func(address string) func(grant) bool { return func(g grant) bool { return g.address == address } }
	switch {
	case was.name != "" && slices.ContainsFunc(current, func(g grant) bool { return g.name == was.name }):
		return now.name == was.name
	case slices.ContainsFunc(current, at(was.address)):
		return now.address == was.address
	}
	_, oneGone := only(earlier, func(g grant) bool { return !slices.ContainsFunc(current, at(g.address)) })
	added, oneNew := only(current, func(g grant) bool { return !slices.ContainsFunc(earlier, at(g.address)) })
	return was.name == "" && now.name == "" && oneGone && oneNew && added.address == now.address
}

// intersect returns what both grants allow, and false if that is nothing.
func (g grant) intersect(other grant) (grant, bool) {
	g.approval = Approval{
		All:   g.approval.All || other.approval.All,
		Tools: slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.approval.Tools, other.approval.Tools)))),
	}
	switch {
	case len(g.tools) == 0:
		g.tools = other.tools
	case len(other.tools) > 0:
		g.tools = common(g.tools, other.tools)
		return g, len(g.tools) > 0
	}
	return g, true
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return !slices.Contains(b, name) })
}

// narrowPlugins keeps a skill's own source, which is prompt. A plugin can bring servers, so it stays only as it is.
func narrowPlugins(earlier, current *Plugins) *Plugins {
	kept := &Plugins{}
	for _, skill := range earlier.Skills {
		if now, found := only(current.Skills, func(s Skill) bool { return s.Name == skill.Name }); found {
			skill.Source.Login = now.Source.Login // dropped again if the skill has moved to another host
			kept.Skills = append(kept.Skills, skill)
		}
	}
	for _, plugin := range earlier.Plugins {
		for _, now := range current.Plugins {
			plugin.Source.Login = now.Source.Login
			if reflect.DeepEqual(plugin.Source, now.Source) {
				kept.Plugins = append(kept.Plugins, Plugin{now.Source, common(plugin.Skills, now.Skills)})
			}
		}
	}
	return kept
}

func (a *Agent) grants() []grant {
	return slices.Concat(grantsOf(a.HTTPTools), grantsOf(a.SSETools), grantsOf(a.StdioTools))
}

// SameServers reports whether two revisions have the same MCP servers, at the same addresses and with the same allow-lists.
func (r *Revision) SameServers(other *Revision) bool {
	return slices.EqualFunc(slices.Collect(r.Config.All()), slices.Collect(other.Config.All()), func(a, b *Agent) bool {
		return slices.EqualFunc(a.grants(), b.grants(), func(g, h grant) bool {
			return g.name == h.name && g.address == h.address && slices.Equal(g.tools, h.tools)
		})
	})
}

// ServersThatMayHave counts the agent's MCP servers whose allow-list admits a tool, and its plugins, which may bring such servers.
func (a *Agent) ServersThatMayHave(tool string) int {
	addresses := map[string]bool{}
	for _, g := range a.grants() {
		if len(g.tools) == 0 || slices.Contains(g.tools, tool) {
			addresses[g.address] = true
		}
	}
	return len(addresses) + len(cmp.Or(a.Plugins, &Plugins{}).Plugins)
}
