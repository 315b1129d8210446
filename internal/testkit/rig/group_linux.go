package rig

import (
	"os/exec"
	"syscall"
)

// inOwnGroup ties cmd's life to the test binary's, and returns a function that kills it with its children.
func inOwnGroup(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
