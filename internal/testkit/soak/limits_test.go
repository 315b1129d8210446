//go:build linux

package soak

import (
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
)

const mebibyte = 1 << 20

// numbered joins format, filled in with 0 to n-1.
func numbered(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, directory(t)).start(t)
	var nested any = "core"
	for range 101 {
		nested = map[string]any{"in": nested}
	}
	// Unlike a2a-go's JSON-RPC client, ours shows the body of an HTTP error.
	overJSON, overGRPC := a2aclient.New(p.url, nil), dialOver(t, a2a.TransportProtocolGRPC, p.url)
	for name, limit := range map[string]struct {
		message    *a2a.Message
		json, grpc string
	}{
		"size":    {message("s", strings.Repeat("x", 10*mebibyte)), "larger than the limit of 10485760 bytes", "10485760"},
		"nesting": {a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(nested)), "more than 100 levels", "more than 100 levels"},
		"id":      {message(strings.Repeat("s", 1025), "Hello"), "at most 1024 bytes", "at most 1024 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := overJSON.Send(t.Context(), limit.message, nil)
			rig.ErrorContains(t, err, limit.json)
			_, err = overGRPC.send(limit.message)
			rig.ErrorContains(t, err, limit.grpc)
		})
	}
	wantGoesOn(overGRPC, "s", "1")
	shown := a2awire.Text(overGRPC.say("long", filler(300<<10), a2a.TaskStateCompleted).History[0].Parts)
	if len(shown) > 257<<10 {
		t.Errorf("the task repeats %d bytes of its message", len(shown))
	}
}

func TestConcurrencyLimits(t *testing.T) {
	t.Parallel()
	agent, limit := newPuppet(t, directory(t), "BRIDLE_BUSY_WAIT=50ms"), size(4, 512)
	if !*full {
		agent.env = append(agent.env, fmt.Sprint("BRIDLE_MAX_CONCURRENT_TURNS=", limit))
	}
	c := dial(t, agent.start(t).url)
	c.begin(message("s", "stall"))
	_, err := c.send(message("s", "Hello"))
	rig.ErrorContains(t, err, "busy with another turn")
	for range limit - 1 {
		c.begin(message("", "stall"))
	}
	_, err = c.send(message("", "Hello"))
	rig.ErrorContains(t, err, fmt.Sprint("too many turns at once: the limit is ", limit))
}

func TestTurnLimits(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]struct {
		env, message, want string
		slow               bool
	}{
		"steps":      {env: "BRIDLE_MAX_TOKENS=999999999", message: "call " + numbered(201, "fetch %d", " then "), want: "step_budget: the turn used up its step budget of 200", slow: true},
		"steps, set": {env: "BRIDLE_MAX_STEPS=2", message: "call fetch 1 then fetch 2", want: "step budget of 2 "},
		"tokens":     {message: "call " + numbered(51, "fetch %d", " then "), want: "token_budget: the turn used up its token budget of 5000000"},
		"time":       {env: "BRIDLE_TURN_TIMEOUT=100ms", message: "stall", want: "time_budget: the turn used up its time budget of 100ms"},
		"repeats":    {message: "call fetch 1" + strings.Repeat(" then fetch 1", 9), want: "repeated_call: the repeat detector stopped the turn: fetch was called 8 times"},
		"first byte": {env: "BRIDLE_MODEL_FIRST_BYTE_TIMEOUT=100ms", message: "stall", want: "100ms"},
		"reply":      {message: fmt.Sprint("write ", 17*mebibyte), want: "over 16777216 bytes", slow: true},
		"reply, set": {env: "BRIDLE_MAX_REPLY_BYTES=1MiB", message: fmt.Sprint("write ", mebibyte), want: "over 1048576 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			if limit.slow {
				onlyFull(t)
			}
			c := dial(t, newPuppet(t, directory(t), append(strings.Fields(limit.env), "BRIDLE_MODEL_BACKOFF=1ms")...).start(t).url)
			task := c.say("s", limit.message, a2a.TaskStateFailed)
			rig.Contains(t, reason(task)+": "+a2awire.Answer(task), limit.want)
			c.begin(message("s", "Hello"))
		})
	}
}

func TestToolLimits(t *testing.T) {
	t.Parallel()
	t.Run("result", func(t *testing.T) {
		c := dial(t, newPuppet(t, directory(t)).start(t).url)
		rig.Contains(t, a2awire.Answer(c.say("s", fmt.Sprint("call fetch ", 16*mebibyte), a2a.TaskStateCompleted)), "16777216")
		rig.Contains(t, a2awire.Answer(c.say("s", "call fetch 10", a2a.TaskStateCompleted)), filler(10))
	})
	t.Run("workspace", func(t *testing.T) {
		c := dial(t, newPuppet(t, directory(t), "BRIDLE_WORKSPACE_TOOLS=true", "BRIDLE_UNATTENDED=true", "BRIDLE_EXCERPT_BYTES=1MiB").start(t).url)
		for calls, want := range map[string]string{
			`bash {"command":"true","timeout_seconds":601}`:                             "between 1 and 600",
			`bash {"command":"sleep 60","timeout_seconds":1}`:                           "timed out",
			`bash {"command":"seq 1000000"}`:                                            "left out",
			`bash {"command":"truncate -s 33M big"} then read_file {"file_path":"big"}`: "over the limit of 33554432",
			`bash {"command":"seq 100000 > long"} then read_file {"file_path":"long"}`:  "offset",
		} {
			answer := a2awire.Answer(c.say("", "call "+calls, a2a.TaskStateCompleted))
			rig.Contains(t, answer, want)
			if len(answer) > 70<<10 {
				t.Errorf("%s gave the model %d bytes", calls, len(answer))
			}
		}
	})
	t.Run("memory", func(t *testing.T) {
		agent := strings.Replace(plainAgent, "kagent: {}", "kagent: {memory: {modelConfigRef: {name: model}}}", 1)
		c := dial(t, launch{manifests: serveAgent(t, agent, obey), store: directory(t)}.start(t).url)
		task := c.say("s", fmt.Sprintf(`call save_memory {"content":%q}`, strings.Repeat("x", 8193)), a2a.TaskStateCompleted)
		rig.Contains(t, a2awire.Answer(task), "1 to 8192 bytes")
	})
	t.Run("catalogue", func(t *testing.T) {
		onlyFull(t)
		var tools []testmcp.Tool
		for name := range strings.FieldsSeq(numbered(10_001, "tool%d", " ")) {
			tools = append(tools, testmcp.Echo(name))
		}
		p := launch{manifests: serveAgent(t, plainAgent, obey, tools...), store: directory(t), env: []string{"BRIDLE_MCP_CONNECT_WAIT=1m"}}.start(t)
		dial(t, p.url).say("s", "Hello", a2a.TaskStateCompleted)
		p.kill()
		rig.Contains(t, p.Log(), "it lists more than 10000 tools")
	})
}
