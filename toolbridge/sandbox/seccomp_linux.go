//go:build amd64 || arm64

package sandbox

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A filter is a piece of a seccomp program. It reads struct seccomp_data, on a little-endian machine.
type filter = []bpf.Instruction

var (
	allow      = filter{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}}
	brokered   = filter{bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}}
	loadNumber = filter{bpf.LoadAbsolute{Off: 0, Size: 4}}
	loadArch   = filter{bpf.LoadAbsolute{Off: 4, Size: 4}}
)

func loadArgument(i uint32) filter { return filter{bpf.LoadAbsolute{Off: 16 + 8*i, Size: 4}} }

func deny(errno unix.Errno) filter {
	return filter{bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// when runs body, which must return, if the loaded value passes the test.
func when(test bpf.JumpTest, value uint32, body ...filter) filter {
	then := slices.Concat(body...)
	return append(filter{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
}

func whenEqual(value uint32, body ...filter) filter { return when(bpf.JumpEqual, value, body...) }

func whenAny(values []uint32, body ...filter) (all filter) {
	for _, value := range values {
		all = append(all, whenEqual(value, body...)...)
	}
	return all
}

// filter closes the ways around Landlock: protocols other than TCP and UDP, such as
// Multipath TCP, TCP Fast Open, io_uring, the user's keyring, and another process's limits.
func (p *plan) filter() filter {
	const x32, typeMask = 0x40000000, 0xf
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	refuse := deny(unix.EACCES)
	loadType := append(loadArgument(1), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: typeMask})
	only := func(protocol uint32) filter {
		return slices.Concat(loadArgument(2), whenEqual(0, allow), whenEqual(protocol, allow), refuse)
	}
	internet, local := refuse, refuse
	if p.Network != Offline {
		internet = slices.Concat(loadType, whenEqual(unix.SOCK_STREAM, only(unix.IPPROTO_TCP)), whenEqual(unix.SOCK_DGRAM, only(unix.IPPROTO_UDP)), refuse)
	}
	if p.ABI >= unixSocketsABI {
		local = allow
	}
	noFastOpen := func(flags uint32) filter {
		return slices.Concat(loadArgument(flags), when(bpf.JumpBitsSet, unix.MSG_FASTOPEN, deny(unix.EOPNOTSUPP)), allow)
	}
	return slices.Concat(
		loadArch, when(bpf.JumpNotEqual, arch, deny(unix.ENOSYS)),
		loadNumber, when(bpf.JumpGreaterOrEqual, x32, deny(unix.ENOSYS)),
		whenEqual(unix.SYS_SOCKET, loadArgument(0),
			whenEqual(unix.AF_INET, internet), whenEqual(unix.AF_INET6, internet), whenEqual(unix.AF_UNIX, local),
			whenEqual(unix.AF_NETLINK, only(unix.NETLINK_ROUTE)), refuse),
		// One of a pair of datagram sockets can still send to any path.
		whenEqual(unix.SYS_SOCKETPAIR, loadArgument(0), when(bpf.JumpNotEqual, unix.AF_UNIX, refuse),
			loadType, whenEqual(unix.SOCK_STREAM, allow), whenEqual(unix.SOCK_SEQPACKET, allow), local),
		whenEqual(unix.SYS_SENDTO, noFastOpen(3)), whenEqual(unix.SYS_SENDMSG, noFastOpen(2)), whenEqual(unix.SYS_SENDMMSG, noFastOpen(3)),
		whenEqual(unix.SYS_PRLIMIT64, loadArgument(0), whenEqual(0, allow), deny(unix.EPERM)),
		whenEqual(unix.SYS_IO_URING_SETUP, deny(unix.ENOSYS)),
		whenEqual(unix.SYS_KEYCTL, deny(unix.ENOSYS)), whenEqual(unix.SYS_ADD_KEY, deny(unix.ENOSYS)), whenEqual(unix.SYS_REQUEST_KEY, deny(unix.ENOSYS)),
		// A listener of the command's own could answer in the supervisor's place.
		whenEqual(unix.SYS_SECCOMP, loadArgument(1), when(bpf.JumpBitsSet, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, refuse), allow),
		whenEqual(unix.SYS_CONNECT, brokered),
		metadataFilter(), p.standIns(),
		allow,
	)
}

// metadataFilter guards the mode, times, owner and attributes of files, for which Landlock has no right.
func metadataFilter() filter {
	const fsSetXattr = 0x401c5820 // FS_IOC_FSSETXATTR
	const fioSetOwn = 0x8901      // FIOSETOWN
	return slices.Concat(
		whenAny(append(oldChmod, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT), brokered),
		// With no capabilities there is no other owner to choose, and tar fails if it is told so.
		whenAny(append(oldChown, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT), deny(0)),
		whenAny(append(oldUtimes, unix.SYS_FILE_SETATTR), deny(unix.ENOSYS)),
		whenAny([]uint32{
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
		}, deny(unix.EOPNOTSUPP)),
		// The last two aim SIGIO at a process.
		whenEqual(unix.SYS_IOCTL, loadArgument(1), whenAny([]uint32{unix.FS_IOC_SETFLAGS, fsSetXattr, fioSetOwn, unix.SIOCSPGRP}, deny(unix.EPERM)), allow),
	)
}

// standIns guards what this kernel's Landlock is too old to.
func (p *plan) standIns() (all filter) {
	if p.ABI < truncateABI {
		onlyToWrite := func(flags uint32) filter {
			mode := append(loadArgument(flags), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: unix.O_TRUNC | unix.O_ACCMODE})
			return slices.Concat(mode, whenAny([]uint32{unix.O_TRUNC | unix.O_RDONLY, unix.O_TRUNC | unix.O_ACCMODE}, deny(unix.EACCES)), allow)
		}
		all = slices.Concat(all, whenEqual(unix.SYS_TRUNCATE, brokered), whenEqual(unix.SYS_OPENAT2, deny(unix.ENOSYS)),
			whenEqual(unix.SYS_OPENAT, onlyToWrite(2)), whenAny(oldOpen, onlyToWrite(1)))
	}
	if p.ABI < portsABI {
		all = slices.Concat(all, whenEqual(unix.SYS_LISTEN, deny(unix.EACCES)))
	}
	if p.ABI < signalsABI {
		all = slices.Concat(all,
			whenAny([]uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}, brokered),
			whenEqual(unix.SYS_PIDFD_SEND_SIGNAL, deny(unix.ENOSYS)),
			whenEqual(unix.SYS_FCNTL, loadArgument(1), whenAny([]uint32{unix.F_SETOWN, unix.F_SETOWN_EX}, deny(unix.EPERM)), allow))
	}
	return all
}

// install applies a filter to this thread, and returns its listener if the flags ask for one.
func install(f filter, flags uintptr) (listener int, err error) {
	program, err := bpf.Assemble(f)
	if err != nil {
		return 0, err
	}
	raw := make([]unix.SockFilter, len(program))
	for i, step := range program {
		raw[i] = unix.SockFilter{Code: step.Op, Jt: step.Jt, Jf: step.Jf, K: step.K}
	}
	whole := &unix.SockFprog{Len: uint16(len(raw)), Filter: &raw[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(whole)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}
