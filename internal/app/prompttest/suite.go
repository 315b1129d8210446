package prompttest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
)

// A Suite is the tests of some files, with their recordings.
type Suite struct {
	tests []*test
}

type file struct {
	path      string
	tests     []*test
	recording *recording
}

type test struct {
	yamlfile.Position
	file    *file
	name    string
	agent   string
	agentAt yamlfile.Position
	turns   []*turn
}

func (t *test) recorded() *recordedTest { return t.file.recording.Tests[text(t.name)] }

// Find returns the files among paths, and those named *.test.yaml or *.test.yml in the folders among them.
func Find(paths []string) (files []string, _ error) {
	for _, root := range paths {
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			if !strings.HasSuffix(root, recordingSuffix) { // a shell's * finds these too
				files = append(files, filepath.Clean(root))
			}
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return fmt.Errorf("%s: %w", root, err)
			}
			switch name := entry.Name(); {
			case path != "." && (strings.HasPrefix(name, ".") || name == "node_modules"):
				if entry.IsDir() {
					return fs.SkipDir
				}
			case !entry.IsDir() && (strings.HasSuffix(name, testSuffix) || strings.HasSuffix(name, ".test.yml")):
				files = append(files, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// Load reads the test files that Find gives. For mistakes in them, the error is a yamlfile.Findings with all of them.
func Load(paths []string) (*Suite, error) {
	files, err := Find(paths)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("found no tests: no file is named *%s in %s", testSuffix, strings.Join(paths, ", "))
	}
	suite, p, owners := &Suite{}, &parser{}, map[string]string{}
	for _, path := range files {
		f := &file{path: path}
		if other, shared := owners[RecordingPath(path)]; shared {
			return nil, fmt.Errorf("%s and %s would share a recording; rename one", other, path)
		}
		owners[RecordingPath(path)] = path
		documents, err := yamlfile.ReadFile(path)
		if err != nil {
			return nil, err
		}
		f.recording, err = readRecording(RecordingPath(path))
		if err != nil {
			return nil, err
		}
		p.file(f, documents)
		suite.tests = append(suite.tests, f.tests...)
	}
	if len(p.findings) > 0 {
		return nil, p.findings.Sorted()
	}
	return suite, nil
}

// Select keeps the tests whose name passes.
func (s *Suite) Select(keep func(name string) bool) error {
	s.tests = slices.DeleteFunc(s.tests, func(t *test) bool { return !keep(t.name) })
	if len(s.tests) == 0 {
		return errors.New("no test has such a name")
	}
	return nil
}

// The keys of a document. It is one test, or a list of tests with what they share.
type (
	documentSpec struct {
		testSpec
		Tests []testSpec `yaml:"tests"`
	}
	testSpec struct {
		turnSpec
		Name  string     `yaml:"name"`
		Agent string     `yaml:"agent"`
		Turns []turnSpec `yaml:"turns"`
	}
)

// A parser collects mistakes. In a test, each is an error: an ignored key could be a check that never fails.
type parser struct {
	findings yamlfile.Findings
}

func (p *parser) fail(at yamlfile.Position, format string, args ...any) {
	p.findings = append(p.findings, at.Finding(yamlfile.Error, format, args...))
}

func (p *parser) decode(value yamlfile.Value, name string, target any) bool {
	findings := value.Decode(name, target)
	p.findings = append(p.findings, findings...)
	return len(findings) == 0
}

func (p *parser) file(f *file, documents []yamlfile.Document) {
	if len(documents) == 0 {
		p.fail(yamlfile.Position{File: f.path}, "the file has no tests")
	}
	names := map[string]int{}
	for _, document := range documents {
		var spec documentSpec
		switch {
		case document.Problem != nil:
			p.findings = append(p.findings, *document.Problem)
			continue
		case document.Field("apiVersion").Exists():
			p.fail(document.Position, "this is a manifest and no test; name manifests with -f")
			return
		case !p.decode(document.Value, "", &spec):
			continue
		}
		shared, specs := &testSpec{}, []testSpec{spec.testSpec}
		if spec.Field("tests").Exists() {
			shared, specs = &spec.testSpec, spec.Tests
			p.refuseBeside("tests", spec.Value, "user", "attach", "answers", "turns", "name")
			if len(specs) == 0 {
				p.fail(spec.Field("tests").Position, "tests is empty")
			}
		}
		base := p.turn(&shared.turnSpec, &turn{})
		for i := range specs {
			t := p.test(f, &specs[i], shared, base)
			if line, taken := names[t.name]; taken {
				p.fail(t.Position, "the test at line %d is also called %q; give each a name of its own", line, t.name)
			}
			names[t.name], f.tests = t.Line, append(f.tests, t)
		}
	}
}

func (p *parser) refuseBeside(list string, value yamlfile.Value, keys ...string) {
	for _, key := range keys {
		if field := value.Field(key); field.Exists() {
			p.fail(field.Position, "%s cannot stand beside %s; move it into one of them", key, list)
		}
	}
}

func (p *parser) test(f *file, spec, shared *testSpec, base *turn) *test {
	stem := strings.TrimSuffix(filepath.Base(RecordingPath(f.path)), recordingSuffix)
	t := &test{Position: spec.Position, file: f, name: cmp.Or(strings.TrimSpace(spec.Name), stem), agent: spec.Agent, agentAt: spec.Field("agent").Position}
	if t.agent == "" && shared.Agent != "" {
		t.agent, t.agentAt = shared.Agent, shared.Field("agent").Position
	}
	own := p.turn(&spec.turnSpec, base)
	if len(spec.Turns) == 0 {
		t.turns = []*turn{own}
	} else {
		p.refuseBeside("turns", spec.Value, "user", "attach", "answers")
	}
	for i := range spec.Turns {
		t.turns = append(t.turns, p.turn(&spec.Turns[i], own))
	}
	for _, each := range t.turns {
		if len(each.parts) == 0 {
			p.fail(each.Position, "user is missing: it is the message that the agent gets")
		}
	}
	if !slices.ContainsFunc(t.turns, func(each *turn) bool { return len(each.checks) > 0 || each.state != "" }) {
		p.fail(t.Position, "the test %q expects nothing, so it could not fail; add expect", t.name)
	}
	return t
}
