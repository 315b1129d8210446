//go:build !linux

package workspace

import (
	"io/fs"
	"time"
)

// changeTime is not known here, so files are told apart by their content alone.
func changeTime(fs.FileInfo) time.Time { return time.Time{} }
