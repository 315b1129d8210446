package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// exitTime is how long a child has to leave after its input ends, and again after it is asked to.
	exitTime   = time.Second
	stderrTail = 1 << 10
)

// A Process is a long-lived child. It is written to and read from as its stdin and stdout.
type Process struct {
	io.Reader
	io.Writer
	stop   func() error
	stderr tail
	exited chan struct{}
	exit   error // set before exited is closed
}

// Close ends the child: by closing its input, then with SIGTERM, then with SIGKILL.
func (p *Process) Close() error { return p.stop() }

// Start runs a program in dir with exactly the variables in env. It starts the command by calling start.
func Start(program string, args, env []string, dir string, start func(*exec.Cmd) error) (*Process, error) {
	ctx, terminate := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	p := &Process{exited: make(chan struct{})}
	// A nil Env would hand the child all of ours.
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = append([]string{}, env...), dir, &p.stderr, exitTime
	ownGroup(cmd)
	// Unlike StdoutPipe's, this pipe can be read to its end after the child has gone.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		terminate()
		return nil, err
	}
	defer childStdout.Close()
	cmd.Stdout = childStdout
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = start(cmd)
	}
	if err != nil {
		terminate()
		return nil, errors.Join(err, stdout.Close())
	}
	p.Reader, p.Writer = stdout, stdin
	go func() {
		p.exit = cmd.Wait()
		KillGroup(cmd.Process.Pid) // launchers such as npx leave the real server behind
		close(p.exited)
	}()
	p.stop = sync.OnceValue(func() error {
		_ = stdin.Close()
		defer terminate()
		defer time.AfterFunc(exitTime, terminate).Stop()
		<-p.exited
		return stdout.Close()
	})
	return p, nil
}

// Explain adds the exit status and the end of stderr to an error of reading or writing.
func (p *Process) Explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) {
		_ = p.Close()
	}
	select {
	case <-p.exited:
		if p.exit != nil {
			err = fmt.Errorf("%w; the command ended with %w", err, p.exit)
		}
	default:
	}
	if output := p.stderr.String(); output != "" {
		err = fmt.Errorf("%w; its last output: %s", err, output)
	}
	return err
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	last []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, p[max(0, len(p)-stderrTail):]...)
	t.last = t.last[max(0, len(t.last)-stderrTail):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(strings.Fields(string(t.last)), " ")
}
