package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest/diag"
)

// An Agent names an Agent resource.
type Agent struct {
	Namespace, Name string
	APIVersion      string
	Position        diag.Position
}

// ID returns "namespace/name".
func (a Agent) ID() string { return a.Namespace + "/" + a.Name }

// Agents lists the Agent resources in order, those that do not compile included.
func (s *Set) Agents() []Agent {
	agents := make([]Agent, len(s.names[kindAgent]))
	for i, k := range s.names[kindAgent] {
		agents[i] = s.agent(k)
	}
	return agents
}

func (s *Set) agent(k key) Agent {
	return Agent{k.namespace, k.name, s.resources[k].apiVersion, s.resources[k].Position}
}

// Find returns the agent called name, namespace/name or namespace__NS__name. An empty name means the only
// agent, or else the only one that no other agent calls.
func (s *Set) Find(name string) (Agent, error) {
	namespace, rest, _ := strings.Cut(name, "/")
	if k := (key{kindAgent, namespace, rest}); s.resources[k] != nil {
		return s.agent(k), nil
	}
	all := s.names[kindAgent]
	if len(all) == 0 {
		return Agent{}, fmt.Errorf("there is no Agent in %s%s", strings.Join(s.paths, ", "), s.unreadableHint())
	}
	called := s.calledAgents()
	matches := slices.DeleteFunc(slices.Clone(all), func(k key) bool {
		if name == "" {
			return len(all) > 1 && called[k]
		}
		return name != k.name && strings.ReplaceAll(name, "-", "_") != k.toolName()
	})
	switch {
	case len(matches) == 1 && (name != "" || !s.hidesAgent):
		return s.agent(matches[0]), nil
	case name == "":
		return Agent{}, fmt.Errorf("choose an agent with --agent: %s%s", listIDs(all), s.unreadableHint())
	case len(matches) > 1:
		return Agent{}, fmt.Errorf("%q is the name of several agents; choose one of %s", name, listIDs(matches))
	}
	var names []string
	for _, k := range all {
		names = append(names, k.name, k.id())
	}
	return Agent{}, fmt.Errorf("there is no Agent %q%s; the agents are %s%s", name, textx.Hint(name, names), listIDs(all), s.unreadableHint())
}

func (s *Set) calledAgents() map[key]bool {
	called := map[key]bool{}
	for _, k := range s.names[kindAgent] {
		if spec, ok := s.resources[k].spec.(*agentV2); ok && spec.Declarative != nil {
			for _, tool := range spec.Declarative.Tools {
				if tool.Agent != nil {
					called[tool.Agent.key(kindAgent, k.namespace)] = true
				}
			}
		}
	}
	return called
}

func listIDs(keys []key) string {
	const most = 20
	var ids []string
	for _, k := range keys[:min(most, len(keys))] {
		ids = append(ids, k.id())
	}
	if len(keys) > most {
		ids = append(ids, fmt.Sprintf("and %d more", len(keys)-most))
	}
	return strings.Join(ids, ", ")
}
