package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// A table is a group of scenarios that are reported together.
type table struct {
	name        string // for -rows
	title, head string
	scenarios   []scenario
}

// tables lists all that the driver can measure.
func tables() []table { return []table{race(), paced(), bills(), commandRace(), wide()} }

// A scenario is one row, or a group of variants. Lower figures are better.
type scenario struct {
	name   string // for -rows
	title  string
	rounds int

	unit    string  // "ms" rows also get a floor
	target  float64 // the least ratio of the peer's figure to Bridle's
	measure measure

	variants []variant // in place of the last three: rows that set Bridle against itself

	// report, if set, measures the scenario in its own way and returns its row.
	report func(context.Context, field, scenario) (string, error)
}

// A measure runs one round.
type measure func(context.Context, *contender) (sample, error)

// A variant is a row that is set against the first of its group. A limit of zero is none.
type variant struct {
	title   string
	measure measure

	maxMilliseconds, maxRatio, maxTrips float64
}

// A sample holds the figures of one or more rounds.
type sample struct {
	values        series
	cpu           series // the contender's own, in ms
	firstWords    series // when the answer began, in ms
	trips         series // sequential round trips to S3
	turns, failed int    // only where a failed turn does not end the scenario
	firstFailure  error
}

func (s *sample) add(round sample) {
	s.values = append(s.values, round.values...)
	s.cpu = append(s.cpu, round.cpu...)
	s.firstWords = append(s.firstWords, round.firstWords...)
	s.trips = append(s.trips, round.trips...)
	s.turns += round.turns
	s.failed += round.failed
	s.firstFailure = cmp.Or(s.firstFailure, round.firstFailure)
}

type series []float64

// quantile interpolates between the two nearest values.
func (s series) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	position := q * float64(len(sorted)-1)
	low := int(position)
	high := min(low+1, len(sorted)-1)
	return sorted[low] + (sorted[high]-sorted[low])*(position-float64(low))
}

func (s series) median() float64 { return s.quantile(0.5) }

// A field is the contenders of a run. All but Bridle may be nil.
type field struct{ bridle, peer, cagent, floor *contender }

// A row is a measured scenario. A contender that sat it out has no values.
type row struct {
	scenario
	bridle, peer, floor sample
}

// A lane is one of the things that a scenario measures, and where its figures go.
type lane struct {
	title     string
	contender *contender
	measure   measure
	total     *sample
}

// interleave gives each lane one round in turn, and rotates who goes first, so that drift falls on all alike.
func (s scenario) interleave(ctx context.Context, lanes []lane) error {
	for round := range s.rounds {
		for i := range lanes {
			l := lanes[(round+i)%len(lanes)]
			got, err := l.measure(ctx, l.contender)
			if err != nil {
				return fmt.Errorf("row %s, %s: %w", s.name, l.title, err)
			}
			l.total.add(got)
		}
	}
	return nil
}

func (f field) measure(ctx context.Context, s scenario) (*row, error) {
	r := &row{scenario: s}
	lanes := []lane{{f.bridle.name, f.bridle, s.measure, &r.bridle}}
	if f.peer != nil {
		lanes = append(lanes, lane{f.peer.name, f.peer, s.measure, &r.peer})
	}
	if f.floor != nil && s.unit == "ms" {
		lanes = append(lanes, lane{f.floor.name, f.floor, s.measure, &r.floor})
	}
	return r, s.interleave(ctx, lanes)
}

// A group is a scenario with a sample for each of its variants.
type group struct {
	scenario
	samples []sample
}

func (f field) compare(ctx context.Context, s scenario) (*group, error) {
	g := &group{s, make([]sample, len(s.variants))}
	var lanes []lane
	for i, v := range s.variants {
		lanes = append(lanes, lane{v.title, f.bridle, v.measure, &g.samples[i]})
	}
	return g, s.interleave(ctx, lanes)
}

func scenarioNames() []string {
	var names []string
	for _, t := range tables() {
		names = append(names, t.name)
		for _, s := range t.scenarios {
			names = append(names, s.name)
		}
	}
	return names
}

// pick returns the tables cut down to a comma-separated list of tables and rows; "" keeps all.
func pick(list string) ([]table, error) {
	if list == "" {
		return tables(), nil
	}
	names, known := strings.Split(list, ","), scenarioNames()
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no row is named %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	var picked []table
	for _, t := range tables() {
		t.scenarios = slices.DeleteFunc(t.scenarios, func(s scenario) bool {
			return !slices.Contains(names, t.name) && !slices.Contains(names, s.name)
		})
		if len(t.scenarios) > 0 {
			picked = append(picked, t)
		}
	}
	return picked, nil
}
