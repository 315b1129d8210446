//go:build models

package models

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
)

var runs = flag.Int("runs", 5, "how often each case runs on the chat model, each time with another seed")

const crashLog = "FATAL wrong password"

// chatModel is SmolLM2-135M-Instruct. Its own template, which an empty one stands for, has no tools.
func chatModel(name, template string) rig.Trained {
	return rig.Trained{Rig: "chat", Name: name, Quantize: "q8_0", Template: template, Parameters: map[string]int{
		"num_thread": 1, "num_predict": 120, "temperature": 0,
	}}
}

// A trial is one run of a case.
type trial struct {
	*user
	model *tap
	tools *testmcp.Server
}

// An outcome says how far the model got. Bridle's part is asserted, and is no part of it.
type outcome int

const (
	strayed outcome = iota // the model did not take the path that the case is about
	wrongAnswer
	rightAnswer
)

func judge(right bool) outcome {
	if right {
		return rightAnswer
	}
	return wrongAnswer
}

func TestChat(t *testing.T) {
	ollama := rig.TrainedOllama(t, chatModel("smollm2", testdata("tools.tmpl")))
	for _, c := range []struct {
		agent, name, options string
		run                  func(*testing.T, *trial) outcome
	}{
		{"reader", "tool call", "", toolCall},
		{"lead", "delegation", "", delegation},
		{"operator", "approval", "", approval},
		{"counter", "structured output", "", structuredOutput},
		{"talker", "overflow", `num_ctx: "1024"`, overflow},
	} {
		t.Run(c.name, func(t *testing.T) {
			counts := map[outcome]int{}
			for seed := range *runs {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					r := newTrial(t, ollama, c.agent, fmt.Sprintf(`temperature: "0.2", seed: "%d", %s`, seed, c.options))
					defer r.checkRequests(t)
					result := c.run(t, r)
					counts[result]++
					if result == strayed {
						r.logExchanges(t)
					}
				})
			}
			onPath := counts[wrongAnswer] + counts[rightAnswer]
			t.Logf("RATE %s: of %d runs, %d took the path and %d answered rightly", c.name, *runs, onPath, counts[rightAnswer])
			if onPath == 0 {
				t.Error("no run took the path, so nothing was tested")
			}
		})
	}
}

func newTrial(t *testing.T, ollama, agent, options string) *trial {
	tools := []testmcp.Tool{testmcp.Fixed("get_pod_logs", crashLog), testmcp.Fixed("restart_pod", "restarted twice")}
	for i := range tools {
		tools[i].Schema = `{"type":"object","properties":{"pod":{"type":"string"}},"required":["pod"]}`
	}
	r := &trial{model: newTap(t, ollama), tools: testmcp.Serve(t, nil, tools...)}
	r.user = newUser(t, testdata("agents.yaml"), modelConfig("chat", "provider: Ollama, model: smollm2, ollama: {options: {"+options+"}}"))
	r.flags = []string{"--agent", agent, "--session", "s", "--url", "chat=" + r.model.url, "--url", "tools=" + r.tools.URL}
	return r
}

// checkRequests fails if Ollama refused a request for anything but its length.
func (r *trial) checkRequests(t *testing.T) {
	for _, e := range r.model.all() {
		if e.status != http.StatusOK && !tooLong(e) {
			t.Errorf("Ollama answered %d %s to %s", e.status, e.response, e.request)
		}
	}
	if t.Failed() {
		r.logExchanges(t)
	}
}

func (r *trial) logExchanges(t *testing.T) {
	for _, e := range r.model.all() {
		t.Logf("%.200q → %d %q %s", e.last(), e.status, e.text(), e.calls())
	}
}

func tooLong(e exchange) bool {
	return e.status == http.StatusBadRequest && strings.Contains(e.response, "context length")
}

// checkRan fails unless the first call that reached the tool server has the model's arguments.
func (r *trial) checkRan(t *testing.T, arguments gjson.Result) {
	t.Helper()
	calls := r.tools.Calls()
	if len(calls) == 0 {
		t.Fatalf("the call with %s did not run", arguments)
	}
	rig.Equal(t, "the arguments that ran", calls[0].Arguments, arguments.Raw)
}

// checkAnswer returns the turn's answer, and fails unless that is the model's last reply.
func (r *trial) checkAnswer(t *testing.T, turn gjson.Result) string {
	t.Helper()
	exchanges, answer := r.model.all(), turn.Get("answer").Str
	last := exchanges[len(exchanges)-1]
	if turn.Get("state").Str != "completed" {
		finished := gjson.Get(last.response, `..#(done==true).done_reason`).Str == "stop"
		if finished && strings.TrimSpace(last.text()) != "" && !strings.Contains(last.response, "tool_call") {
			t.Errorf("the model answered %q, but the turn is %s", last.text(), turn)
		}
		return ""
	}
	if strings.HasPrefix(answer, "<tool_call>") {
		t.Errorf("a broken call is the answer: %s", answer)
	}
	rig.Equal(t, "the answer", strings.TrimSpace(answer), strings.TrimSpace(last.text()))
	return answer
}

func toolCall(t *testing.T, r *trial) outcome {
	turn := r.run("--task", "Read the log of checkout.")
	asked := r.model.all()
	rig.Equal(t, "the message", asked[0].last(), "user: Read the log of checkout.")
	rig.Equal(t, "the tool's required argument", asked[0].request.Get(`tools.#(function.name=="get_pod_logs").function.parameters.required.0`).Str, "pod")
	arguments, answer := asked[0].call("get_pod_logs"), r.checkAnswer(t, turn)
	if arguments.Get("pod").Str == "" {
		return strayed
	}
	r.checkRan(t, arguments)
	rig.Equal(t, "the result", asked[1].last(), "tool: "+crashLog)
	return judge(arguments.Get("pod").Str == "checkout" && strings.Contains(answer, "password"))
}

func delegation(t *testing.T, r *trial) outcome {
	turn := r.run("--task", "Read the log of checkout.")
	asked := r.model.all()
	request, answer := asked[0].call("cluster").Get("request").Str, r.checkAnswer(t, turn)
	if request == "" {
		return strayed
	}
	rig.Contains(t, asked[1].request.Get("messages.0.content").Str, "You read logs.")
	rig.Equal(t, "the subagent's message", asked[1].last(), "user: "+request)
	back := 1 + slices.IndexFunc(asked[1:], func(e exchange) bool {
		return strings.Contains(e.request.Get("messages.0.content").Str, "You delegate.")
	})
	if back == 0 || asked[back-1].text() == "" {
		return strayed
	}
	rig.Contains(t, asked[back].last(), "tool: ", strings.TrimSpace(asked[back-1].text()))
	return judge(strings.Contains(answer, "password"))
}

func approval(t *testing.T, r *trial) outcome {
	turn := r.run("--task", "Restart checkout.")
	rig.Equal(t, "calls before the approval", len(r.tools.Calls()), 0)
	arguments := r.model.all()[0].call("restart_pod")
	if arguments.Get("pod").Str == "" {
		return strayed
	}
	rig.Equal(t, "the state", turn.Get("state").Str, "waiting")
	turn = r.run("--approve")
	r.checkRan(t, arguments)
	rig.Equal(t, "calls after the approval", len(r.tools.Calls()), 1)
	rig.Equal(t, "the result", r.model.all()[1].last(), "tool: restarted twice")
	answer := r.checkAnswer(t, turn)
	return judge(arguments.Get("pod").Str == "checkout" && strings.Contains(answer, "restarted"))
}

func structuredOutput(t *testing.T, r *trial) outcome {
	turn := r.run("--task", "The shop has 7 pods. How many pods does the shop have?")
	asked := r.model.all()
	last := asked[len(asked)-1]
	pods := gjson.Get(last.text(), "pods")
	if !gjson.Valid(last.text()) || pods.Type != gjson.Number {
		rig.Equal(t, "the state", turn.Get("state").Str, "failed")
		return strayed
	}
	rig.Equal(t, "the schema's required field", last.request.Get("format.required.0").Str, "pods")
	rig.Equal(t, "the output", turn.Get("output.pods").Raw, pods.Raw)
	return judge(pods.Int() == 7)
}

// overflow sends messages until Ollama refuses the history, and then asks for a fact from the first.
func overflow(t *testing.T, r *trial) outcome {
	const fact = "The shop's database is in Lisbon."
	r.run("--task", fact)
	for n := 0; !slices.ContainsFunc(r.model.all(), tooLong); n++ {
		if n == 8 {
			t.Fatal("Ollama never refused the history, so it must have trimmed it")
		}
		message := strings.Repeat(fmt.Sprintf("Node %d is healthy. ", n), 40) + "Is it healthy?"
		turn := r.run("--task", message)
		asked := r.model.all()
		if !slices.ContainsFunc(asked, func(e exchange) bool { return e.status == http.StatusOK && e.last() == "user: "+message }) {
			t.Fatalf("the model never took message %d whole: %s", n, turn)
		}
	}
	asked := r.model.all()
	after := asked[slices.IndexFunc(asked, tooLong):]
	if !slices.ContainsFunc(after, func(e exchange) bool {
		return e.status == http.StatusOK && !e.request.Get("tools").Exists() && strings.Contains(e.request.Raw, fact)
	}) {
		t.Error("the summariser never read the first message")
	}
	turn := r.run("--task", "Where is the shop's database?")
	rig.Contains(t, r.model.all()[len(asked)].request.Raw, "summary")
	rig.Contains(t, rig.Output(t, rig.Command(t, r.dir, nil, "session", "show", "s", "--full")), fact)
	return judge(strings.Contains(r.checkAnswer(t, turn), "Lisbon"))
}

// As it comes, the model has no template for tools, and Ollama refuses any request that offers one.
func TestAModelWithoutTools(t *testing.T) {
	r := newTrial(t, rig.TrainedOllama(t, chatModel("smollm2", "")), "talker", "")
	turn := r.run("--task", "What is the capital of France?")
	rig.Equal(t, "the state of "+turn.Raw, turn.Get("state").Str, "completed")
	r.checkAnswer(t, turn)
}
