package runtime_test

import (
	"slices"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func TestAServersInstructionsFollowThePrompt(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", "{}")))
	server := testmcp.Serve(t, &testmcp.Options{Instructions: "Echo first."}, testmcp.Echo("echo"))
	w.config.HTTPTools = []revision.MCPServer{{Name: "ops", Params: revision.MCPParams{URL: server.URL}}}
	w.complete(w.session(), "hi")
	contains(t, w.lastRequest().System, "${HOME}.\n\nMCP server ops says", "\n> Echo first.")
}

func TestWhichTurnsHaveAskUser(t *testing.T) {
	for _, c := range []struct{ noAsk, offered [3]bool }{
		{noAsk: [3]bool{true, false, true}, offered: [3]bool{false, false, false}},
		{noAsk: [3]bool{false, true, false}, offered: [3]bool{true, false, true}},
	} {
		w := newWorld(t, scripted.New(echoPrompt))
		var offered [3]bool
		for i, noAsk := range c.noAsk {
			w.send(w.session(), runtime.Input{Parts: transcript.Text("hi"), NoAsk: noAsk}, transcript.Completed)
			offered[i] = slices.Contains(w.lastRequest().ToolNames(), "ask_user")
		}
		equal(t, offered, c.offered)
	}
}
