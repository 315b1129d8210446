//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A notification is struct seccomp_notif: a system call that waits for the supervisor's answer.
type notification struct {
	id           uint64
	thread, _    uint32
	number, _, _ uint32
	_            uint32
	args         [6]uint64
}

type call struct {
	notification
	listener int
}

// errProceed lets the kernel make the call. The caller can change its memory and descriptors meanwhile,
// so nothing read from those may be what makes the call safe.
var errProceed = errors.New("proceed")

// maxCalls bounds the supervisor's threads.
const maxCalls = 256

func ioctl[T any](fd int, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

// serve answers the calls that the filter hands over.
func (p *plan) serve(listener int) {
	slots := make(chan struct{}, maxCalls)
	for {
		c := &call{listener: listener}
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) != nil {
			continue // it was interrupted, or the command has ended and so will we
		}
		slots <- struct{}{}
		go func() {
			c.answer(p.handle(c))
			<-slots
		}()
	}
}

func (c *call) answer(err error) {
	response := struct {
		id, _ uint64
		errno int32
		flags uint32
	}{id: c.id}
	if errors.Is(err, errProceed) {
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		response.errno = -int32(errno)
	}
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response) // the caller may be gone
}

func (p *plan) handle(c *call) error {
	a := c.args
	cwd := unix.AT_FDCWD
	switch c.number {
	case unix.SYS_CONNECT:
		return p.connect(c)
	case unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO:
		return checkSignal(c.integer(0))
	case unix.SYS_TRUNCATE:
		return p.change(c, cwd, a[0], 0, func(path string) error { return unix.Truncate(path, int64(a[1])) })
	case unix.SYS_UTIMENSAT:
		return p.change(c, c.integer(0), a[1], a[3], func(path string) error { return c.setTimes(path, a[2]) })
	case unix.SYS_FCHMOD:
		return p.change(c, c.integer(0), 0, 0, chmod(a[1]))
	case unix.SYS_FCHMODAT:
		return p.change(c, c.integer(0), a[1], 0, chmod(a[2]))
	case unix.SYS_FCHMODAT2:
		return p.change(c, c.integer(0), a[1], a[3], chmod(a[2]))
	}
	return p.change(c, cwd, a[0], 0, chmod(a[1])) // oldChmod
}

func (c *call) integer(i int) int { return int(int32(c.args[i])) }

func (c *call) proc(format string, args ...any) string {
	return fmt.Sprintf("/proc/%d/", c.thread) + fmt.Sprintf(format, args...)
}

// read returns the caller's memory at an address: size bytes, or fewer where it ends.
func (c *call) read(address uint64, size int) []byte {
	memory, err := os.Open(c.proc("mem"))
	if err != nil {
		return nil
	}
	defer memory.Close()
	if ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) != nil { // the thread's id may be another's by now
		return nil
	}
	data := make([]byte, size)
	n, _ := memory.ReadAt(data, int64(address))
	return data[:n]
}

// checkSignal lets a signal go only to the command's own processes and groups.
func checkSignal(target int) error {
	if target == 0 { // The caller's group is in a session that the command began.
		return errProceed
	}
	ours, err := descendant(max(target, -target))
	switch {
	case err != nil:
		return unix.ESRCH
	case !ours:
		return unix.EPERM
	}
	return errProceed
}

// change applies a change to the file that a call names, if the command may write there.
// It holds the file open from the check to the change, so that no link can be swapped in between.
func (p *plan) change(c *call, dir int, nameAddress, flags uint64, apply func(path string) error) error {
	path := c.proc("fd/%d", dir)
	if dir == unix.AT_FDCWD {
		path = c.proc("cwd")
	}
	how := unix.O_PATH | unix.O_CLOEXEC
	if nameAddress != 0 {
		text, _, ended := bytes.Cut(c.read(nameAddress, unix.PathMax), []byte{0})
		switch name := string(text); {
		case !ended:
			return unix.EFAULT
		case name == "" && flags&unix.AT_EMPTY_PATH == 0:
			return unix.ENOENT
		case strings.HasPrefix(name, "/proc/self/"): // how the C library names a descriptor
			path = c.proc("%s", strings.TrimPrefix(name, "/proc/self/"))
		case strings.HasPrefix(name, "/"):
			path = name
		case name != "":
			path += "/" + name
		}
		if len(text) > 0 && flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
			how |= unix.O_NOFOLLOW
		}
	}
	fd, err := unix.Open(path, how, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	held := fmt.Sprint("/proc/self/fd/", fd)
	target, err := os.Readlink(held)
	if err != nil {
		return err
	}
	writable := func(g grant) bool { return g.Access == write && within(target, g.Path) }
	if !slices.ContainsFunc(p.Files, writable) || slices.Contains(strings.Fields(systemDevices), target) {
		return unix.EPERM
	}
	return apply(held)
}

func chmod(mode uint64) func(path string) error {
	return func(path string) error {
		if isFolder(path) { // The server must be able to delete a workspace.
			mode |= 0o700
		}
		return unix.Chmod(path, uint32(mode)&^(unix.S_ISUID|unix.S_ISGID))
	}
}

func (c *call) setTimes(path string, address uint64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if address != 0 {
		if _, err := binary.Decode(c.read(address, binary.Size(times)), binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNano(path, times)
}
