package prompttest

import (
	"slices"
	"time"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/transcript"
)

// A Report is what came of a suite. Its JSON is the output of "bridle test -o json".
type Report struct {
	Passed    bool      `json:"passed"`
	Mode      Mode      `json:"mode"`
	Repeat    int       `json:"repeat"`
	Threshold float64   `json:"threshold"`
	Seconds   float64   `json:"seconds"`
	Models    []Summary `json:"models"`
	// Results has an item for each test and model.
	Results []*Result `json:"tests"`
	// Against is set if the tests ran on another version too.
	Against *Comparison `json:"against,omitzero"`
	// Written is the recordings that were written.
	Written []string `json:"written,omitzero"`
}

// A Summary is the results of one model.
type Summary struct {
	Model       string `json:"model,omitzero"`
	Tests       int    `json:"tests"`
	TestsPassed int    `json:"tests_passed"`
	Statistics
}

// Statistics describes some runs. Times and tokens leave out the judge.
type Statistics struct {
	RunsPassed     int     `json:"runs_passed"`
	PassRate       float64 `json:"pass_rate"`
	MeanTokens     int     `json:"mean_tokens"`
	MeanCacheRead  int     `json:"mean_cached_input"`
	MeanCacheWrite int     `json:"mean_cache_write"`
	MedianSeconds  float64 `json:"median_seconds"`
	MaxSeconds     float64 `json:"max_seconds"`
}

// A Result is the runs of one test with one model.
type Result struct {
	yamlfile.Position
	Name   string `json:"name"`
	Agent  string `json:"agent"`
	Model  string `json:"model,omitzero"`
	Passed bool   `json:"passed"`
	Statistics
	Runs []*Attempt `json:"runs"`
}

// An Attempt is one run of a test.
type Attempt struct {
	Passed   bool      `json:"passed"`
	Failures []Failure `json:"failures,omitzero"`
	// Stale says how what the model is told differs from what the recorded one was told.
	Stale []string `json:"stale,omitzero"`
	// Untested names each model of the manifests that a replay says nothing about.
	Untested []string         `json:"untested,omitzero"`
	Notes    []string         `json:"notes,omitzero"`
	Turns    []PlayedTurn     `json:"turns"`
	Usage    transcript.Usage `json:"usage"`
	Seconds  float64          `json:"seconds"`
}

// A Failure is an expectation that was missed, or what stopped a run.
type Failure struct {
	yamlfile.Position
	Turn    int      `json:"turn"` // from 1
	Message string   `json:"message"`
	Advice  []string `json:"advice,omitzero"`
	// Expected is the calls that the expectation names.
	Expected []string `json:"expected,omitzero"`
}

// A PlayedTurn is what an agent did and said.
type PlayedTurn struct {
	State  transcript.State `json:"state"`
	Answer string           `json:"answer"`
	Path   []PlayedCall     `json:"path"`
}

// A PlayedCall is a step of the path.
type PlayedCall struct {
	// Name has the path of the calling subagent before it.
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Status    string `json:"status"`
}

func (a *Attempt) add(o *outcome) {
	played := PlayedTurn{State: o.State(), Answer: o.Answer(), Path: []PlayedCall{}}
	for _, c := range o.calls {
		played.Path = append(played.Path, PlayedCall{c.label(), c.Arguments, c.status()})
	}
	a.Turns, a.Usage = append(a.Turns, played), a.Usage.Plus(o.Usage())
}

func statisticsOf(runs []*Attempt) (s Statistics) {
	var seconds []float64
	var usage transcript.Usage
	for _, run := range runs {
		if run.Passed {
			s.RunsPassed++
		}
		usage, seconds = usage.Plus(run.Usage), append(seconds, run.Seconds)
	}
	slices.Sort(seconds)
	n := len(runs)
	s.PassRate, s.MeanTokens = float64(s.RunsPassed)/float64(n), usage.Total()/n
	s.MeanCacheRead, s.MeanCacheWrite = usage.CachedInput/n, usage.CacheWrite/n
	s.MedianSeconds, s.MaxSeconds = (seconds[(n-1)/2]+seconds[n/2])/2, seconds[n-1]
	return s
}

func (r *Result) finish(threshold float64) {
	const rounding = 1e-9
	r.Statistics = statisticsOf(r.Runs)
	r.Passed = r.RunsPassed > 0 && r.PassRate >= threshold-rounding
}

func (r *Report) finish(targets []Target, elapsed time.Duration) {
	r.Seconds, r.Passed = elapsed.Seconds(), !slices.ContainsFunc(r.Results, func(result *Result) bool { return !result.Passed })
	for i, target := range targets {
		summary := Summary{Model: target.Model}
		var runs []*Attempt
		for row := range slices.Chunk(r.Results, len(targets)) {
			summary.Tests++
			if row[i].Passed {
				summary.TestsPassed++
			}
			runs = append(runs, row[i].Runs...)
		}
		summary.Statistics = statisticsOf(runs)
		r.Models = append(r.Models, summary)
	}
	if r.Against != nil {
		r.Against.finish(r.Results)
	}
}
