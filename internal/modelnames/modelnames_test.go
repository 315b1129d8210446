package modelnames

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestVersions(t *testing.T) {
	for name, want := range map[string]Version{
		"claude-opus-4-7": {4, 7}, "claude-sonnet-4-20250514": {4, 0}, "anthropic/claude-opus-4.8": {4, 8}, "claude-sonnet-5@default": {5, 0},
		"us.anthropic.claude-3-5-haiku-20241022-v1:0": {3, 5}, "claude-code": {}, "qwen3": {},
	} {
		rig.Equal(t, name, ClaudeVersion(name), want)
	}
	for name, want := range map[string]Version{"gpt-5.6-sol": {5, 6}, "openai/gpt-6-astra": {6, 0}, "gpt-4o": {4, 0}, "gpt-oss:20b": {}, "gpt-35-turbo": {}} {
		rig.Equal(t, name, GPTVersion(name), want)
	}
}

// Tests, their data and the changelog may name any model. All that a user reads or runs names one of this package's.
func TestNoOtherModelIsNamed(t *testing.T) {
	current := []string{OpenAI, OpenAISmall, Claude, Gemini}
	for _, name := range current {
		rig.Equal(t, "the shutdown of "+name, Shutdown(name), "")
	}
	hosted := regexp.MustCompile(`\b(gpt-\d|claude-([a-z]+-)?\d[-.]|gemini-\d[\d.]*-|o\d-mini)([\w.-]*\w)?`)
	text := regexp.MustCompile(`\.(go|md|ya?ml|html|js|sh)$|Makefile$`)
	exempt := regexp.MustCompile(`^\.|^CHANGELOG|^internal/modelnames|testdata|node_modules`)
	root, found := os.DirFS("../.."), 0
	rig.Must(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case entry.IsDir() && exempt.MatchString(path):
			return fs.SkipDir
		case exempt.MatchString(path), !text.MatchString(path), strings.HasSuffix(path, "_test.go") && entry.Name() != "example_test.go":
			return nil
		}
		for _, name := range hosted.FindAllString(string(rig.Value(fs.ReadFile(root, path))), -1) {
			found++
			if !slices.Contains(current, name) {
				t.Errorf("%s names %s; use one of %v", path, name, current)
			}
		}
		return nil
	}))
	if found == 0 {
		t.Error("no file names a model, so the search is broken")
	}
}
