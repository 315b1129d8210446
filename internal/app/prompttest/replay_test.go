package prompttest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

func TestReplayOfParallelSubagents(t *testing.T) {
	r := newFixture(t)
	r.config.SubAgents[0].Isolated = true
	var calls []string
	for i := range 6 {
		calls = append(calls, fmt.Sprintf(`helper {"request":"count {\"i\":%d} & count {} ; get_pod {\"uid\":%[1]d}"}`, i))
	}
	r.write(fmt.Sprintf("user: '%s'\nexpect: {calls: helper}", strings.Join(calls, " && ")))
	recorded := r.want(Record, true).Results[0].Runs[0].Turns
	r.options.Repeat = 20
	for _, run := range r.want(Replay, true).Results[0].Runs {
		if fmt.Sprint(run.Turns) != fmt.Sprint(recorded) {
			t.Fatalf("got %v, want %v", run.Turns, recorded)
		}
	}
}

func TestReplayOfJudgeSummariserAndLongResults(t *testing.T) {
	r := newFixture(t)
	r.config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{Interval: 1}}
	const test = `turns:
- user: long {} ;; read_tool_result {"call_id":"LAST","pattern":"needle"}
  expect: {contains: the needle, path: long, rubric: polite}
- {user: 'ask_user {"questions":[{"question":"Which?"}]}', answers: [blue], expect: {contains: blue, max_tokens: 36}}`
	r.write(test)
	r.want(Record, true)
	first := r.recording()
	rig.Contains(t, first, "version: 1", "summary: a summary", "rubric: polite", " filler\n  ")
	r.want(Record, true)
	if r.recording() != first {
		t.Error("the same run gave another recording")
	}
	if tokens := r.want(Replay, true).Results[0].MeanTokens; tokens != 72 {
		t.Errorf("the replay used %d tokens", tokens)
	}
	r.write(strings.Replace(test, "polite", "kind", 1))
	r.want(Replay, false, "no verdict on this rubric")
	r.write(strings.Replace(test, "answers: [blue], ", "", 1))
	r.want(Replay, false, `the agent asks "Which?"`)
}

func TestStaleRecordings(t *testing.T) {
	const test = `{user: 'helper {"request":"count {}"}', expect: {contains: count 1}}`
	for phrase, change := range map[string]func(*fixture){
		`prompt of desk has changed since the recording: line 2 was "Be brief." and is "Be kind."`: func(r *fixture) { r.config.Instruction = "You are the desk.\nBe kind." },
		"prompt of helper has changed":   func(r *fixture) { r.config.SubAgents[0].Instruction += "\n" },
		"helper has another description": func(r *fixture) { r.config.SubAgents[0].Description = "New" },
		"echo is new":                    func(r *fixture) { r.config.SubAgents[0].HTTPTools[0].Tools = []string{"count", "echo"} },
		"input of turn 1 has changed":    func(r *fixture) { r.write(strings.Replace(test, `"}'`, `" }'`, 1)) },
		"result of helper/count has":     func(r *fixture) { r.write("{tools: [{name: count, result: count 10}], " + test[1:]) },
	} {
		r := newFixture(t)
		r.write(test)
		r.want(Replay, false, "has no recording of this test")
		r.want(Record, true)
		r.want(Replay, true)
		change(r)
		r.want(Replay, false, "STALE", phrase)
		r.options.AllowStale = true
		r.want(Replay, true, phrase)
		r.options.AllowStale = false
		r.want(RecordModel, true)
		r.want(Replay, true)
	}
}

func TestDamagedRecordings(t *testing.T) {
	r := newFixture(t)
	r.write("{user: say hi, expect: {contains: hi}}")
	for recording, message := range map[string]string{
		"version: 2\nnew: true":    "format version 2",
		"":                         "damaged",
		"<<<<<<< HEAD\nversion: 1": "damaged",
		"version: 1\ntests: {a: {turns: [{steps: [null]}]}}": "empty item",
		"version: 1\ntests: {a: {agents: [/]}}":              "lacks the agent",
	} {
		rig.Must(t, os.WriteFile(RecordingPath(r.file), []byte(recording), 0o600))
		if _, err := r.try(Replay); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: got %v, want %s", recording, err, message)
		}
	}
}

// BenchmarkReplay200 reads and replays 200 tests, each with a subagent, three tool calls and a rubric.
func BenchmarkReplay200(b *testing.B) {
	r := newFixture(b)
	tests := "tests:\n"
	for i := range 200 {
		tests += fmt.Sprintf(`- name: test %d
  user: echo {"n":%[1]d} ;; helper {"request":"get_pod {\"uid\":%[1]d} & count {}"}
  expect: {contains: count, path: [echo, helper, get_pod, count], never: delete_pod, rubric: polite}
`, i)
	}
	r.write(tests)
	r.want(Record, true)
	for b.Loop() {
		r.want(Replay, true, "200 passed")
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	r := newFixture(t)
	const test = "user: |\n  say one\n  two\nexpect: {regex: '^one\\ntwo\\n$'}\n"
	r.write(test)
	r.want(Record, true)
	asSaved := func(content string) string { return "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n") }
	r.write(asSaved("---\n" + test + "---\n# the end\n"))
	rig.Must(t, os.WriteFile(RecordingPath(r.file), []byte(asSaved(r.recording())), 0o600))
	r.want(Replay, true)
}

func TestBridlesOwnWordsDoNotMakeARecordingStale(t *testing.T) {
	r := newFixture(t)
	r.config.SubAgents[0].Mode = revision.Transfer
	r.write(`{user: 'absent {}', expect: {contains: absent}}`)
	r.want(Record, true)
	rig.Contains(t, r.recording(), "no tool named", "Hands the")
	earlier := strings.NewReplacer("no tool named", "nothing called", "Hands the", "Gives the").Replace(r.recording())
	rig.Must(t, os.WriteFile(RecordingPath(r.file), []byte(earlier), 0o600))
	r.want(Replay, true)
	r.config.SubAgents[0].Description = "New"
	r.want(Replay, false, "transfer_to_agent has another description")
}
