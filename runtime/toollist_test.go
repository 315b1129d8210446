package runtime_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A changed byte would lose providers' prompt caches, and the recordings of prompt tests.
func TestTheRuntimesOwnToolsKeepTheirSchemas(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", `{"text":"`+strings.Repeat("x", 100)+`"}`)), testmcp.Echo("echo"))
	w.opts.Limits.ExcerptBytes = 50
	w.addChild("kid")
	w.addChild("billing").Mode = revision.Transfer
	rt := w.runtime()
	w.complete(rt.Session(ref), "go")

	var steps []*transcript.Step
	for listed, err := range rt.Listing(t.Context(), runtime.Filter{}) {
		equal(t, err, nil)
		steps = must(listed.Turn(0)).Tree()
	}
	schemas := map[string]string{}
	for _, spec := range must(rt.Offer(t.Context(), steps[1].Entry.Reply.Offer)) {
		schemas[spec.Name] = string(spec.Schema)
	}
	equal(t, schemas["kid"], `{"type":"object","properties":{"request":{"type":"string",`+
		`"description":"The whole task for the agent, with all the context that it needs."}},"required":["request"]}`)
	equal(t, schemas["transfer_to_agent"], `{"type":"object","properties":{"agent_name":{"type":"string","enum":["billing"]}},"required":["agent_name"]}`)
	equal(t, schemas["read_tool_result"], `{"type":"object","properties":{`+
		`"call_id":{"type":"string","description":"The call_id that the excerpt names."},`+
		`"offset":{"type":"integer","description":"The byte to start at. The default is 0."},`+
		`"limit":{"type":"integer","description":"The most bytes to return."},`+
		`"pattern":{"type":"string","description":"An RE2 regular expression. Matches are returned with their offsets and the text around them."}`+
		`},"required":["call_id"]}`)
}
