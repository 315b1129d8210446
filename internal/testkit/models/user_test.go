//go:build models

package models

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// A user runs bridle on a folder of manifests, with a store of their own.
type user struct {
	t          *testing.T
	dir        string
	env, flags []string
}

func newUser(t *testing.T, manifests ...string) *user {
	// Without the file tools, the prompt stays short enough for a tiny model.
	u := &user{t: t, dir: t.TempDir(), env: []string{"BRIDLE_WORKSPACE_TOOLS=false", "BRIDLE_MAX_STEPS=8"}}
	rig.Must(t, os.Mkdir(filepath.Join(u.dir, "my-agents"), 0o700))
	rig.Must(t, os.WriteFile(filepath.Join(u.dir, "my-agents", "agents.yaml"), []byte(strings.Join(manifests, "\n---\n")), 0o600))
	return u
}

// run returns the JSON that "bridle run" prints, however the turn ends.
func (u *user) run(args ...string) gjson.Result {
	u.t.Helper()
	cmd := rig.Command(u.t, u.dir, u.env, append(append([]string{"run", "-f", "my-agents", "-o", "json"}, u.flags...), args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if !gjson.GetBytes(output, "state").Exists() {
		u.t.Fatalf("%s: %v\n%s%s", cmd, err, output, &stderr)
	}
	return gjson.ParseBytes(output)
}

// answer is run for a turn that must complete with no warning.
func (u *user) answer(args ...string) string {
	u.t.Helper()
	turn := u.run(args...)
	if turn.Get("state").Str != "completed" || turn.Get("warnings.0").Exists() {
		u.t.Fatalf("the turn did not go well: %s", turn)
	}
	return turn.Get("answer").Str
}

func testdata(name string) string { return string(rig.Value(os.ReadFile("testdata/" + name))) }

func modelConfig(name, spec string) string {
	return "{apiVersion: api.kagent.dev/v1alpha3, kind: ModelConfig, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

// An exchange is a request to a model, and its response.
type exchange struct {
	request  gjson.Result
	status   int
	response string
}

// A tap is a proxy that records the chat requests to an Ollama server.
type tap struct {
	url       string
	mu        sync.Mutex
	exchanges []exchange
}

func newTap(t *testing.T, target string) *tap {
	tap, proxy := new(tap), httputil.NewSingleHostReverseProxy(rig.Value(url.Parse(target)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, response := rig.Value(io.ReadAll(r.Body)), httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(response, r)
		if r.URL.Path == "/api/chat" || r.URL.Path == "/v1/chat/completions" {
			tap.mu.Lock()
			tap.exchanges = append(tap.exchanges, exchange{gjson.ParseBytes(body), response.Code, response.Body.String()})
			tap.mu.Unlock()
		}
		w.Header().Set("Content-Type", response.Header().Get("Content-Type"))
		w.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	tap.url = server.URL
	return tap
}

func (tap *tap) all() []exchange {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return tap.exchanges
}

// text returns what the model wrote.
func (e exchange) text() string {
	var text strings.Builder
	for line := range strings.Lines(e.response) {
		piece := gjson.Parse(strings.TrimPrefix(line, "data: "))
		text.WriteString(piece.Get("message.content").Str + piece.Get("choices.0.*.content").Str)
	}
	return text.String()
}

func (e exchange) calls() []gjson.Result {
	return gjson.Get(e.response, "..#.message.tool_calls|@flatten").Array()
}

// call returns the arguments of the reply's call of a tool, if that is its only call.
func (e exchange) call(tool string) gjson.Result {
	calls := e.calls()
	if len(calls) != 1 || calls[0].Get("function.name").Str != tool {
		return gjson.Result{}
	}
	return calls[0].Get("function.arguments")
}

// last returns the request's last message, as "role: content".
func (e exchange) last() string {
	message := e.request.Get("messages|@reverse|0")
	return message.Get("role").Str + ": " + message.Get("content").Str
}
