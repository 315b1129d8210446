//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
)

// A released is an agent under kagent 1.0 or later, whose every wake is a new process over the same data.
type released struct {
	*peers
	t          *testing.T
	controller *kagenttest.Controller
	gateway    kagenttest.Gateway
	env        []string
	descriptor string
}

func newReleased(t *testing.T) *released {
	t.Parallel()
	controller, err := kagenttest.Start(t.TempDir(), &kagenttest.Options{Released: true})
	rig.Must(t, err)
	r := &released{peers: newPeers(t), t: t, controller: controller}
	r.env = []string{"BRIDLE_READY_PORT=0", "BRIDLE_IDENTITY_DIR=" + controller.IdentityDir, "BRIDLE_DATA_DIR=" + filepath.Join(r.dir, "data")}
	t.Cleanup(func() {
		controller.Close()
		if refusals := controller.Refusals(); len(refusals) > 0 {
			t.Errorf("the controller refused: %v", refusals)
		}
	})
	return r
}

// publish makes a revision whose model and agent have more members.
func (r *released) publish(model, agent string) {
	var err error
	r.descriptor, _, err = r.controller.Publish(fmt.Sprintf(`{"runtime":{"control_plane_url":%q,"name":"desk","namespace":"ops"},"agent":{`+
		`"model":{"model":"m","openai":{"base_url":%q}%s},"session_db_url":"sqlite+aiosqlite:////data/sessions.db","http_tools":[{"params":{"url":%q}}]%s}}`,
		r.controller.URL, r.model, model, r.mcp, agent), `{"name":"desk"}`)
	rig.Must(r.t, err)
}

// restart kills the process, if there is one, and starts another.
func (r *released) restart() {
	if r.server != nil {
		rig.Must(r.t, r.server.Kill())
		r.server.Wait()
	}
	cmd := r.command(r.t, append([]string{r.descriptor}, r.env...), "--host", "127.0.0.1", "--port", "0")
	r.gateway.Addr = strings.TrimPrefix(r.serve(r.t, cmd), "http://")
}

// open runs the golden actor, and then a new Session's.
func (r *released) open() {
	r.restart()
	session, err := r.controller.NewSession()
	rig.Must(r.t, err)
	r.gateway.Session = session
	r.restart()
}

func (r *released) ask(text string, state a2a.TaskState, wanted ...string) {
	r.t.Helper()
	task, err := r.gateway.Send(r.t.Context(), a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text)))
	rig.Must(r.t, err)
	for _, want := range wanted {
		if got := a2awire.Answer(task); task.Status.State != state || !strings.Contains(got, want) {
			r.t.Errorf("%s: %s %q, want %q", text, task.Status.State, got, want)
		}
	}
}

func TestUnderReleasedKagent(t *testing.T) {
	r := newReleased(t)
	r.publish("", `,"instruction":"The first revision."`)
	r.open()
	r.ask("call get_pods {}", a2a.TaskStateCompleted, "got 3 pods")
	r.ask(`call write_file {"file_path":"/data/workspace/kept","content":"a note"}`, a2a.TaskStateCompleted, "got ")
	if got := r.read("data/workspace/kept"); got != "a note" {
		t.Errorf("the file has %q", got)
	}

	t.Log("SIGKILL during a tool call")
	for _, err := range r.gateway.Stream(t.Context(), a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("call stall {}"))) {
		rig.Must(t, err)
		break
	}
	r.await(t, "calls", "stall")
	r.restart()
	_, err := r.gateway.Session.Settled(t.Context(), r.gateway.Session.Last().ID)
	rig.Must(t, err)

	t.Log("an upgrade")
	r.publish("", `,"instruction":"The second revision."`)
	rig.Must(t, r.gateway.Session.Upgrade())
	r.restart()
	r.ask("system", a2a.TaskStateCompleted, "The second revision.")
	r.ask("history", a2a.TaskStateCompleted, "3 pods", "may have run")
	r.ask(`call bash {"command":"cat kept"}`, a2a.TaskStateCompleted, "a note")
	if calls := r.read("calls"); strings.Count(calls, "stall") != 1 {
		t.Errorf("the calls were %s", calls)
	}
}

func TestNoOtherKeyStandsInForTheCallersToken(t *testing.T) {
	r := newReleased(t)
	r.env = append(r.env, "OPENAI_API_KEY=spare", "BRIDLE_FALLBACK_MODEL=openai/m", "BRIDLE_FALLBACK_URL="+r.model, "BRIDLE_FALLBACK_API_KEY=spare")
	r.publish(`,"api_key_passthrough":true,"headers":{"Authorization":"Bearer spare"}`, "")
	r.open()
	r.ask("key", a2a.TaskStateFailed, "has no bearer token")
	r.gateway.Header = map[string]string{"authorization": "Bearer anns-token"}
	r.ask("key", a2a.TaskStateCompleted, "key ANNS-TOKEN")
}

func TestASkillsHostMayBeDownAtStart(t *testing.T) {
	r := newReleased(t)
	dir := t.TempDir()
	rig.Must(t, os.WriteFile(filepath.Join(dir, "SKILL.md"), []byte("---\ndescription: Lists pods.\n---\nCount them twice.\n"), 0o600))
	commit := rig.Commit(t, dir)
	var up atomic.Bool
	backend := rig.GitBackend(t, dir)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !up.Load() {
			http.Error(w, "no egress", http.StatusForbidden)
			return
		}
		backend.ServeHTTP(w, request)
	}))
	defer host.Close()
	r.publish("", fmt.Sprintf(`,"agent_plugins":{"skills":[{"name":"pods","source":{"git":{"url":%q,"commit":%q}}}]}`, host.URL+"/.git", commit))
	r.open()
	r.server.Await(t, `left for a turn to fetch.*pods`)
	r.ask("history", a2a.TaskStateCompleted, "could not be loaded")
	r.restart()
	up.Store(true)
	r.ask(`call read_file {"file_path":"/skills/pods/SKILL.md"}`, a2a.TaskStateCompleted, "Count them twice.")
}
