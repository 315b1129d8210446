//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"net/netip"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// OnEachKernel runs a test with each version of Landlock that confines differently, up to this kernel's.
// A kernel enforces only the rights that a ruleset names, so an older version behaves as it would on its own kernel.
func OnEachKernel(t *testing.T, test func(*testing.T)) {
	actual := abi
	defer func() { abi = actual }()
	newest, err := actual()
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []int{1, referABI, truncateABI, portsABI, signalsABI, unixSocketsABI} {
		if version <= newest {
			abi = func() (int, error) { return version, nil }
			t.Run(fmt.Sprint("Landlock ", version), test)
		}
	}
}

func TestNothingStartsWithoutLandlock(t *testing.T) {
	runtime.LockOSThread() // The filter ends with this thread, which ends with the test.
	actual := abi
	defer func() { abi = actual }()
	abi = ll.LandlockGetABIVersion
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, err := install(slices.Concat(loadNumber, whenEqual(unix.SYS_LANDLOCK_CREATE_RULESET, deny(unix.ENOSYS)), allow), 0); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "true")
	err := new(Sandbox).Start(cmd, &Policy{Home: t.TempDir()})
	if cmd.Process != nil || !strings.Contains(fmt.Sprint(err), "no Landlock") {
		t.Errorf("got the process %v and the error %v", cmd.Process, err)
	}
}

// It asks only the decision, and dials nothing.
func TestAServerMayNotReachAMetadataService(t *testing.T) {
	p := &plan{Network: AnyPort, AnyHost: []uint16{53}}
	for address, want := range map[string]bool{
		"169.254.169.254:80": false, "[::ffff:169.254.170.23]:80": false, "[fd00:ec2::254]:80": false, "168.63.129.16:32526": false,
		"192.0.2.1:80": true, "169.254.20.10:53": true,
	} {
		if got := p.mayConnect(netip.MustParseAddrPort(address)); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}
