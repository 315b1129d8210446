package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	mainPackage = "./cmd/bridle"
	// scriptLicences covers the JavaScript that the playground embeds.
	scriptLicences = "internal/app/playground/web/lib/LICENSES.txt"
)

// A release is one version of a git checkout.
type release struct{ checkout, version string }

// contents returns what the archive for a platform holds.
func (r release) contents(system, arch string) ([]file, error) {
	target := []string{"GOOS=" + system, "GOARCH=" + arch, "GOAMD64=v1", "GOARM64=v8.0"}
	binary, err := r.binary(target)
	if err != nil {
		return nil, err
	}
	if system == "windows" {
		binary.name += ".exe"
	}
	documents, err := r.documents()
	if err != nil {
		return nil, err
	}
	licences, err := r.licences(target)
	return slices.Concat([]file{binary}, documents, licences), err
}

func (r release) binary(target []string) (file, error) {
	dir, err := os.MkdirTemp("", "bridle-dist-")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(dir)
	built := filepath.Join(dir, "bridle")
	if _, err := r.run(target, "go", "build", "-buildvcs=false", "-ldflags=-s -w -X main.release="+r.version, "-o", built, mainPackage); err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(built)
	return file{name: "bridle", executable: true, data: data}, err
}

// documents goes by git's list, so that no stray file is shipped and modes do not depend on the machine.
func (r release) documents() (files []file, err error) {
	listing, err := r.run(nil, "git", "ls-files", "-z", "--stage", "LICENSE", "README.md", "CHANGELOG.md", "docs", "examples")
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		_, name, _ := strings.Cut(entry, "\t")
		data, err := os.ReadFile(filepath.Join(r.checkout, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name: name, executable: strings.HasPrefix(entry, "100755"), data: data})
	}
	return files, nil
}

// licences returns the licences and notices of the modules and scripts in the binary, which ask to be shipped with it.
func (r release) licences(target []string) (files []file, err error) {
	listing, err := r.run(target, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", mainPackage)
	if err != nil {
		return nil, err
	}
	scripts, err := os.ReadFile(filepath.Join(r.checkout, scriptLicences))
	if err != nil {
		return nil, err
	}
	files = append(files, file{name: "licenses/playground/LICENSES.txt", data: scripts})
	legal := regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying|patents)`)
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(listing))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !legal.MatchString(entry.Name()) {
				continue
			}
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			files = append(files, file{name: path.Join("licenses", module, entry.Name()), data: data})
		}
	}
	return files, nil
}

func (r release) commitTime() (time.Time, error) {
	text, err := r.run(nil, "git", "log", "-1", "--no-show-signature", "--format=%cI")
	if err != nil {
		return time.Time{}, err
	}
	committed, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	return committed.UTC(), err
}

// run returns what a program prints in the checkout, with env added to the environment.
func (r release) run(env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.checkout, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(output), nil
}
