//go:build amd64 || arm64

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
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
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
	fmt.Println("reserved:", unix.Connect(tcp(), at("RESERVED")))
	fmt.Println("fast open:", unix.Sendto(tcp(), []byte("x"), unix.MSG_FASTOPEN, at("CLOSED")))
	fmt.Println("multipath:", multipath)
	fmt.Println("limits:", unix.Prlimit(os.Getppid(), unix.RLIMIT_CPU, nil, new(unix.Rlimit)))
	fmt.Println("capabilities:", capabilities[0].Permitted)
}

func TestAClosedPortHasNoWayAround(t *testing.T) {
	sandbox.OnEachKernel(t, func(t *testing.T) {
		open, closed, reserved, home := rig.OpenPort(t), rig.OpenPort(t), rig.OpenPort(t), t.TempDir()
		defer sandbox.Reserve(reserved).Close()
		var out bytes.Buffer
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = []string{fmt.Sprint("OPEN=", open), fmt.Sprint("CLOSED=", closed), fmt.Sprint("RESERVED=", reserved), "GORACE=atexit_sleep_ms=0"}
		cmd.Stdout, cmd.Stderr = &out, &out
		box := &sandbox.Sandbox{Closed: []uint16{closed}}
		rig.Must(t, box.Start(cmd, &sandbox.Policy{Home: home, Write: []string{home}, Network: sandbox.AnyPort}))
		const want = "open: <nil>\nclosed: permission denied\nreserved: permission denied\nfast open: operation not supported\n" +
			"multipath: permission denied\nlimits: operation not permitted\ncapabilities: 0\n"
		if err := cmd.Wait(); err != nil || !strings.HasPrefix(out.String(), want) {
			t.Errorf("%v:\n%s", err, &out)
		}
	})
}

// bash runs a script that can write in its own folder and read in $OTHER, and returns its output.
func bash(t *testing.T, box *sandbox.Sandbox, other, script string) string {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), []string{"PATH=/usr/bin:/bin", "OTHER=" + other}, &out, &out
	rig.Must(t, box.Start(cmd, &sandbox.Policy{Home: cmd.Dir, Write: []string{cmd.Dir}, Read: []string{other}, Network: sandbox.AnyPort}))
	_ = cmd.Wait() // the output shows a failure
	return strings.TrimSpace(out.String())
}

func TestOnlyItsOwnFilesAndProcessesChange(t *testing.T) {
	rig.Program(t, "perl")
	sandbox.OnEachKernel(t, func(t *testing.T) {
		other := tt.Write(t, t.TempDir(), map[string]string{"log": "Alice's"})
		describe := func() string {
			folder, _ := os.Stat(other)
			log, _ := os.Stat(other + "/log")
			return fmt.Sprint(folder.Mode(), log.Mode(), log.ModTime(), log.Size())
		}
		before := describe()
		got := bash(t, &sandbox.Sandbox{}, other, fmt.Sprintf(`
			{ chmod 000 $OTHER; ln -s $OTHER/log link; chmod 000 link; touch -d 2001-01-01 link
			  perl -e 'open F, "link"; chmod 0, *F; utime 1, 1, *F; truncate "link", 1; use Fcntl; sysopen G, "link", O_RDONLY|O_TRUNC'
			  kill -0 $PPID || kill -0 %d || echo no signal
			} 2>/dev/null
			mkdir in; echo 12345 >in/a; chmod 751 in/a; perl -e 'truncate "in/a", 2'; touch -d @1000 in/a; touch -h link
			tar cf a.tar in; rm -r in; tar xpf a.tar; cp -p in/a b; mv b in; stat -c '%%a %%Y %%s' in/b
			timeout 0.01 sleep 9; echo $?; git init -q && echo git`, os.Getpid()))
		if want := "no signal\n751 1000 2\n124\ngit"; got != want || describe() != before {
			t.Errorf("got %q, want %q; the other's files were %s and are %s", got, want, before, describe())
		}
	})
}

func TestNothingOutlivesACommand(t *testing.T) {
	rig.Need(t, sandbox.Available())
	pid, err := strconv.Atoi(bash(t, &sandbox.Sandbox{}, "", `read -r pid < <(setsid sh -c 'echo $$; exec sleep 9' 2>&-); echo $pid`))
	rig.Must(t, err)
	if unix.Kill(pid, 0) == nil {
		t.Error("a process in a session of its own lives on")
	}
}

func TestLimits(t *testing.T) {
	rig.Need(t, sandbox.Available())
	box := &sandbox.Sandbox{MaxMemory: 48 << 20, MaxThreads: 8}
	for script, want := range map[string]string{
		`for i in 1 2 3; do perl -e '$x = "x"; $x x= 20e6; sleep 9' & done; wait`: "more than 48 MiB of memory",
		`for i in {1..9}; do sleep 9 & done; wait`:                                "more than 8 processes and threads",
		`read -r score </proc/self/oom_score_adj; echo $score`:                    "1000",
	} {
		if got := bash(t, box, "", script); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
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
