package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Process is a program that runs in the background: bridle, or a server that a test needs.
type Process struct {
	*os.Process
	Started time.Time
	// Exited is closed when the process has ended.
	Exited chan struct{}

	cmd     *exec.Cmd
	killAll func()

	mu      sync.Mutex
	log     strings.Builder
	written chan struct{} // closed and replaced at each write
}

// Launch starts cmd. Output for which cmd has no writer goes to the log. On Linux the process cannot outlive ours.
func Launch(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, killAll: inOwnGroup(cmd), Exited: make(chan struct{}), written: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = p
	}
	if cmd.Stderr == nil {
		cmd.Stderr = p
	}
	cmd.WaitDelay = time.Second // its children may hold the output open
	p.Started = time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.Process = cmd.Process
	go func() {
		_ = cmd.Wait() // Wait returns how it ended
		close(p.Exited)
	}()
	return p, nil
}

// Start is Launch for a process that ends with the test.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := Launch(cmd)
	Must(t, err)
	t.Cleanup(p.Stop)
	return p
}

// Write adds to the log.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.written)
	p.written = make(chan struct{})
	return p.log.Write(data)
}

// Log returns the output so far.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// Match waits until the log matches pattern, and returns the text of the pattern's last group.
func (p *Process) Match(ctx context.Context, pattern string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	wanted := regexp.MustCompile(pattern)
	for ended := false; ; {
		p.mu.Lock()
		log, written := p.log.String(), p.written
		p.mu.Unlock()
		if match := wanted.FindStringSubmatch(log); match != nil {
			return match[len(match)-1], nil
		}
		if ended {
			return "", fmt.Errorf("no match for %s in the output of %s:\n%s", pattern, p.cmd, log)
		}
		select {
		case <-written:
		case <-p.Exited:
			ended = true
		case <-ctx.Done():
			ended = true
		}
	}
}

// Await is Match in a test.
func (p *Process) Await(t testing.TB, pattern string) string {
	t.Helper()
	text, err := p.Match(t.Context(), pattern)
	Must(t, err)
	return text
}

// Serving matches the whole line, as text or JSON, in which bridle logs its URL.
const Serving = `serving(?: url=|","url":")([^\s"]+).*\n`

// Wait returns how the process ended.
func (p *Process) Wait() *os.ProcessState {
	<-p.Exited
	return p.cmd.ProcessState
}

// End sends a signal, and returns how the process ended.
func (p *Process) End(signal os.Signal) *os.ProcessState {
	_ = p.Signal(signal) // it may be gone already
	return p.Wait()
}

// Stop kills a process that is still running, with its children, and waits for it.
func (p *Process) Stop() {
	select {
	case <-p.Exited:
	default:
		p.killAll()
		p.Wait()
	}
}
