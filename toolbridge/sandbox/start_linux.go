//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	self = "/proc/self/exe"
	// The first arguments of the copy that supervises a command, and of the one that becomes it.
	supervisorName, commandName = "bridle-sandbox", "bridle-sandbox-command"
	// Their descriptors: the plan, and the second's socket to the first.
	planFile, supervisorSocket = 3, 4
)

// The versions of Landlock that first guard each thing. Before those, seccomp stands in.
const (
	referABI       = 2 // Linux 5.19; before it no file can be moved or linked to another folder
	truncateABI    = 3 // Linux 6.2
	portsABI       = 4 // Linux 6.7
	signalsABI     = 6 // Linux 6.12
	unixSocketsABI = 9
)

var abi = sync.OnceValues(ll.LandlockGetABIVersion)

// Available returns why commands cannot be confined here, or nil if they can.
func Available() error {
	if _, err := abi(); err != nil {
		return fmt.Errorf("this kernel has no Landlock (%w), and confining a command needs that of Linux 5.13 or later", err)
	}
	return nil
}

// defaultMemory returns half of the container's memory, or else of the machine's.
func defaultMemory() int64 {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine) // it fails only for a bad pointer
	total := machine.Totalram * uint64(machine.Unit)
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total / 2)
}

func start(cmd *exec.Cmd, p *plan) error {
	p.ABI, _ = abi() // Available has passed
	p.MaxMemory = cmp.Or(p.MaxMemory, defaultMemory())
	fd, err := unix.MemfdCreate(supervisorName, unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("memfd_create: %w", err)
	}
	file := os.NewFile(uintptr(fd), supervisorName)
	defer file.Close()
	if err := json.MarshalWrite(file, p, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	// The copy gets no variable: LD_PRELOAD would run code in it before it is confined.
	cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles = self, []string{supervisorName}, []string{}, []*os.File{file}
	if cmd.Cancel != nil { // The supervisor must live to kill the rest.
		cmd.Cancel = func() error { return cmd.Process.Signal(unix.SIGTERM) }
	}
	return cmd.Start()
}

func init() { //nolint:gochecknoinits // It lets a program that embeds Bridle confine commands with no call in its main function.
	if len(os.Args) != 1 || os.Args[0] != supervisorName && os.Args[0] != commandName {
		return
	}
	code, err := runCopy()
	if err != nil {
		fmt.Fprintln(os.Stderr, supervisorName+":", err)
		code = 126 // a shell's code for a command that cannot be run
	}
	syscall.Exit(code)
}

func runCopy() (code int, err error) {
	runtime.LockOSThread()
	var p plan
	file := os.NewFile(planFile, supervisorName)
	defer file.Close()
	if err := json.UnmarshalRead(io.NewSectionReader(file, 0, math.MaxInt64), &p); err != nil {
		return 0, fmt.Errorf("reading the plan: %w", err)
	}
	if os.Args[0] == commandName {
		return 0, become(&p)
	}
	code, err = supervise(&p, file)
	if code != 0 && p.Hint != "" {
		fmt.Fprintln(os.Stderr, p.Hint)
	}
	return code, err
}

// become confines this thread and replaces the process with the command. It returns only on failure.
func become(p *plan) error {
	unix.CloseOnExec(planFile)
	unix.CloseOnExec(supervisorSocket)
	// When memory runs out, the kernel is to pick a command and not the server.
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0); err != nil {
		return err
	}
	ruleset, flags, err := p.ruleset()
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
	// A signal would otherwise restart a call that the supervisor is making, and connect would run twice.
	listener, err := install(p.filter(), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // before Linux 5.19
		listener, err = install(p.filter(), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	if err := unix.Sendmsg(supervisorSocket, []byte{0}, unix.UnixRights(listener), nil, 0); err != nil {
		return fmt.Errorf("sendmsg: %w", err)
	}
	return fmt.Errorf("%s: %w", p.Path, unix.Exec(p.Path, p.Args, p.Env))
}

func (p *plan) ruleset() (fd int, flags uint32, err error) {
	config := []landlock.Config{landlock.V1, landlock.V2, landlock.V3, landlock.V4, landlock.V5, landlock.V6}[min(p.ABI, signalsABI)-1]
	if p.ABI >= unixSocketsABI {
		config = landlock.V9
	}
	rules := []landlock.Rule{landlock.RODirs("/proc/self")}
	for _, g := range p.Files {
		rules = append(rules, g.rule(p.ABI).IgnoreIfMissing())
	}
	if p.Network == Offline || p.ABI < portsABI {
		return config.NewRulesetFD(rules...)
	}
	rules = append(rules, landlock.BindTCP(0))
	for _, port := range p.Open {
		rules = append(rules, landlock.BindTCP(port))
	}
	for _, port := range p.AnyHost {
		rules = append(rules, landlock.ConnectTCP(port))
	}
	return config.NewRulesetFD(rules...)
}

func (g grant) rule(abi int) landlock.FSRule {
	switch folder := isFolder(g.Path); {
	case g.Access == list:
		return landlock.PathAccess(ll.AccessFSReadDir, g.Path)
	case g.Access == read && folder:
		return landlock.RODirs(g.Path)
	case g.Access == read:
		return landlock.ROFiles(g.Path)
	case folder && abi < referABI:
		return landlock.RWDirs(g.Path)
	case folder:
		return landlock.RWDirs(g.Path).WithRefer()
	}
	return landlock.RWFiles(g.Path)
}
