package prompttest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/bridle/bridle/internal/app/console"
)

// A Comparison sets the results beside those of another version of the manifests.
type Comparison struct {
	// Before is the other version, and After the one under test. Both cover only the tests that ran on both.
	Before Statistics `json:"before"`
	After  Statistics `json:"after"`
	// SameRevision means that the two versions compile alike, so that only chance tells them apart.
	SameRevision bool `json:"same_revision,omitzero"`
	// Tests has an item for each of the report's results.
	Tests []*Compared `json:"tests"`
}

// A Compared is one test on the other version.
type Compared struct {
	Name string `json:"name"`
	// Change is empty if the two versions did alike.
	Change Change `json:"change,omitzero"`
	// Before is nil if the other version cannot run the test, and NotRun then says why.
	Before *Result `json:"before,omitzero"`
	NotRun string  `json:"not_run,omitzero"`
}

// A Change is how the version under test differs from the other in a test.
type Change string

// The changes, of which the first that applies is given.
const (
	NowPasses   Change = "now passes"
	NowFails    Change = "now fails"
	PassesMore  Change = "passes more often"
	PassesLess  Change = "passes less often"
	AnotherPath Change = "another path"
)

// A baseline is an agent of the other version, or why there is none.
type baseline struct {
	swarm *swarm
	err   error
}

// planAgainst puts a job on the other version after each job, so that both meet a provider under the same load.
// The tests are written for the version under test, so a name that the other lacks is no mistake.
func (r *runner) planAgainst(ctx context.Context) error {
	var jobs []*job
	var lastErr error
	byAgent, comparison := map[string]*baseline{}, &Comparison{SameRevision: true}
	for _, j := range r.jobs {
		t := j.plan.test
		if byAgent[t.agent] == nil {
			byAgent[t.agent] = r.baseline(ctx, j)
		}
		other, compared := byAgent[t.agent], &Compared{Name: t.name}
		jobs, comparison.Tests = append(jobs, j), append(comparison.Tests, compared)
		if other.err != nil {
			compared.NotRun, lastErr = other.err.Error(), other.err
			continue
		}
		comparison.SameRevision = comparison.SameRevision && other.swarm.rev.Digest == j.plan.rev.Digest
		compared.Before = &Result{Position: t.Position, Name: t.name, Agent: other.swarm.rev.ID(), Model: j.result.Model}
		jobs = append(jobs, &job{plan: newPlan(t, other.swarm), judge: j.judge, result: compared.Before, baseline: true})
	}
	if len(jobs) == len(r.jobs) {
		return fmt.Errorf("--against: %w", lastErr)
	}
	r.jobs, r.report.Against = jobs, comparison
	return nil
}

// baseline compiles a job's agent in the other version. It goes by name, since that version may have another root.
func (r *runner) baseline(ctx context.Context, j *job) *baseline {
	rev, err := r.opts.Against(cmp.Or(j.plan.agent, j.plan.rev.ID()))
	if err != nil {
		return &baseline{err: err}
	}
	s, err := r.swarm(ctx, rev)
	return &baseline{s, err}
}

func (c *Comparison) finish(results []*Result) {
	var before, after []*Attempt
	for i, compared := range c.Tests {
		if compared.Before != nil {
			compared.Change = changeOf(compared.Before, results[i])
			before, after = append(before, compared.Before.Runs...), append(after, results[i].Runs...)
		}
	}
	c.Before, c.After = statisticsOf(before), statisticsOf(after)
}

func changeOf(before, after *Result) Change {
	switch {
	case after.Passed && !before.Passed:
		return NowPasses
	case before.Passed && !after.Passed:
		return NowFails
	case after.RunsPassed > before.RunsPassed:
		return PassesMore
	case after.RunsPassed < before.RunsPassed:
		return PassesLess
	}
	// A model's path varies from run to run, so it has changed only if no two runs agree.
	paths := map[string]bool{}
	for _, run := range before.Runs {
		paths[run.pathKey()] = true
	}
	if slices.ContainsFunc(after.Runs, func(run *Attempt) bool { return paths[run.pathKey()] }) {
		return ""
	}
	return AnotherPath
}

// pathKey is the same for runs that made the same calls in each turn. Arguments and order do not count, as a model varies them.
func (a *Attempt) pathKey() string {
	var turns [][]string
	for _, turn := range a.Turns {
		var calls []string
		for _, c := range turn.Path {
			calls = append(calls, c.Name+" "+c.Status)
		}
		slices.Sort(calls)
		turns = append(turns, calls)
	}
	return fmt.Sprintf("%q", turns)
}

func (c *Comparison) print(w io.Writer, results []*Result) {
	cells := func(passed string, s Statistics) string {
		return fmt.Sprintf("%s\t%d\t%s", passed, s.MeanTokens, elapsed(s.MedianSeconds))
	}
	var ran, changed int
	var notes []string
	failedBy := map[string][]string{} // test names, by why the other version failed them
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nTEST\tBEFORE (--against)\ttokens\ttime\tAFTER (-f)\ttokens\ttime\tCHANGE")
	for i, compared := range c.Tests {
		before := "-\t-\t-"
		if compared.Before != nil {
			before = cells(compared.Before.score(), compared.Before.Statistics)
			ran++
			if compared.Before.PassRate < 1 {
				why := compared.Before.firstFailure()
				failedBy[why] = append(failedBy[why], compared.Name)
			}
		} else {
			notes = append(notes, "note: not run on --against: "+console.Brief(compared.NotRun, messageWidth))
		}
		if compared.Change != "" {
			changed++
		}
		fmt.Fprintln(table, strings.Join([]string{console.Brief(compared.Name, nameWidth), before, cells(results[i].score(), results[i].Statistics), string(compared.Change)}, "\t"))
	}
	fmt.Fprintf(table, "all\t%s\t%s\t%d of %d tests changed\n", cells(c.Before.percent(), c.Before), cells(c.After.percent(), c.After), changed, ran)
	table.Flush()
	for why, names := range failedBy {
		notes = append(notes, fmt.Sprintf("note: %s failed on --against: %s", console.Brief(strings.Join(names, ", "), callWidth), console.Brief(why, messageWidth)))
	}
	if c.SameRevision {
		notes = append(notes, "note: both versions compile to the same revision, so any difference is the model's own")
	}
	slices.Sort(notes)
	for _, note := range slices.Compact(notes) {
		fmt.Fprintln(w, note)
	}
}
