package prompttest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// list asks the real servers for the tools of every agent, so that a recording also serves a model that takes another path.
func (s *swarm) list(ctx context.Context, opts *Options) error {
	resolved, err := s.rev.Resolve(s.rev.Env(opts.Env))
	if err != nil {
		return err
	}
	resolved.Config.FillModes(opts.Subagents)
	for _, a := range membersOf(resolved.Config, s.rev.Name, opts.Subagents) {
		offer := opts.Tools(a.config).Offer(ctx, &toolbridge.Turn{Agent: a.path, App: s.rev.ID()})
		for _, warning := range offer.Warnings {
			if strings.Contains(warning, " is unavailable: ") {
				return fmt.Errorf("%s\n--record needs the real tools; --record-model uses the recorded and prepared ones", s.scrub.text(warning))
			}
		}
		var specs []*transcript.ToolSpec
		unasked := map[string]bool{}
		for _, tool := range offer.Tools {
			specs, unasked[tool.Spec.Name] = append(specs, tool.Spec), !tool.NeedsApproval
		}
		agent := (&capture{scrub: s.scrub}).agent(a, specs, func(name string) bool { return unasked[name] })
		agent.Instructions = s.scrub.text(offer.Instructions)
		s.listed = append(s.listed, agent)
	}
	return nil
}

// record returns what the run's models and tools said.
func (x *execution) record() *recordedTest {
	c := &capture{scrub: x.scrub, real: func(result *transcript.Result) bool { return x.real[result.CallID] }}
	recorded := c.test(x.played)
	for i, each := range recorded.Turns {
		each.Verdicts = x.verdicts[i]
	}
	for _, a := range x.members {
		offers := map[string]*offered{}
		for _, tool := range x.offers[a.path] {
			offers[tool.spec.Name] = tool
		}
		agent := c.agent(a, x.specs(a), func(name string) bool { return !offers[name].gated })
		agent.Instructions, agent.Unlisted = x.serverInstructions(a.path), x.unlistedSources(a)
		for i, tool := range agent.Tools {
			if offer := offers[tool.Name]; offer != nil {
				agent.Tools[i].From = offer.from
			}
		}
		recorded.agents = append(recorded.agents, agent)
	}
	for _, s := range x.stored {
		if !s.used {
			recorded.Spare = append(recorded.Spare, s.recordedCall)
		}
	}
	return recorded
}

// save writes the new recordings of a file's tests beside the old ones of its others. Those of removed tests go.
func (f *file) save(fresh map[*test]*recordedTest) (path string, _ error) {
	if !slices.ContainsFunc(f.tests, func(t *test) bool { return fresh[t] != nil }) {
		return "", nil
	}
	tests := map[text]*recordedTest{}
	for _, t := range f.tests {
		if fresh[t] != nil {
			tests[text(t.name)] = fresh[t]
		} else if old := t.recorded(); old != nil {
			tests[text(t.name)] = old
		}
	}
	path = RecordingPath(f.path)
	data, err := encodeRecording(tests)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return path, replaceFile(path, data)
}

func saveAll(tests []*test, fresh map[*test]*recordedTest) (written []string, errs error) {
	for i, t := range tests {
		if i > 0 && tests[i-1].file == t.file {
			continue
		}
		if path, err := t.file.save(fresh); err != nil {
			errs = errors.Join(errs, err)
		} else if path != "" {
			written = append(written, path)
		}
	}
	return written, errs
}
