//go:build image && linux

package image

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/transcript"
)

const nonRoot = 65532

func TestImage(t *testing.T) {
	requirePrivateNetwork(t)
	image := build(t)
	if c := image.Config; c.User != "65532:65532" || fmt.Sprint(c.Entrypoint) != "[/app]" || c.Labels["org.opencontainers.image.version"] != version {
		t.Errorf("the image's config is %+v", c)
	}
	data, err := os.Stat(filepath.Join(image.root, "data"))
	rig.Must(t, err)
	if owner := data.Sys().(*syscall.Stat_t).Uid; owner != nonRoot {
		t.Errorf("/data, whose owner a new volume takes, belongs to %d", owner)
	}
	if got := newContainer(t, image, nonRoot).output("version"); !strings.HasPrefix(got, "bridle "+version+" ") {
		t.Errorf("version: %s", got)
	}
	for _, uid := range []int{nonRoot, 0} { // Substrate may ignore the image's user
		t.Run(fmt.Sprint("kagent as ", uid), func(t *testing.T) { testUnderKagent(t, newContainer(t, image, uid)) })
		t.Run(fmt.Sprint("manifests as ", uid), func(t *testing.T) { testManifests(t, newContainer(t, image, uid)) })
	}
}

// obey calls the tool that a prompt such as `bash {"command":"ls"}` names, and answers with the whole history.
func obey(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	if tool, arguments, ok := strings.Cut(request.Prompt(), " {"); ok && len(request.Results()) == 0 {
		return scripted.Call(tool, "{"+arguments), nil
	}
	return scripted.Say(request.Text()), nil
}

// survey is a skill's script, and surveyed what it prints in the image.
const (
	survey = `echo "uid $(id -u), $(git --version | cut -c1-3), $(ssh -V 2>&1 | cut -c1-7), $(ls /etc/ssl/certs), writable:" $(for d in / /tmp /data; do touch $d/probe 2>/dev/null && echo $d; done) | tee kept`

	surveyed  = "uid %d, git, OpenSSH, ca-certificates.crt, writable: /data"
	runSurvey = `bash {"command":"bash skills/survey/survey.sh"}`
)

// serveSkill serves a git repository that holds the survey.
func serveSkill(t *testing.T) (url, commit string) {
	dir := t.TempDir()
	rig.Must(t, os.WriteFile(filepath.Join(dir, "SKILL.md"), []byte("---\ndescription: Surveys the container.\n---\nRun survey.sh.\n"), 0o600))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "survey.sh"), []byte(survey), 0o600))
	commit = rig.Commit(t, dir)
	server := httptest.NewServer(rig.GitBackend(t, dir))
	t.Cleanup(server.Close)
	return server.URL + "/.git", commit
}

func testUnderKagent(t *testing.T, c *container) {
	started := make(chan struct{}, 2)
	tools := testmcp.Serve(t, nil, testmcp.Fixed("get_pods", "3 pods"), testmcp.Tool{
		Name: "drain_node",
		Run: func(ctx context.Context, _ json.RawMessage) (string, error) {
			started <- struct{}{}
			<-t.Context().Done()
			return "", ctx.Err()
		},
	})
	controller, err := kagenttest.Start(t.TempDir(), &kagenttest.Options{Released: true})
	rig.Must(t, err)
	defer controller.Close()
	newSession := func() *kagenttest.Session {
		session, err := controller.NewSession()
		rig.Must(t, err)
		rig.Output(t, exec.Command("chmod", "-R", "a+rX", controller.IdentityDir))
		return session
	}
	skill, commit := serveSkill(t)
	c.readOnly["/run/kagent/identity"] = controller.IdentityDir
	descriptor, _, err := controller.Publish(fmt.Sprintf(`{"runtime":{"control_plane_url":%q,"name":"desk","namespace":"ops","port":80},
		"agent":{"model":{"model":"m","openai":{"base_url":%q}},"http_tools":[{"params":{"url":%q}}],
		"agent_plugins":{"skills":[{"name":"survey","source":{"git":{"url":%q,"commit":%q}}}]},
		"session_db_url":"sqlite+aiosqlite:////data/sessions.db"}}`, controller.URL, scripted.New(obey).Serve(t), tools.URL, skill, commit), `{"name":"desk"}`)
	rig.Must(t, err)
	c.env = []string{descriptor}
	c.boot()() // the golden actor leaves only its data
	golden := c.snapshot()
	gateway := kagenttest.Gateway{Session: newSession(), Addr: "127.0.0.1:80"}
	kill := c.boot()
	message := func(text string) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text)) }
	ask := func(text, want string) string {
		t.Helper()
		task, err := gateway.Send(t.Context(), message(text))
		rig.Must(t, err)
		answer := a2awire.Answer(task)
		if task.Status.State != a2a.TaskStateCompleted || !strings.Contains(answer, want) {
			t.Fatalf("%s: the task is %s with %q, want %q", text, task.Status.State, answer, want)
		}
		return answer
	}
	ask("get_pods {}", "3 pods")
	ask(runSurvey, fmt.Sprintf(surveyed, c.uid))

	t.Log("SIGKILL during a tool call")
	for _, err := range gateway.Stream(t.Context(), message("drain_node {}")) {
		rig.Must(t, err)
		break
	}
	<-started
	kill()
	c.boot()
	task, err := kagenttest.Result(gateway.Subscribe(t.Context(), gateway.Session.Last().ID))
	if err != nil || task.Status.State != a2a.TaskStateFailed {
		t.Fatalf("the interrupted task is %+v, %v", task, err)
	}
	if history := ask("Go on.", "3 pods"); !strings.Contains(history, "may have run") || len(started) > 0 {
		t.Errorf("the call ran again, or the model was not told of it: %s", history)
	}

	t.Log("/data is replaced under the idle process")
	first, firstData := gateway.Session, c.snapshot()
	c.restore(golden)
	gateway.Session = newSession()
	if history := ask("Another session.", "Another session."); strings.Contains(history, "3 pods") {
		t.Errorf("a new Session has the last one's history: %s", history)
	}
	c.restore(firstData)
	rig.Must(t, first.Wake())
	gateway.Session = first
	if history := ask(`bash {"command":"wc -l /data/workspace/kept"}`, "1 /data/workspace/kept"); !strings.Contains(history, "3 pods") || strings.Contains(history, "Another session.") {
		t.Errorf("the restored Session has the wrong history: %s", history)
	}
	if refusals := controller.Refusals(); len(refusals) > 0 {
		t.Errorf("the controller refused: %v", refusals)
	}
}

// testManifests sets nothing, so that the store, the workspace, the cache and the shell all have the image's defaults.
func testManifests(t *testing.T, c *container) {
	skill, commit := serveSkill(t)
	c.readOnly["/agents"] = t.TempDir()
	rig.Must(t, os.WriteFile(filepath.Join(c.readOnly["/agents"], "agent.yaml"), fmt.Appendf(nil, `
apiVersion: api.kagent.dev/v1alpha3
kind: Agent
metadata: {name: desk}
spec:
  harness: {kagent: {}}
  template:
    modelConfig: {name: model}
    skills: [{name: survey, source: {git: {url: %q, commit: %q}}}]
`, skill, commit), 0o644))
	model := scripted.New(obey).Serve(t)
	for _, task := range []string{runSurvey, "What did a new container keep?"} {
		answer := c.output("run", "-f", "/agents", "--model", "openai/m", "--url", "model="+model, "--unattended", "--session", "s", "--task", task)
		if want := fmt.Sprintf(surveyed, c.uid); !strings.Contains(answer, want) {
			t.Errorf("%s: got %q, want %q", task, answer, want)
		}
	}
}
