package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
)

func newSessionList(s *settings) *cobra.Command {
	var agent, user string
	var asJSON bool
	var limit int
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List sessions, the latest first",
		Example: "  bridle session list --store s3://bucket/agents --agent k8s-agent --limit 10",
		Args:    arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.Flags().StringVar(&agent, "agent", "", "list only those of the agent with this `name`")
	command.Flags().StringVar(&user, "user", "", "list only those of the user with this `name`")
	command.Flags().Func("limit", "list no more than this `number`", into(&limit, count))
	addOutputFlag(command, &asJSON)
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, _ []string) error {
		var infos []runtime.Info
		var unreadable error
		for info, err := range h.Sessions(ctx, runtime.Filter{}) {
			if runtime.IsDamage(err) {
				h.Logger().Warn(`a damaged session is left out; "bridle session delete" removes it`, "error", err)
				continue
			}
			unreadable = errors.Join(unreadable, err)
			if err != nil || !isAgent(info.Agent, agent) || user != "" && info.User != user {
				continue
			}
			infos = append(infos, info)
			if len(infos) == limit {
				break
			}
		}
		switch {
		case len(infos) == 0 && unreadable != nil:
			return unreadable
		case asJSON:
			return errors.Join(console.JSON(os.Stdout, infos), unreadable)
		case len(infos) == 0:
			fmt.Fprintf(os.Stderr, "No sessions in %s.\n", console.Line(h.Location()))
			return nil
		}
		return errors.Join(printSessions(infos), unreadable)
	})
}

func printSessions(infos []runtime.Info) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SESSION\tAGENT\tTURNS\tSTATE\tUPDATED\tFIRST MESSAGE")
	for _, info := range infos {
		if info.Cut {
			info.State = "interrupted"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n", console.Line(info.ID), console.Line(info.Agent), info.Turns, info.State,
			info.Updated.Local().Format(time.DateTime), console.Brief(info.Title, 50))
	}
	return table.Flush()
}
