package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/transcript"
)

// A selection is the flags that pick sessions.
type selection struct {
	agent, user string
	since       time.Duration
}

func (s *selection) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&s.agent, "agent", "", "only those of the agent with this `name`")
	command.Flags().StringVar(&s.user, "user", "", "only those of the user with this `name`")
	command.Flags().Func("since", "go back no further than this `time`, such as 12h or 30d", into(&s.since, duration))
}

func (s *selection) filter() (filter runtime.Filter) {
	if s.agent != "" {
		filter.Agents = func(id string) bool { return isAgent(id, s.agent) }
	}
	if s.user != "" {
		filter.User = &s.user
	}
	if s.since != 0 {
		filter.Since = time.Now().Add(-s.since)
	}
	return filter
}

func warnOfDamage(h *host.Host, err error) {
	h.Logger().Warn(`a damaged session is left out; "bridle session delete" removes it`, "error", err)
}

// interrupted is shown for a turn that is stored as working, and has lost its process.
const interrupted = "interrupted"

func shownState(info runtime.Info) string {
	if info.Cut {
		return interrupted
	}
	return string(info.State)
}

func newSessionList(s *settings) *cobra.Command {
	var only selection
	var state string
	var asJSON bool
	var limit int
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List sessions, the latest first",
		Example: `  bridle session list --store s3://bucket/agents --agent k8s-agent --limit 10
  bridle session list --state failed --since 7d`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	only.addFlags(command)
	states := []string{"working", "waiting", "completed", "failed", "canceled", interrupted}
	command.Flags().Func("state", "only those whose last turn is in this `state`: "+strings.Join(states, ", "), into(&state, oneOf(states...)))
	complete(command, "state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	command.Flags().Func("limit", "list no more than this `number`", into(&limit, count))
	addOutputFlag(command, &asJSON)
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, _ []string) error {
		filter := only.filter()
		filter.State = transcript.State(state)
		if state == interrupted {
			filter.State = transcript.Working
		}
		var infos []runtime.Info
		var unreadable error
		for info, err := range h.Sessions(ctx, filter) {
			if runtime.IsDamage(err) {
				warnOfDamage(h, err)
				continue
			}
			unreadable = errors.Join(unreadable, err)
			if err != nil || state != "" && shownState(info) != state {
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
	table := newTable()
	fmt.Fprintln(table, "SESSION\tAGENT\tTURNS\tSTATE\tUPDATED\tUSER\tFIRST MESSAGE")
	for _, info := range infos {
		state := shownState(info)
		if info.Unconfirmed {
			state = "last seen " + state
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\n", cell(info.ID), cell(info.Agent), info.Turns, state,
			info.Updated.Local().Format(time.DateTime), cell(info.User), console.Brief(info.Title, 50))
	}
	return table.Flush()
}

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

// cell makes stored text safe for a table.
func cell(text string) string { return cmp.Or(console.Line(text), "-") }
