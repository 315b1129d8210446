package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/transcript"
)

// shownAtFirst is how much of each message and result is held to draw the tree.
const shownAtFirst = 32 << 10

func newSessionShow(s *settings) *cobra.Command {
	var agent string
	var asJSON, full bool
	command := &cobra.Command{
		Use: "show ID", Short: "Draw a session's turns, with subagents, tools, times and tokens",
		Example: `  bridle session show outage --full
  bridle session show outage -o json | jq '.entries[].result // empty'`,
		Args: arguments("the session's id"),
	}
	command.Flags().StringVar(&agent, "agent", "", whichAgent)
	command.Flags().BoolVar(&full, "full", false, "show messages, arguments and results whole")
	addOutputFlag(command, &asJSON)
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, args []string) error {
		session, info, err := findSession(ctx, h, args[0], agent)
		if err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout)
		if asJSON {
			return errors.Join(printTranscript(out, info, session.Transcript(ctx)), out.Flush())
		}
		entries, err := session.Abridged(ctx, shownAtFirst)
		if err != nil {
			return err
		}
		tree := console.Tree{Out: out, Full: full}
		if full {
			tree.Whole = func(entry *transcript.Entry) (*transcript.Entry, error) { return session.Entry(ctx, entry.Index) }
		}
		heading := fmt.Sprintf("Session %s of %s, revision %.12s", info.ID, info.Agent, info.Revision)
		if info.User != "" {
			heading += ", user " + info.User
		}
		if info.ForkedFrom != "" {
			heading += ", forked from " + info.ForkedFrom
		}
		fmt.Fprintln(out, console.Line(heading))
		for i, turn := range transcript.Turns(entries) {
			fmt.Fprintln(out)
			if err := tree.Turn(i+1, turn); err != nil {
				return errors.Join(err, out.Flush())
			}
		}
		return out.Flush()
	})
}

// printTranscript prints a session's description with its entries, holding one entry at a time.
func printTranscript(out io.Writer, info runtime.Info, entries iter.Seq2[*transcript.Entry, error]) error {
	var text strings.Builder
	if err := console.JSON(&text, info); err != nil {
		return err
	}
	fmt.Fprint(out, strings.TrimSuffix(text.String(), "\n}\n"), ",\n  \"entries\": [")
	separator := "\n    "
	for entry, err := range entries {
		text.Reset()
		if err == nil {
			err = console.JSON(&text, entry)
		}
		if err != nil {
			return err
		}
		fmt.Fprint(out, separator, strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", "\n    "))
		separator = ",\n    "
	}
	_, err := fmt.Fprint(out, "\n  ]\n}\n")
	return err
}
