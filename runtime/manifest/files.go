package manifest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest/diag"
)

const stdinName = "<stdin>"

// A file is one input, as it was when it was listed.
type file struct {
	path  string
	layer int  // which of the paths it came from
	named bool // it is that path, and was not found in a folder
	info  fs.FileInfo
}

func (f file) same(other file) bool {
	if f.info == nil || other.info == nil || !f.info.Mode().IsRegular() {
		return f.path == other.path
	}
	return f.path == other.path && f.info.Size() == other.info.Size() && f.info.ModTime().Equal(other.info.ModTime()) && os.SameFile(f.info, other.info)
}

func listFiles(paths []string) (files []file, err error) {
	if len(paths) == 0 {
		return nil, errors.New("no manifests; name a file or folder with -f")
	}
	for layer, root := range paths {
		if root == "-" {
			files = append(files, file{path: stdinName, layer: layer, named: true})
			continue
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, file{root, layer, true, info})
			continue
		}
		// The separator makes the walk follow a root that is a symbolic link.
		root += string(filepath.Separator)
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if path == root {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"
			if entry.IsDir() && (hidden || err != nil) {
				return fs.SkipDir
			}
			recording := strings.HasSuffix(path, ".recording.yaml") // of a prompt test: large, and no manifest
			if !hidden && !recording && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
					files = append(files, file{path, layer, false, info})
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (s *Set) readFiles() {
	patches := s.kustomizePatches()
	for _, f := range s.files {
		if s.tooLarge != nil {
			return
		}
		if patches[f.path] && !f.named {
			s.findings = append(s.findings, diag.Position{File: f.path}.Finding(diag.Warning,
				"skipped this kustomize patch; to apply it, use: kustomize build DIR | bridle COMMAND -f -"))
			continue
		}
		documents, kept := s.streams[f.path]
		if !kept {
			var err error
			documents, err = yamlfile.ReadFile(f.path)
			if err != nil {
				s.findings = append(s.findings, diag.Position{File: f.path}.Finding(diag.Error, "%s", strings.TrimPrefix(err.Error(), f.path+": ")))
			} else if !f.info.Mode().IsRegular() {
				s.streams[f.path] = documents
			}
		}
		for _, document := range documents {
			if !document.Field("kind").Exists() {
				s.strays[f.path] = true
			}
			known := len(s.findings)
			if document.Problem == nil {
				s.add(document.Value, f.layer)
			} else {
				s.addUnreadable(document, f)
			}
			s.noteUnreadable(document.Text, f.layer, s.findings[known:])
		}
	}
}

func (s *Set) kustomizePatches() map[string]bool {
	patches := map[string]bool{}
	for _, f := range s.files {
		if name := filepath.Base(f.path); name != "kustomization.yaml" && name != "kustomization.yml" {
			continue
		}
		documents, _ := yamlfile.ReadFile(f.path) // readFiles reports the error
		for _, document := range documents {
			for _, patch := range slices.Concat(document.Field("patches").Items(), document.Field("patchesStrategicMerge").Items()) {
				patches[filepath.Join(filepath.Dir(f.path), patch.Scalar()+patch.Field("path").Scalar())] = true
			}
		}
	}
	return patches
}

func (s *Set) addUnreadable(document yamlfile.Document, f file) {
	problem := *document.Problem
	text := strings.ReplaceAll(document.Text, "\x00", "")
	if !f.named && !strings.Contains(text, "apiVersion") {
		problem.Severity = diag.Warning // another tool's file, most likely
	}
	if looksLikeHelm(text) {
		problem.Message = "this is an unrendered Helm template; use: helm template CHART | bridle COMMAND -f -"
	}
	s.findings = append(s.findings, problem)
	s.hidesHarness = s.hidesHarness || strings.Contains(text, "kind: Harness")
	s.hidesAgent = s.hidesAgent || !looksLikeHelm(text) && strings.Contains("\n"+text, "\nkind: Agent\n")
}

func looksLikeHelm(text string) bool {
	return strings.Contains(text, "{{") && slices.ContainsFunc([]string{".Values", ".Release", ".Chart", "\n{{", ": {{"},
		func(sign string) bool { return strings.Contains("\n"+text, sign) })
}

// unreadableHint completes a message about a missing resource, which may be in a document that cannot be read.
func (s *Set) unreadableHint() string {
	for _, finding := range s.findings {
		if finding.Severity == diag.Error {
			return "; a document could not be read: " + finding.String()
		}
	}
	return ""
}
