package workspace_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// A subreaper inherits orphans, as process 1 of a container does.
func TestOrphansAreReaped(t *testing.T) {
	rig.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { rig.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	s, _ := open(t, t.TempDir(), workspace.Options{})
	for _, command := range []string{"sleep 900 >/dev/null 2>&1 & echo $!", "(true & echo $!)"} {
		orphan := "/proc/" + strings.TrimSpace(s.OK("bash", tt.Args{"command": command}))
		for tries := 0; ; tries++ {
			if _, err := os.Stat(orphan); err != nil {
				break
			} else if tries == 6000 {
				t.Fatalf("%s left %s", command, orphan)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}
