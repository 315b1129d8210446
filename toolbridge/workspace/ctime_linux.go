package workspace

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime returns when a file last changed, which unlike its modification time no command can set.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
