package playground_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
)

var screenshots = flag.String("screenshots", "", "save the browser test's screenshots in this `folder`")

func TestBrowser(t *testing.T) {
	t.Parallel()
	work := t.TempDir()

	// Hostile text points here. Nothing may so much as connect.
	var lured atomic.Int64
	lure := httptest.NewUnstartedServer(http.NotFoundHandler())
	lure.Config.ConnState = func(net.Conn, http.ConnState) { lured.Add(1) }
	lure.Start()
	defer lure.Close()

	actors := &cast{lure: lure.URL, paced: *screenshots != "", release: make(chan struct{})}
	model := httptest.NewServer(actors.handler())
	t.Cleanup(model.Close)
	tools := testmcp.Serve(t, nil, actors.tools()...)
	seedLongSession(t, filepath.Join(work, "store"))

	browse(t, work, "browser.mjs", model.URL, tools.URL, lure.URL)

	if n := lured.Load(); n > 0 {
		t.Errorf("hostile text made the browser connect to its address (%d state changes)", n)
	}
	var filed []string
	for _, call := range tools.Calls() {
		if call.Tool == "create_ticket" {
			filed = append(filed, call.Arguments)
		}
	}
	if len(filed) != 2 || strings.Contains(strings.Join(filed, ""), "unwanted") {
		t.Errorf("create_ticket ran with %q, want the two approved calls alone", filed)
	}
}

// browse runs "bridle dev" in work on a copy of examples/swarm, and has a script of testdata use it in Chromium.
func browse(t *testing.T, work, script, model, tools, lure string) {
	t.Helper()
	rig.Must(t, os.CopyFS(filepath.Join(work, "swarm"), os.DirFS("../../../examples/swarm")))
	rig.Must(t, os.RemoveAll(filepath.Join(work, "swarm", "tests")))
	rig.Must(t, os.CopyFS(work, os.DirFS("testdata")))

	dev := func(port string) *exec.Cmd {
		return rig.Command(t, work, []string{"OPENAI_API_KEY=" + apiKey, "BRIDLE_MAX_OFFERED_TOOLS=3"}, "dev", "-f", "swarm", "--port", port, "--store", "store",
			"--model", "openai/scripted", "--url", "default-model-config="+model+"/v1", "--url", "shop-tools="+tools)
	}
	process, address := startDev(t, dev("0"))
	restarter := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		process.End(os.Interrupt)
		process, _ = startDev(t, dev(rig.Value(url.Parse(address)).Port()))
	}))
	defer restarter.Close()

	playScript(t, work, script, map[string]string{
		"address": address, "release": model + "/release", "restart": restarter.URL, "lure": lure, "key": apiKey, "bridle": rig.Bridle(t),
	})
}

// playScript has Node run a script that has been copied from testdata to work.
func playScript(t *testing.T, work, script string, setup map[string]string) {
	t.Helper()
	rig.Must(t, os.Symlink(rig.NodeModules(t), filepath.Join(work, "node_modules")))
	setup["chromium"], setup["screenshots"] = rig.Program(t, "chromium"), *screenshots
	browser := exec.CommandContext(t.Context(), rig.Program(t, "node"), script, string(rig.Value(json.Marshal(setup))))
	browser.Dir = work
	output, err := browser.CombinedOutput()
	t.Logf("%s", output)
	rig.Must(t, err)
}

// startDev returns the address that the command prints. The test's end kills it.
func startDev(t *testing.T, dev *exec.Cmd) (*rig.Process, string) {
	t.Helper()
	process := rig.Start(t, dev)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("bridle dev said:\n%s", process.Log())
		}
	})
	return process, process.Await(t, `The playground is at (\S+)\n`)
}

// A holdingWriter stops a streamed reply at holdWord, until the browser's script lets it go on.
type holdingWriter struct {
	http.ResponseWriter
	hold func()
}

func (w holdingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w holdingWriter) Write(chunk []byte) (int, error) {
	if bytes.Contains(chunk, []byte(holdWord)) {
		w.hold()
	}
	return w.ResponseWriter.Write(chunk)
}

func (c *cast) hold(ctx context.Context) {
	select {
	case <-c.release:
	case <-ctx.Done():
	}
}

func (c *cast) handler() http.Handler {
	model := c.model()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/release" {
			model.ServeHTTP(holdingWriter{w, func() { c.hold(r.Context()) }}, r)
			return
		}
		select {
		case c.release <- struct{}{}:
			_, _ = io.WriteString(w, "released")
		case <-r.Context().Done():
		}
	})
}
