package prompttest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A version is one agent of one revision.
type version struct {
	rev  *revision.Revision
	path string
}

// A stint is the replies of one agent in one turn.
type stint struct {
	version
	turn    int
	replies []*transcript.Entry
	// fellBack means that the turn asked the fallback model.
	fellBack bool
	told     *recordedAgent
}

// storedAgents works out what the agents of a stored session were told, turn by turn.
type storedAgents struct {
	*capture
	stints []*stint
	// unasked is the tools that ran without approval.
	unasked map[version]map[string]bool
	// offers and instructions are by their digests.
	offers       map[string][]*transcript.ToolSpec
	instructions map[string]text
	// mode is how the session's process took a binding that names none.
	mode revision.Mode
}

// split finds the stints. revisions has those that the entries name, by digest.
func (s *storedAgents) split(entries []*transcript.Entry, revisions map[string]*revision.Revision) {
	var rev *revision.Revision
	var members []*member
	turn, pathOf, asked, byPath := -1, map[string]string{}, map[string]bool{}, map[string]*stint{}
	s.unasked = map[version]map[string]bool{}
	for _, entry := range entries {
		at := version{rev, cmp.Or(entry.Agent, pathOf[entry.Scope])}
		if slices.ContainsFunc(entry.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "asking the fallback model") }) {
			for _, each := range byPath {
				each.fellBack = true
			}
		}
		switch {
		case entry.Revision() != "":
			rev = revisions[entry.Revision()]
			members = membersOf(rev.Config, rev.Name, revision.AsTool)
		case entry.Started != nil:
			turn++
			clear(byPath)
		case entry.Delegated != nil:
			pathOf[entry.Scope] = entry.Delegated.Agent
		case entry.Asked != nil:
			for _, request := range slices.Concat(entry.Asked.Requests, entry.Asked.Held) {
				asked[request.Paused()] = true
			}
		case entry.Result != nil && !asked[entry.Result.CallID] && cameFromTool(entry.Result):
			if s.unasked[at] == nil {
				s.unasked[at] = map[string]bool{}
			}
			s.unasked[at][entry.Result.Name] = true
		case entry.AskedModel() && memberAt(members, at.path) != nil: // a fork's early turns may have had a subagent that its revision lacks
			if byPath[at.path] == nil {
				byPath[at.path] = &stint{version: at, turn: turn}
				s.stints = append(s.stints, byPath[at.path])
			}
			byPath[at.path].replies = append(byPath[at.path].replies, entry)
		}
	}
}

// read gets the tools and the servers' instructions of all replies from the store.
func (s *storedAgents) read(ctx context.Context, rt *runtime.Runtime, session *runtime.Session) error {
	s.offers, s.instructions, s.mode = map[string][]*transcript.ToolSpec{}, map[string]text{"": ""}, revision.AsTool
	for _, each := range s.stints {
		config := s.member(each.version).config
		for _, entry := range each.replies {
			if _, known := s.offers[entry.Reply.Offer]; !known {
				specs, err := rt.Offer(ctx, entry.Reply.Offer)
				if err != nil {
					return err
				}
				s.offers[entry.Reply.Offer] = specs
			}
			if _, known := s.instructions[entry.Reply.Instructions]; !known {
				request, _, err := session.Request(ctx, entry.Index)
				if err != nil {
					return err
				}
				s.instructions[entry.Reply.Instructions] = s.scrub.text(strings.TrimPrefix(request.System, config.Instruction+"\n\n"))
			}
		}
		offered := s.offers[each.replies[0].Reply.Offer]
		if slices.ContainsFunc(config.SubAgents, func(child *revision.Agent) bool { return child.Mode == "" && specNamed(offered, child.Name) == nil }) {
			s.mode = revision.Transfer
		}
	}
	return nil
}

func (s *storedAgents) member(at version) *member {
	return memberAt(membersOf(at.rev.Config, at.rev.Name, s.mode), at.path)
}

// told returns what an agent was told for some replies. Of two tools with one name, the later counts.
func (s *storedAgents) told(at version, replies []*transcript.Entry) *recordedAgent {
	var specs []*transcript.ToolSpec
	seen := map[string]bool{}
	for _, entry := range slices.Backward(replies) {
		if seen[entry.Reply.Offer] {
			continue
		}
		seen[entry.Reply.Offer] = true
		for _, spec := range s.offers[entry.Reply.Offer] {
			if specNamed(specs, spec.Name) == nil {
				specs = append(specs, spec)
			}
		}
	}
	told := s.agent(s.member(at), specs, func(name string) bool { return s.unasked[at][name] })
	told.Instructions = s.instructions[replies[len(replies)-1].Reply.Instructions]
	return told
}

// record gives a test each agent as its latest revision had it, and each turn the agents that were told something else.
func (s *storedAgents) record(test *recordedTest) {
	latest, replies := map[string]version{}, map[version][]*transcript.Entry{}
	for _, each := range s.stints {
		latest[each.path], replies[each.version] = each.version, append(replies[each.version], each.replies...)
	}
	for _, path := range slices.Sorted(maps.Keys(latest)) {
		test.agents = append(test.agents, s.told(latest[path], replies[latest[path]]))
	}
	distinct := slices.Clone(test.agents)
	for _, each := range s.stints {
		each.told = s.told(each.version, each.replies)
		if each.fellBack {
			each.nameFallback(s.member(each.version).config.Model)
		}
		if i := slices.IndexFunc(distinct, func(other *recordedAgent) bool { return reflect.DeepEqual(other, each.told) }); i >= 0 {
			each.told = distinct[i]
		} else {
			distinct = append(distinct, each.told)
		}
		if !slices.Contains(test.agents, each.told) {
			test.Turns[each.turn].agents = append(test.Turns[each.turn].agents, each.told)
		}
	}
}

// nameFallback records the model that replied in place of the agent's own.
func (s *stint) nameFallback(own *revision.Model) {
	for _, entry := range s.replies {
		if !isModel(text(entry.Reply.Model), own) {
			s.told.Model = text(entry.Reply.Model)
		}
	}
}

// remarks says what a replay of the recorded test would find on a revision.
func (s *storedAgents) remarks(ctx context.Context, recorded *recordedTest, rev *revision.Revision, env revision.Env) []string {
	alone := &test{file: &file{recording: &recording{Tests: map[text]*recordedTest{"": recorded}}}}
	p := newPlan(alone, newSwarm(ctx, rev, &Options{Env: env, Subagents: s.mode}))
	turns := map[*recordedAgent][]string{}
	for _, each := range s.stints {
		turns[each.told] = append(turns[each.told], strconv.Itoa(each.turn+1))
	}
	var stale, models []string
	for told, numbers := range turns {
		since := "turn" + unless(len(numbers) == 1, "s") + " " + textx.Cut(strings.Join(numbers, ", "), 60) + " ran"
		a := p.member(told.Path)
		if a == nil {
			stale = append(stale, "the subagent "+told.Path+" has gone since "+since)
			continue
		}
		stale = append(stale, p.changes(told, a.config.Instruction, compact(text(outputSchema(a.owner.config))), since)...)
		models = append(models, p.untestedModels(told, a)...)
	}
	for i, each := range recorded.Turns {
		eachCall(each.Steps, "", func(agent string, c *recordedCall) {
			if p.skills[agent].editedSince(ctx, c, s.scrub) {
				stale = append(stale, fmt.Sprintf("a skill of %s has changed since turn %d read it", p.nameOf(agent), i+1))
			}
		})
	}
	slices.Sort(stale)
	stale = slices.Compact(stale)
	slices.Sort(models)
	if stale != nil {
		stale = append(stale, "the recording has what each turn ran, so --replay fails as STALE; --record-model brings it up to date, and runs no tool")
	}
	return append(stale, slices.Compact(models)...)
}
