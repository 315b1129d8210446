//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// newPeers starts peers in a folder that has the manifests.
func newPeers(t *testing.T) *peers {
	p := startPeers(t, t.TempDir())
	rig.Must(t, p.writeManifests())
	return p
}

func (p *peers) command(t *testing.T, env []string, args ...string) *exec.Cmd {
	return rig.Command(t, p.dir, env, args...)
}

func (p *peers) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.dir, name)) // a file that is absent has nothing noted
	return string(text)
}

func (p *peers) await(t *testing.T, name, pattern string) (match []string) {
	t.Helper()
	rig.Must(t, eventually(t.Context(), func() error {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.read(name))
		if match == nil {
			return fmt.Errorf("no match for %s in %s:\n%s", pattern, name, p.read(name))
		}
		return nil
	}))
	return match
}

// serve starts a server that ends with the test, and returns its URL. It becomes p.server.
func (p *peers) serve(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	p.server = rig.Start(t, cmd)
	return p.server.Await(t, rig.Serving)
}

func TestUnderKagent(t *testing.T) {
	t.Parallel()
	for _, generation := range []string{"first", "later"} {
		t.Run(generation, func(t *testing.T) {
			p, later := newPeers(t), generation == "later"
			controller, err := kagenttest.Start(t.TempDir(), &kagenttest.Options{RuntimeV1: later})
			rig.Must(t, err)
			defer controller.Close()
			database := "sqlite+aiosqlite:///" + filepath.Join(p.dir, "data", "sessions.db")
			env := []string{
				"KAGENT_API_URL=" + controller.URL, "KAGENT_NAME=desk", "KAGENT_NAMESPACE=ops", "BRIDLE_WORKSPACE_TOOLS=true",
				fmt.Sprintf(`KAGENT_CONFIG_JSON={"model":{"type":"openai","model":"m","base_url":%q},"session_db_url":%q,`+
					`"http_tools":[{"params":{"url":%q}}]}`, p.model, database, p.mcp),
			}
			if later {
				env = []string{fmt.Sprintf(`KAGENT_CONFIG_JSON={"runtime":{"control_plane_url":%q,"name":"desk","namespace":"ops"},`+
					`"agent":{"model":{"model":"m","openai":{"base_url":%q}},"session_db_url":%q,"http_tools":[{"params":{"url":%q}}]}}`,
					controller.URL, p.model, database, p.mcp)}
			}
			env = append(env, "BRIDLE_READY_PORT=0", "BRIDLE_IDENTITY_DIR="+controller.IdentityDir)
			start := func() (*exec.Cmd, string) {
				cmd := p.command(t, env, "--host", "127.0.0.1", "--port", "0")
				return cmd, strings.TrimPrefix(p.serve(t, cmd), "http://")
			}
			first, address := start()
			if status := statusOf(t, p.server.Await(t, `ready=(\S+)\s`)+"/readyz"); status != 200 {
				t.Errorf("/readyz gives %d", status)
			}
			if status := statusOf(t, "http://"+address+"/mcp"); status != 404 {
				t.Errorf("/mcp, which would pass the controller by, gives %d", status)
			}
			if calls := controller.Calls(); len(calls) > 0 {
				t.Errorf("start-up called the controller: %v", calls)
			}

			session, err := controller.NewSession()
			rig.Must(t, err)
			ask := func(text, want string) {
				t.Helper()
				gateway := kagenttest.Gateway{Session: session, Addr: address}
				task, err := gateway.Send(t.Context(), a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text)))
				rig.Must(t, err)
				if got := a2awire.Answer(task); task.Status.State != a2a.TaskStateCompleted || !strings.Contains(got, want) {
					t.Errorf("%s: %s %q, want %q", text, task.Status.State, got, want)
				}
			}
			ask("call get_pods {}", "got 3 pods")
			ask(`call bash {"command":"echo sandboxed | tee kept"}`, "got sandboxed")
			rig.Must(t, controller.AwaitDisconnect(t.Context()))

			rig.Must(t, first.Process.Kill())
			_, address = start()
			ask("history", "3 pods")
			ask(`call read_file {"file_path":"kept"}`, "sandboxed")
			if refusals := controller.Refusals(); len(refusals) > 0 {
				t.Errorf("the controller refused: %v", refusals)
			}
		})
	}
}

func statusOf(t *testing.T, url string) int {
	t.Helper()
	response, err := http.Get(url)
	rig.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// A tmux is a real terminal, with one command in it.
type tmux struct {
	t       *testing.T
	program string
	socket  string
}

func (m tmux) do(args ...string) string {
	m.t.Helper()
	output, err := exec.Command(m.program, append([]string{"-u", "-f", os.DevNull, "-S", m.socket}, args...)...).CombinedOutput()
	if err != nil {
		m.t.Fatalf("tmux %v: %v\n%s", args, err, output)
	}
	return string(output)
}

// expect waits until the screen ends with a pattern.
func (m tmux) expect(pattern string) {
	m.t.Helper()
	rig.Must(m.t, eventually(context.Background(), func() error {
		if screen := m.do("capture-pane", "-p", "-J"); !regexp.MustCompile(`(?s)` + pattern + `\s*$`).MatchString(screen) {
			return fmt.Errorf("the screen does not end with %s:\n%s", pattern, screen)
		}
		return nil
	}))
}

func TestChatInTerminal(t *testing.T) {
	t.Parallel()
	p := newPeers(t)
	short, err := os.MkdirTemp("", "tmux") // a socket's path has about 100 bytes
	rig.Must(t, err)
	defer os.RemoveAll(short)
	m := tmux{t, rig.Program(t, "tmux"), filepath.Join(short, "socket")}
	m.do("new-session", "-d", "-x", "120", "-y", "100", "-c", p.dir,
		"sh", "-c", `trap : INT; env -i "$0" run -f agents --store store --session chat; echo "exit $?"; read -r _`, rig.Bridle(t))
	defer m.do("kill-server")
	keys := func(keys ...string) { m.do(append([]string{"send-keys"}, keys...)...) }

	m.expect(`Chatting with kagent/front-desk.*>`)
	keys("ello", "C-a", "h", "Enter")
	m.expect(`> hello\s+echo hello\s+>`)
	keys("Up", " again", "Enter")
	m.expect(`\necho hello again\s+>`)

	m.do("set-buffer", "two\nlines")
	m.do("paste-buffer", "-p")
	keys("Enter")
	m.expect(`echo two\s+lines\s+>`)

	keys("garble", "Enter")
	m.expect(`> hello.*a\\u001b\[2Jb\S*\s+>`) // the screen has not been cleared

	keys("call stall {}", "Enter")
	p.await(t, "calls", "stall")
	keys("C-c")
	m.expect(`Canceled\.\s+>`)

	keys(`call delete_pod {"n":1} && delete_pod {"n":2}`, "Enter")
	m.expect(`"n":1\}\s+Approve\? \[y/n\]`)
	keys("Enter")
	m.expect(`Approve\? \[y/n\]\s+Approve\? \[y/n\]`)
	keys("y", "Enter")
	m.expect(`"n":2\}\s+Approve\? \[y/n\]`)
	keys("n", "Enter")
	m.expect(`Reason \(optional\):`)
	keys("too many", "Enter")
	m.expect(`got deleted \{"n":1\} and .*too many\S*\s+>`)

	keys(`call ask_user {"questions":[{"question":"Where?","choices":["dev","prod"]}]}`, "Enter")
	m.expect(`2\. prod\s+Answer:`)
	keys("2", "Enter")
	m.expect(`got .*"prod".*>`)

	keys("C-d")
	m.expect(`To go on later:.*--session chat --store store\s+exit 0`)
	if calls := p.read("calls"); strings.Contains(calls, `"n":2`) {
		t.Errorf("a rejected call ran: %s", calls)
	}
}
