//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// TestScripts runs testdata/script. Each script has the folder agents, whose model ($MODEL) does what a message
// says (see obey) and whose MCP server ($MCP) notes its calls in the file calls.
func TestScripts(t *testing.T) {
	bridle := rig.Bridle(t)
	samples, err := filepath.Abs("../../internal/testkit/testdata/manifests")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			p := startPeers(t, env.WorkDir)
			env.Values[shellKey{}] = &shell{t: t, env: env, started: map[string]*rig.Process{}}
			env.Setenv("PATH", filepath.Dir(bridle)+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("MODEL", p.model)
			env.Setenv("MCP", p.mcp)
			env.Setenv("SAMPLES", samples)
			return p.writeManifests()
		},
		Condition: func(condition string) (bool, error) {
			if condition != "netns" {
				return false, fmt.Errorf("unknown condition %q", condition)
			}
			return exec.Command("unshare", "-rn", "true").Run() == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "start": start, "serve": serve, "end": end, "await": await, "request": request,
			"replace": replace, "expand": expand, "rig": startRig, "printed": printed,
		},
	})
}

type shellKey struct{}

// A shell is what a script's commands share.
type shell struct {
	t       testing.TB
	env     *testscript.Env
	started map[string]*rig.Process
	// exported holds the variables that commands set for the processes that start starts.
	exported []string
}

func shellOf(ts *testscript.TestScript) *shell { return ts.Value(shellKey{}).(*shell) }

func checkExit(ts *testscript.TestScript, want string, err error) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != want {
		ts.Fatalf("the exit code is %d, want %s", code, want)
	}
}

// exits CODE COMMAND... runs a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkExit(ts, args[0], ts.Exec(args[1], args[2:]...))
}

// printed CODE WORD [MORE] gives to sh the command with that word that the last one printed to the file ways.
func printed(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.Lines(ts.ReadFile("ways")) {
		if strings.HasPrefix(line, "  ") && strings.Contains(line, args[1]) {
			checkExit(ts, args[0], ts.Exec("sh", "-c", strings.Join(append([]string{strings.TrimSpace(line)}, args[2:]...), " ")))
			return
		}
	}
	ts.Fatalf("no command with %s was printed", args[1])
}

// start NAME [VARIABLE=VALUE...] COMMAND... runs a command in the background, with its output in NAME.out and NAME.log.
func start(ts *testscript.TestScript, _ bool, args []string) {
	sh, name := shellOf(ts), args[0]
	cmd := exec.Command("env", args[1:]...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), append(sh.env.Vars[:len(sh.env.Vars):len(sh.env.Vars)], sh.exported...)
	for suffix, stream := range map[string]*io.Writer{".out": &cmd.Stdout, ".log": &cmd.Stderr} {
		file, err := os.Create(ts.MkAbs(name + suffix))
		ts.Check(err)
		defer file.Close()
		*stream = file
	}
	process, err := rig.Launch(cmd)
	ts.Check(err)
	sh.started[name] = process
	ts.Defer(process.Stop)
}

// serve NAME ... is start for a server, and sets $URL once it listens.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	start(ts, false, args)
	ts.Setenv("URL", awaitMatch(ts, args[0]+".log", `msg=serving url=(\S+)`)[1])
}

// end NAME SIGNAL CODE signals a started command, unless SIGNAL is "-", and waits for its exit code, unless CODE is "-".
func end(ts *testscript.TestScript, _ bool, args []string) {
	process := shellOf(ts).started[args[0]]
	if args[1] != "-" {
		ts.Check(process.Signal(map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}[args[1]]))
	}
	if args[2] != "-" {
		var err error
		if state := process.Wait(); !state.Success() {
			err = &exec.ExitError{ProcessState: state}
		}
		ts.Logf("%s", ts.ReadFile(args[0]+".log"))
		checkExit(ts, args[2], err)
	}
}

// await FILE PATTERN waits until a file matches.
func await(ts *testscript.TestScript, _ bool, args []string) { awaitMatch(ts, args[0], args[1]) }

func awaitMatch(ts *testscript.TestScript, file, pattern string) (match []string) {
	ts.Check(eventually(context.Background(), func() error {
		text, _ := os.ReadFile(ts.MkAbs(file)) // it may be yet to come
		match = regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(string(text))
		if match == nil {
			return fmt.Errorf("no match for %s in %s:\n%s", pattern, file, text)
		}
		return nil
	}))
	return match
}

// request STATUS URL [BODY-FILE | NAME:VALUE]... repeats a request until it gets that status, and prints the body.
func request(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(eventually(context.Background(), func() error {
		r, err := http.NewRequest(http.MethodGet, args[1], nil)
		ts.Check(err)
		for _, arg := range args[2:] {
			if name, value, isHeader := strings.Cut(arg, ":"); isHeader {
				r.Header.Set(name, value)
			} else {
				r.Method, r.Body = http.MethodPost, io.NopCloser(strings.NewReader(ts.ReadFile(arg)))
				r.Header.Set("Content-Type", "application/json")
				r.Header.Set("Accept", "application/json, text/event-stream")
			}
		}
		r.Host = r.Header.Get("Host")
		response, err := http.DefaultClient.Do(r)
		ts.Check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if strconv.Itoa(response.StatusCode) != args[0] {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		fmt.Fprintf(ts.Stdout(), "%s\n", body)
		return err
	}))
}

// replace FILE OLD NEW edits a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s lacks %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs("edited"), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o600))
	ts.Check(os.Rename(ts.MkAbs("edited"), ts.MkAbs(args[0])))
}

// expand FILE puts the script's variables into a file.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// rig NAME starts a real server, and sets $RIG to its address.
func startRig(ts *testscript.TestScript, _ bool, args []string) {
	switch sh := shellOf(ts); args[0] {
	case "ollama":
		ts.Setenv("RIG", rig.Ollama(sh.t))
	case "s3":
		s3 := rig.S3(sh.t)
		ts.Setenv("RIG", s3.Location("agents"))
		for _, pair := range s3.Env() {
			name, value, _ := strings.Cut(pair, "=")
			ts.Setenv(name, value)
			sh.exported = append(sh.exported, pair)
		}
	default:
		ts.Setenv("RIG", rig.Everything(sh.t, args[0]))
	}
}
