package child

import (
	"os/exec"
	"strconv"
)

func ownSession(cmd *exec.Cmd) {
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
}

// ownGroup does nothing, since Windows has no process groups: only the child itself is ended.
func ownGroup(*exec.Cmd) {}

// KillGroup does nothing, since Windows has no process groups.
func KillGroup(int) {}
