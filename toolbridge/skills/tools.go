package skills

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bridle/bridle/toolbridge"
)

const maxListedFiles = 100

func (s *source) listTool() *toolbridge.Tool {
	return toolbridge.Func("list_skills", "List the available skills, each with what it is for.",
		func(ctx context.Context, _ *toolbridge.Turn, _ struct{}) (string, error) {
			return cmp.Or(s.library.loadForTurn(ctx, s.agent).list(), "No skill is available."), nil
		})
}

// loadTool holds the list of skills, which a note would add to the history anew on every turn.
// The list describes the argument because some providers cap a tool's own description at 1,024 characters.
func (s *source) loadTool(list string) *toolbridge.Tool {
	type arguments struct {
		Name string `json:"name"`
	}
	describe := func(schema *jsonschema.Schema) {
		schema.Properties["name"].Description = "One of these skills:\n" + list
	}
	return toolbridge.Func(toolbridge.LoadSkillTool,
		"Read a skill's instructions and the names of its files. When a skill fits the request, call this first and follow the instructions.",
		func(ctx context.Context, _ *toolbridge.Turn, a arguments) (string, error) {
			skill, err := s.library.loadForTurn(ctx, s.agent).find(a.Name)
			if err != nil {
				return "", err
			}
			files, err := skill.files()
			if len(files) == 0 {
				return skill.instructions, err
			}
			return skill.instructions + "\n\nThe skill's files, for load_skill_resource. In the workspace they are below skills/" +
				skill.name + "/.\n" + strings.Join(files, "\n"), err
		}, toolbridge.EditSchema(describe), toolbridge.AllowMissing())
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
		Path  string `json:"resource_path" jsonschema:"A path inside the skill, such as references/api.md."`
	}
	return toolbridge.Func("load_skill_resource", "Read a text file of a skill.",
		func(ctx context.Context, _ *toolbridge.Turn, a arguments) (string, error) {
			skill, err := s.library.loadForTurn(ctx, s.agent).find(a.Skill)
			if err != nil {
				return "", err
			}
			text, err := readText(skill.dir, a.Path)
			return text, err
		}, toolbridge.AllowMissing())
}
