//go:build !linux

package rig

import "os/exec"

// inOwnGroup returns a function that kills cmd. Only on Linux does that reach its children.
func inOwnGroup(cmd *exec.Cmd) (kill func()) {
	return func() { _ = cmd.Process.Kill() }
}
