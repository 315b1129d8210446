package playground

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/bridle/bridle/internal/app/check"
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
}

// checks holds the latest verdict on the manifests.
type checks struct {
	mu       sync.Mutex
	failures map[string]error
	findings yamlfile.Findings
	// abandon ends the check that is running. It is nil when none is.
	abandon context.CancelFunc
}

// Reloaded says that the manifests have been read, and why each agent that cannot run them failed. It starts a check.
func (s *Server) Reloaded(failures map[string]error) {
	s.checks.mu.Lock()
	s.checks.failures = failures
	s.checks.mu.Unlock()
	s.startCheck()
}

func (s *Server) checkAgain(r *http.Request, _ struct{}) (*workspace, error) {
	s.startCheck()
	return s.workspace(r)
}

func (s *Server) startCheck() {
	c := &s.checks
	ctx, abandon := context.WithCancel(s.life)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.abandon != nil {
		c.abandon()
	}
	c.abandon = abandon
	s.background(func() {
		defer abandon()
		// An MCP server may take seconds, which a slip in a file need not wait for.
		if report, err := s.opts.Check(ctx, true); err == nil && !report.OK {
			c.publish(ctx, report, abandon)
		}
		report, err := s.opts.Check(ctx, false)
		if err != nil {
			report = &check.Report{Findings: yamlfile.Findings{{Severity: yamlfile.Error, Message: err.Error()}}}
		}
		c.publish(ctx, report, nil)
	})
}

// publish stores a report, unless a later check has begun.
func (c *checks) publish(ctx context.Context, report *check.Report, abandon context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil {
		c.findings, c.abandon = report.Findings, abandon
	}
}

func (s *Server) workspace(*http.Request) (*workspace, error) {
	c := &s.checks
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &workspace{Root: s.opts.Root, Findings: c.findings, Checking: c.abandon != nil, Tests: s.opts.Tests}
	for _, rev := range s.opts.Revisions() {
		agent := agentView{ID: rev.ID(), Revision: rev.Digest, Description: rev.Config.Description, Model: modelName(rev.Config.Model)}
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
		w.Agents[i].Problem = err.Error()
	}
	slices.SortFunc(w.Agents, func(a, b agentView) int { return cmp.Compare(a.ID, b.ID) })
	return w, nil
}

func modelName(config *revision.Model) string { return string(config.Type) + "/" + config.Model }

// current returns the latest good revision of an agent.
func (s *Server) current(agent string) (*revision.Revision, error) {
	for _, rev := range s.opts.Revisions() {
		if rev.ID() == agent {
			return rev, nil
		}
	}
	return nil, fmt.Errorf("a working agent %.100q in the manifests: %w", agent, runtime.ErrNotFound)
}
