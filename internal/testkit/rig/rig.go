// Package rig starts bridle and real servers on loopback for tests, finds the programs that .ci/rigs installs, and has
// the assertions that tests share.
//
// A server ends with the test that started it. A test whose rig is missing is skipped, or fails if CI=true.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// home returns a path in the folder that .ci/rigs fills.
func home(t testing.TB, elements ...string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Must(t, err)
	return filepath.Join(cache, "bridle-rigs", filepath.Join(elements...))
}

// Program returns the path of a program that .ci/rigs installed or that is on the PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, dir := range []string{"conda/bin", "llama/bin", "kube/bin", "node/node_modules/.bin"} {
		if path, err := exec.LookPath(home(t, dir, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

// NodeModules returns the node_modules folder that holds the packages in this folder's package.json.
// An ES module finds them if it lies beside a link to that folder.
func NodeModules(t testing.TB) string {
	t.Helper()
	Program(t, "node")
	return installed(t, "node/node_modules")
}

// installed returns the path of something that .ci/rigs installed.
func installed(t testing.TB, name string) string {
	t.Helper()
	path := home(t, name)
	if _, err := os.Stat(path); err != nil {
		missing(t, name)
	}
	return path
}

func missing(t testing.TB, name string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing, and CI skips nothing: install it in .ci/rigs", name)
	}
	// go test shows no skips without -v, so .ci/test collects them here.
	if path := os.Getenv("BRIDLE_MISSING_RIGS"); path != "" {
		list, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		Must(t, err)
		defer list.Close()
		fmt.Fprintln(list, name)
	}
	t.Skipf("SKIPPED: %s is missing; see docs/testing.md", name)
}

// Output runs cmd, which must succeed, and returns its standard output without the space around it.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}
