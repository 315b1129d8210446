package runtime_test

import (
	"fmt"
	"testing"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"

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
