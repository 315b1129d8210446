// Package child starts and ends child processes, and says which of the runtime's variables they get.
package child

import (
	"context"
	"os/exec"
	"time"
)

// Command returns a command that has no terminal, and whose Cancel kills it along with what it started.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.WaitDelay = time.Second // A process in the background can hold the output open for ever.
	ownSession(cmd)
	return cmd
}
