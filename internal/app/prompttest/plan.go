package prompttest

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A swarm is a revision with what all of its tests need.
type swarm struct {
	rev     *revision.Revision
	scrub   scrubber
	members []*member
	// fixed is each member's remote agents and ask_user. The agents have no address.
	fixed map[string][]*toolbridge.Tool
	// listed is what the real servers offer. Only Record has it.
	listed []*recordedAgent
	skills map[string]localSkills
	// brokenSkills says why some local skills cannot be read.
	brokenSkills error
}

func newSwarm(ctx context.Context, rev *revision.Revision, opts *Options) *swarm {
	s := &swarm{rev: rev, scrub: newScrubber(opts.Env, rev, cmp.Or(opts.JudgeConfig, rev)), members: membersOf(rev.Config, rev.Name, opts.Subagents), fixed: map[string][]*toolbridge.Tool{}}
	s.skills = map[string]localSkills{}
	for _, a := range s.members {
		local, err := readLocalSkills(ctx, a.config)
		s.skills[a.path], s.brokenSkills = local, errors.Join(s.brokenSkills, err)
		bare := &revision.Agent{SubAgents: a.config.SubAgents, BuiltinTools: a.config.BuiltinTools}
		for _, remote := range a.config.RemoteAgents {
			bare.RemoteAgents = append(bare.RemoteAgents, revision.RemoteAgent{Name: remote.Name, Description: remote.Description})
		}
		s.fixed[a.path] = toolbridge.New(nil).Toolbox(bare).Offer(ctx, &toolbridge.Turn{}).Tools
	}
	return s
}

// A plan is a test made ready for one revision.
type plan struct {
	*test
	*swarm
	// known is what each agent's servers have, as far as a recording or the servers told.
	known  []*recordedAgent
	offers map[string][]*offered
}

// An offered is a tool that an agent gets in a test, other than an agent or ask_user.
type offered struct {
	spec  *transcript.ToolSpec
	from  origin
	gated bool
	// guessed means that nothing gives its schema.
	guessed bool
}

func newPlan(t *test, s *swarm) *plan {
	p := &plan{test: t, swarm: s, known: s.listed, offers: map[string][]*offered{}}
	if p.known == nil {
		// The test's own recording comes first. A new test can use those of the file's others.
		if own := t.recorded(); own != nil {
			p.known = slices.Clip(own.agents)
		}
		for _, other := range t.file.tests {
			if len(p.known) >= len(s.members) {
				break
			}
			if recorded := other.recorded(); recorded != nil && other.agent == t.agent {
				for _, agent := range recorded.agents {
					if agentAt(p.known, agent.Path) == nil {
						p.known = append(p.known, agent)
					}
				}
			}
		}
	}
	for _, a := range s.members {
		p.offers[a.path] = p.offer(a)
	}
	return p
}

// prepared lists what the test says of tools, the nearest to a turn first.
func (t *test) prepared() (all []*prepared) {
	seen := map[*prepared]bool{}
	for _, each := range t.turns {
		for _, tool := range each.tools {
			if !seen[tool] {
				seen[tool], all = true, append(all, tool)
			}
		}
	}
	return all
}

// serverTool returns a tool that the server of any agent is known to have.
func (p *plan) serverTool(name string) (recordedTool, bool) {
	for _, agent := range p.known {
		if i := slices.IndexFunc(agent.Tools, func(t recordedTool) bool { return t.Name == name && t.From == fromServer }); i >= 0 {
			return agent.Tools[i], true
		}
	}
	return recordedTool{Name: name, From: fromTest}, false
}

// offer applies the manifests' allow-lists and approvals to the tools that are recorded, allowed by name, or prepared.
func (p *plan) offer(a *member) (offers []*offered) {
	known := agentAt(p.known, a.path)
	recorded := cmp.Or(known, &recordedAgent{})
	var tools []recordedTool
	add := func(tool recordedTool, as origin) {
		if !a.allows(tool.Name, as) || slices.ContainsFunc(tools, func(t recordedTool) bool { return t.Name == tool.Name }) {
			return
		}
		gate := a.approval(tool.Name, as, known)
		tools, offers = append(tools, tool), append(offers, &offered{
			spec: &transcript.ToolSpec{Name: tool.Name, Description: string(tool.Description), Schema: compact(tool.Schema)},
			from: tool.From, gated: gate == gated || gate == unsettled && !tool.Unasked,
		})
	}
	for _, tool := range p.skills[a.path].update(recorded.Tools) {
		if tool.From != fromTest {
			add(tool, tool.From)
		}
	}
	for _, name := range a.unlisted(tools) {
		if !slices.Contains(recorded.Missing, name) {
			tool, _ := p.serverTool(name)
			add(tool, fromServer)
		}
	}
	all := p.prepared()
	for _, given := range all {
		_, name := path.Split(given.name)
		if !given.covers(a.path) || name != legalName(name) || name == askUser {
			continue
		}
		servers, listed := a.serversOf(name)
		tool, elsewhere := p.serverTool(name)
		elsewhere = elsewhere || slices.ContainsFunc(p.members, func(other *member) bool {
			_, listed := other.serversOf(name)
			return listed || other.callsAgent(name)
		})
		if builtin, _ := a.builtin(name); builtin && !listed && (a.hasSkills() || a.hasWorkspace() && servers == nil || strings.HasSuffix(name, "_memory")) {
			add(tool, fromBuiltin)
		} else if given.declares() && listed || (!elsewhere || given.name != name) && (given.declares() || !hasServerTools(known)) {
			add(tool, fromServer)
		}
	}
	for _, tool := range offers {
		for _, given := range slices.Backward(all) {
			if given.names(a.path, tool.spec.Name) {
				tool.spec.Description = cmp.Or(given.description, tool.spec.Description)
				if given.schema != nil {
					tool.spec.Schema = given.schema
				}
			}
		}
		tool.guessed = tool.spec.Schema == nil
		if tool.guessed {
			tool.spec.Schema = transcript.JSON(`{"type":"object"}`)
		}
	}
	return offers
}

func hasServerTools(agent *recordedAgent) bool {
	return agent != nil && slices.ContainsFunc(agent.Tools, func(t recordedTool) bool { return t.From == fromServer })
}

// specs lists all that an agent can call.
func (p *plan) specs(a *member) (specs []*transcript.ToolSpec) {
	for _, tool := range p.offers[a.path] {
		specs = append(specs, tool.spec)
	}
	for _, tool := range p.fixed[a.path] {
		specs = append(specs, tool.Spec)
	}
	if a.routes != nil {
		specs = append(specs, a.routes.Spec)
	}
	for _, child := range a.config.SubAgents {
		if p.member(path.Join(a.path, child.Name)).owner == a.owner {
			continue
		}
		specs = append(specs, &transcript.ToolSpec{Name: child.Name, Description: child.Description, Schema: transcript.JSON(`{"properties":{"request":{}}}`)})
	}
	return specs
}
