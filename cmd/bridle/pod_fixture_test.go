//go:build unix

package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
)

const podApp = "ops__NS__help_desk"

// A cluster is a kagent 0.x controller, with the model and tools of its agents.
type cluster struct {
	*peers
	t          *testing.T
	controller *kagenttest.REST
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{peers: startPeers(t, t.TempDir()), t: t, controller: kagenttest.StartREST("0.10.7")}
	t.Cleanup(c.controller.Close)
	rig.Must(t, os.WriteFile(filepath.Join(c.dir, "kagent-token"), []byte(c.controller.Token), 0o600))
	return c
}

// podCommand returns a pod's command. more is further members of its config.
func (c *cluster) podCommand(more string, env ...string) *exec.Cmd {
	config := fmt.Sprintf(`{"model":{"type":"openai","model":"m","base_url":%q},"stream":true,%s`+
		`"http_tools":[{"params":{"url":%q},"require_approval":["delete_pod"]}]}`, c.model, more, c.mcp)
	// Like a pod with a read-only root, it has nowhere to write.
	return c.command(c.t, append([]string{
		"HOME=/dev/null", "KAGENT_CONFIG_JSON=" + config, "KAGENT_URL=" + c.controller.URL,
		"KAGENT_NAMESPACE=ops", "KAGENT_NAME=help-desk", "BRIDLE_IDENTITY_DIR=" + c.dir,
	}, env...), "--host", "127.0.0.1", "--port", "0")
}

type pod struct {
	t       *testing.T
	process *rig.Process
	url     string
	user    string
}

func (c *cluster) pod(more string, env ...string) pod {
	url := c.serve(c.t, c.podCommand(more, env...))
	return pod{c.t, c.server, url, "ada"}
}

func (p pod) kill() {
	rig.Must(p.t, p.process.Kill())
	p.process.Wait()
}

func (p pod) post(method, params string) (*http.Response, error) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPost, p.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-User-Id", p.user)
	return http.DefaultClient.Do(request)
}

// rpc returns the responses to a request of A2A 0.3, as an array.
func (p pod) rpc(method, params string) gjson.Result {
	response, err := p.post(method, params)
	if err != nil {
		p.t.Error(err)
		return gjson.Result{}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // what is missing fails the caller's check
	var responses []string
	for line := range strings.Lines(string(body)) {
		line = strings.TrimPrefix(line, "data: ")
		if gjson.Valid(line) {
			responses = append(responses, line)
		}
	}
	return gjson.Parse("[" + strings.Join(responses, ",") + "]")
}

func podMessage(chat, task, parts string) string {
	return fmt.Sprintf(`{"message":{"kind":"message","messageId":%q,"role":"user","contextId":%q,"taskId":%q,"parts":[%s]}}`, rand.Text(), chat, task, parts)
}

func textPart(text string) string {
	quoted, _ := json.Marshal(text)
	return `{"kind":"text","text":` + string(quoted) + `}`
}

// say returns the whole response to a message.
func (p pod) say(chat, text string) gjson.Result {
	return p.rpc("message/send", podMessage(chat, "", textPart(text))).Get("0")
}

// decide answers a waiting task as the UI does.
func (p pod) decide(asked gjson.Result, verdict string) gjson.Result {
	parts := `{"kind":"data","data":` + verdict + `},` + textPart("Decided")
	return p.rpc("message/send", podMessage(asked.Get("result.contextId").Str, asked.Get("result.id").Str, parts)).Get("0")
}

func answerOf(response gjson.Result) string {
	return response.Get("result.artifacts.0.parts.0.text").Str
}

// want checks values, given as pairs of a path and its text.
func want(t *testing.T, in gjson.Result, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := in.Get(pairs[i]).String(); got != pairs[i+1] {
			t.Errorf("%s is %s, want %s, in %s", pairs[i], got, pairs[i+1], in.Raw)
		}
	}
}

func wantText(t *testing.T, text string, pieces ...string) {
	t.Helper()
	rest := text
	for _, piece := range pieces {
		var found bool
		_, rest, found = strings.Cut(rest, piece)
		if !found {
			t.Fatalf("%q is not in its place in %s", piece, text)
		}
	}
}

// stored returns the controller's copy of a response's task.
func (c *cluster) stored(response gjson.Result) gjson.Result {
	return gjson.ParseBytes(c.controller.Task("ada", response.Get("result.id").Str))
}
