package skills_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/skills"
)

const podsSkill = "---\nname: pods\ndescription: Find broken pods.\n---\nRun the script.\n"

func withSkill(source revision.Source) *revision.Agent {
	return &revision.Agent{Plugins: &revision.Plugins{Skills: []revision.Skill{{Name: "pods", Source: source}}}}
}

func session(t *testing.T, agent *revision.Agent) *tt.Session {
	return &tt.Session{T: t, Source: skills.New(t.TempDir(), nil).Source(agent)}
}

func Example() {
	source := skills.New("cache", nil).Source(&revision.Agent{SkillsDir: "testdata"})
	ctx, turn := context.Background(), &toolbridge.Turn{}
	list := source.Offer(ctx, turn).Tools[0]
	fmt.Println(list.Spec.Name)
	fmt.Println(list.Run(ctx, &toolbridge.Call{Turn: turn, Arguments: []byte("{}")}).Result.Parts[0].Text)
	// Output:
	// list_skills
	// - triage: Find out why a pod is not ready.
}

func TestSkillTools(t *testing.T) {
	parent := tt.Write(t, t.TempDir(), map[string]string{
		"pods/SKILL.md": podsSkill, "pods/references/api.md": "GET /pods", "pods/.git/config": "", "pods/logo.png": "\x00", "beside": "not the skill's",
	})
	rig.Must(t, os.Symlink("../beside", filepath.Join(parent, "pods", "out")))
	s := session(t, withSkill(revision.Source{Directory: parent, Path: "pods"}))
	s.Gives("list_skills", tt.Args{}, "- pods: Find broken pods.")
	s.Gives("load_skill", tt.Args{"name": "pods"},
		"Run the script.\n\nThe skill's files, for load_skill_resource. In the workspace they are below skills/pods/.\nlogo.png\nout\nreferences/api.md")
	s.Fails("load_skill", tt.Args{"name": "pod"}, `did you mean "pods"`)
	s.Gives("load_skill_resource", tt.Args{"skill_name": "pods", "resource_path": "references/api.md"}, "GET /pods")
	for path, want := range map[string]string{"../beside": "escapes", "out": "escapes", "logo.png": "not a text file", "missing": "no such file"} {
		s.Fails("load_skill_resource", tt.Args{"skill_name": "pods", "resource_path": path}, want)
	}

	if before := s.Tool("load_skill"); s.Tool("load_skill") != before || len(s.Offer().Notes) > 0 {
		t.Error("an offer made a new tool or a note though nothing changed")
	}
	tt.Write(t, parent, map[string]string{"pods/SKILL.md": "---\ndescription: Say \"hi\".\n---\n"})
	if schema := string(s.Tool("load_skill").Spec.Schema); !strings.Contains(schema, `\n- pods: Say \"hi\"."`) {
		t.Errorf("after an edit the schema is %s", schema)
	}
}

func TestFrontMatter(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"byte order mark":      {"\uFEFF" + podsSkill, "Find broken pods."},
		"CRLF":                 {strings.ReplaceAll(podsSkill, "\n", "\r\n"), "Find broken pods."},
		"unquoted colon":       {"---\ndescription: Use for: pods\nlicense: MIT\n---\n", "Use for: pods"},
		"colon in a next line": {"---\ndescription:\n  One.\n  Two: three\nname: x\n---\n", "One. Two: three"},
		"folded":               {"---\n# comment\ndescription: >\n  One\n  two\n---", "One two"},
		"unknown keys":         {"---\ndescription: One\nversion: 1\nallowed-tools: Read Bash\n---\nA\n---\nB", "One"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tt.Write(t, t.TempDir(), map[string]string{"SKILL.md": c.text})
			session(t, withSkill(revision.Source{Directory: dir})).Gives("list_skills", tt.Args{}, "- pods: "+c.want)
		})
	}
}

func TestBadSkillsAreNamed(t *testing.T) {
	library := skills.New(t.TempDir(), nil)
	for text, want := range map[string]string{
		"# Pods":                      "must start with front matter",
		"---\ndescription: One\n":     "must start with front matter",
		"---\nname: pods\n---\n":      "has no description",
		"---\nname: a\n\tb: [\n---\n": "yaml: line",
		"---\n" + strings.Repeat("# x\n", 5000) + "---\n": "at most 16 KiB",
	} {
		dir := tt.Write(t, t.TempDir(), map[string]string{"SKILL.md": text})
		rig.ErrorContains(t, library.Prefetch(t.Context(), withSkill(revision.Source{Directory: dir})), want)
	}
	dir := tt.Write(t, t.TempDir(), map[string]string{"inner/SKILL.md": podsSkill})
	good := revision.Source{Directory: dir, Path: "inner"}
	for want, agent := range map[string]*revision.Agent{
		`a folder that has one, such as "inner"`:                   withSkill(revision.Source{Directory: dir}),
		`the path ".." in the package`:                             withSkill(revision.Source{Directory: dir, Path: ".."}),
		`subagent child: skill "pods": a source needs exactly one`: {SubAgents: []*revision.Agent{{Name: "child", Plugins: withSkill(revision.Source{}).Plugins}}},
		"another skill has this name":                              {SkillsDir: dir, Plugins: &revision.Plugins{Skills: []revision.Skill{{Name: "inner", Source: good}}}},
		"usable as a folder's":                                     {Plugins: &revision.Plugins{Skills: []revision.Skill{{Name: "../x", Source: good}}}},
	} {
		rig.ErrorContains(t, library.Prefetch(t.Context(), agent), want)
	}
}

func TestOneBadSkillLeavesTheOthers(t *testing.T) {
	dir := tt.Write(t, t.TempDir(), map[string]string{"pods/SKILL.md": podsSkill, "bad/SKILL.md": "", "README.md": ""})
	rig.Must(t, os.Symlink(tt.Write(t, t.TempDir(), map[string]string{"SKILL.md": podsSkill}), filepath.Join(dir, "linked")))
	s := session(t, &revision.Agent{SkillsDir: dir})
	s.Gives("list_skills", tt.Args{}, "- linked: Find broken pods.\n- pods: Find broken pods.")
	if offer := s.Offer(); len(offer.Notes) != 1 || len(offer.Warnings) != 1 || !strings.HasPrefix(offer.Warnings[0], `skill "bad"`) {
		t.Errorf("got notes %q and warnings %q", offer.Notes, offer.Warnings)
	}
}
