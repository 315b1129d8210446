package prompttest

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bridle/bridle/internal/app/console"
)

// Lines of text are cut at these numbers of characters. The JSON has it all.
const (
	messageWidth = 1000
	callWidth    = 200
	nameWidth    = 60
	// shownRuns is how many different failed runs of a test are shown.
	shownRuns = 3
)

func elapsed(seconds float64) string {
	return console.Elapsed(time.Duration(seconds * float64(time.Second)))
}

func (r *Result) title() string { return r.Name + unless(r.Model == "", " [%s]", r.Model) }

func (r *Result) verdict() string {
	switch {
	case r.Passed:
		return "ok"
	case slices.ContainsFunc(r.Runs, func(run *Attempt) bool { return len(run.Failures) > 0 }):
		return "FAIL"
	}
	return "STALE"
}

// Print writes a line for the result, and what went wrong. With verbose, it shows the path of a passed run too.
func (r *Result) Print(w io.Writer, verbose bool) {
	rate := unless(len(r.Runs) == 1, "%d of %d runs, ", r.RunsPassed, len(r.Runs))
	fmt.Fprintf(w, "%-5s %s  (%s%s, %d tokens%s)\n", r.verdict(), console.Line(r.title()), rate, elapsed(r.MedianSeconds), r.MeanTokens, r.cached())
	for _, line := range r.details(verbose) {
		fmt.Fprintln(w, "      "+line)
	}
}

// details returns lines that are safe to show. Runs that failed alike are shown once.
func (r *Result) details(verbose bool) (lines []string) {
	var remarks, kinds []string
	alike := map[string][]*Attempt{}
	for _, run := range r.Runs {
		for _, stale := range run.Stale {
			remarks = append(remarks, "stale: "+console.Brief(stale, messageWidth))
		}
		for _, note := range run.Notes {
			remarks = append(remarks, "note: "+console.Brief(note, messageWidth))
		}
		kind := ""
		for _, failure := range run.Failures {
			kind += fmt.Sprintln(failure.Line, failure.Turn)
		}
		if kind == "" && !verbose {
			continue
		}
		alike[kind] = append(alike[kind], run)
		if len(alike[kind]) == 1 {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(remarks)
	lines = slices.Compact(remarks)
	if len(r.Runs[0].Stale) > 0 {
		lines = append(lines, "  "+recordAgain)
	}
	slices.SortStableFunc(kinds, func(a, b string) int { return len(alike[b]) - len(alike[a]) })
	for _, kind := range kinds[:min(len(kinds), shownRuns)] {
		if len(r.Runs) > 1 {
			lines = append(lines, fmt.Sprintf("in %d of %d runs:", len(alike[kind]), len(r.Runs)))
		}
		lines = append(lines, alike[kind][0].details(verbose)...)
	}
	return lines
}

func (a *Attempt) details(verbose bool) (lines []string) {
	list := func(title string, items []string) {
		if len(items) == 0 {
			items = []string{"(no calls)"}
		}
		for _, item := range items {
			lines, title = append(lines, fmt.Sprintf("  %-9s %s", title, item)), ""
		}
	}
	for number := 1; number <= len(a.Turns)+1; number++ {
		shown := verbose
		for _, failure := range a.Failures {
			if failure.Turn != number {
				continue
			}
			shown = true
			lines = append(lines, fmt.Sprintf("%s: %s%s", console.Line(failure.String()), unless(number == 1, "turn %d: ", number), console.Brief(failure.Message, messageWidth)))
			for _, advice := range failure.Advice {
				lines = append(lines, "  "+console.Brief(advice, messageWidth))
			}
			if failure.Expected != nil && number <= len(a.Turns) {
				var expected []string
				for _, call := range failure.Expected {
					expected = append(expected, console.Brief(call, callWidth))
				}
				list("expected:", expected)
			}
		}
		if !shown || number > len(a.Turns) {
			continue
		}
		var actual []string
		for _, c := range a.Turns[number-1].Path {
			actual = append(actual, console.Brief(c.Name+" "+c.Arguments, callWidth)+unless(c.Status == "ok", " (%s)", console.Line(c.Status)))
		}
		list("actual:", actual)
		if a.Turns[number-1].Answer != "" {
			list("answer:", []string{console.Brief(a.Turns[number-1].Answer, messageWidth)})
		}
	}
	return lines
}

// PrintSummary writes what follows the results: the models side by side if there are several, and the totals.
func (r *Report) PrintSummary(w io.Writer) {
	if len(r.Models) > 1 {
		r.printModels(w)
	}
	if r.Against != nil {
		r.Against.print(w, r.Results)
	}
	r.printUntested(w)
	for _, path := range r.Written {
		fmt.Fprintln(w, "wrote", console.Line(path))
	}
	counts := map[string]int{}
	for _, result := range r.Results {
		counts[result.verdict()]++
	}
	fmt.Fprintf(w, "\n%d passed, %d failed%s%s in %s (%s)\n", counts["ok"], counts["FAIL"], unless(counts["STALE"] == 0, ", %d stale", counts["STALE"]),
		unless(r.Repeat == 1 || len(r.Models) > 1, "; %s of runs passed", r.Models[0].percent()), elapsed(r.Seconds), r.Mode)
}

// printUntested names each model once, since most tests share it.
func (r *Report) printUntested(w io.Writer) {
	tests := map[string]int{}
	for _, result := range r.Results {
		for _, remark := range result.Runs[0].Untested {
			tests[remark]++
		}
	}
	for _, remark := range slices.Sorted(maps.Keys(tests)) {
		fmt.Fprintf(w, "note: %s (%d test%s); run without --replay to try it\n", console.Brief(remark, messageWidth), tests[remark], unless(tests[remark] == 1, "s"))
	}
}

func (r *Report) printModels(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	defer table.Flush()
	row := func(title string, cell func(i int) string) {
		cells := []string{title}
		for i := range r.Models {
			cells = append(cells, cell(i))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(w)
	row("TEST", func(i int) string { return console.Line(r.Models[i].Model) })
	for results := range slices.Chunk(r.Results, len(r.Models)) {
		row(console.Brief(results[0].Name, nameWidth), func(i int) string { return results[i].score() })
	}
	row("pass rate", func(i int) string { return r.Models[i].percent() })
	row("tokens a run", func(i int) string { return fmt.Sprint(r.Models[i].MeanTokens, r.Models[i].cached()) })
	row("median latency", func(i int) string { return elapsed(r.Models[i].MedianSeconds) })
	row("slowest run", func(i int) string { return elapsed(r.Models[i].MaxSeconds) })
}

func (r *Result) score() string {
	return fmt.Sprintf("%s %d/%d", r.verdict(), r.RunsPassed, len(r.Runs))
}

func (s *Statistics) percent() string { return fmt.Sprintf("%.0f%%", 100*s.PassRate) }

func (s *Statistics) cached() string { return console.Cached(s.MeanCacheRead, s.MeanCacheWrite) }
