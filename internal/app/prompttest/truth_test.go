package prompttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/skills"
)

func TestAMisspelledApprovalGatesAsInTheRuntime(t *testing.T) {
	for name, messages := range map[string][]string{
		"delete_pods": {"echo {} ;; delete_pod {}", "yes"},
		"destroy":     {"echo {} ;; delete_pod {}", "yes", "yes"},
	} {
		r := newFixture(t)
		r.config.HTTPTools[0].Approval.Tools = []string{name}
		r.export(messages...)
		for _, mode := range []Mode{Replay, Live, RecordModel, Replay, Record, Replay} {
			r.want(mode, true)
		}
	}

	// Without a recording, nothing says that the server lacks the tool.
	r := newFixture(t)
	r.write("{user: 'echo {}', tools: [{name: echo, result: x}], expect: {calls: echo}}")
	for _, mode := range []Mode{Live, RecordModel, Replay} {
		r.want(mode, true)
	}
}

func TestASubagentThatFailedPassesNoTest(t *testing.T) {
	r := newFixture(t)
	const broken = `user: 'helper {"request":"break"}'`
	r.write(`{` + broken + `, expect: {calls: helper, never: delete_pod}}`)
	r.want(Live, false, "helper failed", "the model is down", "status: error")
	r.want(Record, false, "not recorded")

	r.write(`{` + broken + `, expect: {calls: {name: helper, status: error}}}`)
	r.want(Record, true)
	r.write(`{` + broken + `, expect: {calls: helper}}`)
	r.want(Replay, true, "note: helper failed")
}

// withSkill gives the root a skill in a folder, and returns a way to write its SKILL.md.
func (r *fixture) withSkill() (write func(description, body string)) {
	dir, library := r.t.TempDir(), skills.New(r.t.TempDir(), nil)
	r.bridge = toolbridge.New(&toolbridge.Options{Sources: func(a *revision.Agent) []toolbridge.Source { return []toolbridge.Source{library.Source(a)} }})
	r.t.Cleanup(r.bridge.Close)
	r.config.Plugins = &revision.Plugins{Skills: []revision.Skill{{Name: "refunds", Source: revision.Source{Directory: dir}}}}
	write = func(description, body string) {
		rig.Must(r.t, os.WriteFile(filepath.Join(dir, "SKILL.md"), fmt.Appendf(nil, "---\ndescription: %s\n---\n%s\n", description, body), 0o600))
	}
	write("When to refund", "30 days")
	return write
}

const loadSkill = `load_skill {"name":"refunds"}`

func TestALocalSkillIsTestedAsItIsNow(t *testing.T) {
	r := newFixture(t)
	write := r.withSkill()
	r.write(`{user: '` + loadSkill + `', expect: {contains: days}}`)
	r.want(Record, true)
	r.want(Replay, true)

	write("When to refund", "14 days")
	r.want(Replay, false, "STALE", "the result of load_skill has changed")
	r.want(Live, true, "got 14 days")
	r.want(RecordModel, true)
	r.want(Replay, true)

	write("How to refund", "14 days")
	r.want(Replay, false, "STALE", "load_skill describes other skills")
	r.want(RecordModel, true)
	r.want(Replay, true)

	r.config.Plugins.Skills = append(r.config.Plugins.Skills, revision.Skill{Name: "far", Source: revision.Source{OCI: "skills.invalid/far:1"}})
	write("How to refund", "7 days")
	r.want(Live, true, "got 7 days")

	write("", "7 days")
	_, err := r.try(Replay)
	rig.Contains(t, fmt.Sprint(err), "refunds", "no description")
}

func TestExportSaysThatASkillWasEdited(t *testing.T) {
	r := newFixture(t)
	write := r.withSkill()
	r.edit = func(*revision.Agent) { write("When to refund", "14 days") }
	remarks := strings.Join(r.export(loadSkill, "edit", loadSkill).Remarks, "\n")
	rig.Contains(t, remarks, "a skill of desk has changed since turn 1 read it", "STALE")
	if strings.Contains(remarks, "turn 2") {
		t.Error(remarks)
	}
	r.want(Replay, false, "STALE")
}

func TestToolsThatNoRecordingHas(t *testing.T) {
	for source, edit := range map[string]func(*revision.Agent){
		"all tools of MCP server tools": func(a *revision.Agent) { a.HTTPTools[0].Tools = nil },
		"memory":                        func(a *revision.Agent) { a.Memory = &revision.Memory{Embedding: a.Model} },
		"the skills or plugins": func(a *revision.Agent) {
			a.Plugins = &revision.Plugins{Skills: []revision.Skill{{Name: "far", Source: revision.Source{OCI: "skills.invalid/far:1"}}}}
		},
	} {
		r := newFixture(t)
		r.write(`{user: '` + askHelper + `', expect: {contains: count}}`)
		if out := printed(r.want(Record, true)) + printed(r.want(Replay, true)); strings.Contains(out, "untested") {
			t.Error(out)
		}
		edit(r.config.SubAgents[0])
		r.want(Replay, false, "STALE", "helper has gained "+source)
		for _, mode := range []Mode{Live, RecordModel, Replay, RecordModel} {
			r.want(mode, true, "helper is untested with "+source, "--record")
		}
	}
}

func TestReplayNamesOtherSettingsAndAnAbsentModel(t *testing.T) {
	r := newFixture(t)
	r.write("{user: say hi, expect: {contains: hi}}")
	r.want(RecordModel, true)
	r.config.Model.Deployment, r.config.Model.Temperature = "newer", new(1.5)
	r.want(Replay, true, `openai/scripted is untested with {"deployment":"newer","temperature":1.5}: the replies come from it with its defaults`)
	r.config.Model = &revision.Model{Type: revision.OpenAI, Model: "absent", BaseURL: manifest.AbsentURL}
	r.want(Replay, true, "a model that the manifests lack is untested")
}

func TestAgainstSaysWhyTheOtherVersionFails(t *testing.T) {
	r := newFixture(t)
	r.write("tests: [{name: a, user: say hi, expect: {contains: hi}}, {name: b, user: say ho, expect: {contains: ho}}]")
	r.options.Against = r.compile
	r.want(Live, true, "both versions compile to the same revision")

	r.options.Against = func(string) (*revision.Revision, error) {
		old := *r.config
		old.Instruction = "old"
		return revision.New("", "desk", &old, nil)
	}
	r.script = func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if request.System == "old" {
			return nil, errors.New("wrong key")
		}
		return obey(ctx, request)
	}
	out := printed(r.want(Live, true, "a, b failed on --against: ", "wrong key"))
	if strings.Contains(out, "same revision") {
		t.Error(out)
	}
}
