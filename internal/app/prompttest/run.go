package prompttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// A Mode says what is live in a run.
type Mode string

// The modes. Only Record runs a real tool.
const (
	// Live has a live model, and recorded or prepared tools.
	Live Mode = "live"
	// Replay has a recorded model too.
	Replay Mode = "replay"
	// Record has a live model and live tools, and writes the recordings. Prepared results still come first.
	Record Mode = "record"
	// RecordModel is Live, and writes what the model said into the recordings.
	RecordModel Mode = "record-model"
)

func (m Mode) records() bool { return m == Record || m == RecordModel }

// The values that zero Options stand for, and the most runs of one test.
const (
	DefaultParallel = 4
	DefaultTimeout  = 5 * time.Minute
	MaxRepeat       = 1000
)

// A Target is the agents to test, with one choice of model.
type Target struct {
	// Model labels the target's results. It may be empty if there is one target.
	Model string
	// Compile returns the agent of a name, which is empty if the test gives none.
	Compile func(agent string) (*revision.Revision, error)
}

// Options configures Run.
type Options struct {
	// Mode is Live if it is empty.
	Mode Mode
	// Targets has at least one item, and exactly one for a mode that records.
	Targets []Target
	// Against, if set, compiles the agents of another version, on which each test runs too. Its failures fail nothing.
	// It needs one target, and the mode Live.
	Against func(agent string) (*revision.Revision, error)
	// Env, Models, Limits, Subagents and Relay are those of runtime.Options. Replay does not call Models.
	Env       revision.Env
	Models    func(*revision.Model) (model.Model, error)
	Limits    runtime.Limits
	Subagents revision.Mode
	Relay     bool
	// Tools makes real toolboxes. Only Record calls it.
	Tools func(*revision.Agent) toolbridge.Toolbox
	// Judge names the model that grades rubrics. Without an address, it is reached as the first target's agent
	// of its provider reaches its own model. Nil means the first target's model, so that all targets have one judge.
	Judge *revision.Model
	// JudgeConfig, if set, is in place of Judge: a revision whose model grades, with its own address and key.
	JudgeConfig *revision.Revision
	// Repeat is how often each test runs, and Threshold the share of those runs that must pass. Zero means 1.
	Repeat    int
	Threshold float64
	// Parallel is how many runs go on at once. Zero means DefaultParallel, or 1 for Record, whose tools have state.
	Parallel int
	// Timeout bounds one run. Zero means DefaultTimeout.
	Timeout time.Duration
	// AllowStale lets a replay pass although what the model is told has changed.
	AllowStale bool
	// Progress, if set, is called after each run, one call at a time.
	Progress func(Progress)
}

// Progress says how far Run has come.
type Progress struct {
	Done, Failed, Total int // runs
	// Results is those that have become final, in the order of the report.
	Results []*Result
}

// Run runs a suite. The error is for what keeps it from running; failed tests are in the report.
// Mistakes in test files are a yamlfile.Findings. Once ctx ends, the recordings of finished tests are still written.
func Run(ctx context.Context, suite *Suite, options *Options) (*Report, error) {
	opts, began := *options, time.Now()
	opts.Mode, opts.Timeout = cmp.Or(opts.Mode, Live), cmp.Or(opts.Timeout, DefaultTimeout)
	opts.Repeat, opts.Threshold = cmp.Or(opts.Repeat, 1), cmp.Or(opts.Threshold, 1)
	if opts.Mode == Record {
		opts.Parallel = cmp.Or(opts.Parallel, 1)
	}
	r := &runner{opts: &opts, report: &Report{Mode: opts.Mode, Repeat: opts.Repeat, Threshold: opts.Threshold}, fresh: map[*test]*recordedTest{}}
	if err := r.prepare(ctx, suite); err != nil {
		return nil, err
	}
	r.progress.Total = len(r.jobs) * opts.Repeat
	r.advance()
	semaphore, running := make(chan struct{}, cmp.Or(opts.Parallel, DefaultParallel)), sync.WaitGroup{}
	for n := 0; n < r.progress.Total && ctx.Err() == nil; n++ {
		semaphore <- struct{}{}
		running.Go(func() {
			r.attempt(ctx, r.jobs[n/opts.Repeat])
			<-semaphore
		})
	}
	running.Wait()
	var err error
	r.report.Written, err = saveAll(suite.tests, r.fresh)
	err = errors.Join(context.Cause(ctx), err)
	if err != nil {
		return nil, err
	}
	r.report.finish(opts.Targets, time.Since(began))
	return r.report, nil
}

type runner struct {
	opts *Options
	jobs []*job

	mu       sync.Mutex
	report   *Report
	progress Progress
	settled  int // how many of the jobs are in the report
	fresh    map[*test]*recordedTest
}

// A job is one test on one target.
type job struct {
	plan   *plan
	judge  judge
	result *Result
	// baseline means that it runs on the version of Options.Against.
	baseline bool
}

// prepare finds every mistake before the first model is asked.
func (r *runner) prepare(ctx context.Context, suite *Suite) error {
	byAgent, mistakes := map[string][]*swarm{}, &parser{}
	for _, t := range suite.tests {
		swarms, compiled := byAgent[t.agent]
		for i := 0; !compiled && i < len(r.opts.Targets); i++ {
			rev, err := r.opts.Targets[i].Compile(t.agent)
			if findings, ok := errors.AsType[yamlfile.Findings](err); ok && len(findings) > 0 && findings[0].File != "" {
				return err
			} else if err != nil {
				mistakes.fail(t.agentAt, "%v", err)
				break
			}
			s, err := r.swarm(ctx, rev)
			if err != nil {
				return err
			}
			swarms = append(swarms, s)
		}
		byAgent[t.agent] = swarms
		for i, s := range swarms {
			j := &job{plan: newPlan(t, s), judge: r.opts.judge(swarms)}
			j.result = &Result{Position: t.Position, Name: t.name, Agent: s.rev.ID(), Model: r.opts.Targets[i].Model}
			r.jobs = append(r.jobs, j)
			if i == 0 {
				j.plan.validate(mistakes)
			}
		}
	}
	if len(mistakes.findings) > 0 {
		return mistakes.findings.Sorted()
	}
	if r.opts.Against != nil {
		return r.planAgainst(ctx)
	}
	return nil
}

func (r *runner) swarm(ctx context.Context, rev *revision.Revision) (*swarm, error) {
	s := newSwarm(ctx, rev, r.opts)
	if s.brokenSkills != nil {
		return nil, fmt.Errorf("%s: %w", rev.ID(), s.brokenSkills)
	}
	if i := slices.IndexFunc(s.members, func(a *member) bool { return a.config.Model.BaseURL == manifest.AbsentURL }); i >= 0 && r.opts.Mode != Replay {
		return nil, fmt.Errorf("the manifests have no model for %s: pass --model PROVIDER/MODEL, or use --replay", s.nameOf(s.members[i].path))
	}
	if r.opts.Mode == Record {
		return s, s.list(ctx, r.opts)
	}
	return s, nil
}

func (r *runner) attempt(ctx context.Context, j *job) {
	x := newExecution(j.plan, r.opts, j.judge)
	attempt := x.run(ctx)
	var recorded *recordedTest
	if r.opts.Mode.records() && x.complete {
		recorded = x.record()
	} else if r.opts.Mode.records() {
		attempt.Notes = append(attempt.Notes, "it was not recorded, since it did not run to its end")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fresh[j.plan.test] = recorded
	if ctx.Err() != nil {
		return
	}
	j.result.Runs = append(j.result.Runs, attempt)
	r.progress.Done++
	if !attempt.Passed && !j.baseline {
		r.progress.Failed++
	}
	r.advance()
}

// advance moves the jobs that are done, up to the first that is not, into the report.
func (r *runner) advance() {
	from := len(r.report.Results)
	for _, j := range r.jobs[r.settled:] {
		if len(j.result.Runs) < r.opts.Repeat {
			break
		}
		j.result.finish(r.opts.Threshold)
		r.settled++
		if !j.baseline {
			r.report.Results = append(r.report.Results, j.result)
		}
	}
	if r.opts.Progress != nil {
		progress := r.progress
		progress.Results = r.report.Results[from:]
		r.opts.Progress(progress)
	}
}
