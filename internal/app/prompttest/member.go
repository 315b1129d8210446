package prompttest

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

const askUser = "ask_user"

// A member is one agent of a revision, and what its manifests say about tools that are known only by name.
type member struct {
	path    string // binding names from the root; empty for the root
	config  *revision.Agent
	servers []binding
	// summarizer is nil if its own model summarises.
	summarizer *revision.Model
	// owner is the agent whose conversation it speaks in: itself, unless it is transferred to.
	owner  *member
	routes *toolbridge.Routes // nil if it can transfer to nobody
}

// A binding is an agent's use of an MCP server.
type binding struct {
	name     string
	allowed  []string // empty allows all
	approval revision.Approval
}

// membersOf lists an agent and its subagents, each before its own. mode is that of a binding that names none.
func membersOf(root *revision.Agent, name string, mode revision.Mode) (members []*member) {
	plan := toolbridge.PlanTransfers(root, name, mode)
	var add func(config *revision.Agent, at string, parent *member)
	add = func(config *revision.Agent, at string, parent *member) {
		a := newMember(config, at)
		a.owner, a.routes = a, plan[at]
		if parent != nil && cmp.Or(config.Mode, mode) == revision.Transfer {
			a.owner = parent.owner
		}
		if own := config.ContextConfig; own != nil && own.Compaction != nil {
			a.summarizer = own.Compaction.SummarizerModel
		} else if parent != nil {
			a.summarizer = parent.summarizer
		}
		members = append(members, a)
		for _, child := range config.SubAgents {
			add(child, path.Join(at, child.Name), a)
		}
	}
	add(root, "", nil)
	return members
}

func memberAt(members []*member, path string) *member {
	if i := slices.IndexFunc(members, func(a *member) bool { return a.path == path }); i >= 0 {
		return members[i]
	}
	return nil
}

func newMember(config *revision.Agent, at string) *member {
	a := &member{path: at, config: config}
	bind := func(name string, allowed []string, approval revision.Approval) {
		a.servers = append(a.servers, binding{cmp.Or(name, "mcp"+strconv.Itoa(len(a.servers)+1)), allowed, approval})
	}
	for _, server := range slices.Concat(config.HTTPTools, config.SSETools) {
		bind(server.Name, server.Tools, server.Approval)
	}
	for _, server := range config.StdioTools {
		bind(server.Name, server.Tools, server.Approval)
	}
	return a
}

// is reports whether a tool of the server is offered under a name: its own, or with the prefix that a clash gives it.
func (b binding) is(own, offered string) bool {
	return offered == legalName(own) || offered == legalName(b.name+"_"+own)
}

func (b binding) among(names []string, offered string) bool {
	return slices.ContainsFunc(names, func(own string) bool { return b.is(own, offered) })
}

// legalName spells a tool's name as models are offered it.
func legalName(name string) string {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune(legal, r) {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// serversOf returns the bindings whose allow-list names a tool or, failing that, those that allow everything.
func (a *member) serversOf(name string) (servers []binding, listed bool) {
	for _, b := range a.servers {
		if b.among(b.allowed, name) {
			servers = append(servers, b)
		}
	}
	listed = servers != nil
	for _, b := range a.servers {
		if len(b.allowed) == 0 && (!listed || b.name == servers[0].name) {
			servers = append(servers, b)
		}
	}
	return servers, listed
}

// unlisted returns the names in allow-lists that none of the tools has.
func (a *member) unlisted(tools []recordedTool) (names []string) {
	for _, b := range a.servers {
		for _, own := range b.allowed {
			if !slices.ContainsFunc(tools, func(t recordedTool) bool { return b.is(own, t.Name) }) && !slices.Contains(names, legalName(own)) {
				names = append(names, legalName(own))
			}
		}
	}
	return names
}

func (a *member) hasSkills() bool { return a.config.Plugins != nil || a.config.SkillsDir != "" }

func (a *member) hasWorkspace() bool { return a.hasSkills() || a.config.BuiltinTools.Workspace }

func (a *member) isRemote(name string) bool {
	return slices.ContainsFunc(a.config.RemoteAgents, func(r revision.RemoteAgent) bool { return legalName(r.Name) == name })
}

func (a *member) callsAgent(name string) bool {
	return a.isRemote(name) || a.routes != nil && name == toolbridge.TransferTool ||
		slices.ContainsFunc(a.config.SubAgents, func(child *revision.Agent) bool { return child.Name == name })
}

// builtin reports whether a name is that of a built-in tool, and whether the manifests let the agent have it.
// A host can give the workspace's tools to an agent without skills.
func (a *member) builtin(name string) (known, allowed bool) {
	switch name {
	case "list_skills", "load_skill", "load_skill_resource":
		return true, a.hasSkills()
	case "save_memory", "load_memory":
		return true, a.config.Memory != nil
	case "read_file", "write_file", "edit_file":
		return true, true
	case "list_files", "grep_file":
		return true, !a.config.BuiltinTools.DisableFileSearch
	case "bash":
		return true, !a.config.BuiltinTools.DisableBash
	}
	return false, false
}

// originOf says where a tool that the agent was offered comes from.
func (a *member) originOf(name string) origin {
	servers, listed := a.serversOf(name)
	_, builtin := a.builtin(name)
	switch {
	case a.callsAgent(name):
		return fromAgent
	case listed, servers != nil && (!builtin || !a.hasWorkspace() && !strings.HasSuffix(name, "_memory")):
		return fromServer
	}
	return fromBuiltin
}

// allows reports whether the manifests still give the agent a tool.
func (a *member) allows(name string, from origin) bool {
	if a.callsAgent(name) {
		return false // it is offered as an agent
	}
	if from != fromBuiltin {
		servers, _ := a.serversOf(name)
		return from != fromAgent && servers != nil
	}
	known, allowed := a.builtin(name)
	return allowed || !known && a.config.Plugins != nil // a plugin brings servers of its own
}
