package host

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/runtime/revision"
)

const parallelAudits = 16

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
