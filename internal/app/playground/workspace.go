package playground

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

// A workspace is what the manifests hold now, and what is wrong with them.
type workspace struct {
	Agents   []agentView       `json:"agents"`
	Root     string            `json:"root"`
	Findings yamlfile.Findings `json:"findings"`
	Checking bool              `json:"checking"`
	Tests    string            `json:"tests"`
}

type agentView struct {
	ID string `json:"id"`
	// Revision is the last good one. It is empty for an agent that has never had one.
	Revision    string   `json:"revision"`
	Description string   `json:"description"`
	Model       string   `json:"model"`
	Subagents   []string `json:"subagents"`
	// Problem is why the manifests, as they are now, give no revision.
	Problem string `json:"problem"`
	// Doubted says that every call needs approval because of that.
	Doubted bool `json:"doubted"`
	// Trouble is an error that the check found, which need not keep the revision from running.
	Trouble string `json:"trouble"`
}

func (s *Server) workspace(*http.Request) (*workspace, error) {
	c := &s.checks
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.due.IsZero() && time.Now().After(c.due) {
		s.startCheck(new(c.report))
	}
	w := &workspace{Checking: c.outdated, Tests: s.opts.Tests}
	for _, rev := range s.opts.Revisions() {
		agent := agentView{ID: rev.ID(), Revision: rev.Digest, Description: rev.Config.Description, Model: modelName(rev.Config.Model), Trouble: c.trouble(rev.ID())}
		for _, child := range rev.Config.SubAgents {
			agent.Subagents = append(agent.Subagents, child.Name)
		}
		w.Agents = append(w.Agents, agent)
	}
	for id, err := range c.failures {
		i := slices.IndexFunc(w.Agents, func(agent agentView) bool { return agent.ID == id })
		if i < 0 {
			i, w.Agents = len(w.Agents), append(w.Agents, agentView{ID: id})
		}
		w.Agents[i].Problem, w.Agents[i].Doubted = err.Error(), s.opts.Doubted(id)
	}
	slices.SortFunc(w.Agents, func(a, b agentView) int { return cmp.Compare(a.ID, b.ID) })
	w.Root, w.Findings = s.opening(w.Agents), c.findings(w.Agents)
	return w, nil
}

// opening returns the agent that the page opens with: the root, unless it cannot run and was not asked for by name.
func (s *Server) opening(agents []agentView) string {
	for _, fits := range []func(agentView) bool{
		func(a agentView) bool { return a.ID == s.opts.Root && (a.Revision != "" || s.opts.RootNamed) },
		func(a agentView) bool { return a.Revision != "" && a.Problem == "" },
		func(a agentView) bool { return a.Revision != "" },
	} {
		if i := slices.IndexFunc(agents, fits); i >= 0 {
			return agents[i].ID
		}
	}
	return s.opts.Root
}

func modelName(config *revision.Model) string { return string(config.Type) + "/" + config.Model }

// current returns the latest good revision of an agent.
func (s *Server) current(agent string) (*revision.Revision, error) {
	if rev := revision.Find(s.opts.Revisions(), agent); rev != nil {
		return rev, nil
	}
	return nil, fmt.Errorf("a working agent %.100q in the manifests: %w", agent, runtime.ErrNotFound)
}
