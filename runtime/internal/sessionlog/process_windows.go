package sessionlog

import (
	"errors"
	"os"
)

func processExists(pid int) bool {
	process, err := os.FindProcess(pid)
	if err == nil {
		process.Release()
	}
	return err == nil || errors.Is(err, os.ErrPermission)
}
