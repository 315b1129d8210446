package host

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

const (
	parallelAudits = 16
	// vetTimeout is how long a load waits for the store or for MCP servers, and vetInterval how often those are asked about a held edit.
	vetTimeout  = 5 * time.Second
	vetInterval = 5 * time.Second
)

// vet returns an error, by agent, for each edit that names a tool which its server lacks.
func (h *Host) vet(ctx context.Context, edits []*revision.Revision) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, vetTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(parallelAudits)
	found := make([]diag.Findings, len(edits))
	for i, rev := range edits {
		last := h.beforeEdit(rev.ID())
		if last == nil || last.Digest == rev.Digest {
			continue
		}
		group.Go(func() error {
			resolved, err := rev.Resolve(rev.Env(h.opts.Env))
			if err != nil {
				return err
			}
			for _, lack := range h.bridge.AuditEdit(ctx, last.Config, resolved.Config) {
				found[i] = append(found[i], diag.Finding{Severity: diag.Error, Message: lack})
			}
			return nil
		})
	}
	_ = group.Wait() // Prepare has resolved each of them
	errs := map[string]error{}
	for i, findings := range found {
		if len(findings) > 0 {
			errs[edits[i].ID()] = findings
		}
	}
	return errs
}

// beforeEdit returns the revision that an agent's edit is compared with, or nil: the one that runs, else the one in the store.
func (h *Host) beforeEdit(id string) *revision.Revision {
	rev := h.Agent(id)
	if record := h.agents.restored[id]; rev == nil && record != nil {
		rev, _ = revision.Decode(record.revision) // a damaged one holds no edit back
	}
	return rev
}

// heldEditWorks reports whether servers have gained the tools that some edit was held for.
func (h *Host) heldEditWorks(ctx context.Context) bool {
	a := &h.agents
	if len(a.held) == 0 || time.Since(a.vetted) < vetInterval {
		return false
	}
	failures := h.vet(ctx, a.held)
	a.vetted = time.Now()
	return len(failures) < len(a.held)
}

// audit logs the misspelled tools of agents, so that nobody has to ask them something to find out.
func (h *Host) audit(ctx context.Context, revisions []*revision.Revision) {
	var group errgroup.Group
	group.SetLimit(parallelAudits)
	for _, rev := range revisions {
		group.Go(func() error {
			resolved, err := rev.Resolve(rev.Env(h.opts.Env))
			if err != nil {
				return err
			}
			for agent := range resolved.Config.All() {
				for _, warning := range h.bridge.Audit(ctx, agent) {
					h.logger.Warn(warning, "agent", rev.ID())
				}
			}
			return nil
		})
	}
	_ = group.Wait() // Prepare has resolved each of them
}
