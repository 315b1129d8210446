package sandbox_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// TestMain makes this binary the confined command, which says how each of its system calls went.
func TestMain(m *testing.M) {
	if os.Getenv("OPEN") == "" {
		os.Exit(m.Run())
	}
	at := func(variable string) unix.Sockaddr {
		port, _ := strconv.Atoi(os.Getenv(variable))
		return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
	}
	tcp := func() int {
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		return fd
	}
	_, multipath := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
	var capabilities [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0])
	fmt.Println("open:", unix.Connect(tcp(), at("OPEN")))
	fmt.Println("closed:", unix.Connect(tcp(), at("CLOSED")))
	fmt.Println("fast open:", unix.Sendto(tcp(), []byte("x"), unix.MSG_FASTOPEN, at("CLOSED")))
	fmt.Println("multipath:", multipath)
	fmt.Println("limits:", unix.Prlimit(os.Getppid(), unix.RLIMIT_CPU, nil, new(unix.Rlimit)))
	fmt.Println("capabilities:", capabilities[0].Permitted)
}

func TestAClosedPortHasNoWayAround(t *testing.T) {
	rig.Need(t, sandbox.Available())
	open, closed, home := rig.OpenPort(t), rig.OpenPort(t), t.TempDir()
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{fmt.Sprint("OPEN=", open), fmt.Sprint("CLOSED=", closed), "GORACE=atexit_sleep_ms=0"}, &out, &out
	box := &sandbox.Sandbox{Closed: []uint16{closed}}
	if err := box.Start(cmd, &sandbox.Policy{Home: home, Write: []string{home}, Network: sandbox.AnyPort}); err != nil {
		t.Fatal(err)
	}
	const want = "open: <nil>\nclosed: permission denied\nfast open: operation not supported\nmultipath: permission denied\n" +
		"limits: operation not permitted\ncapabilities: 0\n"
	if err := cmd.Wait(); err != nil || !strings.HasPrefix(out.String(), want) {
		t.Errorf("%v:\n%s", err, &out)
	}
}

func BenchmarkStart(b *testing.B) {
	home := b.TempDir()
	for name, network := range map[string]sandbox.Network{"shell": sandbox.HTTPS, "server": sandbox.AnyPort} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), "true")
				if err := new(sandbox.Sandbox).Start(cmd, &sandbox.Policy{Home: home, Write: []string{home}, Network: network}); err != nil {
					b.Fatal(err)
				}
				if err := cmd.Wait(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
