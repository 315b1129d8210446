package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/transcript"
)

func newUsage(s *settings) *cobra.Command {
	var only selection
	var asJSON bool
	by := []string{"user", "agent", "model"}
	command := &cobra.Command{
		Use: "usage", Short: "Add up the tokens of stored sessions",
		Long: `Add up the tokens that stored sessions have used, with their subagents and summaries.

INPUT leaves out what was read from the provider's cache or written to it, so the columns add up to TOTAL.
What a fork has copied counts once. Deleted sessions do not count.`,
		Example: "  bridle usage --since 30d --by user,agent,model",
		Args:    arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	s.addFlags(command.Flags(), "store")
	only.addFlags(command)
	command.Flags().Func("by", "group by these `columns` of user,agent,model; by default, all", into(&by, usageColumns))
	addOutputFlag(command, &asJSON)
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, _ []string) error {
		filter := only.filter()
		sum := &tally{by: by, since: filter.Since, groups: map[usageGroup]transcript.Usage{}, counted: map[modelCall]bool{}}
		for listed, err := range h.Listing(ctx, filter) {
			if err == nil {
				err = sum.addSession(listed)
			}
			if runtime.IsDamage(err) {
				warnOfDamage(h, err)
			} else if err != nil {
				return err
			}
		}
		if asJSON {
			return console.JSON(os.Stdout, sum.rows())
		}
		return printUsage(by, sum.rows())
	})
}

func usageColumns(text string) (columns []string, _ error) {
	for column := range strings.SplitSeq(text, ",") {
		column, err := oneOf("user", "agent", "model")(strings.TrimSpace(column))
		if err != nil {
			return nil, fmt.Errorf("%w, with commas between them", err)
		}
		if !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

// A usageGroup has the columns that were asked for.
type usageGroup struct {
	User  string `json:"user,omitzero"`
	Agent string `json:"agent,omitzero"`
	Model string `json:"model,omitzero"`
}

func (g *usageGroup) column(name string) *string {
	return map[string]*string{"user": &g.User, "agent": &g.Agent, "model": &g.Model}[name]
}

// A modelCall is the same in a session and its forks, whose entries keep their times and places.
type modelCall struct {
	time          int64
	index, tokens int
}

type tally struct {
	by      []string
	since   time.Time
	groups  map[usageGroup]transcript.Usage
	counted map[modelCall]bool
}

func (t *tally) addSession(listed runtime.Listed) error {
	for n := listed.Turns - 1; n >= 0; n-- {
		turn, err := listed.Turn(n)
		if err != nil || turn.Updated().Before(t.since) {
			return err
		}
		for _, entry := range turn.Entries {
			switch {
			case entry.Reply != nil:
				t.add(usageGroup{listed.User, listed.Agent, entry.Reply.Model}, entry)
			case entry.Summary != nil:
				t.add(usageGroup{listed.User, listed.Agent, entry.Summary.Model}, entry)
			}
		}
	}
	return nil
}

func (t *tally) add(whose usageGroup, entry *transcript.Entry) {
	usage := entry.Usage()
	call := modelCall{entry.Time.UnixNano(), entry.Index, usage.Total()}
	if call.tokens == 0 || entry.Time.Before(t.since) || t.counted[call] {
		return
	}
	var group usageGroup
	for _, name := range t.by {
		*group.column(name) = *whose.column(name)
	}
	t.groups[group], t.counted[call] = t.groups[group].Plus(usage), true
}

type usageRow struct {
	usageGroup `json:",inline"`
	Input      int `json:"input"`
	CacheRead  int `json:"cache_read"`
	CacheWrite int `json:"cache_write"`
	Output     int `json:"output"`
	Total      int `json:"total"`
}

// rows returns the groups, the largest first.
func (t *tally) rows() []usageRow {
	rows := make([]usageRow, 0, len(t.groups))
	for group, u := range t.groups {
		rows = append(rows, usageRow{group, u.Input - u.CachedInput - u.CacheWrite, u.CachedInput, u.CacheWrite, u.Output, u.Total()})
	}
	slices.SortFunc(rows, func(a, b usageRow) int {
		return cmp.Or(b.Total-a.Total, strings.Compare(a.User, b.User), strings.Compare(a.Agent, b.Agent), strings.Compare(a.Model, b.Model))
	})
	return rows
}

func printUsage(by []string, rows []usageRow) error {
	table := newTable()
	fmt.Fprintln(table, strings.ToUpper(strings.Join(by, "\t"))+"\tINPUT\tCACHE READ\tCACHE WRITE\tOUTPUT\tTOTAL")
	printCounts := func(r usageRow) {
		fmt.Fprintf(table, "%d\t%d\t%d\t%d\t%d\n", r.Input, r.CacheRead, r.CacheWrite, r.Output, r.Total)
	}
	var all usageRow
	for _, r := range rows {
		for _, name := range by {
			fmt.Fprint(table, cell(*r.column(name)), "\t")
		}
		printCounts(r)
		all = usageRow{usageGroup{}, all.Input + r.Input, all.CacheRead + r.CacheRead, all.CacheWrite + r.CacheWrite, all.Output + r.Output, all.Total + r.Total}
	}
	fmt.Fprint(table, "(all)", strings.Repeat("\t", len(by)))
	printCounts(all)
	return table.Flush()
}
