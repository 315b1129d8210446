//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const usageInterval = 100 * time.Millisecond

// supervise starts the command, answers its brokered calls, holds it to its limits, and kills what it leaves
// behind. It returns the command's exit code.
func supervise(p *plan, planned *os.File) (int, error) {
	// Orphans become our children, so no process gets away by starting a session of its own.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("prctl: %w", err)
	}
	stop, exited := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM)
	signal.Notify(exited, unix.SIGCHLD)
	command, err := startBrokered(p, planned)
	if err != nil {
		return 0, err
	}
	var family family
	defer family.kill()
	var graceOver <-chan time.Time
	for tick := time.Tick(usageInterval); ; {
		select {
		case <-exited:
			if code, done := reap(command); done {
				return code, nil
			}
		case <-stop:
			_ = unix.Kill(-command, unix.SIGTERM) // it may have just ended
			graceOver = time.After(time.Duration(p.GraceNanos))
		case <-graceOver:
			return 128 + int(unix.SIGKILL), nil
		case <-tick:
			// After a crash the turn goes on elsewhere, and nothing would end the command. Pdeathsig would also fire when a thread ends.
			if os.Getppid() != p.Parent {
				return 128 + int(unix.SIGKILL), nil
			}
			if err := p.checkUsage(family.scan()); err != nil {
				return 0, err
			}
		}
	}
}

// startBrokered starts the copy that becomes the command, and serves the seccomp listener that it sends back.
func startBrokered(p *plan, planned *os.File) (pid int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("socketpair: %w", err)
	}
	defer unix.Close(pair[0])
	pid, err = syscall.ForkExec(self, []string{commandName}, &syscall.ProcAttr{
		Files: []uintptr{0, 1, 2, planned.Fd(), uintptr(pair[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL},
	})
	unix.Close(pair[1])
	if err != nil {
		return 0, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || n == 0 { // With no listener the copy has failed, and says why.
		return pid, err
	}
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return 0, err
	}
	listener, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	go p.serve(listener[0])
	return pid, nil
}

// reap waits for the children that have ended, and returns the command's code as a shell would, if it is one of them.
func reap(command int) (code int, done bool) {
	for {
		var status unix.WaitStatus
		switch pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil); {
		case pid <= 0:
			return code, done
		case pid == command && status.Signaled():
			code, done = 128+int(status.Signal()), true
		case pid == command:
			code, done = status.ExitStatus(), true
		}
	}
}

func (p *plan) checkUsage(processes []process) error {
	var memory, threads int64
	for _, each := range processes {
		memory += each.memory
		threads += each.threads
	}
	switch {
	case memory > p.MaxMemory:
		return fmt.Errorf("killed for using more than %d MiB of memory", p.MaxMemory>>20)
	case threads > int64(p.MaxThreads):
		return fmt.Errorf("killed for having more than %d processes and threads", p.MaxThreads)
	}
	return nil
}

// A process is what /proc says of one. Its memory leaves out mapped files, which the kernel can drop.
type process struct {
	pid, parent     int
	threads, memory int64
}

func readProcess(pid int) (process, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	number := func(name string) int64 { return procField(status, name, 10) }
	return process{pid, int(number("PPid")), number("Threads"), (number("RssAnon") + number("RssShmem")) << 10}, err
}

// procField returns the number on a line "name: number" other than the first, or zero.
func procField(text []byte, name string, base int) int64 {
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	n, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), base, 64)
	return n
}

// descendant reports whether a process or thread descends from this process.
func descendant(pid int) (bool, error) {
	for pid > 0 {
		found, err := readProcess(pid)
		if err != nil || found.parent == os.Getpid() {
			return err == nil, err
		}
		pid = found.parent
	}
	return false, nil
}

// A family finds this process's descendants. It remembers whose each process is, so that a scan reads only its own.
type family struct{ ours map[int]bool }

func (f *family) scan() (processes []process) {
	entries, _ := os.ReadDir("/proc") // we were started through it
	ours := make(map[int]bool, len(entries))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		is, known := f.ours[pid]
		if err == nil && !known {
			is, err = descendant(pid)
		}
		if err != nil {
			continue
		}
		ours[pid] = is
		if !is {
			continue
		}
		if found, err := readProcess(pid); err == nil {
			processes = append(processes, found)
		}
	}
	f.ours = ours
	return processes
}

// kill returns when no descendant is left.
func (f *family) kill() {
	for {
		switch pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); {
		case errors.Is(err, unix.ECHILD):
			return
		case pid > 0:
			continue
		}
		f.ours = nil // an id may have been reused
		for _, each := range f.scan() {
			_ = unix.Kill(each.pid, unix.SIGKILL) // it may have just ended
		}
		time.Sleep(time.Millisecond)
	}
}
