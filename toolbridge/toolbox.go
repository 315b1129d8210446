package toolbridge

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge/internal/mcpclient"
)

// maxAssemblies is how many different sets of tools a toolbox remembers. Callers can be shown different ones.
const maxAssemblies = 8

type toolbox struct {
	bridge   *Bridge
	reserved []string
	servers  []*server
	fixed    []*Tool // remote agents and ask_user
	remotes  []*remote
	sources  []Source
	unmet    Feature // one that the agent asks for and no source provides

	mu         sync.Mutex
	brought    map[int]brought // by index in sources
	assemblies []*assembly     // newest first
}

// brought is the MCP servers of one source.
type brought struct {
	list    *Servers
	servers []*server
}

// An assembly is the named tools that were made from one state of the servers and sources.
type assembly struct {
	servers    []*server
	catalogues []*mcpclient.Catalogue
	own        []*Tool

	tools        []*Tool
	warnings     []string
	instructions string
}

func (t *toolbox) Warm(caller Caller) {
	for _, s := range t.servers {
		s.link(caller).Warm()
	}
}

func (t *toolbox) Forwards(caller Caller) bool {
	return slices.ContainsFunc(t.servers, func(s *server) bool { return s.policy.For(caller.Header).Forwards() }) ||
		slices.ContainsFunc(t.remotes, func(r *remote) bool { return r.policy.For(caller.Header).Forwards() }) ||
		len(t.sources) > 0 && t.bridge.policy("", nil, nil).For(caller.Header).Forwards() // for the servers that they may bring
}

func (t *toolbox) Withdraw(ctx context.Context, turn *Turn, waiting *transcript.Remote) error {
	for _, r := range t.remotes {
		if r.config.Name == waiting.Call.Name {
			return r.withdraw(ctx, turn, waiting.TaskID)
		}
	}
	return fmt.Errorf("no remote agent is named %q", waiting.Call.Name)
}

func (t *toolbox) Offer(ctx context.Context, turn *Turn) Offer {
	var offer Offer
	state := &assembly{own: slices.Clip(t.fixed)}
	var links []*mcpclient.Link
	// Every listing is started before any is waited for.
	start := func(servers []*server) {
		for _, s := range servers {
			link := s.link(turn.Caller)
			link.Refresh()
			state.servers, links = append(state.servers, s), append(links, link)
		}
	}
	start(t.servers)
	for i, source := range t.sources {
		more := source.Offer(ctx, turn)
		state.own = append(state.own, more.Tools...)
		offer.Notes, offer.Warnings = append(offer.Notes, more.Notes...), append(offer.Warnings, more.Warnings...)
		if more.Servers != nil {
			start(t.serversOf(i, more.Servers))
		}
	}
	for i, link := range links {
		catalogue, failure := link.Catalogue(ctx)
		if catalogue == nil && (slices.Contains(turn.Needs, state.servers[i].name) || slices.Contains(turn.Needs, AllServers)) {
			catalogue, failure = link.Preview(ctx)
		}
		state.catalogues = append(state.catalogues, catalogue)
		offer.Incomplete = offer.Incomplete || catalogue == nil
		if failure == "" {
			continue
		}
		label, effect := state.servers[i].label, "are missing"
		if catalogue != nil {
			effect = "may fail"
		}
		// The cause is the server's own text, which the model has no need to read, unless the user can fix it.
		note := fmt.Sprintf("%s is unavailable, so its tools %s for now.", label, effect)
		if err := state.servers[i].policy.For(turn.Caller.Header).Check(); err != nil {
			note = fmt.Sprintf("%s cannot be used: %v.", label, err)
		}
		offer.Notes = append(offer.Notes, note)
		offer.Warnings = append(offer.Warnings, fmt.Sprintf("%s is unavailable: %s", label, failure))
	}
	state = t.assemble(state)
	offer.Tools, offer.Warnings = state.tools, append(offer.Warnings, state.warnings...)
	offer.Instructions = state.instructions
	return offer
}

func (t *toolbox) serversOf(source int, list *Servers) []*server {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.brought[source].list != list {
		if t.brought == nil {
			t.brought = map[int]brought{}
		}
		t.brought[source] = brought{list, t.bridge.servers(list, pluginStem)}
	}
	return t.brought[source].servers
}

// assemble returns the earlier assembly of the same state, or else completes this one.
func (t *toolbox) assemble(state *assembly) *assembly {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, known := range t.assemblies {
		if slices.Equal(known.servers, state.servers) && slices.Equal(known.own, state.own) &&
			slices.EqualFunc(known.catalogues, state.catalogues, (*mcpclient.Catalogue).Equal) {
			known.catalogues = state.catalogues // the next comparison is then one of pointers
			return known
		}
	}
	var candidates []candidate
	for i, s := range state.servers {
		if state.catalogues[i] == nil {
			// A server that is down keeps its candidates, so that no other tool's name changes meanwhile.
			for _, name := range s.allowed {
				candidates = append(candidates, candidate{name: name, server: s})
			}
			continue
		}
		tools, warnings := s.tools(state.catalogues[i])
		state.warnings = append(state.warnings, warnings...)
		for _, tool := range tools {
			candidates = append(candidates, candidate{name: tool.Spec.Name, server: s, tool: tool})
		}
	}
	for _, tool := range state.own {
		candidates = append(candidates, candidate{name: tool.Spec.Name, tool: tool})
	}
	tools, warnings := nameTools(candidates, t.reserved)
	state.tools, state.warnings = slices.Clip(tools), append(state.warnings, warnings...)
	state.instructions = state.quoteInstructions()
	t.assemblies = slices.Insert(t.assemblies[:min(len(t.assemblies), maxAssemblies-1)], 0, state)
	return state
}
