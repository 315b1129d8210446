package prompttest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const askHelper = `helper {"request":"count {}"}`

func TestExportKeepsWhatEachTurnRan(t *testing.T) {
	for want, edit := range map[string]func(*revision.Agent){
		`the prompt of desk has changed since turn 1 ran: line 2 was "Be brief." and is "Be kind."`: func(a *revision.Agent) { a.Instruction = "You are the desk.\nBe kind." },
		"the prompt of helper has changed since turn 1 ran":                                         func(a *revision.Agent) { a.SubAgents[0].Instruction = "You hinder." },
		"the tools of desk have changed since turn 1 ran: helper has another description":           func(a *revision.Agent) { a.SubAgents[0].Description = "New" },
		"the tools of helper have changed since turn 1 ran: get_pod is gone":                        func(a *revision.Agent) { a.SubAgents[0].HTTPTools[0].Tools = []string{"count", "delete_pod"} },
	} {
		r := newFixture(t)
		r.edit = edit
		remarks := strings.Join(r.export(askHelper, "edit", askHelper).Remarks, "\n")
		rig.Contains(t, remarks, want, "STALE")
		if stale := r.want(Replay, false, "STALE", want).Results[0].Runs[0].Stale; len(stale) != 1 || strings.Contains(remarks, "turn 2") {
			t.Errorf("more than turn 1 is stale: %q, %s", stale, remarks)
		}
		r.want(RecordModel, true)
		r.want(Replay, true)
	}
}

func TestExportSaysWhatChangedAfterTheLastTurn(t *testing.T) {
	r := newFixture(t)
	r.edit = func(a *revision.Agent) { a.SubAgents[0].Instruction = "You hinder." }
	exported := r.export(askHelper, "say hi", askHelper, "edit")
	rig.Contains(t, strings.Join(exported.Remarks, "\n"), "the prompt of helper has changed since turns 1, 3 ran")
	r.want(Replay, false, "the prompt of helper has changed")
}

func TestAnEditThatNoTurnMissedIsNoRemark(t *testing.T) {
	r := newFixture(t)
	r.edit = func(a *revision.Agent) { a.SubAgents[0].Instruction = "You hinder." }
	if remarks := r.export("say hi", "edit", askHelper).Remarks; remarks != nil {
		t.Errorf("the export remarks %q", remarks)
	}
	r.want(Replay, true)
}

func TestExportKeepsTheInstructionsOfServers(t *testing.T) {
	r := newFixture(t)
	r.config.HTTPTools[0].Params.URL = testmcp.Serve(t, &testmcp.Options{Instructions: "Count twice."}, testmcp.Echo("echo"), testmcp.Echo("delete_pod")).URL
	r.export("echo {}")
	r.want(Replay, true)
	r.script = func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
		rig.Contains(t, request.System, "Count twice.")
		return obey(ctx, request)
	}
	r.want(Live, true)
}

func (r *fixture) wantAllTested() {
	r.t.Helper()
	if out := printed(r.want(Replay, true)); strings.Contains(out, "untested") {
		r.t.Error(out)
	}
}

func TestReplayNamesAnUntestedModel(t *testing.T) {
	r := newFixture(t)
	r.write(`{user: '` + askHelper + `', expect: {contains: count}}`)
	r.want(Record, true)
	r.wantAllTested()
	r.config.SubAgents[0].Model.Model = "newer"
	junit, err := r.want(Replay, true, "openai/newer is untested: the replies come from openai/scripted (1 test)").JUnit()
	rig.Must(t, err)
	rig.Contains(t, string(junit), "openai/newer is untested")
	r.want(RecordModel, true)
	r.wantAllTested()

	// The first release kept only the name that the root's server gave.
	released := regexp.MustCompile(`(?m)^ +model: openai/.*\n`).ReplaceAllString(r.recording(), "")
	rig.Must(t, os.WriteFile(RecordingPath(r.file), []byte(strings.Replace(released, "model: scripted", "model: scripted-2026-01-31", 1)), 0o600))
	r.wantAllTested()
	r.config.Model.Model = "script"
	r.want(Replay, true, "openai/script is untested: the replies come from scripted-2026-01-31")
}

func TestReplayNamesAnUntestedSummariser(t *testing.T) {
	r := newFixture(t)
	compaction := &revision.Compaction{Interval: 1}
	r.config.ContextConfig = &revision.ContextConfig{Compaction: compaction}
	r.write(`turns: [{user: say a}, {user: '` + askHelper + `', expect: {contains: count}}]`)
	r.want(Record, true)
	compaction.SummarizerModel = &revision.Model{Type: revision.OpenAI, Model: "small", APIKey: apiKey}
	r.want(Replay, true, "openai/small is untested as the summariser: the recording has openai/scripted")
	r.want(RecordModel, true)
	r.wantAllTested()
	compaction.SummarizerModel.Temperature = new(0.5)
	r.want(Replay, true, `openai/small is untested as the summariser with {"temperature":0.5}: the recording has it with its defaults`)
	compaction.SummarizerModel = nil
	r.want(Replay, true, "openai/scripted is untested as the summariser: the recording has openai/small")

	r.file = filepath.Join(t.TempDir(), "b.test.yaml")
	compaction.SummarizerModel = &revision.Model{Type: revision.OpenAI, Model: "small", APIKey: apiKey}
	r.edit = func(a *revision.Agent) { a.ContextConfig.Compaction.SummarizerModel.Model = "tiny" }
	rig.Contains(t, strings.Join(r.export("say a", "say b", "edit", "say c").Remarks, "\n"), "openai/tiny is untested as the summariser")
}

func TestReplayNamesAnUntestedJudge(t *testing.T) {
	r := newFixture(t)
	r.write(`{user: say a, expect: {rubric: polite}}`)
	r.want(Record, true)
	r.wantAllTested()
	r.config.Model.Model = "newer"
	r.want(Replay, true, "openai/newer is untested as the judge: the verdicts come from openai/scripted")

	r.options.Judge = &revision.Model{Type: revision.OpenAI, Model: "large"}
	r.want(RecordModel, true)
	r.wantAllTested()
	r.options.Judge = nil
	r.want(Replay, true, "openai/newer is untested as the judge: the verdicts come from openai/large")
	r.options.JudgeConfig = rig.Value(revision.New("", "judge", &revision.Agent{Model: &revision.Model{Type: revision.OpenAI, Model: "large", Seed: new(int64(7))}}, nil))
	r.want(Replay, true, `openai/large is untested as the judge with {"seed":7}`)

	// The first release did not name the judge.
	released := regexp.MustCompile(`(?m)^ +judge:\n.*\n`).ReplaceAllString(r.recording(), "")
	rig.Must(t, os.WriteFile(RecordingPath(r.file), []byte(released), 0o600))
	r.wantAllTested()
}

func TestExportNamesTheModelThatReplied(t *testing.T) {
	r := newFixture(t)
	r.edit = func(a *revision.Agent) { a.Model.Model = "newer" }
	const untested = "openai/newer is untested: the replies come from openai/scripted"
	rig.Contains(t, strings.Join(r.export("say a", "edit", "say b").Remarks, "\n"), untested)
	r.want(Replay, true, untested)

	r = newFixture(t)
	r.script = func(context.Context, *scripted.Request) (*transcript.Reply, error) { return nil, errors.New("down") }
	r.fallback = scripted.Replies(&transcript.Reply{Text: "a", Model: "spare"})
	r.export("say a")
	r.want(Replay, true, "openai/scripted is untested: the replies come from spare")
}

func TestRelayedAnswers(t *testing.T) {
	r := newFixture(t)
	r.options.Relay = true
	if remarks := r.export(askHelper, askHelper+" && "+askHelper, "say thanks").Remarks; remarks != nil {
		t.Errorf("the export remarks %q", remarks)
	}
	if answer := r.want(Replay, true).Results[0].Runs[0].Turns[0].Answer; answer != "got count 1" {
		t.Errorf("the answer is %q", answer)
	}
	r.options.Relay = false
	r.want(Replay, false, "desk relayed the answer of helper in the recording", "BRIDLE_RELAY")
	r.want(RecordModel, true)
	r.want(Replay, true)
	r.options.Relay = true
	r.want(Replay, false, "STALE", "desk now relays the answer of helper")
}

func TestSearchedTools(t *testing.T) {
	r := newFixture(t)
	r.options.Limits.OfferedTools = 3
	r.config.HTTPTools[0].Params.URL = testmcp.Serve(t, nil, testmcp.Echo("echo"), testmcp.Fixed("delete_pod", "deleted"), testmcp.Fixed("search_tools", "the server's own")).URL
	exported := r.export(`search_tools {"query":"echo"} ;; call_tool {"name":"echo","arguments":{"a":1}} ;; call_tool {"name":"delete_pod","arguments":{}}`, "yes",
		`call_tool {"name":"search_tools","arguments":{}} ;; call_tool {"a":1}`)
	for _, mode := range []Mode{Replay, Live, Record, Replay} {
		turns := r.want(mode, true).Results[0].Runs[0].Turns
		if got := fmt.Sprint(turns[0].Path, turns[1].Path); got != `[{echo {"a":1} ok} {delete_pod {} ok}] [{search_tools {} ok} {call_tool {"a":1} error}]` || exported.Remarks != nil {
			t.Errorf("%s: the paths are %s, and the remarks %q", mode, got, exported.Remarks)
		}
	}

	r = newFixture(t)
	r.options.Limits.OfferedTools = 3
	r.write(`{user: 'search_tools {"query":"echo"} ;; call_tool {"name":"echo","arguments":{}}', expect: {calls: echo}}`)
	r.want(Record, true)
	r.options.Limits.OfferedTools = 0
	r.want(Replay, false, "STALE", "desk searched for its tools in the recording")
}

func TestHiddenResultsAreReadAgain(t *testing.T) {
	r := newFixture(t)
	r.options.Limits.RecentSteps = 1
	hidden := regexp.MustCompile(`hidden to save room.* call_id ("[^"]+")`)
	r.script = func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if note := hidden.FindStringSubmatch(request.Text()); note != nil && request.Prompt() == "recall" && len(request.Results()) == 0 {
			return scripted.Call("read_tool_result", `{"pattern":"needle","call_id":`+note[1]+`}`), nil
		}
		return obey(ctx, request)
	}
	r.export("long {} ;; count {} ;; count {} ;; count {} ;; count {} ;; count {}", "recall")
	for _, mode := range []Mode{Replay, Live, RecordModel, Replay} {
		rig.Contains(t, r.want(mode, true).Results[0].Runs[0].Turns[1].Answer, "the needle")
	}
}
