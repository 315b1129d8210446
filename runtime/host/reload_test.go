package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/host"
)

// watch returns a function that replaces a file, and returns the helper's failure once the host has reloaded.
func watch(t *testing.T, h *host.Host) func(path, text string) string {
	reloads := make(chan map[string]error, 8)
	go h.Watch(t.Context(), func(failures map[string]error) { reloads <- failures })
	return func(path, text string) string {
		saved := filepath.Join(t.TempDir(), "saved")
		write(t, saved, text)
		rig.Must(t, os.Rename(saved, path))
		return fmt.Sprint((<-reloads)[helper])
	}
}

func allowing(url, tools, prompt string) string {
	return strings.Replace(manifests, "Be brief.", prompt+`, tools: [{type: McpServer, mcpServer: {name: s, kind: RemoteMCPServer, toolNames: [`+tools+`]}}]`, 1) +
		`--- {apiVersion: kagent.dev/v1alpha2, kind: RemoteMCPServer, metadata: {name: s}, spec: {description: d, url: "` + url + `"}}`
}

func TestAnEditThatNamesAMissingToolWaitsForIt(t *testing.T) {
	t.Parallel()
	server, opts := testmcp.Serve(t, nil, testmcp.Echo("read"), testmcp.Echo("write")), options(t)
	path := opts.Manifests[0]
	write(t, path, allowing(server.URL, "read, retired", "One"))
	h := start(t, opts)
	save := watch(t, h)
	prompt := func() string { return h.Agent(helper).Config.Instruction }

	save(path, allowing(server.URL, "read, retired, write", "Two"))
	rig.Equal(t, "the prompt, with a name that was missing before the edit", prompt(), "Two")
	rig.Contains(t, save(path, allowing(server.URL, "read, wrte", "Three")), `MCP server s has no tool "wrte" (did you mean "write"?)`)
	rig.Equal(t, "the prompt after a misspelling", prompt(), "Two")

	server.Close()
	rig.Contains(t, save(path, allowing(server.URL, "read, wrte", "Four")), `no tool "wrte"`)
	server.Add(testmcp.Echo("wrte"))
	rig.Must(t, server.Start())
	rig.Eventually(t, "the edit runs once the server has the tool", func() bool { return prompt() == "Four" })

	save(path, allowing("http://127.0.0.1:1/mcp", "read, unknown", "Five"))
	rig.Eventually(t, "an edit runs if its server has never answered", func() bool { return prompt() == "Five" })
}

func TestNothingStandsInForAnUnreadableResource(t *testing.T) {
	t.Parallel()
	opts := options(t)
	overlay := filepath.Join(t.TempDir(), "overlay.yaml")
	const config = "apiVersion: kagent.dev/v1alpha2\nkind: ModelConfig\nmetadata: {name: local}\nspec: {provider: Ollama, model: m, ollama: {host: 'http://127.0.0.1:1'}}\n"
	write(t, overlay, config)
	opts.Manifests, opts.Compile.Model = append(opts.Manifests, overlay), "ollama/other"
	h := start(t, opts)
	save, good := watch(t, h), h.Agent(helper).Digest
	for _, slip := range [][2]string{{"spec: {", "spec: ["}, {"ModelConfig", "ModelConfg"}, {"kagent.dev", "kagnet.dev"}, {"{name: local}", "{}"}} {
		rig.Contains(t, save(overlay, strings.Replace(config, slip[0], slip[1], 1)), "overlay.yaml:")
		rig.Equal(t, slip[1]+": the revision", h.Agent(helper).Digest, good)
	}
	rig.Equal(t, "the failure from another resource's slip", save(overlay, config+"---\nkind: Agent\nspec: [local\n"), "<nil>")
}

func TestAMistypedGroupKeepsTheAgentAndNamesIt(t *testing.T) {
	t.Parallel()
	opts := options(t)
	h := start(t, opts)
	failure := watch(t, h)(opts.Manifests[0], strings.Replace(manifests, "kagent.dev/v1alpha2\nkind: Agent", "kagnet.dev/v1alpha2\nkind: Agent", 1))
	rig.Contains(t, failure, `Agent "helper" has apiVersion "kagnet.dev/v1alpha2"`)
	rig.Equal(t, "agents", len(h.Agents()), 1)
}
