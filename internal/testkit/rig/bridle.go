package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"context"

	"github.com/rogpeppe/go-internal/lockedfile"
)

var bridle struct {
	once sync.Once
	path string
	err  error
}

// Bridle returns the path of the bridle binary, built from this checkout. Call it before changing directory.
func Bridle(t testing.TB) string {
	t.Helper()
	bridle.once.Do(func() { bridle.path, bridle.err = buildBridle(home(t, "bridle")) })
	Must(t, bridle.err)
	return bridle.path
}

// buildBridle gives all packages of a checkout one output file, which go build leaves alone when it is up to date.
func buildBridle(builds string) (string, error) {
	checkout, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	dir := filepath.Join(builds, fmt.Sprintf("%.8x", sha256.Sum256(checkout)))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(filepath.Join(dir, "lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	return Build(context.Background(), dir, nil, "-buildvcs=false")
}

// Build builds bridle into dir, with more variables and flags for go build, and returns the binary's path.
func Build(ctx context.Context, dir string, env []string, flags ...string) (string, error) {
	path := filepath.Join(dir, "bridle")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", path)
	build.Args = append(append(build.Args, flags...), "github.com/bridle/bridle/cmd/bridle")
	build.Env = append(os.Environ(), env...)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build bridle: %w\n%s", err, output)
	}
	return path, nil
}

// Command returns a bridle command that has dir as its working, home and temporary folder. Of the test's
// environment it sees only PATH.
func Command(t testing.TB, dir string, env []string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Bridle(t), args...)
	cmd.Dir, cmd.Env = dir, append([]string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + os.Getenv("PATH")}, env...)
	return cmd
}
