package toolbridge

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

func (b *Bridge) startServer(cmd *exec.Cmd, s revision.StdioServer, fromPlugin bool) error {
	if b.opts.Sandbox == nil {
		return cmd.Start()
	}
	return b.opts.Sandbox.Start(cmd, b.serverPolicy(s, fromPlugin))
}

// serverPolicy returns what a stdio server gets in the sandbox.
func (b *Bridge) serverPolicy(s revision.StdioServer, fromPlugin bool) *sandbox.Policy {
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Command, s.Args, s.Dir, s.Env))
	home := filepath.Join(b.opts.ServersDir, fmt.Sprintf("%.8x", id))
	policy := &sandbox.Policy{Home: home, Write: []string{home}, Network: sandbox.AnyPort}
	if fromPlugin { // Its arguments are a stranger's, so they grant nothing.
		policy.Read, policy.Write = []string{s.Env["PLUGIN_ROOT"]}, []string{home, s.Env["PLUGIN_DATA"]}
		return policy
	}
	dir, _ := filepath.Abs(s.Dir) // without it, relative paths grant nothing
	named := func(word string) (path string, isFolder, exists bool) {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		path = word
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		info, err := os.Stat(path)
		return path, err == nil && info.IsDir(), word != "" && err == nil
	}
	projects := []string{dir}
	for _, word := range append([]string{s.Command}, s.Args...) {
		switch path, isFolder, exists := named(word); {
		case isFolder:
			policy.MayWrite = append(policy.MayWrite, path)
		case exists:
			policy.MayRead = append(policy.MayRead, path)
			projects = append(projects, filepath.Dir(path))
		}
	}
	for value := range maps.Values(s.Env) {
		if path, _, exists := named(value); exists && filepath.IsAbs(value) {
			policy.MayRead = append(policy.MayRead, path)
		}
	}
	for _, project := range projects {
		if !b.holdsTooMuch(project) {
			policy.MayRead = append(policy.MayRead, project)
			policy.Hidden = append(policy.Hidden, dotFiles(project)...)
		}
	}
	policy.Hidden = slices.DeleteFunc(policy.Hidden, func(path string) bool { return slices.Contains(policy.MayRead, path) })
	return policy
}

// holdsTooMuch reports whether a folder is more than a project's: the user's home or one above it, or one such as /etc or /tmp.
func (b *Bridge) holdsTooMuch(dir string) bool {
	if b.opts.Env != nil {
		if rest, err := filepath.Rel(dir, b.opts.Env.Get("HOME")); err == nil && filepath.IsLocal(rest) {
			return true
		}
	}
	return slices.Contains([]string{"/", "/etc", "/home", "/mnt", "/run", "/tmp", "/var"}, dir)
}

// dotFiles returns a folder's entries such as .env and .git, where a project keeps its keys.
func dotFiles(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed is not granted either
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".") && name != ".venv" && name != ".python-version" {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
