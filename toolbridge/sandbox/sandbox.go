// Package sandbox confines the commands that Bridle starts for agents, with Landlock and seccomp.
//
// A confined command starts as two copies of the running program, which this package's init function turns into the
// command and its supervisor. So any Go executable that imports the package can use it, with no call in its main function.
package sandbox

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Sandbox is what holds for every confined command of a process. With the zero value a command can read the
// system's programs and libraries, and use what its Policy adds.
type Sandbox struct {
	// Hidden returns the files and folders to leave out of any folder that a command gets. Nil means none.
	Hidden func() []string
	// Read and Write are paths that every command gets, even if they are hidden.
	Read, Write []string
	// Owned returns files that only a command with them in its Policy's Own gets, such as each server's key. Nil means none.
	Owned func() []string
	// ReadOnly are folders in which no Policy's MayWrite counts, such as those that the server loads its config from.
	ReadOnly []string
	// MaxMemory is the bytes that a command and all it starts may use. Zero means half of the container's or machine's.
	MaxMemory int64
	// MaxThreads is how many processes and threads they may have. Zero means 1024.
	MaxThreads int
	// Ports are TCP ports that a command can listen on and connect to, on any host and even if they are closed.
	Ports []uint16
	// Closed are TCP ports that no command can connect to, such as the server's own. They are closed on every host.
	Closed []uint16
}

// Network says how much of the network a command gets.
type Network int

const (
	// Offline allows no socket but a local one.
	Offline Network = iota
	// HTTPS allows UDP, and TCP to the ports of HTTPS, DNS and the command's proxy.
	HTTPS
	// AnyPort allows UDP, and TCP to every port that is not closed or reserved, except at a cloud's metadata service.
	AnyPort
)

// A Policy is what one command gets.
type Policy struct {
	// Home is created if need be, and is the command's HOME and TMPDIR. It must be in Write or inside a path there.
	Home string
	// Read and Write are the command's own paths, which it gets even inside a hidden folder.
	// Links in them are followed, so none may lead through a folder that a command can write.
	Read, Write []string
	// MayRead and MayWrite are paths that it gets unless they are hidden.
	MayRead, MayWrite []string
	// Own is like MayRead, but also takes its paths out of the Sandbox's Owned.
	Own []string
	// Hidden adds to the Sandbox's.
	Hidden  []string
	Network Network
	// Grace is the time between SIGTERM and SIGKILL when the command is canceled. It must be less than its WaitDelay.
	Grace time.Duration
	// Hint is added to the command's standard error if it fails.
	Hint string
}

// Start starts cmd, confined. It fails where Available does. It changes cmd's Path, Args, Env, ExtraFiles and Cancel.
// When cmd ends, so has everything that it started.
// A nil Sandbox starts cmd as it is.
func (s *Sandbox) Start(cmd *exec.Cmd, policy *Policy) error {
	if s == nil || cmd.Err != nil {
		return cmd.Start()
	}
	if err := Available(); err != nil {
		return fmt.Errorf("it is not started, since other users' files and the server's keys would be open to it: %w", err)
	}
	home, err := filepath.Abs(policy.Home)
	if err != nil {
		return err
	}
	_ = os.MkdirAll(home, 0o700) // a command that has put something else there must be able to remove it
	// The system's git settings can hold tokens, and git stops at a file that it may not read.
	cmd.Env = append(slices.Clip(cmd.Env), "HOME="+home, "TMPDIR="+home, "GIT_CONFIG_NOSYSTEM=1")
	env := cmd.Environ()
	plan := &plan{Path: cmd.Path, Args: cmd.Args, Env: env, Files: s.files(cmd.Path, env, policy), Network: policy.Network}
	plan.Open, plan.Closed, plan.Parent = s.Ports, s.Closed, os.Getpid()
	usual := slices.DeleteFunc(append(proxyPorts(env), 53, 443), func(port uint16) bool { return slices.Contains(s.Closed, port) })
	plan.AnyHost = slices.Concat(usual, s.Ports)
	plan.MaxMemory, plan.MaxThreads = s.MaxMemory, cmp.Or(s.MaxThreads, 1024)
	plan.GraceNanos, plan.Hint = policy.Grace.Nanoseconds(), policy.Hint
	return start(cmd, plan)
}

// A plan is all that the two copies need.
type plan struct {
	Path      string
	Args, Env []string
	Files     []grant
	Network   Network
	// Open and Closed are the Sandbox's ports, and AnyHost those that need no look at the address.
	Open, Closed, AnyHost []uint16
	ABI                   int // Landlock's version
	MaxMemory             int64
	MaxThreads            int
	GraceNanos            int64
	Hint                  string
	// Parent is the id of the process that wants the command, and that keeps its time.
	Parent int
}

func proxyPorts(env []string) (ports []uint16) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.ToLower(name)
		if name == "http_proxy" || name == "https_proxy" || name == "all_proxy" {
			ports = append(ports, Port(value))
		}
	}
	return ports
}

// Port returns the TCP port of an HTTP or HTTPS address, or zero if it is malformed.
func Port(address string) uint16 {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return 0
	case u.Port() == "" && u.Scheme == "https":
		return 443
	case u.Port() == "":
		return 80
	}
	port, _ := strconv.ParseUint(u.Port(), 10, 16)
	return uint16(port)
}
