package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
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
		Use: "show ID", Short: "Draw a session's turns, or one task's, with prompts, subagents, tools, times and tokens",
		Example: `  bridle session show outage --full
  bridle session show outage -o json | jq '.entries[].result // empty'`,
		Args: arguments("the session's id"),
	}
	command.Flags().StringVar(&agent, "agent", "", whichAgent)
	command.Flags().BoolVar(&full, "full", false, "show prompts, messages, arguments and results whole")
	addOutputFlag(command, &asJSON)
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, args []string) error {
		v, err := findShown(ctx, h, args[0], agent)
		if err != nil {
			return err
		}
		out := bufio.NewWriter(os.Stdout)
		if asJSON {
			return errors.Join(v.printJSON(ctx, out), out.Flush())
		}
		return errors.Join(v.draw(ctx, out, full), out.Flush())
	})
}

// A sessionView is what "session show" shows. It is given each entry in order.
type sessionView struct {
	host    *host.Host
	session *runtime.Session
	info    runtime.Info
	task    string // empty shows all turns

	revision string // of the latest entry
	inTask   bool
	totals   console.Totals
}

// findShown takes the id of a session or, failing that, of a task.
func findShown(ctx context.Context, h *host.Host, id, agent string) (*sessionView, error) {
	session, info, notFound := findSession(ctx, h, id, agent)
	if notFound == nil {
		return &sessionView{host: h, session: session, info: info}, nil
	}
	key, _, _ := strings.Cut(id, "-")
	info, err := h.InfoOfKey(ctx, key)
	if errors.Is(err, runtime.ErrNotFound) || err == nil && !isAgent(info.Agent, agent) {
		return nil, notFound
	} else if err != nil {
		return nil, err
	}
	session = h.Session(info.Ref)
	entries, err := session.Abridged(ctx, shownAtFirst)
	if err == nil && !slices.ContainsFunc(entries, func(e *transcript.Entry) bool { return e.Started != nil && e.Started.TaskID == id }) {
		err = fmt.Errorf("the session %q has no task %q", info.ID, id)
	}
	return &sessionView{host: h, session: session, info: info, task: id}, err
}

// next reports whether an entry is shown, and if so counts it.
func (v *sessionView) next(entry *transcript.Entry) bool {
	v.revision = cmp.Or(entry.Revision(), v.revision)
	if entry.Started != nil {
		v.inTask = entry.Started.TaskID == v.task
	}
	shown := v.task == "" || v.inTask
	if shown {
		v.totals.Add(entry)
	}
	if entry.Ended != nil {
		v.inTask = false
	}
	return shown
}

// A prompt is the instruction of an agent or a subagent in a revision.
type prompt struct {
	Revision string `json:"revision"`
	Subagent string `json:"subagent,omitzero"`
	Text     string `json:"text"`
}

// prompts returns none for a revision that cannot be read, since its turns are still worth showing.
func (v *sessionView) prompts(ctx context.Context, digest string) (prompts []prompt) {
	rev, err := v.host.Revision(ctx, digest)
	if err != nil {
		warnf("the prompt cannot be shown: %v", err)
		return nil
	}
	for agent := range rev.Config.All() {
		prompts = append(prompts, prompt{digest, agent.Name, agent.Instruction})
	}
	prompts[0].Subagent = ""
	return prompts
}

func (v *sessionView) draw(ctx context.Context, out io.Writer, full bool) error {
	entries, err := v.session.Abridged(ctx, shownAtFirst)
	if err != nil {
		return err
	}
	tree := console.Tree{Out: out, Full: full}
	if full {
		tree.Whole = func(entry *transcript.Entry) (*transcript.Entry, error) { return v.session.Entry(ctx, entry.Index) }
	}
	heading := fmt.Sprintf("Session %s of %s, revision %.12s", v.info.ID, v.info.Agent, v.info.Revision)
	if v.info.User != "" {
		heading += ", user " + v.info.User
	}
	if v.info.ForkedFrom != "" {
		heading += ", forked from " + v.info.ForkedFrom
	}
	fmt.Fprintln(out, console.Line(heading))
	turns, number, prompted := transcript.Turns(entries), 0, ""
	for _, entry := range entries {
		if entry.Started != nil {
			number++
		}
		if !v.next(entry) || entry.Started == nil {
			continue
		}
		if prompted != v.revision {
			prompted = v.revision
			fmt.Fprintln(out)
			for _, p := range v.prompts(ctx, v.revision) {
				tree.Prompt(p.Revision, p.Subagent, p.Text)
			}
		}
		fmt.Fprintln(out)
		if err := tree.Turn(number, turns[number-1]); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(out, "\n%s\n", v.totals.Line())
	return err
}

// printJSON prints the session's description, entries, prompts and totals, holding one entry at a time.
func (v *sessionView) printJSON(ctx context.Context, out io.Writer) error {
	var text strings.Builder
	if err := console.JSON(&text, v.info); err != nil {
		return err
	}
	fmt.Fprint(out, strings.TrimSuffix(text.String(), "\n}\n"), ",\n  \"entries\": [")
	separator := "\n    "
	var ran []string
	for entry, err := range v.session.Transcript(ctx) {
		if err != nil {
			return err
		}
		if !v.next(entry) {
			continue
		}
		if entry.Started != nil && !slices.Contains(ran, v.revision) {
			ran = append(ran, v.revision)
		}
		text.Reset()
		if err := console.JSON(&text, entry); err != nil {
			return err
		}
		fmt.Fprint(out, separator, strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", "\n    "))
		separator = ",\n    "
	}
	end := struct {
		Prompts []prompt       `json:"prompts"`
		Totals  console.Totals `json:"totals"`
	}{Totals: v.totals}
	for _, digest := range ran {
		end.Prompts = append(end.Prompts, v.prompts(ctx, digest)...)
	}
	text.Reset()
	if err := console.JSON(&text, end); err != nil {
		return err
	}
	_, err := fmt.Fprint(out, "\n  ],", strings.TrimPrefix(text.String(), "{"))
	return err
}
