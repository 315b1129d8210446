package host_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/host"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const helper = "kagent/helper"

func serve(t *testing.T, opts *host.Options) *host.Host { return serveStarted(t, start(t, opts)) }

func serveStarted(t *testing.T, h *host.Host) *host.Host {
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- h.Serve(ctx) }()
	t.Cleanup(func() {
		stop()
		rig.Must(t, <-served)
	})
	return h
}

// awaitServedLog waits until the last record of the store's served log has some text.
func awaitServedLog(t *testing.T, store snapshot.Store, text string) {
	t.Helper()
	rig.Eventually(t, "the served log has "+text, func() bool {
		for log := range store.List(t.Context(), "served/") {
			records := rig.Value(store.Read(t.Context(), log.Key, snapshot.Head{})).Records
			return len(records) > 0 && strings.Contains(string(records[len(records)-1]), text)
		}
		return false
	})
}

// keyed returns options whose agent has a key from a mounted Secret, and the key's file.
func keyed(t *testing.T) (opts *host.Options, text, keyFile string) {
	opts, text = withTool(t, "wiped")
	text = strings.Replace(text, "provider: Ollama", `provider: OpenAI, apiKeySecret: llm, apiKeySecretKey: key, openAI: {baseUrl: "http://127.0.0.1:1/v1"}`, 1)
	write(t, opts.Manifests[0], text)
	opts.Compile.SecretsDir = t.TempDir()
	keyFile = filepath.Join(opts.Compile.SecretsDir, "llm", "key")
	rig.Must(t, os.Mkdir(filepath.Dir(keyFile), 0o700))
	write(t, keyFile, "the-first-key\n")
	return opts, text, keyFile
}

func resolved(h *host.Host) *revision.Agent {
	rev := h.Agent(helper)
	return rig.Value(rev.Resolve(rev.Env(nil))).Config
}

func TestANewReplicaServesItsPeersLastGoodRevision(t *testing.T) {
	for name, c := range map[string]struct {
		edits []string
		want  transcript.State
	}{
		"a typo in the prompt": {[]string{"Be brief.", "{{ .Nme"}, transcript.Completed},
		"a missing model":      {[]string{"modelConfig: local", "modelConfig: locl"}, transcript.Completed},
		"a misspelled gate":    {[]string{"{name: s, kind", "{requiresApproval: [wipe], name: s, kind"}, transcript.Waiting},
		"a gate and a typo":    {[]string{"{name: s, kind", "{requireApproval: [wipe], name: s, kind", "Be brief.", "{{ .Nme"}, transcript.Waiting},
		"broken YAML":          {[]string{"type: Declarative", "type: [Declarative"}, transcript.Waiting},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts, text, keyFile := keyed(t)
			opts.Root = "helper"
			old := serve(t, opts)
			digest := old.Agent(helper).Digest
			awaitServedLog(t, opts.Store, digest)
			write(t, opts.Manifests[0], strings.NewReplacer(c.edits...).Replace(text))
			rig.Eventually(t, "the edit is seen", func() bool { return len(old.Failures()) == 1 })

			fresh := serve(t, opts)
			rig.Equal(t, "the root", fresh.Root(), helper)
			for replica, h := range map[string]*host.Host{"old": old, "new": fresh} {
				rig.Equal(t, replica+": revision", h.Agent(helper).Digest, digest)
				rig.Equal(t, replica+": key", resolved(h).Model.APIKey, "the-first-key")
				rig.Equal(t, replica+": a call", ask(t, h, replica).State(), c.want)
			}
			write(t, keyFile, "the-rotated-key")
			rig.Eventually(t, "both have the new key", func() bool {
				return resolved(old).Model.APIKey == "the-rotated-key" && resolved(fresh).Model.APIKey == "the-rotated-key"
			})
			write(t, opts.Manifests[0], strings.Replace(text, "Be brief.", "Be kind.", 1))
			rig.Eventually(t, "it is mended", func() bool { return len(fresh.Failures()) == 0 && fresh.Agent(helper).Digest != digest })
			rig.Equal(t, "a call once mended", ask(t, fresh, "mended").State(), transcript.Completed)
		})
	}
}

func TestReplicasAgreeAlthoughOneMissedAnEdit(t *testing.T) {
	t.Parallel()
	opts, text := withTool(t, "wiped")
	behind := start(t, opts)
	write(t, opts.Manifests[0], strings.Replace(text, "Be brief.", "Be kind.", 1))
	ahead := serve(t, opts)
	digest := ahead.Agent(helper).Digest
	write(t, opts.Manifests[0], strings.Replace(text, "Be brief.", "{{ .Nme", 1))
	awaitServedLog(t, opts.Store, digest)
	serveStarted(t, behind)
	rig.Eventually(t, "they agree", func() bool { return behind.Agent(helper).Digest == ahead.Agent(helper).Digest })
}

func TestNoLastGoodRevisionIsServedThatShouldNotBe(t *testing.T) {
	t.Parallel()
	opts, text, keyFile := keyed(t)
	old := serve(t, opts)
	awaitServedLog(t, opts.Store, old.Agent(helper).Digest)
	broken := strings.Replace(text, "Be brief.", "{{ .Nme", 1)
	refused := func(why string, opts host.Options, text string) {
		t.Helper()
		write(t, opts.Manifests[0], text)
		if h, err := host.New(t.Context(), &opts); err == nil {
			h.Close()
			t.Errorf("%s: it starts", why)
		}
	}
	other, local := *opts, *opts
	other.Manifests, local.Mode = []string{filepath.Join(t.TempDir(), "agent.yaml")}, host.Local
	refused("another project on the store", other, broken)
	refused("a local run", local, broken)
	refused("a key that now goes elsewhere", *opts, strings.Replace(broken, "127.0.0.1:1", "127.0.0.1:2", 1))
	write(t, keyFile, "another-hosts-key")
	moved := strings.Replace(text, "127.0.0.1:1", "127.0.0.1:2", 1)
	refused("a new key for a model that has moved", *opts, strings.Replace(moved, "modelConfig: local", "modelConfig: locl", 1))
	refused("a new key for a model that cannot be read", *opts, strings.Replace(moved, "provider: OpenAI", "provider: [OpenAI", 1))
	write(t, keyFile, "")
	refused("a key that is gone", *opts, broken)
	write(t, keyFile, "the-first-key")

	write(t, opts.Manifests[0], "")
	awaitServedLog(t, opts.Store, `"digest":""`)
	refused("an agent that was removed", *opts, broken)
}

func TestTheServedLogHoldsNoCredential(t *testing.T) {
	t.Parallel()
	opts, text, _ := keyed(t)
	text = strings.Replace(text, "description: d,", "description: d, headersFrom: [{name: X-Api-Key, value: the-literal-key}],", 1)
	write(t, opts.Manifests[0], text)
	dir := t.TempDir()
	opts.Store = snapshot.Dir(dir)
	awaitServedLog(t, opts.Store, serve(t, opts).Agent(helper).Digest)
	write(t, opts.Manifests[0], strings.Replace(text, "Be brief.", "{{ .Nme", 1))
	rig.Contains(t, fmt.Sprint(resolved(start(t, opts)).HTTPTools[0].Params.Headers), "the-literal-key")
	rig.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if stored, _ := os.ReadFile(path); strings.Contains(string(stored), "the-literal-key") || strings.Contains(string(stored), "the-first-key") {
			t.Errorf("%s holds a key", path)
		}
		return err
	}))
}

func TestAReplicaThatStartsOnAMisspelledToolServesTheLastGoodRevision(t *testing.T) {
	t.Parallel()
	server, opts := testmcp.Serve(t, nil, testmcp.Echo("read"), testmcp.Echo("write")), options(t)
	path := opts.Manifests[0]
	write(t, path, allowing(server.URL, "read, retired", "One"))
	old := start(t, opts)
	rig.Equal(t, "requests to the server with no stored revision", len(server.Requests()), 0)
	good := serveStarted(t, old).Agent(helper).Digest
	awaitServedLog(t, opts.Store, good)

	write(t, path, allowing(server.URL, "read, retired, wrte", "Two"))
	fresh := serve(t, opts)
	rig.Equal(t, "the new replica's revision", fresh.Agent(helper).Digest, good)
	rig.ErrorContains(t, fresh.Failures()[helper], `no tool "wrte"`)
	rig.Eventually(t, "the old replica sees the edit", func() bool { return len(old.Failures()) == 1 })
	rig.Equal(t, "the old replica's revision", old.Agent(helper).Digest, good)
	rig.Equal(t, "both doubt the agent", fresh.Doubted(helper) && old.Doubted(helper), true)

	server.Add(testmcp.Echo("wrte"))
	rig.Eventually(t, "the edit runs once the server has the tool", func() bool { return fresh.Agent(helper).Config.Instruction == "Two" })
}

func TestAReplicaStartsOnAnEditWhoseToolsExist(t *testing.T) {
	t.Parallel()
	server, opts := testmcp.Serve(t, nil, testmcp.Echo("read"), testmcp.Echo("write")), options(t)
	write(t, opts.Manifests[0], allowing(server.URL, "read, retired", "One"))
	awaitServedLog(t, opts.Store, serve(t, opts).Agent(helper).Digest)
	write(t, opts.Manifests[0], allowing(server.URL, "read, retired, write", "Two"))
	fresh := start(t, opts)
	rig.Equal(t, "the prompt", fresh.Agent(helper).Config.Instruction, "Two")
	rig.Equal(t, "failures", len(fresh.Failures()), 0)
}

func TestAnEditThatLacksAToolRunsIfTheLastGoodRevisionCannot(t *testing.T) {
	t.Parallel()
	server, opts := testmcp.Serve(t, nil, testmcp.Echo("read")), options(t)
	save := func(tools, secret string) {
		provider := `provider: OpenAI, apiKeySecret: ` + secret + `, apiKeySecretKey: key, openAI: {baseUrl: "http://127.0.0.1:1/v1"}`
		write(t, opts.Manifests[0], strings.Replace(allowing(server.URL, tools, secret), "provider: Ollama", provider, 1))
		opts.Env = revision.MapEnv(map[string]string{"BRIDLE_SECRET_" + strings.ToUpper(secret) + "_KEY": "the-key-of-" + secret})
	}
	save("read", "old")
	awaitServedLog(t, opts.Store, serve(t, opts).Agent(helper).Digest)
	save("read, coming", "new")
	fresh := start(t, opts)
	rig.Equal(t, "the prompt", fresh.Agent(helper).Config.Instruction, "new")
	rig.Equal(t, "failures", len(fresh.Failures()), 0)
}
