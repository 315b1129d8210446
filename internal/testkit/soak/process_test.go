//go:build linux

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A launch says how to start "bridle serve".
type launch struct {
	manifests string
	store     store
	env       []string
	// setup is a shell command that runs first, with user, mount and hostname namespaces of the process's own.
	setup string
}

// A process is a running "bridle serve". It ends with its test.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	url    string // set once ready is closed
	ready  chan struct{}
	exited chan struct{}

	mu  sync.Mutex
	log strings.Builder
}

var servingLine = regexp.MustCompile(`serving url=(\S+) `)

// spawn starts a process, and does not wait for it to listen.
func (l launch) spawn(t *testing.T) *process {
	t.Helper()
	args := []string{binary(t), "serve", "-f", l.manifests, "--port", "0", "--store", l.store.location}
	if l.setup != "" {
		unshare := []string{rig.Program(t, "unshare"), "--map-root-user", "--mount", "--uts"}
		if err := exec.Command(unshare[0], append(unshare[1:], "true")...).Run(); err != nil && os.Getenv("CI") != "true" {
			t.Skipf("this system allows no user namespace: %v", err)
		}
		args = slices.Concat(unshare, []string{"sh", "-c", l.setup + ` && exec "$@"`, "sh"}, args)
	}
	p := &process{t: t, cmd: exec.Command(args[0], args[1:]...), ready: make(chan struct{}), exited: make(chan struct{})}
	p.cmd.Env = slices.Concat([]string{"HOME=" + l.manifests, "PATH=" + os.Getenv("PATH")}, l.store.env, l.env)
	p.cmd.Stderr, p.cmd.SysProcAttr = p, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	rig.Must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // signal looks at how it ended
		close(p.exited)
	}()
	t.Cleanup(p.kill)
	return p
}

func (l launch) start(t *testing.T) *process {
	t.Helper()
	p := l.spawn(t)
	select {
	case <-p.ready:
		return p
	case <-p.exited:
	case <-time.After(patience):
	}
	t.Fatal("bridle did not start")
	return nil
}

// Write takes the process's standard error.
func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log.Write(data)
	if p.url == "" {
		if match := servingLine.FindStringSubmatch(p.log.String()); match != nil {
			p.url = match[1]
			close(p.ready)
		}
	}
	return len(data), nil
}

// kill sends SIGKILL, and fails the test if the process had ended by itself or had panicked.
func (p *process) kill() {
	if p.cmd == nil {
		return
	}
	status, log := p.end(syscall.SIGKILL)
	if status.Signal() != syscall.SIGKILL || strings.Contains(log, "panic") {
		p.t.Errorf("bridle crashed, with status %d:\n%s", status.ExitStatus(), log[max(0, len(log)-4000):])
	}
}

func (p *process) end(signal syscall.Signal) (status syscall.WaitStatus, log string) {
	_ = p.cmd.Process.Signal(signal) // it may be gone already
	<-p.exited
	status, p.cmd = p.cmd.ProcessState.Sys().(syscall.WaitStatus), nil
	return status, p.log.String()
}

// proc returns a path under the process's folder in /proc.
func (p *process) proc(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name)
}
