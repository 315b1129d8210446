package playground_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/app/playground"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const chat = "agent=kagent/on-call&id=chat"

// A client talks to a playground as its page does.
type client struct {
	t       *testing.T
	address string
}

func (c client) do(method, path, body string, adjust func(*http.Request)) (*http.Response, string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.address+path, strings.NewReader(body))
	rig.Must(c.t, err)
	adjust(request)
	response, err := http.DefaultClient.Do(request)
	rig.Must(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	rig.Must(c.t, err)
	return response, string(answer)
}

// expect makes a request, which is a POST if it has a body, and returns the answer.
func (c client) expect(status int, path, body string) gjson.Result {
	c.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	response, answer := c.do(method, "api/"+path, body, func(*http.Request) {})
	if response.StatusCode != status {
		c.t.Fatalf("%s %s %.100s: %s %s, want %d", method, path, body, response.Status, answer, status)
	}
	return gjson.Parse(answer)
}

// send returns the last view of the turn that a message starts.
func (c client) send(text string) gjson.Result {
	c.t.Helper()
	_, before := c.do(http.MethodGet, "api/turns?count=1&"+chat, "", func(*http.Request) {})
	c.expect(http.StatusOK, "send?"+chat, fmt.Sprintf(`{"text":%q,"seen":%d}`, text, gjson.Get(before, "turns.0.view.seen").Int()))
	return c.await(c.expect(http.StatusOK, "latest?"+chat, "").Get("task").Str)
}

// await returns the view of a turn once it has ended or waits.
func (c client) await(task string) (view gjson.Result) {
	c.t.Helper()
	rig.Eventually(c.t, "the turn ends or waits", func() bool {
		view = c.expect(http.StatusOK, "watch?"+chat+"&task="+task, "")
		return view.Get("state").Str != "working"
	})
	return view
}

// serve runs a playground until stop is called or the test ends.
func serve(t *testing.T, rt *runtime.Runtime, rev *revision.Revision, tests string) (_ client, stop func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	server := playground.New(rt, playground.Options{Revisions: func() []*revision.Revision { return []*revision.Revision{rev} }, Tests: tests})
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		rig.Must(t, <-served)
	})
	t.Cleanup(stop)
	return client{t, "http://" + listener.Addr().String() + "/"}, stop
}

func TestForeignPagesAreRefused(t *testing.T) {
	rt, rev := scriptedRuntime(t, t.TempDir(), repeat)
	c, _ := serve(t, rt, rev, "")
	for name, adjust := range map[string]func(*http.Request){
		"foreign origin": func(r *http.Request) { r.Header.Set("Origin", "https://pages.example") },
		"opaque origin":  func(r *http.Request) { r.Header.Set("Origin", "null") },
		"another port":   func(r *http.Request) { r.Header.Set("Origin", "http://127.0.0.1:1") },
		"foreign host":   func(r *http.Request) { r.Host = "rebound.example" },
	} {
		for path, method := range map[string]string{"": http.MethodGet, "api/sessions": http.MethodGet, "api/send?" + chat: http.MethodPost} {
			if response, _ := c.do(method, path, `{"text":"hi"}`, adjust); response.StatusCode != http.StatusForbidden {
				t.Errorf("%s, /%s: %s, want 403", name, path, response.Status)
			}
		}
	}
	c.expect(http.StatusNotFound, "turns?"+chat, "")

	response, _ := c.do(http.MethodGet, "", "", func(*http.Request) {})
	policy := response.Header.Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the page's policy is %q", policy)
	}
}

func TestBadRequests(t *testing.T) {
	rt, rev := scriptedRuntime(t, t.TempDir(), repeat)
	c, _ := serve(t, rt, rev, "")
	seen := `"seen":` + c.send("hi").Get("seen").Raw
	for _, bad := range []struct {
		status     int
		path, body string
	}{
		{http.StatusBadRequest, "send?" + chat, `{"text":" ",` + seen + `}`},
		{http.StatusConflict, "send?" + chat, `{"text":"from a tab that is behind"}`},
		{http.StatusBadRequest, "send?" + chat, `{"text":`},
		{http.StatusBadRequest, "send?" + chat, `{"text":"` + strings.Repeat("x", 8<<20) + `"}`},
		{http.StatusBadRequest, "send?" + chat, `{"decisions":[{"id":"x","approved":true}],` + seen + `}`},
		{http.StatusNotFound, "send?agent=kagent/other", `{"text":"hi"}`},
		{http.StatusBadRequest, "rerun?" + chat, `{"turn":0}`},
		{http.StatusBadRequest, "rerun?" + chat, `{"turn":2}`},
		{http.StatusNotFound, "stop?" + chat, `{"task":"x"}`},
		{http.StatusBadRequest, "turns?count=-1&" + chat, ""},
		{http.StatusNotFound, "turns?user=someone&" + chat, ""},
		{http.StatusNotFound, "step?entry=1&" + chat, ""},
		{http.StatusNotFound, "step?entry=99&" + chat, ""},
		{http.StatusNotFound, "call?call=x&" + chat, ""},
		{http.StatusNotFound, "unanswered?task=x", ""},
		{http.StatusNotFound, "watch?task=x&" + chat, ""},
	} {
		c.expect(bad.status, bad.path, bad.body)
	}
}

func TestTextAnswersNoQuestion(t *testing.T) {
	rt, rev := scriptedRuntime(t, t.TempDir(), func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Call("ask_user", `{"questions":[{"question":"Which?"}]}`), nil
	})
	c, _ := serve(t, rt, rev, "")
	c.expect(http.StatusConflict, "send?"+chat, `{"text":"meant for another session","seen":`+c.send("hi").Get("seen").Raw+`}`)
}

func TestSavedTestsStayInTheirFolder(t *testing.T) {
	work := t.TempDir()
	rt, rev := scriptedRuntime(t, t.TempDir(), repeat)
	c, _ := serve(t, rt, rev, filepath.Join(work, "tests"))
	c.send("hi")
	for _, name := range []string{"", " ", "..", "../x", `..\x`, "a/b", filepath.Join(work, "x"), ".hidden", "-f", "a:b", "a\nb", ".test.yaml", strings.Repeat("x", 101)} {
		c.expect(http.StatusBadRequest, "save?"+chat, `{"name":`+strconv.Quote(name)+`}`)
	}
	if written, _ := os.ReadDir(work); len(written) > 0 {
		t.Fatalf("refused names left %v", written)
	}

	files := c.expect(http.StatusOK, "save?"+chat, `{"name":"größe_2.test.yaml"}`).Get("files").Array()
	if want := filepath.Join(work, "tests", "größe_2.test.yaml"); files[0].Str != want {
		t.Errorf("saved %v, want %s", files, want)
	}
	rig.Must(t, os.Remove(files[0].Str))
	c.expect(http.StatusConflict, "save?"+chat, `{"name":"größe_2"}`) // the recording is still there
	c.expect(http.StatusOK, "save?"+chat, `{"name":"größe_2","replace":true}`)
}

func TestRerunKeepsEarlierTurnsAndLeavesTheOriginal(t *testing.T) {
	rt, rev := scriptedRuntime(t, t.TempDir(), repeat)
	c, _ := serve(t, rt, rev, "")
	for _, text := range []string{"a", "b", "c"} {
		c.send(text)
	}
	fork := "agent=kagent/on-call&id=" + c.expect(http.StatusOK, "rerun?"+chat, `{"turn":2}`).Get("id").Str
	for query, want := range map[string]string{fork: `["a","b"]`, chat: `["a","b","c"]`, chat + "&last=2&count=1": `["b"]`} {
		if got := c.expect(http.StatusOK, "turns?"+query, "").Get("turns.#.view.request").Raw; got != want {
			t.Errorf("%s has the requests %s, want %s", query, got, want)
		}
	}
	if list := c.expect(http.StatusOK, "sessions?limit=1", ""); list.Get("sessions.#").Int() != 1 || !list.Get("more").Bool() {
		t.Errorf("the first of two sessions: %s", list)
	}
}

func TestATurnGoesOnAfterARestart(t *testing.T) {
	asked, store := make(chan struct{}), t.TempDir()
	rt, rev := scriptedRuntime(t, store, func(ctx context.Context, _ *scripted.Request) (*transcript.Reply, error) {
		close(asked)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	c, stop := serve(t, rt, rev, "")
	c.expect(http.StatusOK, "send?"+chat, `{"text":"hi"}`)
	<-asked
	task := c.expect(http.StatusOK, "turns?count=1&"+chat, "").Get("turns.0.view.task").Str
	stop()
	rt, rev = scriptedRuntime(t, store, repeat)
	c, _ = serve(t, rt, rev, "")
	c.await(task)
	turn := rig.Value(rt.Session(runtime.Ref{Agent: rev.ID(), ID: "chat"}).Task(t.Context(), task))
	rig.Equal(t, "the state", turn.State(), transcript.Completed)
}

func TestDevStartsOnBrokenManifests(t *testing.T) {
	work := t.TempDir()
	agents, err := os.ReadFile("../../../examples/swarm/agents.yaml") // without the model and the tool server
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(filepath.Join(work, "agents.yaml"), agents, 0o600))
	dev := rig.Command(t, work, nil, "dev", "-f", "agents.yaml", "--port", "0", "--store", "store")
	_, address := startDev(t, dev)
	c := client{t, address}
	workspace := c.expect(http.StatusOK, "workspace", "")
	if agent := workspace.Get("agents.0"); agent.Get("revision").Str != "" || !strings.Contains(agent.Get("problem").Str, "default-model-config") {
		t.Errorf("the workspace is %s", workspace)
	}
	c.expect(http.StatusNotFound, "send?"+chat, `{"text":"hi"}`)
}

func TestDevAsksForTheToken(t *testing.T) {
	work := t.TempDir()
	swarm, err := filepath.Abs("../../../examples/swarm")
	rig.Must(t, err)
	dev := rig.Command(t, work, []string{"BRIDLE_TOKEN=open-sesame"}, "dev", "-f", swarm, "--port", "0", "--store", "store")
	_, address := startDev(t, dev)
	address = strings.TrimSuffix(address, "/")
	for password, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, "open-sesame": http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/api/sessions", nil)
		rig.Must(t, err)
		if password != "" {
			request.SetBasicAuth("anyone", password)
		}
		response, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		response.Body.Close()
		if asks := strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Basic "); response.StatusCode != want || asks != (want != http.StatusOK) {
			t.Errorf("with the password %q: %s, and %v", password, response.Status, response.Header)
		}
	}
}
