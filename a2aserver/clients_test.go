package a2aserver_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
)

func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.CommandContext(t.Context(), rig.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, text)
	}
	return string(text)
}

func TestTheJavaScriptClient(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rig.Check(os.CopyFS(dir, os.DirFS("testdata/js")))
	rig.Check(os.Symlink(rig.NodeModules(t), filepath.Join(dir, "node_modules")))
	output(t, "tsc", "--project", dir)
	s := newWorld(t).serve(a2aserver.Options{})
	for transport, path := range map[string]string{"JSONRPC": "", "HTTP+JSON": "/api/a2a/team/my-agent/"} {
		rig.Equal(t, transport, output(t, "node", filepath.Join(dir, "conversation.mjs"), s.url+path, transport), "You said one\nYou said one, two\n")
	}
}

func TestGrpcurl(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{})
	send := func(method, text string) string {
		request := `{"message":{"messageId":"` + text + `","contextId":"c","role":"ROLE_USER","parts":[{"text":"` + text + `"}]}}`
		return output(t, "grpcurl", "-plaintext", "-d", request, s.addr, "lf.a2a.v1.A2AService/"+method)
	}
	rig.Contains(t, send("SendStreamingMessage", "one"), `"lastChunk": true`, "TASK_STATE_COMPLETED")
	rig.Contains(t, send("SendMessage", "two"), "You said one, two", "TASK_STATE_COMPLETED")
	list := `{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"data":[1,2]}]}}`
	rig.Contains(t, output(t, "grpcurl", "-plaintext", "-d", list, s.addr, "lf.a2a.v1.A2AService/SendMessage"), `You said {\"value\":[1,2]}`)
}
