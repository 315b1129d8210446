package toolbridge_test

// Faults that users of other MCP clients have reported.

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// https://github.com/modelcontextprotocol/java-sdk/issues/575
// https://github.com/DeusData/codebase-memory-mcp/issues/1247
func TestCursorThatNeverEnds(t *testing.T) {
	for _, cursor := range []string{"", "same"} {
		server := testmcp.Serve(t, answering("tools/list", fmt.Sprintf(`{"tools":[{"name":"a"},{"name":"b"}],"nextCursor":%q}`, cursor)))
		setUp(t, toolbridge.Options{}, over(entry(server.URL))).wantNames("a b")
	}
}

// https://github.com/maximhq/bifrost/issues/2347
func TestShuffledListKeepsItsOrderAndPointers(t *testing.T) {
	var lists atomic.Int32
	server := testmcp.Serve(t, on("tools/list", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		tools := []string{`{"name":"a"},{"name":"b"}`, `{"name":"b"},{"name":"a"}`}[lists.Add(1)%2]
		answering("tools/list", `{"tools":[`+tools+`]}`).Wrap(next).ServeHTTP(w, r)
	}))
	f := setUp(t, toolbridge.Options{Refresh: time.Nanosecond}, over(entry(server.URL)))
	first := f.tool("a")
	for range 3 {
		f.wantNames("a b")
		if f.tool("a") != first {
			t.Fatal("an unchanged tool got a new pointer")
		}
	}
	if lists.Load() < 2 {
		t.Error("the list was not refreshed")
	}
}

// https://github.com/agentscope-ai/QwenPaw/pull/6969
func TestStructuredContentIsNotReadTwice(t *testing.T) {
	for text, structured := range map[string]string{"{\n  \"b\": 1,\n  \"a\": 2\n}": `{"a":2,"b":1}`, "plain": `{"result":"plain"}`, "[1, 2]": `{"result":[1,2]}`} {
		server := testmcp.Serve(t, answering("tools/call", fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"structuredContent":%s}`, text, structured)), testmcp.Echo("tool"))
		if got := setUp(t, toolbridge.Options{}, over(entry(server.URL))).call("tool", "{}"); len(got.Parts) != 1 || string(got.Structured) != structured {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

// pinger puts a keep-alive event before each message.
type pinger struct{ http.ResponseWriter }

func (p pinger) Write(event []byte) (int, error) {
	if strings.HasPrefix(string(event), "event: message") {
		_, _ = io.WriteString(p.ResponseWriter, "event: ping\ndata: ping\n\n")
	}
	return p.ResponseWriter.Write(event)
}

func (p pinger) Unwrap() http.ResponseWriter { return p.ResponseWriter }
func (p pinger) Flush()                      { p.ResponseWriter.(http.Flusher).Flush() }

// https://github.com/modelcontextprotocol/go-sdk/issues/636, which the SDK fixed only for Streamable HTTP.
func TestPingEventsOnAnSSEStream(t *testing.T) {
	server := testmcp.Serve(t, on(http.MethodGet, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(pinger{w}, r)
	}), testmcp.Echo("echo"))
	setUp(t, toolbridge.Options{}, &revision.Agent{SSETools: []revision.MCPServer{entry(server.SSEURL)}}).want("echo", "{}", ok, "{}")
}

// https://github.com/opensearch-project/opensearch-mcp-server-py/issues/271
// https://github.com/wmde/WikidataMCP/issues/3
func TestRedirectToATrailingSlash(t *testing.T) {
	for _, code := range []int{http.StatusTemporaryRedirect, http.StatusMovedPermanently} {
		server := testmcp.Serve(t, &testmcp.Options{Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/mcp" {
					http.Redirect(w, r, "/mcp/", code)
				} else {
					next.ServeHTTP(w, r)
				}
			})
		}}, testmcp.Echo("echo"))
		e := entry(server.URL)
		e.Params.Headers = map[string]string{"X-Key": "k"}
		f := setUp(t, toolbridge.Options{}, over(e))
		if code == http.StatusMovedPermanently {
			if warnings := f.offer().Warnings; !strings.Contains(warnings[0], "redirects to "+server.URL+"/") {
				t.Errorf("warnings %q", warnings)
			}
			continue
		}
		f.want("echo", "{}", ok, "{}")
		if len(server.Calls()) != 1 || server.Calls()[0].Header.Get("X-Key") != "k" {
			t.Errorf("calls: %v", server.Calls())
		}
	}
}

func TestSSEServerCannotDrawHeadersElsewhere(t *testing.T) {
	elsewhere := testmcp.Serve(t, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", elsewhere.URL)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	offer := setUp(t, toolbridge.Options{}, &revision.Agent{SSETools: []revision.MCPServer{entry(server.URL)}}).offer()
	if !strings.Contains(offer.Warnings[0], "another origin") || len(elsewhere.Requests()) != 0 {
		t.Errorf("warnings %q, requests %v", offer.Warnings, elsewhere.Requests())
	}
}
