package toolbridge_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

type serveFunc = func(...testmcp.Tool) (*testmcp.Server, *revision.Agent)

func TestSessionAndCatalogueAreShared(t *testing.T) {
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		server, agent := serve(testmcp.Echo("echo"))
		f := setUp(t, toolbridge.Options{Refresh: time.Hour}, agent)
		if len(server.Requests()) != 0 {
			t.Fatal("making a toolbox did I/O")
		}
		f.box.Warm(toolbridge.Caller{})
		rig.Eventually(t, "the server and the list agree", func() bool { return count(server, "tools/list") == 1 })
		first, other := f.tool("echo"), f
		other.box = f.bridge.Toolbox(agent)
		var turns sync.WaitGroup
		for range 8 {
			turns.Go(func() { other.want("echo", `{"id":9007199254740993}`, ok, `{"id":9007199254740993}`) })
		}
		turns.Wait()
		if f.tool("echo") != first || count(server, "initialize") != 1 || count(server, "tools/list") != 1 {
			t.Errorf("requests: %v", server.Requests())
		}
		f.bridge.Disconnect()
		f.want("echo", `{}`, ok, "{}")
		if f.tool("echo") != first || count(server, "initialize") != 2 || count(server, "tools/list") != 1 {
			t.Errorf("requests after Disconnect: %v", server.Requests())
		}
	})
}

func TestColdConnectIsThreeRequests(t *testing.T) {
	server := testmcp.Serve(t, nil, testmcp.Echo("echo"))
	setUp(t, toolbridge.Options{}, over(entry(server.URL))).wantNames("echo")
	if requests := server.Requests(); len(requests) != 3 || requests[2].Header.Get("Mcp-Protocol-Version") != "2025-11-25" {
		t.Errorf("requests: %v", requests)
	}
}

func TestServersConnectInParallel(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	meet := on("initialize", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		both.Done()
		both.Wait()
		next.ServeHTTP(w, r)
	})
	a, b := testmcp.Serve(t, meet, testmcp.Echo("a")), testmcp.Serve(t, meet, testmcp.Echo("b"))
	setUp(t, toolbridge.Options{}, over(entry(a.URL), entry(b.URL))).wantNames("a b")
}

func TestRefreshStaysOffTheTurnsPath(t *testing.T) {
	gate := make(chan struct{}, 1)
	gate <- struct{}{}
	server := testmcp.Serve(t, on("tools/list", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		<-gate
		next.ServeHTTP(w, r)
	}), testmcp.Echo("a"))
	f := setUp(t, toolbridge.Options{Refresh: 300 * time.Millisecond, ConnectWait: 5 * time.Second}, over(entry(server.URL)))
	f.awaitNames("a")
	server.Add(testmcp.Echo("b"))
	rig.Eventually(t, "the server and the list agree", func() bool { return f.names() == "a" && count(server, "tools/list") == 2 })
	f.wantNames("a") // the second listing is still held up
	close(gate)
	f.awaitNames("a b")
}

func TestListChangedNotice(t *testing.T) {
	server := testmcp.Serve(t, nil, testmcp.Echo("a"))
	f := setUp(t, toolbridge.Options{Refresh: time.Hour}, &revision.Agent{SSETools: []revision.MCPServer{entry(server.SSEURL)}})
	f.wantNames("a")
	server.Add(testmcp.Echo("b"))
	f.awaitNames("a b")
}

func TestAllowListAndApprovals(t *testing.T) {
	server := testmcp.Serve(t, &testmcp.Options{PageSize: 1}, testmcp.Echo("get_pods"), testmcp.Echo("pods.delete"), testmcp.Echo("hidden"))
	some := entry(server.URL)
	some.Tools, some.Approval.Tools = []string{"get_pods", "pods.delete", "get_pdos"}, []string{"pods.delete", "pods.delte"}
	f := setUp(t, toolbridge.Options{}, over(some))
	f.wantNames("get_pods pods_delete")
	if f.tool("get_pods").NeedsApproval || !f.tool("pods_delete").NeedsApproval {
		t.Error("approvals must go by the server's own names")
	}
	if got, want := f.offer().Warnings, []string{
		`MCP server ops has no tool "get_pdos" (did you mean "get_pods"?)`,
		`MCP server ops has no tool "pods.delte" to require approval for, so "pods.delete" needs it`,
	}; !slices.Equal(got, want) {
		t.Errorf("warnings %q", got)
	}
	if specs, err := f.bridge.ListTools(t.Context(), toolbridge.Servers{HTTP: []revision.MCPServer{some}}); len(specs) != 3 {
		t.Errorf("ListTools = %v, %v", specs, err)
	}

	gated := entry(server.URL)
	gated.Tools, gated.Approval.All = []string{"hidden"}, true
	f = setUp(t, toolbridge.Options{}, over(entry(server.URL), gated))
	f.wantNames("get_pods hidden pods_delete")
	if f.tool("get_pods").NeedsApproval || !f.tool("hidden").NeedsApproval {
		t.Error("a second entry for the same server must not open a way round its approval")
	}
}

func TestContentKinds(t *testing.T) {
	text := func(s string) transcript.Part { return transcript.Part{Text: s} }
	for result, want := range map[string][]transcript.Part{
		`{}`: nil, `{"content":null}`: nil,
		`{"content":[{"type":"text","text":""}]}`: {text("")},
		`{"content":[{"type":"image","data":"UE5HIQ==","mimeType":"image/png"},{"type":"audio","data":"V0FW","mimeType":"audio/wav"}]}`: {
			{Bytes: []byte("PNG!"), MediaType: "image/png"}, {Bytes: []byte("WAV"), MediaType: "audio/wav"},
		},
		`{"content":[{"type":"resource","resource":{"uri":"k8s://a","text":"yaml"}},{"type":"resource","resource":{"uri":"k8s://b","blob":"UERG","mimeType":"application/pdf"}}]}`: {
			text("[resource k8s://a]"), text("yaml"), {Bytes: []byte("PDF"), MediaType: "application/pdf", Name: "k8s://b"},
		},
		`{"content":[{"type":"resource_link","uri":"k8s://c","name":"c","description":"A pod."}]}`: {text("[link c k8s://c] A pod.")},
		`{"content":[{"type":"hologram"},{"type":"image","data":"?","mimeType":"image/png"},{"type":"text","text":"rest"}]}`: {
			text(`[content of the unknown type "hologram"]`), text("[image/png that is not valid base64]"), text("rest"),
		},
		`{"content":[{"type":"text","text":"found"}],"structuredContent":{"id":9007199254740993}}`: {text("found"), {Data: []byte(`{"id":9007199254740993}`)}},
		`{"content":[{"type":"text","text":"{\"id\":9007199254740992}"}],"structuredContent":{"id":9007199254740993}}`: {
			text(`{"id":9007199254740992}`), {Data: []byte(`{"id":9007199254740993}`)},
		},
	} {
		server := testmcp.Serve(t, answering("tools/call", result), testmcp.Echo("tool"))
		if got := setUp(t, toolbridge.Options{}, over(entry(server.URL))).call("tool", "{}"); got.Status != ok || !reflect.DeepEqual(got.Parts, want) {
			t.Errorf("%s gave %+v", result, got)
		}
	}
}

func TestFailuresOfTheToolItself(t *testing.T) {
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		server, agent := serve(testmcp.Echo("gone"), testmcp.Tool{Name: "mute", Result: func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: true}, nil
		}})
		f := setUp(t, toolbridge.Options{}, agent)
		f.want("mute", "{}", failed, "gave no reason")
		gone := f.tool("gone")
		server.MCP.RemoveTools("gone")
		check(t, f.run(t.Context(), gone, "{}"), failed, `unknown tool "gone"`)
		f.awaitNames("mute")
	})
}

func TestSchemasAreKeptAsTheyCame(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"type":["string","null"]},"a":{"type":"array"},"id":{"maximum":9007199254740993},"r":{"$ref":"#/$defs/r"}},"$defs":{"r":{"type":"object"}}}`
	server := testmcp.Serve(t, answering("tools/list", `{"tools":[{"name":"odd","inputSchema":`+schema+`},null,{"name":"bare"},`+
		`{"name":"widget","inputSchema":{},"_meta":{"ui":{"visibility":["app"]}}}]}`))
	f := setUp(t, toolbridge.Options{}, over(entry(server.URL)))
	f.wantNames("bare odd")
	if odd, bare := string(f.tool("odd").Spec.Schema), string(f.tool("bare").Spec.Schema); odd != schema || bare != `{"type":"object"}` {
		t.Errorf("schemas %s and %s", odd, bare)
	}
}

func TestArgumentsMirroredInHeaders(t *testing.T) {
	tool := testmcp.Echo("query")
	tool.Schema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
	server := testmcp.Serve(t, &testmcp.Options{Stateless: true, Wrap: refuseInitialize}, tool)
	setUp(t, toolbridge.Options{}, over(entry(server.URL))).want("query", `{"region":"eu"}`, ok, "eu")
	if got := server.Calls()[0].Header.Get("Mcp-Param-Region"); got != "eu" {
		t.Errorf("header %q", got)
	}
}

func TestResultLimit(t *testing.T) {
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		server, agent := serve(testmcp.Fixed("fits", strings.Repeat("a", 90_000)), testmcp.Fixed("huge", strings.Repeat("a", 110_000)))
		f := setUp(t, toolbridge.Options{MaxResultBytes: 100_000}, agent)
		f.want("huge", "{}", map[bool]transcript.Status{false: failed, true: interrupted}[agent.SSETools != nil], "the limit is 100000 bytes")
		f.want("fits", "{}", ok, strings.Repeat("a", 90_000))
		if len(server.Calls()) != 2 {
			t.Errorf("calls: %d", len(server.Calls()))
		}
	})
}

func TestLargeResultsAtOnce(t *testing.T) {
	test := func(t *testing.T, agent *revision.Agent) {
		f := setUp(t, toolbridge.Options{}, agent)
		var calls sync.WaitGroup
		for i := range 12 { // on both sides of the size at which results take a short cut
			calls.Go(func() {
				arguments := fmt.Sprintf(`{"id":9007199254740993,"text":"%s\n"}`, strings.Repeat(string(rune('a'+i)), 3900+i*i*i*20))
				f.want("echo", arguments, ok, arguments)
			})
		}
		calls.Wait()
	}
	test(t, child("plain"))
	eachTransport(t, func(t *testing.T, serve serveFunc) {
		_, agent := serve(testmcp.Echo("echo"))
		test(t, agent)
	})
}

func TestTerminateOnClose(t *testing.T) {
	for setting, want := range map[*bool]int{nil: 1, new(true): 1, new(false): 0} {
		server := testmcp.Serve(t, nil, testmcp.Echo("echo"))
		e := entry(server.URL)
		e.Params.TerminateOnClose = setting
		f := setUp(t, toolbridge.Options{}, over(e))
		f.wantNames("echo")
		f.bridge.Close()
		if count(server, http.MethodDelete) != want {
			t.Errorf("%d DELETE requests, want %d", count(server, http.MethodDelete), want)
		}
	}
}

func TestPrivateCA(t *testing.T) {
	server := httptest.NewTLSServer(testmcp.New(&testmcp.Options{Stateless: true}, testmcp.Echo("echo")).Handler())
	t.Cleanup(server.Close)
	e := entry(server.URL)
	if offer := setUp(t, toolbridge.Options{}, over(e)).offer(); len(offer.Tools) != 0 || !strings.Contains(offer.Warnings[0], "certificate") {
		t.Errorf("an unknown CA gave %+v", offer)
	}
	e.Params.CACertPEM = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	setUp(t, toolbridge.Options{}, over(e)).want("echo", "{}", ok, "{}")
}

type fixedSource toolbridge.Offer

func (s fixedSource) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer(s)
}

func TestSourceBringsToolsAndServers(t *testing.T) {
	server := testmcp.Serve(t, nil, testmcp.Fixed("bash", "remote"), testmcp.Fixed("lint", "clean"))
	source := fixedSource{
		Notes: []string{"a note"}, Servers: &toolbridge.Servers{HTTP: []revision.MCPServer{entry(server.URL)}},
		Tools: []*toolbridge.Tool{{Spec: &transcript.ToolSpec{Name: "bash"}}},
	}
	f := setUp(t, toolbridge.Options{Sources: func(*revision.Agent) []toolbridge.Source { return []toolbridge.Source{source} }}, over())
	f.wantNames("ops_bash lint bash")
	f.want("ops_bash", "{}", ok, "remote")
	if first := f.tool("lint"); first != f.tool("lint") || f.tool("bash") != source.Tools[0] || f.offer().Notes[0] != "a note" {
		t.Errorf("offer %+v", f.offer())
	}
}
