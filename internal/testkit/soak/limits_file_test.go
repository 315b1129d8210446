//go:build linux

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
)

// agentTree returns levels 0 to depth of v1alpha2 agents, named aLEVEL-N. Each calls all of the next level.
func agentTree(depth, width int) string {
	text := "{apiVersion: kagent.dev/v1alpha2, kind: ModelConfig, metadata: {name: default-model-config}, spec: {provider: Ollama, model: m}}"
	for level := range depth + 1 {
		var tools string
		if level < depth {
			tools = numbered(width, fmt.Sprintf("{type: Agent, agent: {name: a%d-%%d}}", level+1), ", ")
		}
		text += numbered(width, fmt.Sprintf("\n---\n{apiVersion: kagent.dev/v1alpha2, kind: Agent, metadata: {name: a%d-%%d}, "+
			"spec: {type: Declarative, description: d, declarative: {systemMessage: s, tools: [%s]}}}", level, tools), "")
	}
	return text
}

// TestFileLimits gives the binary files that are past a limit. None gets as far as a model or a tool.
func TestFileLimits(t *testing.T) {
	t.Parallel()
	const nowhere = "http://127.0.0.1:1"
	agent := fmt.Sprintf(peerManifests, nowhere, nowhere) + plainAgent
	nest := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	aliases := "a0: &a0 [x]\n"
	for level := range 30 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", level+1, level)
	}
	const compile, fromRevision = "compile -f input", "run --revision input --task Hello"
	for name, limit := range map[string]struct{ command, input, want string }{
		"file":             {compile, strings.Repeat("#\n", 16*mebibyte+1), "limit of 32 MiB"},
		"document":         {compile, "a: " + strings.Repeat("x", 3*mebibyte), "limit of 3 MiB"},
		"YAML nesting":     {compile, "a: " + nest(101), "limit of 100 levels"},
		"YAML abyss":       {compile, "a: " + nest(mebibyte), "limit of 200000 commas"},
		"aliases":          {compile, aliases, "aliases expand to more than the limit of 1 MiB"},
		"depth":            {compile + " --agent a0-0", agentTree(11, 1), "more than 10 calls away"},
		"agents":           {compile + " --agent a0-0", agentTree(8, 5), "limit of 1000 subagents"},
		"prompt":           {compile, strings.Replace(agent, "Do as you are told.", "'{{range 1000000000}}x{{end}}'\n    promptTemplate: {}", 1), "4 MiB or 20000 steps"},
		"output schema":    {compile, agent + "    outputSchema: {type: object, description: " + strings.Repeat("x", 64<<10) + "}", "64 KiB"},
		"revision":         {fromRevision, `{"a":"` + strings.Repeat("x", 16*mebibyte) + `"}`, "limit of 16 MiB"},
		"revision nesting": {fromRevision, `{"a":` + nest(201) + `}`, "more than 200 deep"},
		"piped message":    {"run -f agent.yaml", strings.Repeat("x", 10*mebibyte+1), "limit of 10 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rig.Must(t, os.WriteFile(filepath.Join(dir, "agent.yaml"), []byte(agent), 0o600))
			rig.Must(t, os.WriteFile(filepath.Join(dir, "input"), []byte(limit.input), 0o600))
			cmd := exec.CommandContext(t.Context(), binary(t), strings.Fields(limit.command)...)
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			if !strings.Contains(limit.command, " input") {
				cmd.Stdin = strings.NewReader(limit.input)
			}
			output, err := cmd.CombinedOutput()
			rig.ErrorContains(t, err, "exit status")
			rig.Contains(t, string(output), limit.want)
		})
	}
}
