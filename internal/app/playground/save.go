package playground

import (
	"net/http"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/app/prompttest"
)

const (
	testSuffix   = ".test.yaml"
	maxNameBytes = 100
)

type saveRequest struct {
	Name    string `json:"name"`
	Replace bool   `json:"replace"`
}

type saved struct {
	Files []string `json:"files"`
	// Remarks says where the turns ran with something else than the manifests have now.
	Remarks []string `json:"remarks,omitzero"`
}

// save writes a session into the tests folder. It replaces a test only when asked to.
func (s *Server) save(r *http.Request, in saveRequest) (*saved, error) {
	name := strings.TrimSuffix(strings.TrimSpace(in.Name), testSuffix)
	if !isPlainName(name) {
		return nil, invalidf("a test's name has only letters, digits, - and _, starts with a letter or digit, and is at most %d bytes long", maxNameBytes)
	}
	session := s.session(r)
	current, _ := s.current(session.Ref().Agent) // an agent that has left the manifests is compared with its last turn
	exported, err := prompttest.Export(r.Context(), s.rt, session, &prompttest.ExportOptions{Name: name, Env: s.opts.Env, Current: current})
	if err != nil {
		return nil, err
	}
	file := filepath.Join(s.opts.Tests, name+testSuffix)
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	return &saved{[]string{file, prompttest.RecordingPath(file)}, exported.Remarks}, exported.Save(file, in.Replace)
}

func isPlainName(name string) bool {
	odd := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	// IsLocal refuses the empty name, and on Windows those of devices.
	return filepath.IsLocal(name) && len(name) <= maxNameBytes && !strings.ContainsFunc(name, odd) && name[0] != '-' && name[0] != '_'
}
