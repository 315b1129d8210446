//go:build unix

package deploy_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestHarnessPassesCheck(t *testing.T) {
	t.Parallel()
	check := exec.Command(rig.Bridle(t), "check", "--offline", "-o", "json", "-f", "kubernetes/agents.yaml", "-f", "kagent")
	check.Env = []string{"OPENAI_API_KEY=unused"}
	var report struct{ Agents, Findings []any }
	rig.Must(t, json.Unmarshal([]byte(rig.Output(t, check)), &report))
	if len(report.Agents) != 1 || len(report.Findings) > 0 {
		t.Errorf("got %+v, want one agent and no findings", report)
	}
}

// A container is the part of the Deployment's that a process on this machine can follow.
type container struct {
	Args      []string
	Env       []struct{ Name, Value string }
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func readContainer(t *testing.T) container {
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	text, err := os.ReadFile("kubernetes/deployment.yaml")
	rig.Must(t, errors.Join(err, yaml.Unmarshal(text, &deployment)))
	return deployment.Spec.Template.Spec.Containers[0]
}

// project writes a ConfigMap's or Secret's volume as the kubelet does: a new hidden folder, to which the link ..data is then turned.
func project(t *testing.T, volume, name, text string) {
	t.Helper()
	in := func(name string) string { return filepath.Join(volume, name) }
	dir, err := os.MkdirTemp(volume, "..2026_")
	rig.Must(t, err)
	old, first := os.Readlink(in("..data"))
	rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	rig.Must(t, os.Symlink(filepath.Base(dir), in("..data_tmp")))
	rig.Must(t, os.Rename(in("..data_tmp"), in("..data")))
	if first != nil {
		rig.Must(t, os.Symlink("..data/"+name, in(name)))
	} else {
		rig.Must(t, os.RemoveAll(in(old)))
	}
}

func TestDeploymentsCommandServesReloadsAndDrains(t *testing.T) {
	t.Parallel()
	c, volume, bucket := readContainer(t), t.TempDir(), rig.S3(t)
	agents, err := os.ReadFile("kubernetes/agents.yaml")
	rig.Must(t, err)
	project(t, volume, "agents.yaml", string(agents))
	secrets := t.TempDir()
	tokens, keys := filepath.Join(secrets, "tokens"), filepath.Join(secrets, "keys", "openai")
	rig.Must(t, errors.Join(os.MkdirAll(tokens, 0o700), os.MkdirAll(keys, 0o700)))
	project(t, tokens, "tokens.yaml", "- {user: ann, token: the-token-of-ann-1}")
	project(t, keys, "OPENAI_API_KEY", "key")
	thinking, proceed := make(chan struct{}), make(chan struct{})
	model := scripted.New(func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if request.Prompt() == "Take your time." {
			close(thinking)
			select {
			case <-proceed:
			case <-ctx.Done():
			}
		}
		return scripted.Say(request.System + " " + request.CallerToken), nil
	})

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, rig.Bridle(t))
	for _, arg := range c.Args {
		cmd.Args = append(cmd.Args, strings.NewReplacer("/agents", volume, "/run/secrets", secrets, "0.0.0.0", "127.0.0.1", "8080", "0").Replace(arg))
	}
	cmd.Args = append(cmd.Args, "--url", "default-model-config="+model.Serve(t))
	cmd.Env = append(bucket.Env(), "BRIDLE_STORE="+bucket.Location("bridle"), "HOME="+t.TempDir())
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	process := rig.Start(t, cmd)
	url := process.Await(t, rig.Serving)
	status := func(path string) int {
		response, err := http.Get(url + path)
		rig.Must(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	for path, want := range map[string]int{c.Startup.Get.Path: 200, c.Readiness.Get.Path: 200, c.Liveness.Get.Path: 200, "/api/agents": 401} {
		if got := status(path); got != want {
			t.Errorf("without the token %s gives %d, want %d", path, got, want)
		}
	}
	client := a2aclient.New(url, &a2aclient.Options{Token: "the-token-of-ann-1"})
	ask := func(text, want string) {
		task, err := client.Send(ctx, a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text)), nil)
		if err != nil || task.Status.State != a2a.TaskStateCompleted || a2awire.Answer(task) != want {
			t.Errorf("%s: got %+v, %v; want %q", text, task, err, want)
		}
	}
	ask("Hello.", "Answer briefly. key")

	project(t, volume, "agents.yaml", strings.Replace(string(agents), "briefly", "in full", 1)) // of the same size
	process.Await(t, `"msg":"reloaded the manifests"`)
	project(t, keys, "OPENAI_API_KEY", "new")
	process.Await(t, `(?s)reloaded the manifests.*reloaded the manifests`)
	project(t, tokens, "tokens.yaml", "- {user: ann, token: the-token-of-ann-2}")
	process.Await(t, `"msg":"reloaded the tokens"`)
	rig.ErrorContains(t, client.Get(ctx, "/api/agents", new(any)), "401")
	client = a2aclient.New(url, &a2aclient.Options{Token: "the-token-of-ann-2"})
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		ask("Take your time.", "Answer in full. new")
	}()
	select {
	case <-thinking:
	case <-answered:
		t.Fatal("the turn did not reach the model")
	}
	rig.Must(t, process.Signal(syscall.SIGTERM))
	for status(c.Readiness.Get.Path) == 200 {
		time.Sleep(10 * time.Millisecond)
	}
	if got := status(c.Liveness.Get.Path); got != 200 {
		t.Errorf("a draining replica's liveness probe gives %d", got)
	}
	close(proceed)
	<-answered
	rig.Equal(t, "exit code", process.Wait().ExitCode(), 0)
	for text := range strings.Lines(process.Log()) {
		var line struct{ Level string }
		if err := json.Unmarshal([]byte(text), &line); err != nil || line.Level != "INFO" {
			t.Errorf("logged: %s", text)
		}
	}
}
