package main

import (
	"debug/elf"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// isolatedAttributes gives a child a network of its own. Only root can do that without a user namespace.
func isolatedAttributes() (*syscall.SysProcAttr, error) {
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	attr.Cloneflags = syscall.CLONE_NEWNET
	if os.Geteuid() != 0 {
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attr, nil
}

// raiseLoopback refuses a network that is not new: in a new one every interface is down.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("not in a private network namespace: %s is up", i.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("bring up lo", unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

// pause sleeps in the kernel, because an idle Go program rounds time.Sleep up to a millisecond.
func pause(d time.Duration) {
	span := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&span, nil) // Waking early only polls sooner.
}

// checkDisk refuses a folder where a sync is free.
func checkDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return err
	}
	if kind := uint32(stat.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC { //nolint:gosec // A magic number has 32 bits.
		return fmt.Errorf("%s is in memory, where a commit costs nothing: give -dir a folder on a disk", dir)
	}
	return nil
}

func checkStripped(binary string) error {
	file, err := elf.Open(binary)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Section(".symtab") != nil {
		return fmt.Errorf("%s is not stripped: build it with -ldflags '-s -w'", binary)
	}
	return nil
}

func privateMemory(pid int) (bytes int64, err error) {
	var kibibytes int64
	if _, err := fmt.Sscan(procField(fmt.Sprintf("/proc/%d/status", pid), "RssAnon"), &kibibytes); err != nil {
		return 0, fmt.Errorf("read RssAnon: %w", err)
	}
	return kibibytes << 10, nil
}

// cpuTime reads the clock that clock_getcpuclockid(3) names. The times in /proc are too coarse.
func cpuTime(pid int) (time.Duration, error) {
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &used)
	return time.Duration(used.Nano()), os.NewSyscallError("read a process's CPU time", err)
}

func describeMachine() string {
	var name unix.Utsname
	var info unix.Sysinfo_t
	_, _ = unix.Uname(&name), unix.Sysinfo(&info) // Both fail only on a bad pointer.
	return fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s on %s, load average %.1f at the start",
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), float64(info.Totalram)*float64(info.Unit)/(1<<30),
		unix.ByteSliceToString(name.Release[:]), runtime.GOARCH, float64(info.Loads[0])/(1<<unix.SI_LOAD_SHIFT))
}

// procField returns the value of the first "key: value" line, or "unknown".
func procField(path, key string) string {
	content, _ := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return "unknown"
}
