package workspace_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// open returns session "ab" of an agent with the skill "pods", and the session's folder.
func open(t *testing.T, root string, opts workspace.Options) (*tt.Session, string) {
	skill := tt.Write(t, t.TempDir(), map[string]string{"SKILL.md": "List pods.\n", "scripts/hello.sh": "#!/bin/sh\necho hello\n"})
	opts.Skills = func(context.Context, *revision.Agent) map[string]string { return map[string]string{"pods": skill} }
	opts.Always, opts.FileSearch = true, true
	if opts.Env == nil {
		opts.Env = tt.Env(nil)
	}
	source := workspace.New(root, &opts).Source(&revision.Agent{})
	return &tt.Session{T: t, Source: source, Turn: toolbridge.Turn{SessionKey: "ab"}}, filepath.Join(root, "ab")
}

func TestWhichToolsAreOffered(t *testing.T) {
	skilled := revision.Agent{SkillsDir: "skills"}
	restricted := revision.Agent{BuiltinTools: revision.BuiltinTools{DisableBash: true, DisableFileSearch: true}}
	for _, c := range []struct {
		opts  workspace.Options
		agent revision.Agent
		want  string
	}{
		{want: ""},
		{agent: skilled, want: "read_file write_file edit_file bash?"},
		{agent: skilled, opts: workspace.Options{Unattended: true, FileSearch: true}, want: "read_file write_file edit_file list_files grep_file bash"},
		{agent: revision.Agent{BuiltinTools: revision.BuiltinTools{Workspace: true}}, want: "read_file write_file edit_file list_files grep_file bash?"},
		{agent: revision.Agent{BuiltinTools: revision.BuiltinTools{Workspace: true}}, opts: workspace.Options{OnlyWithSkills: true}},
		{agent: restricted, opts: workspace.Options{Always: true, FileSearch: true}, want: "read_file write_file edit_file"},
	} {
		var names []string
		if source := workspace.New(t.TempDir(), &c.opts).Source(&c.agent); source != nil {
			for _, tool := range source.Offer(t.Context(), &toolbridge.Turn{}).Tools {
				names = append(names, tool.Spec.Name+map[bool]string{true: "?"}[tool.NeedsApproval])
			}
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestWriteEditRead(t *testing.T) {
	s, dir := open(t, t.TempDir(), workspace.Options{})
	s.OK("write_file", tt.Args{"file_path": "a/b.txt", "content": "one\ntwo\ntwo\n"})
	s.Fails("edit_file", tt.Args{"file_path": "a/b.txt", "old_string": "two", "new_string": "2"}, "occurs 2 times")
	s.Fails("edit_file", tt.Args{"file_path": "a/b.txt", "old_string": "six", "new_string": "6"}, "does not occur")
	s.OK("edit_file", tt.Args{"file_path": "a/b.txt", "old_string": "two", "new_string": "2", "replace_all": true})
	s.Gives("read_file", tt.Args{"file_path": "a/b.txt"}, "     1|one\n     2|2\n     3|2")
	s.Gives("read_file", tt.Args{"file_path": filepath.Join(dir, "a/b.txt"), "offset": 2, "limit": 1}, "     2|2")
	s.Gives("read_file", tt.Args{"file_path": "a/b.txt", "offset": 9}, "The file ends at line 3.")
	s.Fails("read_file", tt.Args{"file_path": "a"}, "is a folder")
	s.Fails("read_file", tt.Args{"file_path": 7}, "invalid arguments")
	s.Fails("write_file", tt.Args{"file_path": "a/b.txt"}, "content is required")
}

func TestEncodingsReadAlike(t *testing.T) {
	s, dir := open(t, t.TempDir(), workspace.Options{})
	files := map[string]string{"bom": "\uFEFFa\nb\n", "crlf": "a\r\nb\r\n", "utf16": "\xff\xfea\x00\n\x00b\x00"}
	tt.Write(t, dir, files)
	for name := range files {
		s.Gives("read_file", tt.Args{"file_path": name}, "     1|a\n     2|b")
	}
	s.OK("edit_file", tt.Args{"file_path": "crlf", "old_string": "a\nb", "new_string": "c\nd"})
	if data, _ := os.ReadFile(filepath.Join(dir, "crlf")); string(data) != "c\r\nd\r\n" {
		t.Errorf("the edit left %q", data)
	}
}

func TestLargeAndBinaryFiles(t *testing.T) {
	s, dir := open(t, t.TempDir(), workspace.Options{})
	tt.Write(t, dir, map[string]string{"wide": strings.Repeat("é", 3000), "long": strings.Repeat("line\n", 20000), "binary": "a\x00b", "huge": ""})
	rig.Must(t, os.Truncate(filepath.Join(dir, "huge"), 33<<20))
	s.Gives("read_file", tt.Args{"file_path": "wide"}, "     1|"+strings.Repeat("é", 2000)+"...")
	if text := s.OK("read_file", tt.Args{"file_path": "long"}); !strings.HasSuffix(text, "  5462|line\n[The file goes on: read from offset 5463.]") {
		t.Errorf("the text ends in %q", text[len(text)-80:])
	}
	s.Fails("read_file", tt.Args{"file_path": "binary"}, "not a text file")
	s.Fails("read_file", tt.Args{"file_path": "huge"}, "over the limit")
}

func TestFileToolsStayInside(t *testing.T) {
	root := tt.Write(t, t.TempDir(), map[string]string{"cd/private": "other session", "ab/own": "own"})
	s, dir := open(t, root, workspace.Options{})
	other := filepath.Join(root, "cd", "private")
	for link, target := range map[string]string{"absolute": other, "relative": "../cd/private", "folder": "../cd", "dangling": "../cd/new", "inner": "own"} {
		rig.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	for _, name := range []string{other, "../cd/private", "absolute", "relative", "folder/private", "folder/new", "dangling", "skills/pods/../../../cd/private"} {
		s.Fails("read_file", tt.Args{"file_path": name}, "")
		s.Fails("write_file", tt.Args{"file_path": name, "content": "x"}, "")
		s.Fails("edit_file", tt.Args{"file_path": name, "old_string": "other", "new_string": "x"}, "")
		s.Fails("grep_file", tt.Args{"path": name, "pattern": "other"}, "")
	}
	s.Fails("list_files", tt.Args{"path": "folder"}, "")
	s.Gives("grep_file", tt.Args{"pattern": "other", "recursive": true}, "No line matches.")
	entries, _ := os.ReadDir(filepath.Dir(other))
	if data, _ := os.ReadFile(other); string(data) != "other session" || len(entries) != 1 {
		t.Errorf("the other session now has %v and %q", entries, data)
	}
	s.OK("write_file", tt.Args{"file_path": "inner", "content": "through a link"})
	s.Gives("read_file", tt.Args{"file_path": "own"}, "     1|through a link")
}

func TestSkillsAreReadOnly(t *testing.T) {
	s, _ := open(t, t.TempDir(), workspace.Options{})
	s.Gives("read_file", tt.Args{"file_path": "skills/pods/SKILL.md"}, "     1|List pods.")
	s.Gives("read_file", tt.Args{"file_path": "/skills/pods/SKILL.md"}, "     1|List pods.")
	s.Fails("read_file", tt.Args{"file_path": "skills/pod/SKILL.md"}, `did you mean "pods"`)
	s.Fails("write_file", tt.Args{"file_path": "skills/pods/SKILL.md", "content": ""}, "read-only")
}

func TestListAndGrep(t *testing.T) {
	s, _ := open(t, t.TempDir(), workspace.Options{})
	s.OK("write_file", tt.Args{"file_path": "top", "content": "x\nPod one\n"})
	s.OK("write_file", tt.Args{"file_path": "outputs/deep", "content": "pod two"})
	s.Gives("list_files", tt.Args{}, "skills/\noutputs/\ntop\t10\nuploads/")
	s.Gives("list_files", tt.Args{"path": "skills"}, "pods/")
	s.Gives("grep_file", tt.Args{"pattern": "pod"}, "No line matches.")
	s.Gives("grep_file", tt.Args{"pattern": "^pod", "recursive": true, "ignore_case": true}, "outputs/deep:1:pod two\ntop:2:Pod one")
	s.Gives("grep_file", tt.Args{"pattern": "pods", "path": "skills"}, "skills/pods/SKILL.md:1:List pods.")
	s.Fails("grep_file", tt.Args{"pattern": "("}, "missing closing )")
}

func TestParallelEditsAreAllKept(t *testing.T) {
	s, dir := open(t, t.TempDir(), workspace.Options{})
	s.OK("write_file", tt.Args{"file_path": "f", "content": "<0><1><2><3><4><5><6><7>"})
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() {
			s.OK("edit_file", tt.Args{"file_path": "f", "old_string": fmt.Sprintf("<%d>", i), "new_string": fmt.Sprint(i)})
		})
	}
	edits.Wait()
	if data, _ := os.ReadFile(filepath.Join(dir, "f")); string(data) != "01234567" {
		t.Errorf("the file holds %q", data)
	}
}

func TestWorkspaceSurvivesARestore(t *testing.T) {
	first, second := t.TempDir(), filepath.Join(t.TempDir(), "data")
	golden, _ := open(t, second, workspace.Options{})
	golden.OK("list_files", tt.Args{})
	s, _ := open(t, first, workspace.Options{})
	s.OK("write_file", tt.Args{"file_path": "notes", "content": "kept"})

	rig.Must(t, os.RemoveAll(second))
	rig.Must(t, os.CopyFS(second, os.DirFS(first)))
	golden.Gives("read_file", tt.Args{"file_path": "notes"}, "     1|kept")

	workspaces := workspace.New(second, nil)
	if workspaces.Remove("..") == nil {
		t.Error("a session key that is a path was accepted")
	}
	rig.Must(t, workspaces.Remove("ab"))
	if slices.Contains(strings.Fields(golden.OK("list_files", tt.Args{})), "notes") {
		t.Error("the file outlived its workspace")
	}
}
