package workspace_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func TestTheRuntimeIsClosedToItsShell(t *testing.T) {
	s, _ := open(t, t.TempDir(), workspace.Options{})
	s.Gives("bash", tt.Args{"command": "cat /proc/$PPID/environ 2>/dev/null | tr -d '\\0' | wc -c"}, "0\n")
	if os.Getenv("PATH") == "" {
		t.Error("the process has lost its own variables")
	}
	if dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); dumpable != 0 || err != nil {
		t.Errorf("dumpable = %d, %v", dumpable, err)
	}
}
