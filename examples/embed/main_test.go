package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// otherModule copies files into a module that can import only Bridle's public packages, and returns what runs go there.
func otherModule(t *testing.T, files ...string) func(args ...string) string {
	t.Helper()
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, file := range append(files, "../../go.mod", "../../go.sum") {
		data, err := os.ReadFile(file)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(file)), data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "OTEL_SDK_DISABLED=true")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
		return string(out)
	}
	const bridle = "github.com/bridle/bridle"
	run("mod", "edit", "-module=example.com/shop", "-require="+bridle+"@v0.0.0", "-replace="+bridle+"="+checkout)
	return run
}

func TestRunsAsAnotherModule(t *testing.T) {
	run := otherModule(t, "main.go", "agent.yaml")
	if got, want := run("run", "."), "Order 42 left the warehouse today.\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStoreInAnotherModulePassesTheContract(t *testing.T) {
	run := otherModule(t, "../../snapshot/storetest/storetest_test.go")
	if out := run("test", "-v", "-vet=off", "."); !strings.Contains(out, "--- PASS: TestAStoreOnThePublicAPI/racing_writers") {
		t.Errorf("the suite did not run:\n%s", out)
	}
}
