// Bench times Bridle, and any other runtime that speaks kagent's process contract, from the outside.
// docs/performance.md describes the method.
//
//	go run ./internal/testkit/bench -peer path/to/golang-adk
//	go run ./internal/testkit/bench -rows warm,deep -rounds 3
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// roleVariable tells a copy of the driver which part it plays.
const roleVariable = "BRIDLE_BENCH_ROLE"

type options struct {
	bridle, peer, peerVersion string
	cagent                    string
	dir                       string
	tables                    []table
	rounds                    int
	floor                     bool
	timeout                   time.Duration
}

func main() {
	var err error
	switch os.Getenv(roleVariable) {
	case "floor":
		err = serveFloor(os.Getenv("KAGENT_CONFIG_JSON"))
	case "isolated":
		err = withOptions(measureAll)
	default:
		err = withOptions(launch)
	}
	if err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "bench:", err)
		}
		os.Exit(1)
	}
}

var errReported = errors.New("the isolated driver has printed its error")

func withOptions(run func(context.Context, options) error) error {
	var o options
	flag.StringVar(&o.bridle, "bridle", "", "the `binary` to measure (default: build ./cmd/bridle, static and stripped)")
	flag.StringVar(&o.peer, "peer", "", "the `binary` to compare it with (default: none)")
	flag.StringVar(&o.peerVersion, "peer-version", "", "the peer's `version`, for the report (default: the one in its binary)")
	flag.StringVar(&o.cagent, "cagent", "", "the `binary` of Docker's cagent, to compare bills with (default: none)")
	flag.StringVar(&o.dir, "dir", "", "a `folder` on a real disk for scratch data (default: the user's cache folder)")
	rows := flag.String("rows", "", "comma-separated `names` out of "+strings.Join(scenarioNames(), ",")+" (default: all)")
	flag.IntVar(&o.rounds, "rounds", 0, "processes started for each row and binary (default: the row's own number)")
	flag.BoolVar(&o.floor, "floor", true, "also time the same exchanges and syncs with no runtime")
	flag.DurationVar(&o.timeout, "timeout", 30*time.Minute, "the limit of the whole run")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	}
	if o.rounds < 0 {
		return errors.New("-rounds cannot be negative")
	}
	var err error
	o.tables, err = pick(*rows)
	if err != nil {
		return err
	}
	for _, path := range []*string{&o.bridle, &o.peer, &o.cagent, &o.dir} {
		if *path != "" {
			*path, err = filepath.Abs(*path)
			if err != nil {
				return err
			}
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("the run passed its -timeout of %s", o.timeout))
	defer cancel()
	err = run(ctx, o)
	return cmp.Or(context.Cause(ctx), err)
}

// launch does what needs the network, then runs the driver again without one: a peer may listen on all interfaces.
func launch(ctx context.Context, o options) error {
	isolated, err := isolatedAttributes()
	if err != nil {
		return err
	}
	scratch, err := makeScratch(o.dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if o.bridle == "" {
		o.bridle, err = rig.Build(ctx, scratch, []string{"CGO_ENABLED=0"}, "-trimpath")
		if err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, append(os.Args[1:], "-bridle", o.bridle, "-dir", scratch)...)
	cmd.Env = append(os.Environ(), roleVariable+"=isolated")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, isolated
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("enter a private network namespace (needs root or user namespaces): %w", err)
	}
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() == 1 {
		return errReported
	}
	return err
}

func makeScratch(parent string) (dir string, err error) {
	if parent == "" {
		parent, err = os.UserCacheDir()
		if err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	if err := checkDisk(parent); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "bridle-bench-")
}

// measureAll prints each row as it is measured.
func measureAll(ctx context.Context, o options) error {
	if err := raiseLoopback(); err != nil {
		return err
	}
	debug.SetGCPercent(1000) // The driver shares the cores with what it times.
	b, err := startBackend(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	fmt.Printf("- Machine: %s\n", describeMachine())
	f, err := enterField(o, b)
	if err != nil {
		return err
	}
	defer f.bridle.bucket.close()
	var unverified error
	for _, t := range o.tables {
		fmt.Print(t.heading())
		var notes string
		for _, s := range t.scenarios {
			s.rounds = cmp.Or(o.rounds, s.rounds)
			if s.report != nil {
				text, err := s.report(ctx, f, s)
				if err != nil {
					return fmt.Errorf("row %s: %w", s.name, err)
				}
				fmt.Print(text)
				continue
			}
			if s.variants != nil {
				g, err := f.compare(ctx, s)
				if err != nil {
					return err
				}
				fmt.Print(g.markdown())
				continue
			}
			r, err := f.measure(ctx, s)
			if err != nil {
				return err
			}
			fmt.Print(r.markdown())
			notes += r.failures()
			if r.bridle.failed > 0 {
				unverified = fmt.Errorf("row %s: %d of Bridle's turns failed", s.name, r.bridle.failed)
			}
		}
		fmt.Print(notes)
	}
	return unverified
}

// enterField prints what each binary is. Reading one also brings it into the page cache.
func enterField(o options, b *backend) (f field, err error) {
	enter := func(name, binary, version string) (*contender, error) {
		description, err := describeBinary(binary, version)
		if err != nil {
			return nil, err
		}
		fmt.Printf("- %s: %s\n", name, description)
		return &contender{name: name, binary: binary, scratch: o.dir, backend: b, stored: map[setup]*storedSession{}}, nil
	}
	f.bridle, err = enter("Bridle", o.bridle, "")
	if err != nil {
		return f, err
	}
	f.bridle.bucket = &bucket{scratch: o.dir}
	if o.peer != "" {
		f.peer, err = enter("Peer", o.peer, o.peerVersion)
		if err != nil {
			return f, err
		}
	}
	if o.cagent != "" {
		f.cagent, err = enter("cagent", o.cagent, "")
		if err != nil {
			return f, err
		}
	}
	if o.floor {
		f.floor = &contender{name: "Floor", env: []string{roleVariable + "=floor"}, scratch: o.dir, backend: b, stored: map[setup]*storedSession{}}
		f.floor.binary, err = os.Executable()
	}
	return f, err
}
