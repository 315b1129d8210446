package skills_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	tt "github.com/bridle/bridle/internal/testkit/tooltest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/skills"
)

// TestMain makes the test binary an MCP server when it is started as a plugin's.
func TestMain(m *testing.M) {
	if os.Getenv("PLUGIN_ROOT") == "" {
		os.Exit(m.Run())
	}
	where := testmcp.Tool{Name: "where", Run: func(context.Context, json.RawMessage) (string, error) {
		dir, err := os.Getwd()
		return fmt.Sprint(os.Args[1:], " ", os.Getenv("STATE"), " ", filepath.Base(dir)), err
	}}
	_ = testmcp.New(nil, where).MCP.Run(context.Background(), &mcp.StdioTransport{})
}

func writePlugin(t *testing.T, servers string) string {
	return tt.Write(t, t.TempDir(), map[string]string{
		"plugin.json":          "\uFEFF" + `{"$schema":"https://agent-plugins.org/schemas/1.0.0/plugin.schema.json","name":"ops","version":"1"}`,
		"mcp.json":             `{"$schema":"https://agent-plugins.org/schemas/1.0.0/mcp.schema.json","mcpServers":{` + servers + `}}`,
		"skills/pods/SKILL.md": podsSkill, "skills/unlisted/SKILL.md": podsSkill,
		"bin/serve": fmt.Sprintf("#!/bin/sh\nexec %q \"$@\"\n", os.Args[0]),
	})
}

func withPlugin(dir string, enabled ...string) *revision.Agent {
	return &revision.Agent{Plugins: &revision.Plugins{Plugins: []revision.Plugin{{Source: revision.Source{Directory: dir}, Skills: enabled}}}}
}

func TestPlugin(t *testing.T) {
	remote := testmcp.Serve(t, nil, testmcp.Fixed("ping", "pong"))
	dir, data := writePlugin(t, `
		"local": {"type":"stdio","command":"./bin/serve","args":["${PLUGIN_ROOT}/a","${HOME}"],"env":{"STATE":"${PLUGIN_DATA}/db"},"cwd":"${PLUGIN_DATA}/work"},
		"remote": {"type":"streamable-http","url":"`+remote.URL+`","headers":{"X-Team":"ops"}}`), t.TempDir()
	library := skills.New(t.TempDir(), &skills.Options{DataDir: data, StartServers: true})
	bridge := toolbridge.New(&toolbridge.Options{ConnectWait: time.Minute, Sources: func(agent *revision.Agent) []toolbridge.Source {
		return []toolbridge.Source{library.Source(agent)}
	}})
	defer bridge.Close()
	s := &tt.Session{T: t, Source: bridge.Toolbox(withPlugin(dir, "pods"))}
	s.Gives("list_skills", tt.Args{}, "- pods: Find broken pods.")
	s.Gives("where", tt.Args{}, fmt.Sprintf("[%s/a ${HOME}] %s/ops/db work", dir, data))
	s.Gives("ping", tt.Args{}, "pong")
	if calls := remote.Calls(); len(calls) != 1 || calls[0].Header.Get("X-Team") != "ops" {
		t.Errorf("the server got %v", calls)
	}
	if before := s.Tool("ping"); s.Tool("ping") != before {
		t.Error("the tool is a new one")
	}
}

func TestAPluginsCommandNeedsConsent(t *testing.T) {
	offer := session(t, withPlugin(writePlugin(t, `"local":{"type":"stdio","command":"npx","args":["tool"]}`), "pods")).Offer()
	if len(offer.Servers.Stdio) != 0 || len(offer.Warnings) != 1 || !strings.Contains(offer.Warnings[0], `--start-servers to run "npx tool"`) {
		t.Errorf("warnings %q, servers %+v", offer.Warnings, offer.Servers)
	}
}

func TestABadServerIsPassedOver(t *testing.T) {
	for entry, want := range map[string]string{
		`"type":"websocket"`:                                        "is not stdio",
		`"type":"stdio","command":"sh -c true"`:                     "command must be",
		`"type":"stdio","command":"./../serve"`:                     "escapes",
		`"type":"stdio","command":"sh","cwd":"/"`:                   "cwd must be",
		`"type":"stdio","command":"sh","cwd":"${PLUGIN_DATA}/.."`:   "cwd must be",
		`"type":"stdio","command":"sh","env":{"PLUGIN_ROOT":"/"}`:   "cannot set PLUGIN_ROOT",
		`"type":"stdio","comand":"sh"`:                              `"comand"`,
		`"type":"sse","url":"http://plain.invalid/sse"`:             "must be https",
		`"type":"streamable-http","url":"https://me:pw@127.0.0.1/"`: "no user",
	} {
		offer := session(t, withPlugin(writePlugin(t, `"bad":{`+entry+`},"good":{"type":"sse","url":"http://127.0.0.1:1"}`), "pods")).Offer()
		if len(offer.Warnings) != 1 || !strings.Contains(offer.Warnings[0], want) || len(offer.Tools) != 3 ||
			len(offer.Servers.SSE) != 1 || len(offer.Servers.HTTP)+len(offer.Servers.Stdio) != 0 {
			t.Errorf("%s: warnings %q, servers %+v", entry, offer.Warnings, offer.Servers)
		}
	}
}

func TestBadPluginsAreNamed(t *testing.T) {
	library, dir := skills.New(t.TempDir(), nil), writePlugin(t, "")
	rig.ErrorContains(t, library.Prefetch(t.Context(), withPlugin(dir, "pod")), `did you mean "pods"`)
	twice := withPlugin(dir)
	twice.Plugins.Plugins = append(twice.Plugins.Plugins, twice.Plugins.Plugins...)
	rig.ErrorContains(t, library.Prefetch(t.Context(), twice), `plugin 2: another plugin has the name "ops"`)
	for manifest, want := range map[string]string{
		`{"name":"ops"}`: "$schema must be",
		`{"$schema":"https://agent-plugins.org/schemas/1.0.0/plugin.schema.json","name":".."}`: "lower-case letters",
	} {
		tt.Write(t, dir, map[string]string{"plugin.json": manifest})
		rig.ErrorContains(t, library.Prefetch(t.Context(), withPlugin(dir)), want)
	}
}
