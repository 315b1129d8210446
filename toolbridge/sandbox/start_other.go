//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"errors"
	"io"
	"os/exec"
)

// Available returns why commands cannot be confined here, or nil if they can.
func Available() error { return errors.New("confining a command needs Linux on amd64 or arm64") }

// Reserve does nothing where no command is confined.
func Reserve(uint16) io.Closer { return io.NopCloser(nil) }

func start(*exec.Cmd, *plan) error { return Available() }
