package runtime_test

import (
	"fmt"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func fillerTools(n int) (tools []testmcp.Tool) {
	for i := range n {
		tools = append(tools, testmcp.Echo(fmt.Sprint("filler_", i)))
	}
	return tools
}

func TestToolsAreSearchedForPastTheLimit(t *testing.T) {
	const pair = "ask_user read_tool_result search_tools call_tool"
	offered := func(tools int, listed ...string) []string {
		w := newWorld(t, scripted.New(echoPrompt), fillerTools(tools)...)
		if listed != nil {
			w.config.HTTPTools = append(w.config.HTTPTools, revision.MCPServer{Params: w.config.HTTPTools[0].Params, Tools: listed})
		}
		w.complete(w.session(), "hi")
		return w.lastRequest().ToolNames()
	}
	equal(t, len(offered(126)), 128)
	equal(t, strings.Join(offered(127), " "), pair)
	equal(t, strings.Join(offered(127, "filler_7"), " "), "filler_7 "+pair)
}

func TestAllButTheModelSeeTheRealTool(t *testing.T) {
	const written = `{"name": "scale", "arguments": {"replicas": "3"}}`
	scale := testmcp.Echo("scale")
	scale.Description, scale.Schema = "Resizes a deployment.", `{"type":"object","properties":{"replicas":{"type":"integer"}}}`
	w := newWorld(t, scripted.Replies(scripted.Call("search_tools", `{"query":"resize deployments"}`), scripted.Call("call_tool", written), scripted.Say("done")),
		append(fillerTools(5), scale)...)
	spans := tracetest.NewSpanRecorder()
	w.opts.Limits.OfferedTools, w.opts.TracerProvider = 4, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	w.config.HTTPTools[0].Approval.Tools = []string{"scale"}

	waiting := w.send(w.session(), say("go"), transcript.Waiting)
	contains(t, outcomes(w.lastRequest().Results()), "## scale\nResizes a deployment.", `"replicas"`)
	asked := waiting.Entries[len(waiting.Entries)-1].Asked.Requests[0].Call
	equal(t, asked.Name+" "+asked.Arguments+asked.Wrapped, `scale {"replicas": 3}`)
	equal(t, w.ran(), "")

	s := w.session()
	w.send(s, approveAll(waiting), transcript.Completed)
	step := transcript.Turns(must(s.Entries(t.Context())))[0].Tree()
	equal(t, w.ran(), `scale {"replicas":3}`)
	equal(t, step[1].Calls[0].Call.Name+" "+step[1].Calls[0].Result.Name, "scale scale")
	var names string
	for _, span := range spans.Ended() {
		names += span.Name() + "\n"
	}
	contains(t, names, "execute_tool search_tools", "execute_tool scale")
	lacks(t, names, "call_tool", "unknown")

	sent := w.lastRequest()
	call := sent.Messages[3].Reply.Calls[0]
	equal(t, call.Name+" "+call.Arguments+" "+sent.Messages[4].Result.Name, "call_tool "+written+" call_tool")
	rebuilt, _, err := s.Request(t.Context(), step[2].Entry.Index)
	equal(t, err, nil)
	equal(t, len(rebuilt.Tools.Specs), len(sent.Tools.Specs))
}

func TestWhatAModelMayWriteWithThePair(t *testing.T) {
	for _, c := range []struct{ name, arguments, ran, says string }{
		{"call_tool", `{"name":"filler_1","arguments":"{\"a\":1}"}`, `filler_1 {"a":1}`, "ok"},
		{"call_tool", `{"name":"filler_1"}`, `filler_1 {}`, "ok"},
		{"filler_1", `{}`, `filler_1 {}`, "ok"},
		{"call_tool", `{"name":"filler_1","a":1}`, "", `takes only "name"`},
		{"call_tool", `{"arguments":{}}`, "", `takes only "name"`},
		{"call_tool", `{"name":"filler_1","arguments":[1]}`, "", "not a valid JSON object"},
		{"call_tool", `{"name":"filer_1","arguments":{}}`, "", `did you mean "filler_1"`},
		{"call_tool", `{"name":"secret","arguments":{}}`, "", `no tool named "secret"`},
		{"call_tool", `{"name":"search_tools","arguments":{}}`, `search_tools {}`, "ok"},
		{"search_tools", `{"query":"secret"}`, "", "No tool matches. Search for one of the 4 by its name: filler_0, "},
		{"search_tools", `{"query":1}`, "", "do not fit"},
	} {
		w := newWorld(t, scripted.New(callsThenSays(c.name, c.arguments)), append(fillerTools(3), testmcp.Echo("search_tools"))...)
		guarded := testmcp.Serve(t, nil, testmcp.Echo("allowed"), testmcp.Echo("secret"))
		w.config.HTTPTools = append(w.config.HTTPTools, revision.MCPServer{Params: revision.MCPParams{URL: guarded.URL}, Tools: []string{"allowed"}})
		w.opts.Limits.OfferedTools = 1
		contains(t, w.complete(w.session(), "go").Answer(), c.says)
		equal(t, w.ran(), c.ran)
		equal(t, len(guarded.Calls()), 0)
	}
}

// OpenAI refuses a 129th tool, and would then refuse every later request of the session.
func TestAListThatFitsNeverGrowsPastTheLimit(t *testing.T) {
	for _, c := range []struct{ named, searchable int }{{127, 0}, {126, 1}, {125, 2}, {125, 50}, {124, 50}} {
		w := newWorld(t, scripted.New(callsThenSays("filler_0", `{"text":"`+strings.Repeat("x", 100)+`"}`)), fillerTools(c.named+c.searchable)...)
		w.opts.Limits.ExcerptBytes = 50
		named := revision.MCPServer{Params: w.config.HTTPTools[0].Params}
		for i := range c.named {
			named.Tools = append(named.Tools, fmt.Sprint("filler_", i))
		}
		w.config.HTTPTools = append(w.config.HTTPTools, named)
		w.complete(w.session(), "go")
		w.complete(w.session(), "again, in a new process")
		for _, request := range w.model.Requests() {
			equal(t, fmt.Sprint(c, len(request.ToolNames())), fmt.Sprint(c, 128))
		}
	}
}
