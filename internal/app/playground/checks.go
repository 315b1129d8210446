package playground

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/runtime/manifest/diag"
)

// A server can go down with no edit, so a check is repeated while a page is open. A slow one is repeated less often.
const (
	minCheckPause    = 3 * time.Second
	maxCheckPause    = 30 * time.Second
	checkPauseFactor = 10
)

// checks holds the latest verdict on the manifests.
type checks struct {
	mu       sync.Mutex
	failures map[string]error
	report   check.Report
	// declared has where each agent was last seen, by id.
	declared map[string]diag.Position
	// outdated says that the report is from before an edit, or before a person asked for another.
	outdated bool
	// abandon ends the latest check.
	abandon context.CancelFunc
	// due is when to repeat the check. It is zero until that has ended.
	due time.Time
}

// Reloaded says that the manifests have been read, and why each agent that cannot run them failed. It starts a check.
func (s *Server) Reloaded(failures map[string]error) {
	s.checks.mu.Lock()
	defer s.checks.mu.Unlock()
	s.checks.failures = failures
	s.startCheck(nil)
}

// checkAgain also forgets the agents that have been removed.
func (s *Server) checkAgain(r *http.Request, _ struct{}) (*workspace, error) {
	s.checks.mu.Lock()
	clear(s.checks.declared)
	s.startCheck(nil)
	s.checks.mu.Unlock()
	return s.workspace(r)
}

// startCheck repeats an earlier check, or else starts afresh. The caller holds the lock.
func (s *Server) startCheck(earlier *check.Report) {
	c := &s.checks
	if c.abandon != nil {
		c.abandon()
	}
	ctx, abandon := context.WithCancel(s.life)
	c.abandon, c.due, c.outdated = abandon, time.Time{}, earlier == nil
	s.background(func() {
		defer abandon()
		began := time.Now()
		if earlier == nil {
			// An MCP server may take seconds, which a slip in a file need not wait for.
			c.publish(ctx, s.check(ctx, &check.Options{Offline: true}), time.Time{})
		}
		report := s.check(ctx, &check.Options{Earlier: earlier})
		pause := min(max(checkPauseFactor*time.Since(began), minCheckPause), maxCheckPause)
		c.publish(ctx, report, time.Now().Add(pause))
	})
}

func (s *Server) check(ctx context.Context, options *check.Options) *check.Report {
	report, err := s.opts.Check(ctx, options)
	if err != nil {
		return &check.Report{Findings: diag.Findings{{Severity: diag.Error, Message: "the manifests cannot be reloaded: " + err.Error()}}}
	}
	return report
}

// publish stores a report, unless a later check has begun. due is zero for a report that is only a first look.
func (c *checks) publish(ctx context.Context, report *check.Report, due time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	if c.declared == nil {
		c.declared = map[string]diag.Position{}
	}
	for _, agent := range report.Agents {
		c.declared[agent.Namespace+"/"+agent.Name] = agent.Position
	}
	if final := !due.IsZero(); final || !report.OK {
		c.report, c.due, c.outdated = *report, due, !final
	}
}

// findings adds to the check's what only a run needs, such as a key, and the agents that are gone. Errors come first.
func (c *checks) findings(agents []agentView) diag.Findings {
	all := slices.Clone(c.report.Findings)
	for _, id := range slices.Sorted(maps.Keys(c.failures)) {
		causes, ok := errors.AsType[diag.Findings](c.failures[id])
		if !ok {
			causes = diag.Findings{{Severity: diag.Error, Message: c.failures[id].Error()}}
		}
		for _, cause := range causes {
			if !slices.ContainsFunc(all, func(known diag.Finding) bool { return known.Message == cause.Message }) {
				all = append(all, cause)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.declared)) {
		if c.agent(id) == nil && !slices.ContainsFunc(agents, func(agent agentView) bool { return agent.ID == id }) {
			all = append(all, diag.Position{File: c.declared[id].File}.Finding(diag.Warning,
				"Agent %s was declared here, and is no longer in the manifests; if that was meant, press Check again", id))
		}
	}
	slices.SortStableFunc(all, func(a, b diag.Finding) int {
		return cmp.Compare(min(b.Severity, diag.Invalid), min(a.Severity, diag.Invalid))
	})
	return all
}

func (c *checks) agent(id string) *check.AgentReport {
	for i, agent := range c.report.Agents {
		if agent.Namespace+"/"+agent.Name == id {
			return &c.report.Agents[i]
		}
	}
	return nil
}

// trouble returns the check's first error for an agent.
func (c *checks) trouble(id string) string {
	if agent := c.agent(id); agent != nil && !c.outdated {
		for _, condition := range agent.Conditions {
			if condition.Status != "True" {
				return condition.Message
			}
		}
	}
	return ""
}
