package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/internal/testkit/providertest"
	"github.com/bridle/bridle/model/modeltest"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// descriptionPadding brings a tool to about 200 tokens.
const descriptionPadding = 400

// A claude is a model that bills by Anthropic's rules, with the MCP server whose tools it calls.
type claude struct {
	*httptest.Server
	workload billWorkload
	cache    providertest.ClaudeCache

	mu       sync.Mutex
	usage    transcript.Usage
	requests int
	turn     script
	due, ran []string // the tools that the turn has yet to call, and those that ran
	searched map[string]bool
}

func startClaude(w billWorkload) *claude {
	c := &claude{workload: w, searched: map[string]bool{}}
	tools := mcp.NewServer(&mcp.Implementation{Name: "bench", Version: "v1"}, nil)
	for _, tool := range catalogue(w.tools) {
		tool.Description += filler(descriptionPadding)
		tools.AddTool(tool, c.runTool)
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	mux.HandleFunc("POST /v1/messages", c.complete)
	c.Server = httptest.NewServer(mux)
	return c
}

// play has a runtime take the turn with a number, and checks that the right tools ran and the answer came.
func (c *claude) play(number int, send func(question string) (output []byte, err error)) error {
	s, tools := newScript(number, shape{calls: c.workload.calls}), c.workload.toolsOf(number)
	c.mu.Lock()
	c.turn, c.due, c.ran = s, tools, nil
	c.mu.Unlock()
	output, err := send(s.question())
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err != nil:
		return fmt.Errorf("turn %d: %w\n%.1500s", number, err, output)
	case !slices.Equal(c.ran, tools):
		return fmt.Errorf("turn %d ran %v, not %v", number, c.ran, tools)
	case !bytes.Contains(output, []byte(s.answer())):
		return fmt.Errorf("turn %d printed no answer:\n%.1500s", number, output)
	}
	return nil
}

func (c *claude) runTool(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ran = append(c.ran, call.Params.Name)
	text := (c.resultMarker() + filler(c.workload.resultBytes))[:c.workload.resultBytes]
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
}

// resultMarker begins the result of the tool that ran last.
func (c *claude) resultMarker() string { return fmt.Sprint(c.turn.marker("result"), len(c.ran), "~") }

func (c *claude) complete(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A cut one is no JSON.
	answer, err := c.answer(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	providertest.Anthropic(answer, gjson.GetBytes(body, "stream").Bool()).ServeHTTP(w, r)
}

func (c *claude) answer(body []byte) (modeltest.Answer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !gjson.GetBytes(body, "tools.0").Exists() { // cagent asks for a title, which is left off its bill
		return modeltest.Answer{Text: []string{"A title"}}, nil
	}
	if len(c.ran) > 0 && !bytes.Contains(body, []byte(c.resultMarker())) {
		return modeltest.Answer{}, fmt.Errorf("the request lacks the last result, %s", c.resultMarker())
	}
	usage, err := c.cache.Count(body)
	c.usage = c.usage.Plus(usage)
	c.requests++
	if len(c.due) == 0 {
		return modeltest.Answer{Text: c.turn.pieces(), Usage: usage}, err
	}
	return modeltest.Answer{Calls: []transcript.Call{c.nextCall(body)}, Usage: usage}, err
}

// nextCall searches for a tool that is not offered, unless its own earlier search for that tool is still in view.
func (c *claude) nextCall(body []byte) transcript.Call {
	name := c.due[0]
	call := transcript.Call{ID: fmt.Sprint("toolu_", c.requests), Name: name, Arguments: `{"query":"` + c.turn.query() + `"}`}
	switch {
	case gjson.GetBytes(body, `tools.#(name=="`+name+`")`).Exists():
	case c.searched[name] && bytes.Contains(body, []byte("## "+name+`\n`)):
		call.Name, call.Arguments = toolbridge.CallTool, fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, call.Arguments)
	default:
		c.searched[name] = true
		return transcript.Call{ID: call.ID, Name: toolbridge.SearchTool, Arguments: `{"query":"` + name + `"}`}
	}
	c.due = c.due[1:]
	return call
}
