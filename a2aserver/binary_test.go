//go:build unix

package a2aserver_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
)

// exec starts the binary as a Harness does, in place of the cluster's actor.
func (c *cluster) exec(modelURL string) *rig.Process {
	config := fmt.Sprintf(`{"model":{"type":"openai","model":"scripted","base_url":%q},"stream":true,"instruction":"Obey.",
		"http_tools":[{"params":{"url":%q},"require_approval":["delete"]}],"session_db_url":"sqlite+aiosqlite:///%s/sessions.db"}`,
		modelURL, c.tools.URL, c.dir)
	return c.execWith("KAGENT_CONFIG_JSON="+config, "KAGENT_NAME=my-agent", "KAGENT_NAMESPACE=team", "KAGENT_API_URL="+c.controller.URL)
}

func (c *cluster) execWith(env ...string) *rig.Process {
	c.actor.stop() // if it were still starting up, it would end the binary's turn as that of a dead process
	process := rig.Start(c.t, rig.Command(c.t, c.t.TempDir(), append([]string{
		`KAGENT_AGENT_CARD_JSON={"name":"my_agent"}`, "OPENAI_API_KEY=kagent-credential-injected", "BRIDLE_IDENTITY_DIR=" + c.controller.IdentityDir,
		"BRIDLE_READY_PORT=0", "BRIDLE_DRAIN_TIMEOUT=1ms", "BRIDLE_LOG_FORMAT=json",
	}, env...), "--host", "127.0.0.1", "--port", "0"))
	// The first line says where it serves: nothing before it is worth a warning.
	c.Addr = process.Await(c.t, `^[^\n]*`+rig.Serving)[len("http://"):]
	return process
}

func TestTheBinaryUnderKagent(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	modelURL := c.model.Serve(t)

	process := c.exec(modelURL)
	waiting := c.say("call delete {}")
	process.End(syscall.SIGKILL)
	process = c.exec(modelURL)
	wantAnswer(t, rig.Value(c.Send(c.ctx, decide(waiting, transcript.Decision{Approved: true}))), "The tool said: deleted")

	id := c.abandon(`call hold {"n":1}`)
	rig.Equal(t, "exit code after SIGTERM", process.End(syscall.SIGTERM).ExitCode(), 0)
	wantFailure(t, rig.Value(c.Session.Settled(c.ctx, id)), transcript.ReasonInterrupted)

	process = c.exec(modelURL)
	id = c.abandon(`call hold {"n":2}`)
	process.End(syscall.SIGKILL)
	c.lenient = true // a save of the dead process may still be on its way
	c.exec(modelURL)
	wantFailure(t, rig.Value(c.Session.Settled(c.ctx, id)), transcript.ReasonInterrupted)

	last := c.say("bye")
	rig.Equal(t, "state", last.Status.State, a2a.TaskStateCompleted)
	rig.Contains(t, last.Artifacts[0].Parts[0].Text(), `call delete {}, call hold {"n":1}, call hold {"n":2}, bye`)
	rig.Equal(t, "tool calls", len(c.tools.Calls()), 3)
}

// The model and the tools are behind a stand-in for the egress gateway, which only the trust bundle vouches for.
// The third generation has the second's config and package, and the bearer placeholder that the double requires of both.
func TestTheBinaryInEachGenerationBehindEgress(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "darwin" {
		t.Skip("macOS takes its roots from the keychain")
	}
	const (
		injected = "kagent-credential-injected"
		params   = `"url":"%[1]s/mcp","headers":{"X-Key":"__KAGENT_ENV[KAGENT_CREDENTIAL_0123456789ABCDEF]__"}`
		shared   = `"stream":true,"instruction":"Obey {word}.","session_db_url":"sqlite+aiosqlite:///%[2]s/sessions.db"`
		first    = `{"model":{"type":"openai","model":"scripted","base_url":"%[1]s/v1"},` + shared +
			`,"http_tools":[{"params":{` + params + `,"timeout":30},"require_approval":true}]}`
		later = `{"runtime":{"name":"my-agent","namespace":"team","port":80,"max_content_length":"0","control_plane_url":%[3]q},` +
			`"agent":{"model":{"model":"scripted","openai":{"base_url":"%[1]s/v1","max_tokens":"100","timeout":"30s"}},` + shared +
			`,"http_tools":[{"params":{` + params + `,"timeout":"30s"},"require_approval":true}]}}`
	)
	for _, config := range []string{first, later} {
		c := newCluster(t, func(c *cluster) { c.opts.Kagent.RuntimeV1 = config == later })
		tools := c.tools.Handler()
		egress := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/mcp" {
				rig.Equal(t, "the tools' credential", r.Header.Get("X-Key"), injected)
				tools.ServeHTTP(w, r)
				return
			}
			rig.Equal(t, "the model's credential", r.Header.Get("Authorization"), "Bearer "+injected)
			c.model.ServeHTTP(w, r)
		}))
		egress.Config.ErrorLog = log.New(io.Discard, "", 0)
		egress.StartTLS()
		t.Cleanup(egress.Close)
		bundle := filepath.Join(t.TempDir(), "trust-bundle.pem")
		env := []string{
			"KAGENT_CONFIG_JSON=" + fmt.Sprintf(config, egress.URL, c.dir, c.controller.URL), "KAGENT_CREDENTIAL_0123456789ABCDEF=" + injected,
			"SSL_CERT_FILE=" + bundle, "SSL_CERT_DIR=" + filepath.Dir(bundle),
		}
		if config == first {
			env = append(env, "KAGENT_NAME=my-agent", "KAGENT_NAMESPACE=team", "KAGENT_PORT=80", "KAGENT_API_URL="+c.controller.URL)
		}
		c.execWith(env...)
		rig.Contains(t, c.say("hello").Status.Message.Parts[0].Text(), "certificate")

		// The bundle is not read at start-up, whose memory every clone shares.
		c.execWith(env...)
		rig.Check(os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: egress.Certificate().Raw}), 0o600))
		waiting := c.say("call delete {}")
		rig.Contains(t, a2awire.Answer(waiting), "Approval is needed")
		c.execWith(env...)
		wantAnswer(t, rig.Value(c.Send(c.ctx, decide(waiting, transcript.Decision{Approved: true}))), "The tool said: deleted")
	}
}
