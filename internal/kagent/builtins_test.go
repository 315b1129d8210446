package kagent

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/memory"
	"github.com/bridle/bridle/toolbridge/skills"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// Prompt-test recordings go stale when a tool's description or schema changes, so the inferred ones must stay as recorded.
func TestBuiltinToolsAreDeclaredAsRecorded(t *testing.T) {
	noEmbedder := func(*revision.Model) (model.Embedder, error) { return nil, nil }
	bridge := toolbridge.New(&toolbridge.Options{Sources: func(agent *revision.Agent) []toolbridge.Source {
		return []toolbridge.Source{
			workspace.New(t.TempDir(), &workspace.Options{Always: true, FileSearch: true}).Source(agent),
			skills.New(t.TempDir(), nil).Source(agent),
			memory.New(memory.InStore(snapshot.Memory()), noEmbedder).Source(agent),
			newShareTools(nil, ""),
		}
	}})
	defer bridge.Close()
	agent := &revision.Agent{SkillsDir: "../../toolbridge/skills/testdata", Memory: &revision.Memory{Embedding: &revision.Model{}}}
	specs := map[string]*transcript.ToolSpec{}
	for _, tool := range bridge.Toolbox(agent).Offer(t.Context(), &toolbridge.Turn{}).Tools {
		specs[tool.Spec.Name] = tool.Spec
	}
	declared, err := json.Marshal(specs)
	if err != nil {
		t.Fatal(err)
	}
	recorded, err := os.ReadFile("testdata/builtins.json")
	if err != nil {
		t.Fatal(err)
	}
	var got, want any
	if err := errors.Join(json.Unmarshal(declared, &got), json.Unmarshal(recorded, &want)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
