package skills

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bridle/bridle/toolbridge"
)

const maxListedFiles = 100

func (s *source) listTool() *toolbridge.Tool {
	return toolbridge.NewTool("list_skills", "List the available skills, each with what it is for.", `{"type":"object","properties":{}}`,
		func(ctx context.Context, _ *toolbridge.Turn, _ struct{}) (toolbridge.Outcome, error) {
			return toolbridge.Text(cmp.Or(s.library.loadForTurn(ctx, s.agent).list(), "No skill is available.")), nil
		})
}

// loadTool holds the list of skills, which a note would add to the history anew on every turn.
// The list describes the argument because some providers cap a tool's own description at 1,024 characters.
func (s *source) loadTool(list string) *toolbridge.Tool {
	type arguments struct {
		Name string `json:"name"`
	}
	quoted, _ := jsontext.AppendQuote(nil, "One of these skills:\n"+list) // Invalid UTF-8 is replaced.
	return toolbridge.NewTool("load_skill",
		"Read a skill's instructions and the names of its files. When a skill fits the request, call this first and follow the instructions.",
		`{"type":"object","properties":{"name":{"type":"string","description":`+string(quoted)+`}},"required":["name"]}`,
		func(ctx context.Context, _ *toolbridge.Turn, a arguments) (toolbridge.Outcome, error) {
			skill, err := s.library.loadForTurn(ctx, s.agent).find(a.Name)
			if err != nil {
				return toolbridge.Outcome{}, err
			}
			files, err := skill.files()
			if len(files) == 0 {
				return toolbridge.Text(skill.instructions), err
			}
			return toolbridge.Text(skill.instructions + "\n\nThe skill's files, for load_skill_resource. In the workspace they are below skills/" +
				skill.name + "/.\n" + strings.Join(files, "\n")), err
		})
}

func (s skill) files() (files []string, err error) {
	err = fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden, entry.IsDir(), name == skillFile:
		case len(files) == maxListedFiles:
			files = append(files, "[There are more.]")
			return fs.SkipAll
		default:
			files = append(files, name)
		}
		return nil
	})
	return files, err
}

func (s *source) resourceTool() *toolbridge.Tool {
	type arguments struct {
		Skill string `json:"skill_name"`
		Path  string `json:"resource_path"`
	}
	return toolbridge.NewTool("load_skill_resource", "Read a text file of a skill.",
		`{"type":"object","properties":{"skill_name":{"type":"string"},`+
			`"resource_path":{"type":"string","description":"A path inside the skill, such as references/api.md."}},"required":["skill_name","resource_path"]}`,
		func(ctx context.Context, _ *toolbridge.Turn, a arguments) (toolbridge.Outcome, error) {
			skill, err := s.library.loadForTurn(ctx, s.agent).find(a.Skill)
			if err != nil {
				return toolbridge.Outcome{}, err
			}
			text, err := readText(skill.dir, a.Path)
			return toolbridge.Text(text), err
		})
}
