package prompttest

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// export plays a session with real tools, and saves it as the fixture's test. A message of "yes" or "no" answers
// what was asked, "cancel" cancels it, and "edit" changes the agent.
func (r *fixture) export(messages ...string) *Exported {
	rt := runtime.New(snapshot.Memory(), &runtime.Options{Models: r.models, Tools: r.bridge.Toolbox, Fallback: r.fallback, Relay: r.options.Relay, Limits: r.options.Limits})
	rev, err := r.compile("")
	rig.Must(r.t, err)
	session, ctx := rt.Session(runtime.Ref{Agent: rev.ID()}), r.t.Context()
	var last *transcript.Turn
	var task string
	for _, message := range messages {
		input := runtime.Input{Parts: transcript.Text(message), Repin: true}
		switch message {
		case "edit":
			r.edit(r.config)
			rev = rig.Value(r.compile(""))
			continue
		case "cancel":
			_, err := session.Cancel(ctx, task)
			rig.Must(r.t, err)
			continue
		case "say files":
			input.Parts = []transcript.Part{{Text: message}, {Bytes: []byte{0, 255}, MediaType: "image/png"}, {Data: transcript.JSON(`{"a": 1}`)}}
		case "yes", "no":
			input = runtime.Input{}
			for _, request := range last.Asked().Requests {
				decision := transcript.Decision{ID: request.ID, Approved: message == "yes", Reason: "as I say"}
				for range request.Questions {
					decision.Answers = append(decision.Answers, []string{"true", "b"})
				}
				input.Decisions = append(input.Decisions, decision)
			}
		}
		last, err = runtime.Collect(session.Turn(ctx, rev, input))
		rig.Must(r.t, err)
		if last.Started() != nil {
			task = last.Started().TaskID
		}
	}
	exported, err := Export(ctx, rt, session, &ExportOptions{Env: rev.Env(nil), Current: rev})
	rig.Must(r.t, err)
	rig.Must(r.t, exported.Save(r.file, false))
	return exported
}

func TestExportedSessionsPass(t *testing.T) {
	for name, messages := range map[string][]string{
		"subagents":      {`helper {"request":"count {} & get_pod {}"} && helper {"request":"count {}"} && echo {}`, "say thanks"},
		"odd arguments":  {`echo {"a":{"$ref":"#"},"b":[null,true,"true","1e3","12","null",""],"<<":"x: y\n","n":123456789012345678901234567890,"f":1e400}`},
		"model's slips":  {`no_such_tool {} && echo {broken && get_pod {"unlisted":1} && helper {}`},
		"approvals":      {`delete_pod {"a":1} ;; delete_pod {"a":1} ;; helper {"request":"delete_pod {}"}`, "no", "yes", "yes"},
		"second thought": {`delete_pod {"a":1} ;; delete_pod {"a":1} ;; delete_pod {"a":1} ;; delete_pod {}`, "yes", "no", "yes", "no"},
		"questions":      {`ask_user {"questions":[{"question":"A?"},{"question":"B?"}]}`, "yes"},
		"still waiting":  {`delete_pod {} ;; delete_pod {}`, "yes"},
		"canceled":       {`count {} && delete_pod {}`, "cancel", "say on"},
		"model failures": {"break", `helper {"request":"break"}`},
		"files":          {"say files"},
		"long result":    {`long {} ;; read_tool_result {"call_id":"LAST","pattern":"needle"}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t)
			exported := r.export(messages...)
			t.Logf("%s", exported.Test)
			if exported.Remarks != nil {
				t.Errorf("the export remarks %q", exported.Remarks)
			}
			r.want(Replay, true)
			r.want(Live, true)
			if err := exported.Save(r.file, false); !errors.Is(err, fs.ErrExist) {
				t.Errorf("saving again: %v", err)
			}
		})
	}
}

func TestExportOfServersWithClashingNames(t *testing.T) {
	r, other := newFixture(t), newFixture(t)
	r.config.HTTPTools = append(r.config.HTTPTools,
		revision.MCPServer{Name: "other", Params: revision.MCPParams{URL: other.server.URL}, Tools: []string{"echo"}, Approval: revision.Approval{All: true}})
	r.export("tools_echo {} ;; other_echo {}", "yes")
	r.want(Replay, true)
}

func TestNoCredentialIsWritten(t *testing.T) {
	secrets := []string{apiKey, "hunter2-hunter2", "correct-horse", "sk-" + strings.Repeat("a1", 12), "b3BhcXVlLXRva2Vu"}
	message := `echo {"a":"` + secrets[0] + `","password":"` + secrets[1] + `","b":"postgres://me:` + secrets[2] + `@db ` +
		secrets[3] + `","c":"Authorization: Basic ` + secrets[4] + `"}`
	r := newFixture(t)
	r.config.Instruction += " The key is " + apiKey
	exported := r.export(message)
	r.want(Replay, true)
	r.write("{user: '" + message + "', expect: {calls: {name: echo, status: ok}}}")
	r.want(Record, true)
	r.want(Replay, true)
	r.want(Live, true)
	for _, secret := range secrets {
		if written := string(exported.Test) + string(exported.Recording) + r.recording(); strings.Contains(written, secret) {
			t.Errorf("%s is in:\n%s", secret, written)
		}
	}
}

func TestShapesOfCredentials(t *testing.T) {
	check := func(raw, want string) {
		t.Helper()
		if got := (scrubber{}).text(raw); string(got) != want {
			t.Errorf("%q became %q", raw, got)
		}
	}
	for _, shape := range []string{
		"SLACK_TOKEN=@", "JWT_SECRET:  @", "client-key-data: @", "mysql --password @ -h db", "Cookie: @",
		"- name: DB_PASSWORD\n  value: @\n- name: PORT", `{"name":"API_TOKEN","value":"@"}`, "{\"name\": \"DB_PASS\",\n \"value\": \"@\"}",
	} {
		raw, want := strings.Replace(shape, "@", "abcd1234efgh==", 1), strings.Replace(shape, "@", "[redacted]", 1)
		check(raw, want)
		quotedRaw, _ := json.Marshal(raw)
		quotedWant, _ := json.Marshal(want)
		check(string(quotedRaw), string(quotedWant))
	}
	for _, harmless := range []string{`{"next_page_token":"abcd1234efgh"}`, "secret: checkout-db-credentials", "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {}"} {
		check(harmless, harmless)
	}
}

func TestAFailureOfTheModelDoesNotPassInSilence(t *testing.T) {
	r := newFixture(t)
	r.write("{user: break, expect: {state: failed}}")
	r.want(Live, true, "failed as expected", "the model is down")
}

func TestAnyTextSurvivesARecording(t *testing.T) {
	pieces := []string{"\n", "\n", " ", "\t", "\r", "a", "---", "#", ": ", "- ", "\"", "\\", "\u2028", "\u0085", "\ufeff", "\x00", "é", "😀", "null", "<<", "1", "|"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var want text
		for range random.IntN(6) {
			want += text(pieces[random.IntN(len(pieces))])
		}
		data, err := encodeYAML("", map[text][]recordedStep{want: {{Text: want}}})
		var got map[text][]recordedStep
		if err := errors.Join(err, yaml.Unmarshal(data, &got)); err != nil || len(got[want]) != 1 || got[want][0].Text != want {
			t.Fatalf("%q became %v (%v):\n%s", want, got, err, data)
		}
	}
}

func TestNumbersMatchByValue(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	number := func() (json.Number, *big.Rat) {
		spelled := pick("", "-") + pick("0", "1", "10", "100", "9007199254740993") + pick("", ".0", ".1", ".10", ".01") + pick("", "e1", "E+2", "e-1")
		value, _ := new(big.Rat).SetString(spelled)
		return json.Number(spelled), value
	}
	for range 5000 {
		a, x := number()
		if b, y := number(); matches(a, b, false) != (x.Cmp(y) == 0) {
			t.Fatalf("%s and %s are compared wrongly", a, b)
		}
	}
}
