//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// fetch makes a request as a user, with a JSON body if there is one, and returns the status and the answer.
func fetch(t *testing.T, url, user, body string) string {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	rig.Must(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "A2a-Version": {"1.0"}, "X-User-Id": {user}}
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return response.Status + " " + string(answer)
}

func (f *frozen) serveStore() string {
	env := []string{"MODEL=" + f.model, "MCP=" + f.mcp, "OPENAI_API_KEY=key"}
	return f.serve(f.t, f.command(f.t, env, "serve", "--revision", frozenFile(f.t, "desk.json"), "--port", "0", "--store", f.location))
}

// wantShown checks what a client is shown, which never names the store.
func (f *frozen) wantShown(got, want string) {
	f.t.Helper()
	if !strings.Contains(got, want) || strings.Contains(got, f.location) {
		f.t.Errorf("want %q and no path in %.1000s", want, got)
	}
}

const sendToWaiting = `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":` +
	`{"messageId":"m","contextId":"waiting","role":"ROLE_USER","parts":[{"text":"hi"}]}}}`

func TestDamageHarmsOnlyItsSession(t *testing.T) {
	t.Parallel()
	f := thawDirectory(t)
	f.expect("hello", "run", "--revision", frozenFile(t, "desk.json"), "--user", "bob", "--session", "bobs", "--task", "say hello")
	logs, err := filepath.Glob(filepath.Join(f.location, "*.log"))
	rig.Must(t, err)
	for _, path := range logs {
		data, err := os.ReadFile(path)
		rig.Must(t, err)
		if text := string(data); strings.Contains(text, `"session":"waiting"`) || strings.Contains(path, "memory_") {
			data[len(data)-30] ^= 1
			rig.Must(t, os.WriteFile(path, data, 0o600))
		}
	}

	url := f.serveStore()
	const list = `{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{}}`
	f.wantShown(fetch(t, url, "bob", list), `"contextId":"bobs"`)
	f.wantShown(fetch(t, url, "ada", list), `"contextId":"summary"`)
	f.wantShown(fetch(t, url, "ada", sendToWaiting), "stored data is damaged")
	f.wantShown(fetch(t, url+"/mcp", "ada", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":`+
		`{"name":"ask_agent","arguments":{"agent":"desk","message":"hi","context_id":"waiting"}}}`), "stored data is damaged")

	f.expect(`damaged session.*waiting.*\nbobs `, "session", "list")
	f.expect(`^$`, "session", "delete", "waiting")
	f.wantShown(fetch(t, url, "ada", sendToWaiting), "echo hi")

	f.expect(`got [^\n/]*stored data is damaged`, f.useMemory(`load_memory {"query":"the launch code"}`)...)
	f.expect(`got Saved`, f.useMemory(`save_memory {"content":"the door code is 12"}`)...)
	f.expect(`got [^\n]*door code is 12`, f.useMemory(`load_memory {"query":"the door code is"}`)...)
}

func TestNotReadyWhileTheStoreCannotBeWritten(t *testing.T) {
	t.Parallel()
	f := &frozen{peers: startPeers(t, t.TempDir()), t: t}
	obstacle := filepath.Join(f.dir, "volume")
	f.location = filepath.Join(obstacle, "store")
	rig.Must(t, os.WriteFile(obstacle, nil, 0o600))
	url := f.serveStore()
	f.wantShown(fetch(t, url+"/readyz", "", ""), "503 Service Unavailable the store failed: not a directory")
	f.server.Await(t, "cannot be written.*volume/store")

	rig.Must(t, os.Remove(obstacle))
	f.wantShown(fetch(t, url+"/readyz", "", ""), "200 OK")

	rig.Must(t, os.RemoveAll(obstacle))
	rig.Must(t, os.WriteFile(obstacle, nil, 0o600))
	f.wantShown(fetch(t, url, "ada", strings.Replace(sendToWaiting, `"contextId":"waiting",`, "", 1)), "not a directory")
	f.wantShown(fetch(t, url+"/readyz", "", ""), "503")
}
