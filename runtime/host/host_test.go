package host_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
)

const manifests = `
apiVersion: kagent.dev/v1alpha2
kind: ModelConfig
metadata: {name: local}
spec: {provider: Ollama, model: llama3.2}
---
apiVersion: kagent.dev/v1alpha2
kind: Agent
metadata: {name: helper}
spec:
  type: Declarative
  declarative: {modelConfig: local, systemMessage: Be brief.}
`

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// options returns those of a server with one agent, which touches nothing outside the test.
func options(t *testing.T) *host.Options {
	path := filepath.Join(t.TempDir(), "agent.yaml")
	write(t, path, manifests)
	return &host.Options{
		Mode: host.Server, Env: revision.MapEnv(nil), Manifests: []string{path}, Store: snapshot.Memory(), CacheDir: t.TempDir(),
		Models:  func(*revision.Model) (model.Model, error) { return scripted.Replies(scripted.Say("Hi there")), nil },
		Serving: host.Serving{Port: "0"}, Logger: slog.New(slog.DiscardHandler),
	}
}

func start(t *testing.T, opts *host.Options) *host.Host {
	t.Helper()
	h, err := host.New(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

func TestServeAnswersOverA2A(t *testing.T) {
	h := start(t, options(t))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() { served <- h.Serve(ctx) }()
	response, err := http.Post(h.URL(), "application/json", strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "message/send",
		"params": {"message": {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "Hello"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), "Hi there") {
		t.Errorf("got %s, %v", body, err)
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}

func TestWatchKeepsTheLastGoodRevision(t *testing.T) {
	opts := options(t)
	h := start(t, opts)
	reloads := make(chan map[string]error, 2)
	go h.Watch(t.Context(), func(failures map[string]error) { reloads <- failures })
	for _, step := range []struct {
		from, to string
		failures int
	}{{"Be brief.", "Be very kind.", 0}, {"modelConfig: local", "modelConfig: absent", 1}} {
		write(t, opts.Manifests[0], strings.Replace(manifests, step.from, step.to, 1))
		failures := <-reloads
		if got := h.Agent("kagent/helper").Config.Instruction; len(failures) != step.failures || got != "Be very kind." {
			t.Errorf("after %q the prompt is %q, and the failures are %v", step.to, got, failures)
		}
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, change := range map[string]func(*host.Options){
		"no mode 7":              func(o *host.Options) { o.Mode = 7 },
		"Manifests and Revision": func(o *host.Options) { o.Revision = &revision.Revision{} },
		"needs Manifests":        func(o *host.Options) { o.Manifests = nil },
		"which kagent decides":   func(o *host.Options) { o.Mode = host.Kagent },
		"Store and Location":     func(o *host.Options) { o.Location = "state" },
		"could use the agents":   func(o *host.Options) { o.Serving.Host = "0.0.0.0" },
	} {
		opts := options(t)
		change(opts)
		if _, err := host.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedStartFreesItsPort(t *testing.T) {
	opts := options(t)
	h, err := host.New(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	_, opts.Serving.Port, _ = net.SplitHostPort(strings.TrimPrefix(h.URL(), "http://"))
	h.Close()
	opts.Root = "nobody"
	if _, err := host.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "nobody") {
		t.Fatalf("got %v", err)
	}
	opts.Root = ""
	start(t, opts)
}
