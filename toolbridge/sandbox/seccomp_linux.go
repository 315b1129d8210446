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

// filterCalls closes, for this thread, the ways around Landlock: protocols other than TCP and UDP, such as
// Multipath TCP, TCP Fast Open, io_uring, the user's keyring, and another process's limits.
func filterCalls(online, unixSockets bool) error {
	const x32, typeMask = 0x40000000, 0xf
	arch := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	refuse := deny(unix.EACCES)
	loadType := append(loadArgument(1), bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: typeMask})
	only := func(protocol uint32) filter {
		return slices.Concat(loadArgument(2), whenEqual(0, allow), whenEqual(protocol, allow), refuse)
	}
	internet, local := refuse, refuse
	if online {
		internet = slices.Concat(loadType, whenEqual(unix.SOCK_STREAM, only(unix.IPPROTO_TCP)), whenEqual(unix.SOCK_DGRAM, only(unix.IPPROTO_UDP)), refuse)
	}
	if unixSockets {
		local = allow
	}
	noFastOpen := func(flags uint32) filter {
		return slices.Concat(loadArgument(flags), when(bpf.JumpBitsSet, unix.MSG_FASTOPEN, deny(unix.EOPNOTSUPP)), allow)
	}
	program, err := bpf.Assemble(slices.Concat(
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
		allow,
	))
	if err != nil {
		return err
	}
	raw := make([]unix.SockFilter, len(program))
	for i, step := range program {
		raw[i] = unix.SockFilter{Code: step.Op, Jt: step.Jt, Jf: step.Jf, K: step.K}
	}
	whole := &unix.SockFprog{Len: uint16(len(raw)), Filter: &raw[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(whole))); errno != 0 {
		return errno
	}
	return nil
}
