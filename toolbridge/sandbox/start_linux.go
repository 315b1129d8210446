//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	// childName is the first argument of the copy that is to become a command, and planFile is its descriptor of the plan.
	childName = "bridle-sandbox"
	planFile  = 3

	signalsABI     = 6 // from which Landlock stops signals
	unixSocketsABI = 9 // from which it guards sockets that have a path
)

var abi = sync.OnceValues(ll.LandlockGetABIVersion)

// Available returns why commands cannot be confined here, or nil if they can.
func Available() error {
	switch version, err := abi(); {
	case err != nil:
		return fmt.Errorf("this kernel has no Landlock (%w), and confining a command needs that of Linux 6.12 or later", err)
	case version < signalsABI:
		return fmt.Errorf("this kernel has Landlock version %d, and confining a command needs version %d, of Linux 6.12", version, signalsABI)
	}
	return nil
}

func start(cmd *exec.Cmd, p *plan) error {
	fd, err := unix.MemfdCreate(childName, unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(fd), childName)
	defer file.Close()
	if err := json.MarshalWrite(file, p, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	if _, err := file.Seek(0, 0); err != nil {
		return err
	}
	// The copy gets no variable: LD_PRELOAD would run code in it before it is confined.
	cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles = "/proc/self/exe", []string{childName}, []string{}, []*os.File{file}
	return cmd.Start()
}

func init() { //nolint:gochecknoinits // It lets a program that embeds Bridle confine commands with no call in its main function.
	if len(os.Args) == 1 && os.Args[0] == childName {
		fmt.Fprintln(os.Stderr, childName+":", become())
		os.Exit(126) // a shell's code for a command that cannot be run
	}
}

// become confines this thread and replaces the process with the command. It returns only on failure.
func become() error {
	runtime.LockOSThread()
	var p plan
	file := os.NewFile(planFile, childName)
	if err := json.UnmarshalRead(file, &p); err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	file.Close()
	version, err := abi()
	if err != nil {
		return err
	}
	ruleset, flags, err := p.ruleset(version)
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("prctl: %w", err)
	}
	// With no new privileges, even root does not get its capabilities back from exec.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("capset: %w", err)
	}
	if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
		return fmt.Errorf("landlock_restrict_self: %w", err)
	}
	if err := filterCalls(p.Network != Offline, version >= unixSocketsABI); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	return fmt.Errorf("%s: %w", p.Path, unix.Exec(p.Path, p.Args, p.Env))
}

func (p *plan) ruleset(version int) (fd int, flags uint32, err error) {
	config := landlock.V6
	if version >= unixSocketsABI {
		config = landlock.V9
	}
	rules := []landlock.Rule{landlock.RODirs("/proc/self")}
	for _, g := range p.Files {
		rules = append(rules, g.rule().IgnoreIfMissing())
	}
	if p.Network == Offline {
		return config.NewRulesetFD(rules...)
	}
	rules = append(rules, landlock.BindTCP(0))
	for _, port := range p.Open {
		rules = append(rules, landlock.ConnectTCP(port), landlock.BindTCP(port))
	}
	ports := p.Usual
	if p.Network == AnyPort {
		for port := range uint16(math.MaxUint16) {
			ports = append(ports, port+1)
		}
	}
	for _, port := range ports {
		if !slices.Contains(p.Closed, port) {
			rules = append(rules, landlock.ConnectTCP(port))
		}
	}
	return config.NewRulesetFD(rules...)
}

func (g grant) rule() landlock.FSRule {
	switch folder := isFolder(g.Path); {
	case g.Access == list:
		return landlock.PathAccess(ll.AccessFSReadDir, g.Path)
	case g.Access == read && folder:
		return landlock.RODirs(g.Path)
	case g.Access == read:
		return landlock.ROFiles(g.Path)
	case folder:
		return landlock.RWDirs(g.Path).WithRefer()
	}
	return landlock.RWFiles(g.Path)
}
