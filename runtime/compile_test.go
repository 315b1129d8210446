package runtime_test

import (
	"fmt"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/workspace"

	"github.com/bridle/bridle/runtime/revision"
)

func TestPrepareChecksEveryModel(t *testing.T) {
	bad := &revision.Model{Type: revision.OpenAI, Model: "m", BaseURL: "http://127.0.0.1:1", APIFormat: "soap"}
	for where, spoil := range map[string]func(root, child *revision.Agent){
		"subagent kid: ": func(_, child *revision.Agent) { child.Model = bad },
		"summarizer_model: ": func(root, _ *revision.Agent) {
			root.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{Interval: 5, SummarizerModel: bad}}
		},
	} {
		w := newWorld(t, nil)
		w.opts.Models = func(config *revision.Model) (model.Model, error) { return providers.New(config, nil) }
		child := w.addChild("kid")
		equal(t, w.runtime().Prepare(t.Context(), w.revision()), nil)
		spoil(w.config, child)
		contains(t, fmt.Sprint(w.runtime().Prepare(t.Context(), w.revision())), where, `api_format "soap"`)
	}
}

func TestSourcesMustProvideWhatAnAgentAsksFor(t *testing.T) {
	w := newWorld(t, nil)
	files := workspace.New(t.TempDir(), nil)
	bridge := toolbridge.New(&toolbridge.Options{Sources: func(agent *revision.Agent) []toolbridge.Source {
		return []toolbridge.Source{files.Source(agent)}
	}})
	defer bridge.Close()
	w.opts.Tools = bridge.Toolbox
	equal(t, len(bridge.Toolbox(w.config).Offer(t.Context(), &toolbridge.Turn{}).Warnings), 0) // the source is nil
	w.config.BuiltinTools.Workspace = true
	equal(t, w.runtime().Prepare(t.Context(), w.revision()), nil)
	w.config.Memory = &revision.Memory{Embedding: w.config.Model}
	contains(t, fmt.Sprint(w.runtime().Prepare(t.Context(), w.revision())), "asks for memory")
}

func TestWhatARuntimeCannotProvideIsRefused(t *testing.T) {
	for want, ask := range map[string]func(*world){
		"providers.New":                func(w *world) { w.opts.Models = nil },
		"asks for skills":              func(w *world) { w.config.SkillsDir = "/skills" },
		"asks for memory":              func(w *world) { w.config.Memory = &revision.Memory{Embedding: w.config.Model} },
		"for share tools":              func(w *world) { w.config.ShareTools = true },
		"kid: it asks for a workspace": func(w *world) { w.addChild("kid").BuiltinTools.Workspace = true },
	} {
		w := newWorld(t, nil)
		ask(w)
		contains(t, fmt.Sprint(w.runtime().Prepare(t.Context(), w.revision())), want)
	}
}
