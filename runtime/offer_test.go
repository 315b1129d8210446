package runtime_test

import (
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
)

func TestAServersInstructionsFollowThePrompt(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", "{}")))
	server := testmcp.Serve(t, &testmcp.Options{Instructions: "Echo first."}, testmcp.Echo("echo"))
	w.config.HTTPTools = []revision.MCPServer{{Name: "ops", Params: revision.MCPParams{URL: server.URL}}}
	w.complete(w.session(), "hi")
	contains(t, w.lastRequest().System, "${HOME}.\n\nMCP server ops says", "\n> Echo first.")
}
