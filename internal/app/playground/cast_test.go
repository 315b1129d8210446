package playground_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const (
	apiKey    = "sk-playground-0123456789"
	holdWord  = "finally"
	diagnosis = "**checkout** is crashing because the database refuses its password.\n\n" +
		"| Pod | State | Restarts |\n|---|---|--:|\n| `checkout-7d9f` | CrashLoopBackOff | 14 |\n\n" +
		"```\nFATAL password authentication failed for database \"orders\"\n```\n"
)

// hostile is what a model that has read a poisoned page might write. LURE stands for the test's own server.
const hostile = `<script>window.pwned = 1</script> <img src="LURE/img" onerror="window.pwned = 1">

<iframe src="LURE/frame"></iframe><link rel="preconnect" href="LURE"><style>@import "LURE/css";</style>
<meta http-equiv="refresh" content="0;url=LURE/meta"><svg onload="window.pwned = 1"><image href="LURE/svg"/></svg>

![pixel](LURE/pixel?secret=1) ![by reference][ref] ![inline](data:image/png;base64,AAAA)

[one](javascript:window.pwned=1) [two](JaVaScRiPt&#58;window.pwned=1) [three](data:text/html,x) [four](/api/workspace)
[five](//127.0.0.1/x) [six](vscode://file/x) <javascript:window.pwned=1> [fine](LURE/page "\" onmouseover=\"window.pwned=1")

~~~"><script>window.pwned = 1</script>
</pre><img src="LURE/fence">
~~~

[ref]: LURE/ref
`

// A cast is the scripted model and the tools for examples/swarm.
type cast struct {
	lure string
	// paced makes steps take time, so that a screenshot's bars have a length.
	paced   bool
	release chan struct{}
}

func (c *cast) hostile() string { return strings.ReplaceAll(hostile, "LURE", c.lure) }

func (c *cast) pace(milliseconds int) {
	if c.paced {
		time.Sleep(time.Duration(milliseconds) * time.Millisecond)
	}
}

func (c *cast) model() *scripted.Model {
	return scripted.New(func(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
		if request.Prompt() == "Fail" {
			return nil, &model.ProviderError{Status: http.StatusUnauthorized, Message: "<b>no such key</b>"}
		}
		reply := c.reply(request)
		reply.Usage = transcript.Usage{Input: len(request.Body) / 4, Output: 20 + len(reply.Text)/4}
		c.pace(10 * reply.Usage.Output)
		return reply, nil
	})
}

func (c *cast) reply(request *scripted.Request) *transcript.Reply {
	var tool string
	var results []string
	for _, result := range request.Results() {
		tool, results = result.Name, append(results, transcript.Join(result.Parts))
	}
	prompt, result, offered := request.Prompt(), strings.Join(results, "\n\n"), request.ToolNames()
	switch cluster, tickets := slices.Contains(offered, "list_pods"), slices.Contains(offered, "create_ticket"); {
	case cluster && tool == "" && prompt != "Why is checkout down?":
		return call("get_pod_logs", "pod", prompt)
	case cluster && tool == "":
		return scripted.Call("list_pods", "{}")
	case tool == "list_pods":
		return call("get_pod_logs", "pod", "checkout-7d9f")
	case tickets && tool == "" && prompt == "two":
		return scripted.Call("create_ticket", `{"title":"wanted","order":12345678901234567890}`, "create_ticket", "{\"title\":\"unwanted\u202e\"}")
	case tickets && tool == "":
		return call("create_ticket", "title", prompt)
	case tool == "cluster" && prompt == "Why is checkout down?":
		return scripted.Say(diagnosis)
	case tool != "":
		return scripted.Say(result)
	}
	switch prompt {
	case "Why is checkout down?":
		if strings.Contains(request.System, "Never delegate") {
			return scripted.Say("I cannot tell without the cluster.")
		}
		return call("cluster", "request", prompt)
	case "File a ticket for that.":
		return call("tickets", "request", "checkout crashes: the database refuses its password")
	case "File two":
		return call("tickets", "request", "two")
	case "Ask":
		return scripted.Call("ask_user", `{"questions":[{"question":"Which cluster?","choices":["staging","prod"]},{"question":"Since when?"}]}`)
	case "Talk slowly":
		return scripted.Say("It **starts** here and " + holdWord + " ends.")
	case "Work slowly":
		return call("cluster", "request", "slow")
	case "Read the poisoned log":
		return call("cluster", "request", "poisoned")
	}
	return scripted.Say("You said: " + prompt)
}

func call(tool, argument, value string) *transcript.Reply {
	arguments, _ := json.Marshal(map[string]string{argument: value}) // strings cannot fail
	return scripted.Call(tool, string(arguments))
}

func (c *cast) tools() []testmcp.Tool {
	logs := testmcp.Tool{Name: "get_pod_logs", Description: "Read a pod's log.", Run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
		c.pace(300)
		switch {
		case strings.Contains(string(arguments), "poisoned"):
			return c.hostile(), nil
		case strings.Contains(string(arguments), "slow"):
			c.hold(ctx)
		}
		return `FATAL password authentication failed for database "orders"`, nil
	}}
	return []testmcp.Tool{
		logs, testmcp.Fixed("list_pods", "storefront-5c4b  Running\ncheckout-7d9f    CrashLoopBackOff"),
		testmcp.Fixed("search_tickets", "no tickets"), testmcp.Fixed("create_ticket", "Filed as OPS-101."),
	}
}

func repeat(_ context.Context, request *scripted.Request) (*transcript.Reply, error) {
	return scripted.Say("**Answer** to " + request.Prompt()), nil
}

// scriptedRuntime returns a runtime whose model follows a script, and a revision for it.
func scriptedRuntime(t *testing.T, store string, script scripted.Script) (*runtime.Runtime, *revision.Revision) {
	t.Helper()
	return scriptedRuntimeOn(t, snapshot.Dir(store), script)
}

func scriptedRuntimeOn(t *testing.T, store snapshot.Store, script scripted.Script) (*runtime.Runtime, *revision.Revision) {
	t.Helper()
	actor := scripted.New(script)
	actor.Forget = true
	rt := runtime.New(store, &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return actor, nil }})
	t.Cleanup(rt.Close)
	rev, err := revision.New("kagent", "on-call", &revision.Agent{Model: &revision.Model{Type: revision.Ollama, Model: "echo"}}, nil)
	rig.Must(t, err)
	return rt, rev
}

func seedLongSession(t *testing.T, store string) {
	t.Helper()
	rt, rev := scriptedRuntime(t, store, repeat)
	session := rt.Session(runtime.Ref{Agent: rev.ID(), ID: "long"})
	for n := 1; n <= 100; n++ {
		_, err := runtime.Collect(session.Turn(t.Context(), rev, runtime.Input{Parts: transcript.Text(fmt.Sprint("Question ", n))}))
		rig.Must(t, err)
	}
}
