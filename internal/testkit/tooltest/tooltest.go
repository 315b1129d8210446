// Package tooltest calls tools in tests, as the runtime would.
package tooltest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// Args is a call's arguments.
type Args map[string]any

// A Session uses the tools of one source.
type Session struct {
	T      *testing.T
	Source toolbridge.Source
	Turn   toolbridge.Turn
}

// Offer returns what the source offers now.
func (s *Session) Offer() toolbridge.Offer { return s.Source.Offer(s.T.Context(), &s.Turn) }

// Tool returns the offered tool of that name, or nil.
func (s *Session) Tool(name string) *toolbridge.Tool {
	for _, tool := range s.Offer().Tools {
		if tool.Spec.Name == name {
			return tool
		}
	}
	return nil
}

func (s *Session) call(name string, args Args, want transcript.Status) string {
	s.T.Helper()
	tool := s.Tool(name)
	if tool == nil {
		s.T.Errorf("%s is not offered; warnings: %q", name, s.Offer().Warnings)
		return ""
	}
	arguments, err := json.Marshal(args)
	if err != nil || !json.Valid(tool.Spec.Schema) {
		s.T.Errorf("%s: bad arguments (%v) or schema %s", name, err, tool.Spec.Schema)
	}
	result := tool.Run(s.T.Context(), &toolbridge.Call{Turn: &s.Turn, Arguments: arguments}).Result
	text := transcript.Join(result.Parts)
	if result.Status != want {
		s.T.Errorf("%s %.200s: status %s, want %s: %.500s", name, arguments, result.Status, want, text)
	}
	return text
}

// OK makes a call that must succeed, and returns its text.
func (s *Session) OK(name string, args Args) string {
	s.T.Helper()
	return s.call(name, args, transcript.StatusOK)
}

// Gives makes a call that must succeed with exactly this text.
func (s *Session) Gives(name string, args Args, want string) {
	s.T.Helper()
	if got := s.OK(name, args); got != want {
		s.T.Errorf("%s %.200v:\n got %.500q\nwant %.500q", name, args, got, want)
	}
}

// Fails makes a call that must fail with a text that contains want, and returns that text.
func (s *Session) Fails(name string, args Args, want string) string {
	s.T.Helper()
	got := s.call(name, args, transcript.StatusError)
	if !strings.Contains(got, want) {
		s.T.Errorf("%s %.200v: %.500q lacks %q", name, args, got, want)
	}
	return got
}

// Env returns an environment of the given variables and the test's PATH.
func Env(variables map[string]string) revision.Env {
	return func(name string) (string, bool) {
		if name == "PATH" {
			return os.LookupEnv(name)
		}
		value, ok := variables[name]
		return value, ok
	}
}

// Write puts executable files, by slash-separated name, into dir and returns it.
func Write(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		rig.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		rig.Must(t, os.WriteFile(name, []byte(content), 0o755))
	}
	return dir
}
