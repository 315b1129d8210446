package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bridle/bridle/internal/app/prompttest"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

// runOptions adds the agents and the judge to the options. The set has the first --model, if any.
func (t *tester) runOptions(set *manifest.Set) (*prompttest.Options, error) {
	options := t.options
	options.Targets = []prompttest.Target{{Model: t.source.options.Model, Compile: t.compiler(set, true)}}
	for _, name := range t.models[min(1, len(t.models)):] {
		other, err := set.WithModel(name)
		if err != nil {
			return nil, err
		}
		options.Targets = append(options.Targets, prompttest.Target{Model: name, Compile: t.compiler(other, false)})
	}
	if t.baseline != nil {
		baseline, err := t.baseline.Reload() // --watch comes here again
		if err != nil {
			return nil, fmt.Errorf("--against: %w", err)
		}
		options.Against = t.compiler(baseline, false)
	}
	if t.judge == "" {
		return &options, nil
	}
	var err error
	options.Judge, err = revision.ParseModel(t.judge)
	if err == nil {
		options.Judge.SetAddress(t.judgeURL)
		return &options, nil
	}
	options.JudgeConfig, err = set.CompileModel(t.judge)
	if err != nil {
		return nil, fmt.Errorf("--judge: %w", err)
	}
	if t.judgeURL != "" {
		return nil, usagef("--judge-url is for a PROVIDER/MODEL; move a ModelConfig with --url %s=URL", t.judge)
	}
	return &options, nil
}

// loadBaseline reads the manifests of --against, with the flags that those of -f get.
func (t *tester) loadBaseline() (*manifest.Set, error) {
	other := t.source
	other.paths = t.against
	return other.load(manifest.Lenient)
}

// compiler compiles the agents of a set. With warn, it shows each warning about them once.
func (t *tester) compiler(set *manifest.Set, warn bool) func(string) (*revision.Revision, error) {
	warned := map[string]bool{}
	return func(agent string) (*revision.Revision, error) {
		rev, warnings, err := set.Compile(cmp.Or(agent, t.source.agent))
		for _, warning := range slices.Concat(set.Findings(), warnings).Sorted() {
			if warn && !warned[warning.String()] {
				warned[warning.String()] = true
				warnf("%s", warning)
			}
		}
		return rev, err
	}
}
