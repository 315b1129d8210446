//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
)

func TestFromALogLineToItsTurnAndItsMetrics(t *testing.T) {
	t.Parallel()
	p := newPeers(t)
	env := []string{"OPENAI_API_KEY=key", "BRIDLE_STORE=" + t.TempDir(), "BRIDLE_TOKEN=the-operators-own-token"}
	bridle := func(args ...string) string { return rig.Output(t, p.command(t, env, args...)) }
	url := p.serve(t, p.command(t, env, "serve", "-f", "agents", "--port", "0"))
	for _, text := range []string{"say first", "call get_pods {}", "say last"} {
		bridle("invoke", url, "--session", "outage", "--user", "lovelace", "--task", text)
	}

	task := p.server.Await(t, `msg=turn .*task=(\S+) user=lovelace revision=[0-9a-f]{12} model=scripted state=completed .* steps=2`)
	shown := bridle("session", "show", task)
	rig.Contains(t, shown, "Session outage", ": First prompt.", ": Helper's prompt.", "Turn 2 ", "Total  1 turn", "2 model calls, 1 tool call")
	rig.Equal(t, "turns shown", strings.Count(shown, "\nTurn "), 1)
	for id, turns := range map[string]int{task: 1, "outage": 3} {
		var got struct {
			Entries []struct{ Started *struct{} }
			Prompts []prompt
			Totals  console.Totals
		}
		rig.Must(t, json.Unmarshal([]byte(bridle("session", "show", id, "-o", "json")), &got))
		rig.Equal(t, "turns", got.Totals.Turns, turns)
		rig.Equal(t, "the prompt", got.Prompts[0].Text, "First prompt.")
		rig.Equal(t, "the entries start at the turn", got.Entries[0].Started != nil, id == task)
	}
	missing, _ := p.command(t, env, "session", "show", task+"0").CombinedOutput()
	rig.Contains(t, string(missing), `the session "outage" has no task`)

	scrape := func(token string) (int, string) {
		request := rig.Value(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/metrics", nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response := rig.Value(http.DefaultClient.Do(request))
		defer response.Body.Close()
		return response.StatusCode, string(rig.Value(io.ReadAll(response.Body)))
	}
	status, _ := scrape("wrong")
	rig.Equal(t, "the status without the token", status, http.StatusUnauthorized)
	_, metrics := scrape("the-operators-own-token")
	rig.Contains(t, metrics, `bridle_turns_total{gen_ai_agent_id="kagent/front-desk",reason="",state="completed"}`,
		`bridle_tool_duration_seconds_count{gen_ai_tool_name="get_pods",status="ok"} 1`, "gen_ai_client_token_usage_sum{")
	for _, private := range []string{"lovelace", "outage", task} {
		rig.Equal(t, "the metrics name "+private, strings.Contains(metrics, private), false)
	}
}

func TestAServersTextStaysText(t *testing.T) {
	t.Parallel()
	tool := testmcp.Echo("odd")
	tool.Description = hostile + "\nforged\tline"
	p, url := newPeers(t), testmcp.Serve(t, nil, tool).URL
	for _, format := range []string{"text", "json"} {
		shown := rig.Output(t, p.command(t, nil, "tools", url, "-o", format))
		rig.Contains(t, shown, "odd", `\u001b[2J`)
		rig.Equal(t, "commands to the terminal", strings.ContainsAny(shown, "\x1b\x07\u009b\r") || strings.Contains(shown, "\nforged"), false)
	}
}
