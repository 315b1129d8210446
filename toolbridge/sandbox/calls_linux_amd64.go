package sandbox

import "golang.org/x/sys/unix"

// The older forms of calls, which arm64 never had.
var (
	oldOpen   = []uint32{unix.SYS_OPEN}
	oldChmod  = []uint32{unix.SYS_CHMOD}
	oldChown  = []uint32{unix.SYS_CHOWN, unix.SYS_LCHOWN}
	oldUtimes = []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
)
