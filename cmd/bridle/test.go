package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/prompttest"
	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

// A tester is the flags of "bridle test".
type tester struct {
	settings *settings
	source   source
	options  prompttest.Options

	paths, models, against      []string
	judge, judgeURL             string
	only                        *regexp.Regexp
	replay, record, recordModel bool
	watch, asJSON, verbose      bool
	junit                       string

	baseline *manifest.Set // of --against
}

func newTest(s *settings) *cobra.Command {
	t := &tester{settings: s}
	command := &cobra.Command{
		Use:   "test [FILE|FOLDER]... -f PATH",
		Short: "Test agents' prompts, with recorded or prepared tools",
		Long: `Run test files against manifests. With no FILE, run every *.test.yaml in the manifests' folders.

  agent: on-call
  user: Why is checkout down?
  tools:
    - {name: list_pods, result: checkout-7d9f CrashLoopBackOff}
  expect:
    calls: [list_pods]
    never: [create_ticket]
    contains: checkout

By default the model is live and the tools are recorded or prepared. Only --record ever runs a real tool.
The exit code is 1 if a test fails.`,
		Example: `  bridle test -f agents/ --record           # once, with the real tools
  bridle test -f agents/ --watch            # while you edit a prompt
  bridle test -f agents/ --replay           # in CI, with no key
  bridle test -f agents/ --against ../main/agents/ --repeat 5
  bridle test -f agents/ -m ollama/qwen3:8b -m openai/` + modelnames.OpenAI + ` --repeat 10 --threshold 0.8`,
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := untilSignal(command.Context())
			defer stop()
			err := t.main(ctx, args)
			if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
				return exitCanceled
			}
			return err
		},
	}
	t.source.addManifestFlags(command, "the `name` of the agent, for tests that name none")
	flags := command.Flags()
	models := flags.Lookup("model")
	models.Value, models.Usage = (*modelList)(&t.models), models.Usage+"; repeat it to compare models"
	flags.BoolVar(&t.replay, "replay", false, "replay the model too, which needs no key")
	flags.BoolVar(&t.record, "record", false, "run the real model and the real tools, and write the recordings")
	flags.BoolVar(&t.recordModel, "record-model", false, "run the real model on recorded or prepared tools, and write the recordings")
	flags.BoolVar(&t.options.AllowStale, "allow-stale", false, "let --replay pass although prompts, tools or inputs have changed")
	flags.Func("run", "run only the tests whose name matches this `regex`", into(&t.only, regexp.Compile))
	flags.Func("repeat", "run each test `N` times", into(&t.options.Repeat, count))
	flags.Func("threshold", "the `share` of a test's runs that must pass, such as 0.8 or 80%; by default all", into(&t.options.Threshold, share))
	flags.Func("parallel", "`N` runs at once; by default 4, or 1 with --record", into(&t.options.Parallel, count))
	flags.Func("timeout", "the `time` that one run may take, by default 5m", into(&t.options.Timeout, duration))
	flags.StringArrayVar(&t.against, "against", nil, "run each test on the manifests at this `path` too, and compare; repeat it as -f")
	flags.StringVar(&t.judge, "judge", "", "the `PROVIDER/MODEL` or ModelConfig that grades rubrics; by default the agent's, or the first --model")
	flags.StringVar(&t.judgeURL, "judge-url", "", "the judge's `URL`; by default that of the agent's model, if it has the same provider")
	flags.BoolVarP(&t.watch, "watch", "w", false, "run again whenever a manifest or a test is saved")
	flags.StringVar(&t.junit, "junit", "", "also write the results to this `file`, as JUnit XML")
	flags.BoolVarP(&t.verbose, "verbose", "v", false, "show the path and the answer of passed tests too")
	addOutputFlag(command, &t.asJSON)
	s.addFlags(flags, "unattended")
	return command
}

// modelList makes --model repeatable.
type modelList []string

func (l *modelList) String() string { return strings.Join(*l, ",") }
func (l *modelList) Type() string   { return "string" }

func (l *modelList) Set(text string) error {
	if slices.Contains(*l, text) {
		return errors.New("it is given twice")
	}
	*l = append(*l, text)
	return nil
}

func share(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	if percent {
		value /= 100
	}
	if err != nil || !(value > 0 && value <= 1) {
		return 0, errors.New("want a share above 0 and up to 1, such as 0.8 or 80%")
	}
	return value, nil
}

func (t *tester) checkFlags() error {
	records := t.record || t.recordModel
	switch {
	case len(t.source.paths) == 0:
		return errNoManifests
	case t.replay && records, t.record && t.recordModel:
		return usagef("give only one of --replay, --record and --record-model")
	case t.replay && len(t.models) > 0:
		return usagef("--replay asks no model, so --model has no effect")
	case t.judgeURL != "" && t.judge == "":
		return usagef("--judge-url needs --judge")
	case !t.replay && t.options.AllowStale:
		return usagef("--allow-stale needs --replay")
	case records && (len(t.models) > 1 || t.options.Repeat > 1 || t.watch):
		return usagef("a recording holds one run of one model: leave out --repeat, --watch and the further --model")
	case t.options.Repeat > prompttest.MaxRepeat:
		return usagef("the limit of --repeat is %d", prompttest.MaxRepeat)
	case t.against != nil && (t.replay || records):
		return usagef("--against compares two live runs: leave out --replay, --record and --record-model")
	case t.against != nil && len(t.models) > 1:
		return usagef("compare either versions, with --against, or models, with several --model")
	case t.source.readsStdin() && slices.Contains(t.against, "-"):
		return usagef("only one of -f and --against can read standard input")
	case t.source.readsStdin() && t.watch:
		return usagef("--watch reads the manifests again, so they cannot come from standard input")
	}
	return nil
}

func (t *tester) main(ctx context.Context, paths []string) (err error) {
	if err := t.checkFlags(); err != nil {
		return err
	}
	t.paths = paths
	if t.models != nil {
		t.source.options.Model = t.models[0]
	}
	if len(paths) == 0 {
		t.paths = t.manifestFolders()
	}
	o := &t.options
	o.Env, o.Limits = t.source.options.Env, t.settings.host.Limits
	o.Subagents, o.Relay = t.settings.host.Subagents, t.settings.host.Relay
	t.settings.host.Providers.Env = o.Env
	o.Models = func(config *revision.Model) (model.Model, error) {
		return providers.New(config, &t.settings.host.Providers)
	}
	if t.against != nil {
		t.baseline, err = t.loadBaseline()
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
	}
	switch {
	case t.replay:
		o.Mode = prompttest.Replay
	case t.recordModel:
		o.Mode = prompttest.RecordModel
	case t.record:
		// Workspaces and memories go where nobody keeps sessions.
		t.settings.host.Location, err = os.MkdirTemp("", "bridle-test-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(t.settings.host.Location)
		t.settings.host.DataDir = ""
		h, err := t.settings.newHost(ctx, nil)
		if err != nil {
			return err
		}
		defer h.Close()
		t.settings.host.Providers.Logger = h.Logger()
		o.Mode, o.Tools = prompttest.Record, h.Toolbox
	}
	if t.watch {
		return t.keepWatching(ctx)
	}
	_, err = t.run(ctx)
	return err
}

// manifestFolders returns the folders that -f names, those of its files if they hold tests, or else the working directory.
func (t *tester) manifestFolders() (folders []string) {
	for _, path := range t.source.paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			folders = append(folders, path)
		}
	}
	if folders != nil {
		return folders
	}
	for _, path := range t.source.paths {
		folders = append(folders, filepath.Dir(path))
	}
	if files, _ := prompttest.Find(folders); files != nil { // the run reports what is wrong with a path
		return folders
	}
	return []string{"."}
}

// run runs the tests once. It returns the manifests if it could read them.
func (t *tester) run(ctx context.Context) (set *manifest.Set, err error) {
	mode := manifest.Lenient
	if t.record {
		mode = manifest.Run
	}
	set, err = t.source.load(mode)
	if err != nil {
		return nil, err
	}
	options, err := t.runOptions(set)
	if err != nil {
		return set, err
	}
	suite, err := prompttest.Load(t.paths)
	if err != nil {
		return set, err
	}
	if t.only != nil {
		if err := suite.Select(t.only.MatchString); err != nil {
			return set, fmt.Errorf("--run %s: %w", t.only, err)
		}
	}
	status := &statusLine{on: console.IsTerminal(os.Stderr) && os.Getenv("TERM") != "dumb", began: time.Now()}
	options.Progress = func(progress prompttest.Progress) {
		status.clear()
		for _, result := range progress.Results {
			if !t.asJSON {
				result.Print(os.Stdout, t.verbose)
			}
		}
		status.show(progress)
	}
	report, err := prompttest.Run(ctx, suite, options)
	status.clear()
	if err != nil {
		return set, err
	}
	return set, t.finish(report)
}

func (t *tester) finish(report *prompttest.Report) (err error) {
	if t.asJSON {
		err = console.JSON(os.Stdout, report)
	} else {
		report.PrintSummary(os.Stdout)
	}
	if t.junit != "" {
		data, encodeErr := report.JUnit()
		err = errors.Join(err, encodeErr, os.MkdirAll(filepath.Dir(t.junit), 0o755), os.WriteFile(t.junit, data, 0o644))
	}
	if err == nil && !report.Passed {
		return exitFailed
	}
	return err
}
