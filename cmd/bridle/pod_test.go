//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
)

func TestAPodSendsWhatKagentsUIDraws(t *testing.T) {
	c := newCluster(t)
	p := c.pod("")
	events := p.rpc("message/stream", podMessage("chat", "", textPart("call get_pods {}"))).Get("#.result")
	messages := events.Get("#.status.message")
	var typed string
	for _, piece := range messages.Get("#(metadata.adk_partial==true)#.parts.0.text").Array() {
		typed += piece.Str
	}
	if typed != "got 3 pods" {
		t.Errorf("the pieces add up to %q", typed)
	}
	want(t, messages, `#(parts.0.metadata.adk_type=="function_call").parts.0.data.name`, "get_pods",
		`#(parts.0.metadata.adk_type=="function_response").parts.0.data.response.output`, "3 pods")
	want(t, events, "#.metadata.adk_usage_metadata.promptTokenCount", "[10]",
		"#.artifact.parts.0.text", `["got 3 pods"]`, `#(kind=="artifact-update").lastChunk`, "true", "#(final==true).status.state", "completed")

	// A reloaded page draws the history alone.
	id := events.Get("0.id").Str
	want(t, gjson.ParseBytes(c.controller.Task("ada", id)), "status.state", "completed", "history.#", "4",
		"history.1.metadata.adk_usage_metadata.totalTokenCount", "12", "history.3.parts.0.text", "got 3 pods")
	want(t, p.rpc("tasks/resubscribe", `{"id":"`+id+`"}`), "#.result.artifact.parts.0.text", `["got 3 pods"]`, "#(result.final==true).result.status.state", "completed")
	if name, _, _ := c.controller.Chat("ada", "chat"); name != "call get_pods {}" {
		t.Errorf("the chat is named %q", name)
	}

	p.user = "bob"
	want(t, p.rpc("tasks/get", `{"id":"`+id+`"}`), "0.error.code", "-32001", "0.error.data", "")
	if history := answerOf(p.say("chat", "history")); history == "" || strings.Contains(history, "pods") {
		t.Errorf("another user's chat of the same id has the history %q", history)
	}
	want(t, p.say("a/../b", "hello"), "error.code", "-32602")
	want(t, p.say("binary", "say a\x00b"), "result.status.state", "completed")
}

func TestAChatOutlivesItsPods(t *testing.T) {
	c := newCluster(t)
	a, b := c.pod(""), c.pod("")
	for i, p := range []pod{a, b, a, b} {
		p.say("chat", fmt.Sprint("say turn", i))
	}
	asked := a.say("chat", `call delete_pod {"n":12345678901234567890}`)
	a.kill()
	b.kill()

	// The new pod has another revision, and the old one's is nowhere.
	a = c.pod(`"instruction":"Be brief.",`)
	wantText(t, answerOf(a.decide(asked, `{"decision_type":"approve"}`)), "deleted", "12345678901234567890")
	wantText(t, answerOf(a.say("chat", "history")), "turn0", "turn1", "turn2", "turn3", "deleted")

	stalled := a.rpc("message/send", strings.TrimSuffix(podMessage("chat", "", textPart("call stall {}")), "}")+`,"configuration":{"blocking":false}}`).Get("0")
	c.await(t, "calls", "stall")
	a.kill()
	want(t, c.stored(stalled), "status.state", "working")
	a = c.pod("")
	wantText(t, answerOf(a.say("chat", "history")), "deleted", "it may have run")
	want(t, c.stored(stalled), "status.state", "failed")

	c.controller.DeleteChat("ada", "chat")
	wantText(t, a.say("chat", "history").Get("error.message").Str, "deleted")
	c.controller.PurgeChat("ada", "chat")
	if history := answerOf(a.say("chat", "history")); history == "" || strings.Contains(history, "turn0") {
		t.Errorf("after a deletion the history is %q", history)
	}
}

func TestATurnOutlastsARestartOfTheController(t *testing.T) {
	c := newCluster(t)
	p := c.pod("")
	// It goes away once the call has run, for longer than a request is retried.
	var missed atomic.Int32
	c.controller.Intercept(func(r *http.Request, apply func() int) int {
		if c.read("calls") != "" && strings.Contains(r.URL.Path, "/sessions/") && missed.Add(1) <= 20 {
			return http.StatusServiceUnavailable
		}
		return apply()
	})
	response := p.say("chat", "call get_pods {}")
	want(t, c.stored(response), "status.state", "completed", "history.3.parts.0.text", "got 3 pods")
	if calls := c.read("calls"); calls != "get_pods {}\n" || missed.Load() < 20 {
		t.Errorf("after %d requests these ran: %s", missed.Load(), calls)
	}

	// A fault of the database is not taken for a deleted chat.
	c.controller.Intercept(func(r *http.Request, apply func() int) int {
		if r.URL.Path == "/api/sessions" {
			return http.StatusInternalServerError
		}
		return apply()
	})
	if message := p.say("new", "hello").Get("error.message").Str; !strings.Contains(message, "500") || strings.Contains(message, "deleted") {
		t.Errorf("the error is %q", message)
	}
}

// Two replicas get the same approval at once, while the controller loses requests and replies.
func TestReplicasRunAnApprovedCallOnce(t *testing.T) {
	c := newCluster(t)
	pods := []pod{c.pod(""), c.pod("")}
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	lost := map[string]int{} // a write is not lost so often that its pod gives up
	c.controller.Intercept(func(r *http.Request, apply func() int) int {
		mu.Lock()
		luck := random.IntN(6)
		if !strings.HasSuffix(r.URL.Path, "/events") || lost[r.URL.Path] == 2 {
			luck = -1
		} else if luck < 2 {
			lost[r.URL.Path]++
		}
		mu.Unlock()
		switch luck {
		case 0:
			return http.StatusBadGateway
		case 1:
			apply()
			return http.StatusBadGateway
		}
		return apply()
	})
	var chats sync.WaitGroup
	for i := range 20 {
		chats.Go(func() {
			asked := pods[i%2].say(fmt.Sprint("chat", i), fmt.Sprintf(`call delete_pod {"n":%d}`, i))
			var clicks sync.WaitGroup
			for _, p := range pods {
				clicks.Go(func() { p.decide(asked, `{"decision_type":"approve"}`) })
			}
			clicks.Wait()
			want(t, c.stored(asked), "status.state", "completed")
		})
	}
	chats.Wait()
	for i := range 20 {
		if runs := strings.Count(c.read("calls"), fmt.Sprintf(`{"n":%d}`, i)); runs != 1 {
			t.Errorf("call %d ran %d times", i, runs)
		}
	}
}

func TestAPodAsksAndIsAnswered(t *testing.T) {
	c := newCluster(t)
	p := c.pod("")
	asked := p.say("chat", `call delete_pod {"n":1} && delete_pod {"n":2}`)
	want(t, c.stored(asked), "status.state", "input-required", "status.message.parts.#.data.name", `["adk_request_confirmation","adk_request_confirmation"]`,
		"status.message.parts.0.metadata.adk_is_long_running", "true", "status.message.parts.1.data.args.originalFunctionCall.args.n", "2")
	ids := asked.Get("result.status.message.parts.#.data.args.originalFunctionCall.id").Array()
	for _, verdict := range []string{`{"decision_type":"yes"}`, fmt.Sprintf(`{"decision_type":"batch","decisions":{%q:"reject"}}`, ids[0].Str), `{"decision_type":"approve","ask_user_answers":[{"answer":["a"]}]}`} {
		want(t, p.decide(asked, verdict), "error.code", "-32602")
	}
	verdict := fmt.Sprintf(`{"decision_type":"batch","decisions":{%q:"reject",%q:"approve"},"rejection_reasons":{%[1]q:"not that one"}}`, ids[0].Str, ids[1].Str)
	wantText(t, answerOf(p.decide(asked, verdict)), "Reason: not that one", `deleted {"n":2}`)
	want(t, c.stored(asked), "history.3.parts.0.data.decision_type", "batch")
	want(t, p.decide(asked, `{"decision_type":"approve"}`), "error.code", "-32004")

	asked = p.say("chat", `call ask_user {"questions":[{"question":"Which?"}]}`)
	wantText(t, answerOf(p.decide(asked, `{"decision_type":"approve","ask_user_answers":[{"answer":["the blue"]}]}`)), "the blue")

	// A new message ends a wait, also on a page that is reloaded.
	asked = p.say("chat", `call delete_pod {"n":3}`)
	wantText(t, answerOf(p.say("chat", "say never mind")), "never mind")
	want(t, c.stored(asked), "status.state", "canceled")
	asked = p.say("chat", `call delete_pod {"n":4}`)
	p.rpc("tasks/cancel", `{"id":"`+asked.Get("result.id").Str+`"}`)
	want(t, c.stored(asked), "status.state", "canceled")
	if calls := c.read("calls"); calls != "delete_pod {\"n\":2}\n" {
		t.Errorf("these ran: %s", calls)
	}
}

func TestAnApprovalPassesThroughAParentAndAClient(t *testing.T) {
	c := newCluster(t)
	child := c.pod("", "KAGENT_NAME=child")
	parent := c.pod(fmt.Sprintf(`"remote_agents":[{"name":"ops__NS__child","url":%q}],`, child.url))
	const message = `call ops__NS__child {"request":"call delete_pod {}"}`
	asked := parent.say("chat", message)
	want(t, c.stored(asked), "status.message.parts.0.data.args.toolConfirmation.payload.hitl_parts.0.originalFunctionCall.name", "delete_pod")
	childChat := c.stored(asked).Get("history.2.parts.0.data.response.subagent_session_id").Str
	if _, source, _ := c.controller.Chat("ada", childChat); source != "agent" {
		t.Errorf("the child's chat %q has the source %q", childChat, source)
	}
	wantText(t, answerOf(parent.decide(asked, `{"decision_type":"reject","rejection_reason":"no"}`)), "Reason: no")

	invoke := func(args ...string) string {
		output, _ := c.command(t, nil, append([]string{"invoke", parent.url, "--user", "ada"}, args...)...).CombinedOutput() // a wait exits 3
		return string(output)
	}
	output := invoke("--task", message)
	if strings.Contains(output, " ok") || strings.Contains(output, "adk_request") || c.read("calls") != "" {
		t.Errorf("before the approval: %s", output)
	}
	_, command, _ := strings.Cut(output, "To approve:\n")
	command, _, _ = strings.Cut(command, "\n")
	wantText(t, invoke(strings.Fields(command)[3:]...), "got got deleted")
}

func TestAChatSurvivesASwitchOfRuntime(t *testing.T) {
	c := newCluster(t)
	p := c.pod("")
	inGo := func(author, part string) string {
		return fmt.Sprintf(`{"Content":{"parts":[%s]},"CustomMetadata":null,"Timestamp":"2027-01-02T14:27:15.5Z","InvocationID":"e-1","Author":%q}`, part, author)
	}
	c.controller.AddEvents(podApp, "ada", "chat",
		inGo("user", `{"text":"remove it"}`),
		inGo("help_desk", `{"text":"musing","thought":true},{"functionCall":{"id":"c1","name":"delete_pod","args":{"n":9007199254740993}}}`),
		inGo("help_desk", `{"functionResponse":{"id":"c1","name":"delete_pod","response":{"status":"confirmation_requested"}}}`),
		inGo("help_desk", `{"functionCall":{"id":"adk-1","name":"adk_request_confirmation","args":{}}}`),
		inGo("user", `{"functionResponse":{"id":"adk-1","name":"adk_request_confirmation","response":{"response":"{}"}}}`),
		inGo("help_desk", `{"functionResponse":{"id":"c1","name":"delete_pod","response":{"output":"it is gone"}}}`),
		inGo("help_desk", `{"text":"Removed."}`), "not an event")
	history := answerOf(p.say("chat", "history"))
	wantText(t, history, "remove it", "9007199254740993", "it is gone", "Removed.")
	if strings.Contains(history, "musing") || strings.Contains(history, "confirmation") {
		t.Errorf("the history has ADK's own business: %s", history)
	}

	// kagent's runtime finds each of our messages once, under the agent's name.
	p.say("chat", "call get_pods {}")
	_, _, events := c.controller.Chat("ada", "chat")
	var read []string
	for _, event := range events[8:] {
		if e := gjson.Parse(event.Data); e.Get("author").Str != "" {
			read = append(read, e.Get("author").Str+" "+e.Get("content.role").Str+" "+e.Get("content.parts.0|@keys.0").Str)
		}
	}
	if got := strings.Join(read, ", "); got != "user user text, help_desk model text, user user text, help_desk model functionCall, help_desk user functionResponse, help_desk model text" {
		t.Errorf("kagent's runtime reads: %s", got)
	}

	// The Python runtime goes on, and leaves a call waiting.
	inPython := func(author, part string) string {
		return fmt.Sprintf(`{"content":{"parts":[%s]},"custom_metadata":null,"timestamp":1798900035.5,"invocation_id":"e-2","author":%q}`, part, author)
	}
	c.controller.AddEvents(podApp, "ada", "chat",
		inPython("user", `{"text":"and the other","function_call":null}`),
		inPython("help_desk", `{"text":null,"function_call":{"id":"c1","name":"delete_pod","args":{}}}`),
		inPython("help_desk", `{"function_response":{"id":"c1","name":"delete_pod","response":{"status":"confirmation_requested"}}}`))
	c.controller.PutTask("ada", "theirs", `{"kind":"task","id":"theirs","contextId":"chat","status":{"state":"input-required"}}`)
	theirs := p.rpc("tasks/get", `{"id":"theirs"}`).Get("0")
	approval := podMessage("chat", "theirs", `{"kind":"data","data":{"decision_type":"approve"}}`)
	wantText(t, p.rpc("message/stream", approval).Get("#(result.final==true).result.status.message.parts.0.text").Str, "nothing was run")
	want(t, c.stored(theirs), "status.state", "failed")
	wantText(t, answerOf(c.pod("").say("chat", "history")), "Removed.", "3 pods", "and the other", "was not run")
	if calls := c.read("calls"); calls != "get_pods {}\n" {
		t.Errorf("these ran: %s", calls)
	}

	// A call of ours still waited when the chat went on elsewhere.
	asked := p.say("chat", "call delete_pod {}")
	c.controller.AddEvents(podApp, "ada", "chat", inGo("user", `{"text":"never mind"}`), inGo("help_desk", `{"text":"Fine."}`))
	wantText(t, answerOf(p.say("chat", "history")), "never mind", "Fine.")
	want(t, c.stored(asked), "status.state", "canceled")
}

func TestAPodsMemoriesSharesAndSkills(t *testing.T) {
	c := newCluster(t)
	skill := filepath.Join(c.dir, "skills", "triage")
	rig.Must(t, os.MkdirAll(skill, 0o700))
	rig.Must(t, os.WriteFile(filepath.Join(skill, "SKILL.md"), []byte("---\nname: triage\ndescription: Sorts.\n---\nRestart it.\n"), 0o600))
	p := c.pod(fmt.Sprintf(`"share_tools":true,"memory":{"embedding":{"provider":"openai","model":"e","base_url":%q}},`, c.model),
		"KAGENT_SKILLS_FOLDER="+filepath.Dir(skill), "KAGENT_UI_URL=https://ui.example/")
	call := func(chat, text string) string { return strings.TrimPrefix(answerOf(p.say(chat, "call "+text)), "got ") }
	wantText(t, call("chat", `load_skill {"name":"triage"}`), "Restart it.")

	link := gjson.Parse(call("chat", `create_share_link {"read_only":false}`))
	token, ok := strings.CutPrefix(link.Get("url").Str, "https://ui.example/agents/ops/help-desk/chat/chat?share=")
	if !ok || link.Get("read_only").Bool() {
		t.Fatalf("the link is %s", link)
	}
	wantText(t, call("chat", "create_share_link {}"), `"read_only":true`)
	wantText(t, call("chat", `delete_share_link {"token":"../../.."}`), "cannot be an id")
	wantText(t, call("chat", `delete_share_link {"token":"`+token+`"}`), "revoked")
	want(t, gjson.Parse(call("chat", "list_share_links {}")), "shares.#.read_only", "[true]")

	call("chat", `save_memory {"content":"likes tea"}`)
	wantText(t, answerOf(p.say("another", "history")), "likes tea")
	c.controller.ClearMemories()
	want(t, gjson.Parse(call("third", `load_memory {"query":"drink"}`)), "memories", "[]")
}

func TestAControllerThatCannotBeServedStopsTheStart(t *testing.T) {
	c := newCluster(t)
	old, other := kagenttest.StartREST("0.8.6"), httptest.NewServer(http.NotFoundHandler())
	defer old.Close()
	defer other.Close()
	for variables, cause := range map[string]string{
		"KAGENT_URL=" + old.URL:                    "kagent 0.8.6",
		"KAGENT_URL=" + other.URL:                  "without the /api/sessions",
		"KAGENT_URL= KAGENT_GRPC_URL=" + other.URL: "between kagent 0.10 and 1.0",
		"BRIDLE_STORE=" + c.dir:                    "unset BRIDLE_STORE",
	} {
		output, err := c.podCommand("", strings.Fields(variables)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), cause) {
			t.Errorf("with %s: %v, %s", variables, err, output)
		}
	}

	// One that is down does not: the turn says so.
	c.controller.Intercept(func(*http.Request, func() int) int { return http.StatusServiceUnavailable })
	wantText(t, c.pod("").say("chat", "hello").Get("error.message").Str, "kagent's controller", "503")
}
