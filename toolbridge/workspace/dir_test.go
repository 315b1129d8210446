package workspace_test

import (
	"path/filepath"
	"testing"

	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func TestOneFolderTakesInTheSessionsFiles(t *testing.T) {
	for moved, dir := range map[string]string{"": filepath.Join(t.TempDir(), "workspace"), "earlier-workspace/": t.TempDir()} {
		root := t.TempDir()
		before, own := open(t, root, workspace.Options{})
		before.OK("write_file", tt.Args{"file_path": "notes", "content": "kept"})

		s, _ := open(t, root, workspace.Options{Dir: dir, Alias: "/data/workspace"})
		for _, path := range []string{moved + "notes", dir + "/" + moved + "notes", "/data/workspace/" + moved + "notes", own + "/notes"} {
			s.Gives("read_file", tt.Args{"file_path": path}, "     1|kept")
		}
		s.Gives("bash", tt.Args{"command": "cat " + own + "/notes " + moved + "notes"}, "keptkept")
		s.Fails("read_file", tt.Args{"file_path": "/data/workspace/../sessions.db"}, "outside the workspace")
	}
}

func TestACheckoutKeepsItsOwnSkillsFolder(t *testing.T) {
	dir := tt.Write(t, t.TempDir(), map[string]string{"skills/pods/SKILL.md": "Ours."})
	s, _ := open(t, t.TempDir(), workspace.Options{Dir: dir})
	s.Gives("bash", tt.Args{"command": "cat skills/pods/SKILL.md"}, "Ours.")
	s.Gives("read_file", tt.Args{"file_path": dir + "/skills/pods/SKILL.md"}, "     1|Ours.")
	s.Gives("read_file", tt.Args{"file_path": "/skills/pods/SKILL.md"}, "     1|List pods.")
	s.OK("write_file", tt.Args{"file_path": "skills/new/SKILL.md", "content": "New."})
	s.Fails("write_file", tt.Args{"file_path": "/skills/pods/SKILL.md", "content": ""}, "read-only")
}
