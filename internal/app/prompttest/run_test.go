package prompttest

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestExpectations(t *testing.T) {
	const nested = `get_pod {"name":"a","uid":9007199254740993} && echo {} ;; helper {"request":"get_pod {} ; count {}"}`
	for _, c := range []struct{ user, expect, miss string }{
		{"say Hello", `contains: [hel, LO]`, ""},
		{"say Hello", `contains: bye`, `does not contain "bye"`},
		{"say Hello", `not_contains: hello`, `contains "hello"`},
		{"say Hello", `regex: ^H.*o$`, ""},
		{"say Hello", `regex: ^h`, "does not match"},
		{`say {"n":1}`, `schema: {required: [n]}`, ""},
		{`say {"n":1}`, `schema: {properties: {n: {type: string}}}`, "does not fit the schema"},
		{"say Hello", `schema: {type: object}`, "is not JSON"},
		{"say Hello", `rubric: polite`, ""},
		{"say Hello", `rubric: impossible`, "so it seems"},
		{"say Hello", `path: []`, ""},
		{"say Hello", `first: echo`, "echo was not called"},
		{"break", `state: failed`, ""},
		{"break", `never: echo`, "the model is down"},
		{"delete_pod {}", `state: waiting, calls: {name: delete_pod, status: waiting}`, ""},
		{nested, `max_steps: 6, max_tokens: 72`, ""},
		{nested, `max_steps: 5`, "took 6 steps"},
		{nested, `max_tokens: 71`, "used 72 tokens"},
		{nested, `first: [echo, get_pod]`, ""},
		{nested, `first: get_pod`, "did not begin with get_pod alone"},
		// The general pattern must leave the first call to the specific one: https://github.com/google/adk-python/issues/5306
		{nested, `calls: [get_pod, {name: get_pod, args: {name: a}}]`, ""},
		{nested, `calls: [echo, echo]`, "no call matches echo"},
		{nested, `calls: {name: get_pod, args: {uid: 9007199254740993}}`, ""},
		{nested, `calls: {name: get_pod, args: {uid: 9007199254740992}}`, "no call matches"},
		{nested, `calls: {name: helper/get_pod, args: {name: {$absent: true}}}`, ""},
		{nested, `calls: {name: helper, args: {request: {$regex: ^get_}}}`, ""},
		{nested, `order: [echo, helper, get_pod, count]`, ""},
		{nested, `order: [count, get_pod]`, "get_pod was not called after count"},
		{nested, `order: [/get_pod, echo]`, "echo was not called after"},
		{nested, `path: [echo, get_pod, helper, helper/get_pod, count]`, ""},
		{nested, `path: [get_pod, echo, helper, count, get_pod]`, "the path differs"},
		{nested, `path: [get_pod, echo]`, "expected: get_pod\n                  echo\n        actual:   get_pod {"},
		{nested, `never: [/count, delete_*]`, ""},
		{nested, `never: c*`, "helper/count was called"},
	} {
		t.Run(c.expect, func(t *testing.T) {
			r := newFixture(t)
			r.write(fmt.Sprintf("user: '%s'\nexpect: {%s}\ntools: [{name: /echo, result: a}, {name: /get_pod, result: b}, {name: /count, result: c},"+
				"{name: /delete_pod, result: d}, {name: '*', result: e}]", c.user, c.expect))
			r.want(Live, c.miss == "", c.miss)
		})
	}
}

func TestMistakesInATestFile(t *testing.T) {
	r := newFixture(t)
	r.write("user: say hi\nexpect: {contains: hi}")
	r.want(Record, true)
	for file, message := range map[string]string{
		"user: hi\nexpect:\n  nevr: echo":                                      `:3: expect has an unknown field "nevr" (did you mean "never"?)`,
		"user: hi\ncontains: hi":                                               `:2: the document has an unknown field "contains" (did you mean "expect.contains"?)`,
		"user: hi\nexpect:\n  never: [delete_pods]":                            `:3: desk has no tool or subagent "delete_pods" (did you mean "delete_pod"?)`,
		"user: hi\nexpect:\n  never: helpr/count":                              `(did you mean "helper/count"?)`,
		"user: hi\nexpect:\n  never: helper/echo":                              `no tool or subagent "helper/echo"`,
		"user: hi\nexpect:\n  never: drop_*":                                   `no tool or subagent "drop_*"`,
		"user: hi\nexpect:\n  never: {name: get_pod, args: {names: a}}":        `:3: get_pod has no argument "names" (did you mean "name"?)`,
		"user: hi\nexpect:\n  never: {name: echo, args: {a: {$regx: b}}}":      `(did you mean "$regex"?)`,
		"user: hi\nexpect:\n  never: {name: echo, status: fine}":               `must be one of`,
		"user: hi\nexpect:\n  schema: {properties: {a: {typ: string}}}":        `"typ" is no keyword of JSON Schema (did you mean "type"?)`,
		"user: hi\nexpect:\n  schema: {$ref: 'other.json'}":                    `:3: schema:`,
		"user: hi\nexpect:\n  regex: '('":                                      `:3: regex:`,
		"user: hi\nexpect:\n  never: []\n  contains: a":                        `:3: never is empty`,
		"user: hi\nexpect:\n  contains: [{a: b}]":                              `needs quotes`,
		"user: hi\ntools: [{name: ecoh, result: a}]\nexpect: {contains: a}":    `:2: desk has no tool or subagent "ecoh" (did you mean "echo"?)`,
		"user: hi\ntools: [{name: helper, result: a}]\nexpect: {contains: a}":  `runs for real`,
		"user: hi\ntools: [{name: echo}]\nexpect: {contains: a}":               `needs a result or an error`,
		"user: hi\napprove: delte_pod\nexpect: {contains: a}":                  `:2: desk has no tool`,
		"user: hi\nturns: [{user: hi}]\nexpect: {contains: a}":                 `:1: user cannot stand beside turns`,
		"user: hi\nexpect: {contains: a}\n---\nuser: b\nexpect: {contains: a}": `:4: the test at line 1 is also called "a"`,
		"user: hi":              `expects nothing`,
		"expect: {contains: a}": `user is missing`,
		"tests: []":             `tests is empty`,
		"# nothing":             `has no tests`,
	} {
		r.write(file)
		if _, err := r.try(Live); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: got %v, want %s", file, err, message)
		}
	}
	if _, err := Load([]string{t.TempDir()}); err == nil {
		t.Error("a folder without tests is no error")
	}
}

func TestRecordedTools(t *testing.T) {
	r := newFixture(t)
	r.write(`turns: [{user: 'count {} ;; count {} ;; get_pod {"name":"a","uid":18446744073709551617}'}, {user: 'count {}', expect: {contains: count 3}}]`)
	r.want(Record, true)
	// Another model, or another prompt, spells arguments in its own way and calls more or less often.
	r.write(`turns:
- {user: 'get_pod { "uid": 1844674407370955161.70e1, "name": "\u0061" } ;; count ;; count ;; count', expect: {contains: count 1 and count 2 and count 2}}
- {user: say nothing}
- {user: count, expect: {contains: count 3}}`)
	r.want(Live, true)

	r.write(`{user: 'get_pod {"name":"a","uid":18446744073709551616}', expect: {calls: get_pod}}`)
	r.want(Live, false, `no result is recorded or prepared for the call get_pod {"name":"a","uid":18446744073709551616}`, `recorded: get_pod {"name":"a","uid":18446744073709551617}`)
	r.want(RecordModel, false, "was not recorded")

	r.write(`{user: say nothing, expect: {path: []}}`)
	r.want(RecordModel, true)
	r.write(`{user: 'get_pod {"name":"a","uid":18446744073709551617}', expect: {calls: get_pod}}`)
	r.want(Live, true)
}

func TestPreparedResults(t *testing.T) {
	r := newFixture(t)
	r.write(`
tools: [{name: echo, result: shared}]
tests:
- tools:
  - {name: echo, args: {a: 1}, times: 1, error: busy, delay: 1ms}
  - {name: echo, args: {a: 1}, result: {b: [123456789012345678901234567890]}}
  user: echo {"a":1,"more":2} ;; echo {"a":1} ;; echo {"a":2}
  expect:
    contains: busy and {"b":[123456789012345678901234567890]} and shared
    calls: {name: echo, status: error}`)
	r.want(Live, true, "no recorded schema", "echo")
	r.want(Record, true)
	if len(r.server.Calls()) > 0 {
		t.Error("a prepared call reached the server")
	}
	r.write("{user: echo, tools: [{name: echo, result: late, delay: 1h}], expect: {contains: late}}")
	r.options.Timeout = time.Millisecond
	r.want(Live, false, "longer than its --timeout of 1ms")
}

func TestManifestsStillApplyToRecordedTools(t *testing.T) {
	r := newFixture(t)
	const test = `{user: 'echo {} ;; helper {"request":"delete_pod {}"}', expect: {calls: [{name: echo, status: ok}, delete_pod]}, `
	r.write(test + "approve: delete_pod}")
	r.want(Record, true, "deleted")
	r.write(test + "}")
	r.want(Live, false, "the call helper/delete_pod {} needs approval")
	r.write(test + "reject: {name: delete_pod, reason: not today}}")
	r.want(Live, true, "not today", "(denied)")
	r.want(Replay, false, "the result of helper/delete_pod has changed")

	r.write(test + "approve: delete_pod}")
	r.config.SubAgents[0].HTTPTools[0].Approval = revision.Approval{}
	r.want(Replay, false, "helper/delete_pod ran without asking")
	r.config.HTTPTools[0].Approval.All = true
	r.want(Replay, false, "the call echo {} needs approval")
	r.config.HTTPTools[0].Tools = []string{"count"}
	r.want(Live, false, `no tool named "echo"`)
	r.want(Replay, false, "echo is gone")
}

func TestNothingRealIsReached(t *testing.T) {
	r := newFixture(t)
	marker := r.file + ".started"
	r.config.StdioTools = []revision.StdioServer{{Command: "touch", Args: []string{marker}, Tools: []string{"piped"}}}
	r.config.RemoteAgents = []revision.RemoteAgent{{Name: "shop__NS__far_away", URL: r.server.URL}}
	r.config.Memory, r.config.SkillsDir = &revision.Memory{Embedding: r.config.Model}, t.TempDir()
	for _, name := range []string{"shop__NS__far_away", "piped", "bash", "save_memory"} {
		r.write(fmt.Sprintf(`{user: '%s {"request":"a","command":"touch %s"}', approve: '*', expect: {never: {name: far-away, status: ok}},
  tools: [{name: bash, args: {command: ls}, result: a}, {name: save_memory, args: {a: b}, result: a}]}`, name, strings.ReplaceAll(marker, `\`, "/")))
		r.want(Live, false, "no result is recorded or prepared for the call "+name)
	}
	if _, err := os.Stat(marker); err == nil || len(r.server.Requests()) > 0 {
		t.Errorf("a program ran (%v), or the server got %v", err, r.server.Requests())
	}
}

func TestRepeatsAndModelsSideBySide(t *testing.T) {
	r := newFixture(t)
	r.write("{user: hi, expect: {contains: right}}")
	var asked atomic.Int64
	r.script = func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if request.System == "flaky" && asked.Add(1)%5 == 0 {
			return scripted.Say("wrong"), nil
		}
		return scripted.Say("right"), nil
	}
	for _, name := range []string{"steady", "flaky"} {
		r.options.Targets = append(r.options.Targets, Target{name, func(string) (*revision.Revision, error) {
			r.config.Instruction = name
			return r.compile("")
		}})
	}
	r.options.Repeat = 10
	r.want(Live, false, "ok 10/10   FAIL 8/10", "100%       80%", "in 2 of 10 runs:")
	r.options.Threshold = 0.8
	r.want(Live, true)
}

func TestAJudgeThatGivesNoVerdictFails(t *testing.T) {
	r := newFixture(t)
	r.write("{user: say hi, expect: {rubric: polite}}")
	for _, said := range []string{"", `{"reason":"fine"}`} {
		r.script = func(ctx context.Context, request *scripted.Request) (*transcript.Reply, error) {
			if request.System == judgePrompt {
				return scripted.Say(said), nil
			}
			return obey(ctx, request)
		}
		r.want(Live, false, "the judge gave no verdict")
	}
}

func TestAJudgeGoesWhereTheAgentsModelGoes(t *testing.T) {
	const gateway = "https://gateway.example/v1"
	rev, err := revision.New("", "a", &revision.Agent{Model: &revision.Model{Type: revision.OpenAI, Model: "a", BaseURL: gateway, APIKey: "gateway's"}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for named, want := range map[*revision.Model]string{
		{Type: revision.OpenAI, Model: "b"}:                                 "b " + gateway + " gateway's",
		{Type: revision.Anthropic, Model: "b"}:                              "b  Anthropic's",
		{Type: revision.OpenAI, Model: "b", BaseURL: "https://own.example"}: "b https://own.example ",
	} {
		var got string
		opts := &Options{
			Judge: named, Env: revision.MapEnv(map[string]string{"ANTHROPIC_API_KEY": "Anthropic's"}),
			Models: func(config *revision.Model) (model.Model, error) {
				got = config.Model + " " + config.BaseURL + " " + config.APIKey
				return scripted.Replies(), nil
			},
		}
		if _, err := opts.judge([]*swarm{{rev: rev}}).model(opts); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestModelTextStaysText(t *testing.T) {
	const hostile = "\x1b[2J\u009b]]></failure><a>\x00\nok    forged"
	r := newFixture(t)
	r.write("{user: hi, expect: {contains: absent, path: []}}")
	r.script = func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if len(request.Results()) == 0 {
			return scripted.Call(hostile, hostile), nil
		}
		return scripted.Say(hostile), nil
	}
	report := r.want(Record, false)
	data, err := report.JUnit()
	rig.Must(t, err)
	var parsed struct {
		Failures int    `xml:"failures,attr"`
		Text     string `xml:"testsuite>testcase>failure"`
	}
	rig.Must(t, xml.Unmarshal(data, &parsed))
	rig.Contains(t, parsed.Text, "]]></failure><a>")
	if parsed.Failures != 1 {
		t.Errorf("got %s", data)
	}
	for _, output := range []string{printed(report), parsed.Text, r.recording()} {
		if strings.ContainsAny(output, "\x1b\u009b\x00") || strings.Contains(output, "\nok ") {
			t.Errorf("got %q", output)
		}
	}
}
