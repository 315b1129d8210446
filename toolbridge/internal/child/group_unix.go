//go:build unix

package child

import (
	"errors"
	"os/exec"
	"syscall"
)

func ownSession(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// ownGroup also keeps a terminal's Ctrl-C, which cancels a turn, from ending the child.
func ownGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}

// KillGroup kills what is left of the group of a leader that has been waited for. As process 1 of a container we inherit
// the group's orphans, which stay in the process table until they are waited for too.
func KillGroup(leader int) {
	if syscall.Kill(-leader, syscall.SIGKILL) != nil {
		return
	}
	go func() {
		for {
			if _, err := syscall.Wait4(-leader, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
}
