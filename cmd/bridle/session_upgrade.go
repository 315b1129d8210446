package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

func newSessionUpgrade(s *settings) *cobra.Command {
	var src source
	var all bool
	command := &cobra.Command{
		Use:   "upgrade ID...|--all",
		Short: "Move sessions to their agent's current revision",
		Long: `Move sessions to the revision that -f or --revision gives, with their whole history. No message is sent.

Give --model and --url as the agent is run with them. A session that works or waits for a person stays as it is.`,
		Example: `  bridle session upgrade outage -f agents/
  bridle session upgrade --all -f agents/ --store s3://bucket/agents`,
		Args: func(_ *cobra.Command, ids []string) error {
			if all == (len(ids) > 0) {
				return usagef("give either the sessions' ids or --all")
			}
			return nil
		},
	}
	src.addFlags(command, "upgrade only sessions of the agent with this `name`")
	command.Flags().BoolVar(&all, "all", false, "upgrade every session of these agents")
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, ids []string) error {
		agents, err := src.agents()
		if err != nil {
			return err
		}
		var errs []error
		for _, id := range ids {
			_, info, err := findSession(ctx, h, id, src.agent)
			if err == nil {
				err = upgradeSession(ctx, h, info, agents)
			}
			errs = append(errs, err)
		}
		if all {
			errs = upgradeAll(ctx, h, agents)
		}
		return errors.Join(errs...)
	})
}

// currentRevisions gives each agent's current revision, by "namespace/name".
type currentRevisions map[string]func() (*revision.Revision, error)

// agents returns the agents that the flags name. Each is compiled when first needed, so a broken one stops only its own sessions.
func (s *source) agents() (currentRevisions, error) {
	if len(s.paths) == 0 {
		rev, err := s.compiled()
		if err != nil {
			return nil, err
		}
		return currentRevisions{rev.ID(): func() (*revision.Revision, error) { return rev, nil }}, nil
	}
	set, err := s.load(manifest.Inspect)
	if err != nil {
		return nil, err
	}
	if s.agent != "" {
		if _, err := set.Find(s.agent); err != nil {
			return nil, err
		}
	}
	agents := currentRevisions{}
	for _, agent := range set.Agents() {
		if isAgent(agent.ID(), s.agent) {
			agents[agent.ID()] = sync.OnceValues(func() (*revision.Revision, error) {
				rev, _, err := set.Compile(agent.ID())
				return rev, err
			})
		}
	}
	return agents, nil
}

func upgradeAll(ctx context.Context, h *host.Host, agents currentRevisions) (errs []error) {
	for _, agent := range slices.Sorted(maps.Keys(agents)) {
		for info, err := range h.Sessions(ctx, runtime.Filter{Agent: agent}) {
			if err == nil {
				err = upgradeSession(ctx, h, info, agents)
			}
			errs = append(errs, err)
		}
	}
	return errs
}

func upgradeSession(ctx context.Context, h *host.Host, info runtime.Info, agents currentRevisions) error {
	compile := agents[info.Agent]
	if compile == nil {
		return fmt.Errorf("session %q is one of %s, which -f or --revision does not give", info.ID, info.Agent)
	}
	rev, err := compile()
	if err != nil {
		return fmt.Errorf("session %q: %w", info.ID, err)
	}
	moved, err := h.Session(info.Ref).Upgrade(ctx, rev)
	if err != nil {
		return fmt.Errorf("session %q: %w", info.ID, err)
	}
	change := fmt.Sprintf("already at %.12s", rev.Digest)
	if moved {
		change = fmt.Sprintf("%.12s -> %.12s", info.Revision, rev.Digest)
	}
	_, err = fmt.Println(console.Line(info.ID + ": " + change))
	return err
}
