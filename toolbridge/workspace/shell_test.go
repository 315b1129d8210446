//go:build unix

package workspace_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func TestShell(t *testing.T) {
	s, _ := open(t, t.TempDir(), workspace.Options{})
	s.Gives("bash", tt.Args{"command": "skills/pods/scripts/hello.sh > outputs/greeting; cat"}, "The command succeeded and printed nothing.")
	s.Gives("read_file", tt.Args{"file_path": "outputs/greeting"}, "     1|hello")
	s.Fails("bash", tt.Args{"command": "echo out; echo err >&2; exit 3"}, "exit status 3\nout\nerr\n")
	s.Gives("bash", tt.Args{"command": `printf 'a\377\0b'`}, "a\uFFFD\uFFFDb")
	s.Fails("bash", tt.Args{"command": " "}, "command is required")
	s.Fails("bash", tt.Args{"command": "true", "timeout_seconds": 601}, "between 1 and 600")
	s.Fails("bash", tt.Args{"command": "sleep 600 & sleep 600", "timeout_seconds": 0.05}, "timed out after 50ms")
	s.OK("bash", tt.Args{"command": "mkfifo pipe"})
	s.Fails("read_file", tt.Args{"file_path": "pipe"}, "not a regular file")
}

func TestSharedSkills(t *testing.T) {
	shared := t.TempDir()
	rig.Must(t, os.Symlink("stale", filepath.Join(shared, "pods")))
	s, _ := open(t, t.TempDir(), workspace.Options{SharedSkills: shared})
	s.Gives("bash", tt.Args{"command": "cd outputs; " + shared + "/pods/scripts/hello.sh"}, "hello\n")

	mounted := tt.Write(t, t.TempDir(), map[string]string{"pods/own": "kept"})
	s, _ = open(t, t.TempDir(), workspace.Options{SharedSkills: mounted})
	s.Gives("bash", tt.Args{"command": "cat " + mounted + "/pods/own"}, "kept")
}

func TestShellSeesNoCredential(t *testing.T) {
	t.Setenv("OF_THE_PROCESS", "hidden")
	env := tt.Env(map[string]string{
		"OPENAI_API_KEY": "hidden", "KAGENT_CONFIG_JSON": "hidden", "HTTPS_PROXY": "http://me:hidden@127.0.0.1:1",
		"HTTP_PROXY": "http://127.0.0.1:1", "SSL_CERT_FILE": "/ca.pem", "KUBECONFIG": "/kube",
	})
	s, _ := open(t, t.TempDir(), workspace.Options{Env: env, PassEnv: []string{"KUBECONFIG"}})
	if text := s.OK("bash", tt.Args{"command": "env"}); strings.Contains(text, "hidden") {
		t.Errorf("the shell's environment is\n%s", text)
	}
	s.Gives("bash", tt.Args{"command": "echo $HTTP_PROXY $SSL_CERT_FILE $KUBECONFIG"}, "http://127.0.0.1:1 /ca.pem /kube\n")
}

func TestVirtualEnvironmentComesFirst(t *testing.T) {
	venv := tt.Write(t, t.TempDir(), map[string]string{"bin/python3": "#!/bin/sh\necho from the venv\n"})
	agent := &revision.Agent{BuiltinTools: revision.BuiltinTools{BashVenvPath: venv}}
	source := workspace.New(t.TempDir(), &workspace.Options{Always: true, Env: tt.Env(nil)}).Source(agent)
	s := &tt.Session{T: t, Source: source, Turn: toolbridge.Turn{SessionKey: "ab"}}
	s.Gives("bash", tt.Args{"command": "python3 | cat"}, "from the venv\n")
}

func TestShellOutputIsCapped(t *testing.T) {
	s, _ := open(t, t.TempDir(), workspace.Options{})
	half := strings.Repeat("y\n", 16<<10)
	s.Gives("bash", tt.Args{"command": "yes | head -c 65536"}, half+half)
	s.Gives("bash", tt.Args{"command": "yes | head -c 1065532; echo end"}, half+"\n[1000000 bytes of output are left out here.]\n"+half[4:]+"end\n")
}

// The child holds a named pipe open, so the pipe ends only when the child has.
func TestNothingOutlivesACommand(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		cancel  bool
		want    transcript.Status
	}{
		"stopped":            {"exec 3>pipe; (trap '' TERM HUP; sleep 900) & echo >&3; wait", true, transcript.StatusError},
		"left behind":        {"exec 3>pipe; sleep 900 >/dev/null 2>&1 & echo >&3", false, transcript.StatusOK},
		"holding the output": {"exec 3>pipe; sleep 900 & echo >&3", false, transcript.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := open(t, t.TempDir(), workspace.Options{})
			s.OK("list_files", tt.Args{})
			rig.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			outcome := make(chan toolbridge.Outcome, 1)
			go func() {
				outcome <- s.Tool("bash").Run(ctx, &toolbridge.Call{Turn: &s.Turn, Arguments: []byte(`{"command":"` + c.command + `"}`)})
			}()
			pipe, err := os.Open(filepath.Join(dir, "pipe"))
			rig.Must(t, err)
			defer pipe.Close()
			_, err = pipe.Read(make([]byte, 1))
			rig.Must(t, err)
			if c.cancel {
				cancel()
			}
			_, err = io.ReadAll(pipe)
			rig.Must(t, err)
			if result := (<-outcome).Result; result.Status != c.want {
				t.Errorf("got %+v", result)
			}
		})
	}
}
