package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/frontdoor"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/manifest"
)

func newSession(s *settings) *cobra.Command {
	command := &cobra.Command{
		Use: "session", Aliases: []string{"sessions"},
		Short: "List, show, fork, upgrade, export and delete stored sessions",
		Example: `  bridle session list
  bridle session show outage
  bridle session fork outage --at 2 -f agents/`,
		Args: subcommandOnly,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	s.addFlags(command.PersistentFlags(), "store")
	command.AddCommand(newSessionList(s), newSessionShow(s), newSessionFork(s), newSessionUpgrade(s), newSessionExport(s), newSessionDelete(s))
	return command
}

// sessionCommand completes a command that works on the store, and whose arguments are the ids of sessions.
func sessionCommand(s *settings, command *cobra.Command, run func(ctx context.Context, h *host.Host, args []string) error) *cobra.Command {
	command.RunE = func(command *cobra.Command, args []string) error {
		h, err := s.newHost(command.Context(), nil)
		if err != nil {
			return err
		}
		defer h.Close()
		return run(command.Context(), h, args)
	}
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = s.completeSessions
	}
	return command
}

func (s *settings) completeSessions(command *cobra.Command, _ []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	const latest = 50
	if flag := command.Flags().Lookup("store"); flag == nil || !flag.Changed {
		s.host.Location = os.Getenv("BRIDLE_STORE")
	}
	h, err := s.newHost(command.Context(), nil)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer h.Close()
	for info, err := range h.Sessions(command.Context(), runtime.Filter{}) {
		if runtime.IsDamage(err) {
			continue
		}
		if err != nil || len(ids) == latest {
			break
		}
		ids = append(ids, info.ID)
	}
	return plainWords(ids), cobra.ShellCompDirectiveNoFileComp
}

// findSession returns the session with an id. agent may be empty, unless several agents have a session of that id.
func findSession(ctx context.Context, h *host.Host, id, agent string) (*runtime.Session, runtime.Info, error) {
	var found []runtime.Info
	var agents []string
	var unreadable error
	for info, err := range h.Sessions(ctx, runtime.Filter{ID: id}) {
		if damaged, ok := errors.AsType[*runtime.DamagedError](err); ok {
			if damaged.Ref.Agent != "" && !isAgent(damaged.Ref.Agent, agent) {
				continue
			}
			agents = append(agents, cmp.Or(damaged.Ref.Agent, "an agent whose name is damaged"))
		}
		unreadable = cmp.Or(unreadable, err)
		if err == nil && info.ID == id && isAgent(info.Agent, agent) {
			found, agents = append(found, info), append(agents, info.Agent)
		}
	}
	switch {
	case len(agents) > 1 && (len(found) != 1 || agent == ""):
		slices.Sort(agents)
		return nil, runtime.Info{}, fmt.Errorf("%s each have a session %q: choose one with --agent", strings.Join(agents, " and "), id)
	case unreadable != nil && (len(found) == 0 || agent == ""):
		return nil, runtime.Info{}, unreadable
	case len(found) == 0:
		return nil, runtime.Info{}, fmt.Errorf("there is no session %q in %s; \"bridle session list\" shows what is there, and --store names another store", id, h.Location())
	}
	return h.Session(found[0].Ref), found[0], nil
}

// isAgent reports whether a name in any of its forms, or none, fits "namespace/name".
func isAgent(id, name string) bool {
	namespace, short, _ := strings.Cut(id, "/")
	_, err := frontdoor.Find([]frontdoor.Agent{{Namespace: namespace, Name: short}}, name)
	return name == "" || err == nil
}

const whichAgent = "the `name` of the agent, if several have a session of that id"

func newSessionDelete(s *settings) *cobra.Command {
	var agent, user string
	var yes bool
	command := &cobra.Command{
		Use: "delete ID...", Short: "Delete sessions and their workspaces, or erase a user",
		Example: `  bridle session delete outage
  bridle session delete --user ada --yes    # all her sessions, files and memories`,
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case user == "":
				return arguments("the session's id")(command, args[:min(len(args), 1)])
			case len(args) > 0 || agent != "":
				return usagef("--user erases all that a user has, so it takes no id and no --agent")
			case !yes:
				return usagef("this erases all sessions, files and memories of the user %q for good; add --yes to go ahead", user)
			}
			return nil
		},
	}
	command.Flags().StringVar(&agent, "agent", "", whichAgent)
	command.Flags().StringVar(&user, "user", "", "erase all sessions, files and memories of the user with this `name`")
	command.Flags().BoolVar(&yes, "yes", false, "confirm --user")
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, ids []string) (errs error) {
		if user != "" {
			return eraseUser(ctx, h, user)
		}
		for _, id := range ids {
			session, _, err := findSession(ctx, h, id, agent)
			if damaged, ok := errors.AsType[*runtime.DamagedError](err); ok {
				err = h.Discard(ctx, damaged)
			} else if err == nil {
				err = session.Delete(ctx)
				if err != nil {
					err = fmt.Errorf("session %q: %w", id, err)
				}
			}
			errs = errors.Join(errs, err)
		}
		return errs
	})
}

func eraseUser(ctx context.Context, h *host.Host, user string) error {
	erased, err := h.EraseUser(ctx, user)
	if err != nil {
		return fmt.Errorf("%d session(s) of %q were deleted, but more may be left; run this again once the cause is gone: %w", erased.Sessions, user, err)
	}
	fmt.Fprintf(os.Stderr, "Erased %d session(s) of %q, and that user's files and memories, from %s.\n", erased.Sessions, user, console.Line(h.Location()))
	if erased.Unclaimed > 0 {
		fmt.Fprintf(os.Stderr, "%d log(s) of older memories name no owner and are left. They can be this user's only if their agent has no session in the store; "+
			"if so, talk to that agent once and run this again.\n", erased.Unclaimed)
	}
	return nil
}

func newSessionFork(s *settings) *cobra.Command {
	var src source
	var opts runtime.ForkOptions
	at := runtime.AllTurns
	command := &cobra.Command{
		Use:   "fork ID",
		Short: "Copy a session's first turns into a new session",
		Long: `Copy a session's turns into a new session, and print its id. The original does not change.

The fork keeps the session's revision. With -f or --revision it moves to that one.`,
		Example: `  bridle session fork outage --at 2 --as retry
  bridle session fork outage -f agents/    # the same history, with the edited prompt`,
		Args: arguments("the session's id"),
	}
	src.addFlags(command, whichAgent)
	command.Flags().Func("at", "copy up to and including the `turn` with this number; by default, all that have ended", into(&at, count))
	command.Flags().StringVar(&opts.ID, "as", "", "the new session's `id`")
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, args []string) error {
		session, info, err := findSession(ctx, h, args[0], src.agent)
		if err != nil {
			return err
		}
		src.agent = info.Agent
		if src.given() {
			opts.Revision, err = src.one(manifest.Inspect)
			if err != nil {
				return err
			}
		}
		fork, err := session.Fork(ctx, at, &opts)
		if err == nil {
			_, err = fmt.Println(console.Line(fork.Ref().ID))
		}
		return err
	})
}
