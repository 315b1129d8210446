//go:build linux

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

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
	*rig.Process
	t     *testing.T
	url   string
	ended bool // by the test
}

// spawn starts a process, and does not wait for it to listen.
func (l launch) spawn(t *testing.T) *process {
	t.Helper()
	args := []string{binary(t), "serve", "-f", l.manifests, "--port", "0", "--store", l.store.location}
	if l.setup != "" {
		unshare := []string{rig.Program(t, "unshare"), "--map-root-user", "--mount", "--uts"}
		rig.Need(t, exec.Command(unshare[0], append(unshare[1:], "true")...).Run())
		args = slices.Concat(unshare, []string{"sh", "-c", l.setup + ` && exec "$@"`, "sh"}, args)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = slices.Concat([]string{"HOME=" + l.manifests, "PATH=" + os.Getenv("PATH")}, l.store.env, l.env)
	p := &process{Process: rig.Start(t, cmd), t: t}
	t.Cleanup(p.kill)
	return p
}

func (l launch) start(t *testing.T) *process {
	t.Helper()
	p := l.spawn(t)
	p.url = p.Await(t, rig.Serving)
	return p
}

// kill sends SIGKILL, and fails the test if the process had ended by itself or had panicked.
func (p *process) kill() {
	if p.ended {
		return
	}
	status, log := p.end(syscall.SIGKILL)
	if status.Signal() != syscall.SIGKILL || strings.Contains(log, "panic") {
		p.t.Errorf("bridle crashed, with status %d:\n%s", status.ExitStatus(), log[max(0, len(log)-4000):])
	}
}

func (p *process) end(signal syscall.Signal) (status syscall.WaitStatus, log string) {
	p.ended = true
	status = p.End(signal).Sys().(syscall.WaitStatus)
	return status, p.Log()
}

// proc returns a path under the process's folder in /proc.
func (p *process) proc(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.Pid, name)
}
