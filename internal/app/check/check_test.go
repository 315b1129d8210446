package check_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

const swarm = "../../testkit/testdata/manifests/swarm"

func run(t *testing.T, options check.Options, paths ...string) (*check.Report, string) {
	t.Helper()
	report, err := check.Run(t.Context(), paths, &options)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := report.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return report, text.String()
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func wantReasons(t *testing.T, report *check.Report, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for _, agent := range report.Agents {
		for _, condition := range agent.Conditions {
			got[agent.Name] = strings.TrimSpace(got[agent.Name] + " " + condition.Reason)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func resource(version, kind, name, spec string) string {
	return fmt.Sprintf("--- {apiVersion: kagent.dev/%s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", version, kind, name, spec)
}

func agent(name, tools string) string {
	return resource("v1alpha2", "Agent", name, "declarative: {systemMessage: x, tools: ["+tools+"]}")
}

func piped(text string) manifest.Options {
	return manifest.Options{Stdin: strings.NewReader(text), Model: "ollama/m"}
}

const healthy = "Accepted Resolved Compatible Ready"

func TestMisspelledTool(t *testing.T) {
	cluster := testmcp.Serve(t, nil, testmcp.Echo("k8s_get_resources"))
	boards := testmcp.Serve(t, nil, testmcp.Echo("find_item"), testmcp.Echo("create_item"))
	options := check.Options{Manifest: manifest.Options{URLs: map[string]string{"kagent-tool-server": cluster.SSEURL, "boards": boards.URL}}}
	report, text := run(t, options, swarm)
	unready := "Accepted Resolved Compatible ToolsUnavailable"
	wantReasons(t, report, map[string]string{"boards": unready, "orchestrator": unready, "k8s-agent": healthy})
	wantText(t, text, `agents.yaml:50: error: MCP server boards has no tool "find_items" (did you mean "find_item"?)`,
		"upstreams.yaml:21: warning: ", "key in plain text", report.Agents[0].Digest, "3 agents, 1 error, 2 warnings\n")
	if report.OK || strings.Contains(text, "sample-key") {
		t.Errorf("OK is %v in:\n%s", report.OK, text)
	}
	listings := 0
	for _, request := range boards.Requests() {
		if request.Method == "tools/list" && request.Header.Get("x-gateway-key") == "sample-key-in-plain-text" {
			listings++
		}
	}
	if listings != 1 {
		t.Errorf("the server was asked %d times with its key", listings)
	}

	asked := len(boards.Requests())
	options.Offline = true
	if report, text := run(t, options, swarm); !report.OK || len(boards.Requests()) != asked {
		t.Errorf("offline:\n%s", text)
	}
}

func TestServersOutOfReach(t *testing.T) {
	refusing := testmcp.Serve(t, &testmcp.Options{Wrap: func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	}})
	untouched := testmcp.Serve(t, nil)
	manifests := func(url, header string) manifest.Options {
		options := piped(agent("a", "{mcpServer: {kind: RemoteMCPServer, name: s}}") +
			resource("v1alpha2", "RemoteMCPServer", "s", fmt.Sprintf("description: d, url: %q, headersFrom: [{name: K, %s}]", url, header)))
		options.Env = revision.MapEnv(map[string]string{"PRIVATE": "x"})
		return options
	}
	for want, options := range map[string]check.Options{
		"403":               {Manifest: manifests(refusing.URL, "value: v")},
		"no answer in 1ns":  {Manifest: manifests(refusing.URL, "value: v"), Timeout: time.Nanosecond},
		"BRIDLE_SECRET_N_K": {Manifest: manifests(untouched.URL, "valueFrom: {type: Secret, name: n, key: k}")},
		"may not read":      {Manifest: manifests(untouched.URL, `value: "__KAGENT_ENV[PRIVATE]__"`)},
	} {
		_, text := run(t, options, "-")
		wantText(t, text, "<stdin>:1: error: cannot list the tools of MCP server s: ", want)
	}
	if requests := untouched.Requests(); len(requests) > 0 {
		t.Errorf("a server was asked without its proper header: %v", requests)
	}
}

func TestClashBetweenUnlistedTools(t *testing.T) {
	options := piped(agent("a", "{mcpServer: {name: one}}, {mcpServer: {name: two}}"))
	options.URLs = map[string]string{"one": testmcp.Serve(t, nil, testmcp.Echo("search")).URL, "two": testmcp.Serve(t, nil, testmcp.Echo("search")).URL}
	_, text := run(t, check.Options{Manifest: options}, "-")
	wantText(t, text, `"search" comes from both MCP server one and MCP server two`)
}

func TestOffline(t *testing.T) {
	template := func(name, body string) string {
		return resource("v1alpha3", "Agent", name, "harnessRef: {name: h}, template: {inline: {"+body+"}}")
	}
	manifests := agent("good", "") + agent("dangling", "{agent: {name: god}}") + agent("loop", "{agent: {name: loop}}") +
		agent("clash", "{mcpServer: {name: one, toolNames: [t]}}, {mcpServer: {name: two, toolNames: [t]}}") +
		agent("crowded", strings.Repeat("{agent: {name: good}}, ", 21)) +
		template("large", "systemPrompt: "+strings.Repeat("é", 128<<10)) + template("fits", "systemPrompt: "+strings.Repeat("<", 250<<10)) +
		template("schema", "outputSchema: {type: object, oneOf: [{}]}") +
		resource("v1alpha2", "ModelConfig", "unused", "provider: Olama, model: m") + "--- [\n"
	options := check.Options{Manifest: piped(manifests), Offline: true}
	options.Manifest.URLs = map[string]string{"one": "http://127.0.0.1:1", "two": "http://127.0.0.1:2"}
	report, text := run(t, options, "-")
	unsupported := "Accepted Resolved UnsupportedConfiguration Blocked"
	wantReasons(t, report, map[string]string{
		"good": healthy, "fits": healthy, "crowded": "Invalid Blocked Blocked Blocked", "dangling": "Accepted ReferenceResolutionFailed Blocked Blocked",
		"loop": unsupported, "clash": unsupported, "large": unsupported, "schema": unsupported,
	})
	wantText(t, text, `did you mean "good"`, "cycle: loop -> loop", "tool names clash", "the limit is 20", "the limit is 256 KiB",
		"oneOf is not a supported keyword", `<stdin>:9: error: ModelConfig kagent/unused`, "invalid YAML", "8 errors")

	if report, text := run(t, check.Options{Manifest: piped(manifests), Offline: true, Agent: "good"}, "-"); !report.OK || len(report.Agents) != 1 {
		t.Errorf("one agent:\n%s", text)
	}
	if report, text := run(t, check.Options{Offline: true}, t.TempDir()); report.OK {
		t.Errorf("empty folder:\n%s", text)
	}
}

func TestStrictFailsOnAWarning(t *testing.T) {
	for manifests, want := range map[string]bool{agent("a", ""): true, resource("v1alpha2", "Agent", "a", "descriptoin: d, declarative: {systemMessage: x}"): false} {
		if report, text := run(t, check.Options{Manifest: piped(manifests), Offline: true, Strict: true}, "-"); report.OK != want || report.Errors > 0 {
			t.Errorf("OK is %v for:\n%s", report.OK, text)
		}
	}
}

func TestAServerThatNeedsACallersTokenIsNotAsked(t *testing.T) {
	server := testmcp.Serve(t, nil)
	for _, auth := range []string{"tokenPassthrough: true", "actorJwt: {audiences: [s]}"} {
		manifests := resource("v1alpha3", "Agent", "a", "harnessRef: {name: h}, template: {inline: {tools: [{mcp: {server: {name: s}, tools: [t]}}]}}") +
			resource("v1alpha3", "RemoteMCPServer", "s", fmt.Sprintf("description: d, url: %q, %s", server.URL, auth))
		if report, text := run(t, check.Options{Manifest: piped(manifests)}, "-"); !report.OK || len(server.Requests()) > 0 {
			t.Errorf("%s: %d requests, and:\n%s", auth, len(server.Requests()), text)
		}
	}
}

func TestJSON(t *testing.T) {
	report, _ := run(t, check.Options{Manifest: piped(resource("v1alpha2", "Agent", "a", "type: BYO")), Offline: true}, "-")
	var out strings.Builder
	if err := report.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	const message = "Agent kagent/a is a BYO agent: it runs its own image, and Bridle runs only declarative agents"
	var got, want any
	for target, text := range map[*any]string{&got: out.String(), &want: `{
		"ok": false, "errors": 1, "warnings": 0,
		"agents": [{"namespace": "kagent", "name": "a", "file": "<stdin>", "line": 1, "conditions": [
			{"type": "Accepted", "status": "True", "reason": "Accepted"},
			{"type": "ResolvedRefs", "status": "True", "reason": "Resolved"},
			{"type": "Compatible", "status": "False", "reason": "UnsupportedConfiguration", "message": "<stdin>:1: ` + message + `"},
			{"type": "Ready", "status": "False", "reason": "Blocked"}]}],
		"findings": [{"file": "<stdin>", "line": 1, "severity": "error", "message": "` + message + `"}]
	}`} {
		if err := json.Unmarshal([]byte(text), target); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// Each agent has a file, a 2 KB prompt and ten tools, and every fifth one calls the four before it.
func BenchmarkOffline500Agents(b *testing.B) {
	dir := b.TempDir()
	files := map[string]string{"shared": resource("v1alpha2", "ModelConfig", "default-model-config", "model: m") +
		resource("v1alpha2", "RemoteMCPServer", "s", `description: d, url: "https://s.example"`)}
	for i := range 500 {
		tools := "{mcpServer: {kind: RemoteMCPServer, name: s, toolNames: [a, b, c, d, e, f, g, h, i, j]}}"
		for j := i - 4; i%5 == 4 && j < i; j++ {
			tools += fmt.Sprintf(", {agent: {name: agent-%d}}", j)
		}
		name := fmt.Sprint("agent-", i)
		files[name] = resource("v1alpha2", "Agent", name, "declarative: {systemMessage: "+strings.Repeat("Be brief. ", 200)+", tools: ["+tools+"]}")
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		if report, err := check.Run(b.Context(), []string{dir}, &check.Options{Offline: true}); err != nil || !report.OK || len(report.Agents) != 500 {
			b.Fatal(report, err)
		}
	}
}
