package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// promptPadding brings the system prompt to about 2,000 tokens.
const promptPadding = 8000

// A billWorkload is one session on Claude, with a new process for each turn.
type billWorkload struct {
	turns, calls, tools, resultBytes int
	// neverAgain gives each call a tool of its own. Otherwise a turn has one new tool, and the rest are the last turn's.
	neverAgain bool
}

func (w billWorkload) toolsOf(turn int) (names []string) {
	first := turn
	if w.neverAgain {
		first *= w.calls
	}
	for i := range w.calls {
		names = append(names, toolName((first+i)%w.tools))
	}
	return names
}

// bills is the table of input tokens, at Claude's prices. Its figures do not depend on the machine.
func bills() table {
	return table{
		name: "bill", title: "Input tokens billed", head: "| Turns of 3 calls | cagent | Bridle | Bridle's tokens sent | Share of cagent's | Target | Result |",
		scenarios: []scenario{
			billRow("bill-20", "10 turns, 20 tools, 2 KB results", 1.05, billWorkload{turns: 10, tools: 20, resultBytes: 2 << 10}),
			billRow("bill-60", "10 turns, 60 tools, 6 KB results", 0.5, billWorkload{turns: 10, tools: 60, resultBytes: 6 << 10}),
			billRow("bill-300", "10 turns, 300 tools, 2 KB results", 0.5, billWorkload{turns: 10, tools: 300, resultBytes: 2 << 10}),
			billRow("bill-search", "The same, with a search before every call", 0, billWorkload{turns: 10, tools: 300, resultBytes: 2 << 10, neverAgain: true}),
			billRow("bill-long", "30 turns, 60 tools, 6 KB results", 0, billWorkload{turns: 30, tools: 60, resultBytes: 6 << 10}),
		},
	}
}

// billRow has the most that Bridle's bill may be of cagent's as its target, or zero.
func billRow(name, title string, target float64, w billWorkload) scenario {
	w.calls = 3
	return scenario{name: name, title: title, report: func(ctx context.Context, f field, _ scenario) (string, error) {
		ours, err := w.run(ctx, f.bridle, bridleRun)
		if err != nil {
			return "", err
		}
		bill, theirs, share, goal, result := providertest.Billed(ours.usage), "-", "-", "-", "-"
		if target > 0 {
			goal = fmt.Sprintf("at most %g", target)
		}
		if f.cagent != nil {
			peer, err := w.run(ctx, f.cagent, cagentRun)
			if err != nil {
				return "", err
			}
			ratio := bill / providertest.Billed(peer.usage)
			theirs, share = fmt.Sprintf("%.0f", providertest.Billed(peer.usage)), fmt.Sprintf("%.3f", ratio)
			switch {
			case target == 0:
			case ratio <= target:
				result = "met"
			default:
				result = "missed"
			}
		}
		return line(title, theirs, fmt.Sprintf("%.0f", bill), fmt.Sprint(ours.usage.Input), share, goal, result), nil
	}}
}

// commandRace sets the two command lines against each other.
func commandRace() table {
	w := billWorkload{turns: 1, calls: 1, tools: usualTools, resultBytes: resultBytes}
	report := func(ctx context.Context, f field, s scenario) (string, error) {
		s.measure = func(ctx context.Context, c *contender) (sample, error) {
			start := bridleRun
			if c == f.cagent {
				start = cagentRun
			}
			got, err := w.run(ctx, c, start)
			return sample{values: series{milliseconds(got.elapsed)}}, err
		}
		r, err := field{bridle: f.bridle, peer: f.cagent}.measure(ctx, s)
		if err != nil {
			return "", err
		}
		return r.markdown(), nil
	}
	return table{name: "cagent", title: "Against cagent", head: raceHead, scenarios: []scenario{
		{name: "exit", title: "Exec to exit, one turn in a new session", unit: "ms", target: 2.5, rounds: 11, report: report},
	}}
}

// A launcher returns the command for a turn of the one session in a home folder, whose model and tools are at url.
type launcher func(ctx context.Context, binary, home, url, question string, first bool) (*exec.Cmd, error)

// A billed is what a session cost.
type billed struct {
	usage   transcript.Usage
	elapsed time.Duration
}

func (w billWorkload) run(ctx context.Context, c *contender, start launcher) (billed, error) {
	var got billed
	home, err := os.MkdirTemp(c.scratch, "home-")
	if err != nil {
		return got, err
	}
	model := startClaude(w)
	defer model.Close()
	for turn := 1; turn <= w.turns; turn++ {
		err := model.play(turn, func(question string) ([]byte, error) {
			cmd, err := start(ctx, c.binary, home, model.URL, question, turn == 1)
			if err != nil {
				return nil, err
			}
			cmd.Dir, cmd.Env = home, append(cmd.Env, "HOME="+home, "ANTHROPIC_API_KEY=a-key-that-is-not-used")
			began := time.Now()
			output, err := cmd.CombinedOutput()
			got.elapsed += time.Since(began)
			return output, err
		})
		if err != nil {
			return got, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	got.usage = model.usage
	return got, nil
}

func longPrompt() string { return systemPrompt + filler(promptPadding) }

func bridleRun(ctx context.Context, binary, home, url, question string, _ bool) (*exec.Cmd, error) {
	config, err := json.Marshal(&revision.Agent{
		Model: &revision.Model{Type: revision.Anthropic, Model: modelnames.Claude, BaseURL: url}, Instruction: longPrompt(), Stream: true,
		HTTPTools: []revision.MCPServer{{Params: revision.MCPParams{URL: url + "/mcp"}}},
	})
	cmd := exec.CommandContext(ctx, binary, "run", "--store", filepath.Join(home, "store"), "--session", "s")
	cmd.Env = []string{"KAGENT_CONFIG_JSON=" + string(config), "KAGENT_AGENT_CARD_JSON=" + agentCard, "KAGENT_NAME=bench", "KAGENT_NAMESPACE=bench"}
	cmd.Stdin = strings.NewReader(question)
	return cmd, err
}

const cagentConfig = `models:
  claude: {provider: anthropic, model: %q, base_url: %q}
agents:
  root:
    model: claude
    description: The benchmark's agent.
    instruction: %q
    toolsets:
      - {type: mcp, remote: {url: "%[2]s/mcp", transport_type: streamable}}
`

// cagentRun gives cagent a fresh, empty list of models, which it would otherwise download.
func cagentRun(ctx context.Context, binary, home, url, question string, first bool) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, binary, "run", "--exec", "--yolo", "agent.yaml", question)
	cmd.Env = []string{"TELEMETRY_ENABLED=false", "DOCKER_AGENT_HIDE_TELEMETRY_BANNER=1", "DOCKER_AGENT_AUTO_INSTALL=false"}
	if !first {
		cmd.Args = append(cmd.Args, "--session=-1")
		return cmd, nil
	}
	return cmd, errors.Join(
		os.Mkdir(filepath.Join(home, ".cagent"), 0o700),
		os.WriteFile(filepath.Join(home, ".cagent", "models_dev.json"), fmt.Appendf(nil, `{"last_refresh":%q}`, time.Now().Format(time.RFC3339)), 0o600),
		os.WriteFile(filepath.Join(home, "agent.yaml"), fmt.Appendf(nil, cagentConfig, modelnames.Claude, url, longPrompt()), 0o600))
}
