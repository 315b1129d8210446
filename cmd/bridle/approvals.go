package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/approvals"
	"github.com/bridle/bridle/internal/app/console"
)

// approvalFlags say where the waiting calls are.
type approvalFlags struct {
	*settings
	remote, agent, user string
	header              http.Header
}

func newApprovals(s *settings) *cobra.Command {
	f := &approvalFlags{settings: s, header: http.Header{}}
	command := &cobra.Command{
		Use: "approvals", Short: "List, approve and reject the calls that wait, whoever asked for them",
		Long: `List and decide the calls that wait for approval, in a store or on a server.

With --remote, BRIDLE_TOKEN says who you are, and the role approver shows you the calls of other users.
After a decision in a store, a server on that store carries the turn on.`,
		Example: `  bridle approvals list --remote https://agents.example.com
  bridle approvals approve 3f9c2a71d0b4 --remote https://agents.example.com
  bridle approvals reject 3f9c2a71d0b4 --reason "wrong namespace" --store s3://bucket/agents`,
		Args: subcommandOnly,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	s.addFlags(command.PersistentFlags(), "store")
	command.AddCommand(f.newList(), f.newDecide("approve", "Approve waiting calls, by the ids that list shows"), f.newDecide("reject", "Reject waiting calls, by the ids that list shows"))
	return command
}

// command completes a command that works on the calls that wait. run is given those that could be listed.
func (f *approvalFlags) command(command *cobra.Command, run func(context.Context, approvals.Backend, []approvals.Call, []string) error) *cobra.Command {
	command.Flags().Func("remote", "the `URL` of a running Bridle, in place of a store", into(&f.remote, httpURL))
	command.Flags().StringVar(&f.agent, "agent", "", "look only at the agent with this `name`")
	addHeaderFlag(command, f.header)
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		backend, done, err := f.open(command)
		if err != nil {
			return err
		}
		defer done()
		calls, err := backend.List(ctx, func(agent string) bool { return isAgent(agent, f.agent) })
		if err != nil && len(calls) == 0 {
			return err
		}
		return errors.Join(run(ctx, backend, calls, args), err)
	}
	return command
}

func (f *approvalFlags) open(command *cobra.Command) (_ approvals.Backend, done func(), _ error) {
	switch {
	case f.remote != "" && command.Flags().Changed("store"):
		return nil, nil, usagef("give one of --store and --remote")
	case f.remote != "" && f.user != "":
		return nil, nil, usagef("--user goes with a store: on a server, BRIDLE_TOKEN says who you are")
	case f.remote == "" && len(f.header) > 0:
		return nil, nil, usagef("--header goes with --remote")
	case f.remote != "":
		server, err := approvals.NewServer(f.remote, f.clientOptions(f.header, ""))
		return server, func() {}, err
	}
	if f.user == "" && command.Flags().Lookup("user") != nil {
		login, err := user.Current()
		if err != nil {
			return nil, nil, usagef("say who you are with --user NAME: %w", err)
		}
		f.user = login.Username
	}
	h, err := f.newHost(command.Context(), nil)
	if err != nil {
		return nil, nil, err
	}
	return approvals.Store{Runtime: h.Runtime, User: f.user, Logger: h.Logger()}, h.Close, nil
}

func (f *approvalFlags) newList() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the calls that wait for approval, the oldest first",
		Example: "  bridle approvals list -o json | jq -r '.[].id'", Args: arguments(),
	}
	addOutputFlag(command, &asJSON)
	return f.command(command, func(_ context.Context, _ approvals.Backend, calls []approvals.Call, _ []string) error {
		slices.SortStableFunc(calls, func(a, b approvals.Call) int { return a.Since.Compare(b.Since) })
		if asJSON {
			return console.JSON(os.Stdout, calls)
		}
		if len(calls) == 0 {
			fmt.Fprintln(os.Stderr, "No call waits for approval.")
		}
		for _, call := range calls {
			if _, err := fmt.Printf("%s  %s\n  %s\n", call.ID, console.Line(describeWait(call)), console.Line(call.Tool+" "+string(call.Arguments))); err != nil {
				return err
			}
		}
		return nil
	})
}

func describeWait(call approvals.Call) string {
	text := fmt.Sprintf("%s, session %s", call.Agent, call.Session)
	if call.Requester != "" {
		text += ", for " + call.Requester
	}
	text += ", since " + call.Since.Local().Format(time.DateTime)
	if !call.Expires.IsZero() {
		text += ", until " + call.Expires.Local().Format(time.DateTime)
	}
	return text
}

func (f *approvalFlags) newDecide(verb, short string) *cobra.Command {
	verdict := approvals.Verdict{Approve: verb == "approve"}
	command := &cobra.Command{
		Use: verb + " ID...", Short: short, Example: "  bridle approvals " + verb + " 3f9c2a71d0b4",
		Args: func(command *cobra.Command, args []string) error {
			if verdict.Approve && verdict.Reason != "" && !verdict.RejectRest {
				return usagef("--reason explains a rejection, so here it goes with --reject-rest")
			}
			return arguments("the call's id")(command, args[:min(len(args), 1)])
		},
	}
	command.Flags().StringVar(&f.user, "user", "", "in a store, the `name` that the decision is stored under; by default, your login")
	command.Flags().StringVar(&verdict.Reason, "reason", "", "`text` that tells the agent why a call is rejected")
	command.Flags().BoolVar(&verdict.RejectRest, "reject-rest", false, "reject the calls that wait together with these")
	return f.command(command, func(ctx context.Context, backend approvals.Backend, calls []approvals.Call, ids []string) error {
		batches, errs := verdict.On(calls, ids)
		for _, batch := range batches {
			note, err := backend.Decide(ctx, batch)
			if err != nil {
				errs = errors.Join(errs, fmt.Errorf("%s: %w", batch.Calls[0].ID, err))
				continue
			}
			for i, call := range batch.Calls {
				fmt.Printf("%s %s: %s\n", call.ID, console.Verdict(batch.Decisions[i]), console.Line(call.Tool))
			}
			if note != "" {
				fmt.Fprintln(os.Stderr, console.Line(note))
			}
		}
		return errs
	})
}
