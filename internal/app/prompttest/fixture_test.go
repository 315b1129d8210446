package prompttest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

const apiKey = "the-key-of-the-model"

// A fixture is an agent with a subagent, a scripted model, a real MCP server, and a folder for tests.
type fixture struct {
	t       testing.TB
	file    string
	config  *revision.Agent
	server  *testmcp.Server
	bridge  *toolbridge.Bridge
	script  scripted.Script
	options Options
	// edit and fallback are for export.
	edit     func(*revision.Agent)
	fallback model.Model
}

func newFixture(t testing.TB) *fixture {
	var counter atomic.Int64
	pod := testmcp.Echo("get_pod")
	pod.Description, pod.Schema = "Reads a pod.", `{"type":"object","properties":{"name":{"type":"string"},"uid":{"type":"integer"}}}`
	r := &fixture{t: t, file: filepath.Join(t.TempDir(), "a.test.yaml"), script: obey, bridge: toolbridge.New(nil)}
	r.server = testmcp.Serve(t, nil, pod, testmcp.Echo("echo"), testmcp.Fixed("delete_pod", "deleted"),
		testmcp.Fixed("long", strings.Repeat("filler\n", 6000)+"the needle\n"+strings.Repeat("filler\n", 2000)),
		testmcp.Tool{Name: "count", Run: func(context.Context, json.RawMessage) (string, error) {
			return fmt.Sprint("count ", counter.Add(1)), nil
		}})
	t.Cleanup(r.bridge.Close)
	agent := func(name, prompt string, tools ...string) *revision.Agent {
		return &revision.Agent{
			Name: name, Instruction: prompt, Model: &revision.Model{Type: revision.OpenAI, Model: "scripted", APIKey: apiKey},
			HTTPTools: []revision.MCPServer{{Name: "tools", Params: revision.MCPParams{URL: r.server.URL}, Tools: tools, Approval: revision.Approval{Tools: []string{"delete_pod"}}}},
		}
	}
	r.config = agent("", "You are the desk.\nBe brief.")
	r.config.SubAgents = []*revision.Agent{agent("helper", "You help.", "get_pod", "count", "delete_pod")}
	return r
}

// obey makes the calls that a message spells out, "a {} && b {} ;; c {}" being two replies, and then repeats the results.
// A subagent's request spells these marks with one character.
func obey(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	if request.System == judgePrompt {
		return scripted.Say(fmt.Sprintf("```json\n{\"pass\": %v, \"reason\": \"so it seems\"}\n```", !strings.Contains(request.Prompt(), "impossible"))), nil
	}
	prompt, done := request.Prompt(), 0
	if request.Agent != "" {
		prompt = strings.NewReplacer(" & ", " && ", " ; ", " ;; ").Replace(prompt)
	}
	var results []string
	for _, message := range request.Messages {
		switch {
		case message.Reply != nil:
			done++
		case message.Result != nil:
			results = append(results, fmt.Sprintf("%.300s", transcript.Join(message.Result.Parts)))
		default:
			done, results = 0, nil
		}
	}
	reply := &transcript.Reply{Usage: transcript.Usage{Input: 10, Output: 2}}
	switch steps := strings.Split(prompt, " ;; "); {
	case request.System == "":
		reply.Text = "a summary"
	case strings.HasPrefix(prompt, "say "):
		reply.Text = prompt[len("say "):]
	case prompt == "break":
		return nil, fmt.Errorf("the model is down")
	case done < len(steps):
		for each := range strings.SplitSeq(steps[done], " && ") {
			name, arguments, _ := strings.Cut(each, " ")
			if strings.Contains(arguments, "LAST") {
				arguments = strings.ReplaceAll(arguments, "LAST", request.Results()[0].CallID)
			}
			reply.Calls = append(reply.Calls, transcript.Call{Name: name, Arguments: arguments})
		}
	default:
		reply.Text = "got " + strings.Join(results, " and ")
	}
	return reply, nil
}

func (r *fixture) write(tests string) { rig.Must(r.t, os.WriteFile(r.file, []byte(tests), 0o600)) }

func (r *fixture) recording() string {
	data, err := os.ReadFile(RecordingPath(r.file))
	rig.Must(r.t, err)
	return string(data)
}

func (r *fixture) compile(string) (*revision.Revision, error) {
	return revision.New("", "desk", r.config, nil)
}

func (r *fixture) models(*revision.Model) (model.Model, error) { return scripted.New(r.script), nil }

func (r *fixture) try(mode Mode) (*Report, error) {
	suite, err := Load([]string{r.file})
	if err != nil {
		return nil, err
	}
	options := r.options
	options.Mode, options.Tools = mode, r.bridge.Toolbox
	if options.Targets == nil {
		options.Targets = []Target{{Compile: r.compile}}
	}
	if mode != Replay {
		options.Models = r.models
	}
	before := len(r.server.Requests())
	report, err := Run(r.t.Context(), suite, &options)
	if mode != Record && len(r.server.Calls()) == 0 && len(r.server.Requests()) != before {
		r.t.Errorf("the mode %s reached the server", mode)
	}
	return report, err
}

func printed(report *Report) string {
	var out bytes.Buffer
	for _, result := range report.Results {
		result.Print(&out, true)
	}
	report.PrintSummary(&out)
	return out.String()
}

// want runs the tests, and checks the verdict and that the output has the phrases.
func (r *fixture) want(mode Mode, pass bool, phrases ...string) *Report {
	r.t.Helper()
	calls := len(r.server.Calls())
	report, err := r.try(mode)
	rig.Must(r.t, err)
	if report.Passed != pass {
		r.t.Fatalf("%s: passed is %v:\n%s", mode, report.Passed, printed(report))
	}
	if mode != Record && len(r.server.Calls()) != calls {
		r.t.Errorf("the mode %s called a real tool", mode)
	}
	rig.Contains(r.t, printed(report), phrases...)
	return report
}

func targetOf(t testing.TB, folder, model string) []Target {
	set, err := manifest.Load([]string{folder}, &manifest.Options{Mode: manifest.Lenient, Model: model})
	rig.Must(t, err)
	return []Target{{Compile: func(agent string) (*revision.Revision, error) {
		rev, _, err := set.Compile(agent)
		return rev, err
	}}}
}
