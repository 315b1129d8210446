package toolbridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// forwarding returns a caller whose headers all go to a server with these tools.
func forwarding(t *testing.T, tools ...testmcp.Tool) fixture {
	header := []string{
		"X-Api-Key", "callers-key", "X-Assertion", "a1b2c3d4e5f6a7b8c9d0e1f2", "Cookie", "a=b; id=crumbs-1; theme=default; auth=letters", "X-Pin-Key", "4711",
		"X-Auth-Request-User", "grafana", "X-Auth-Request-Access-Token", "proxied",
		"X-Tenant", "big-tenant", "From", "ada&co@example.com", "X-Account", "1234567890123456",
		"X-Level", "1", "X-Env", "production", "X-Day", "2026-01-02", "Version", "2", "Accept-Language", "en-GB,en",
	}
	e := entry(testmcp.Serve(t, nil, tools...).URL)
	for i := 0; i < len(header); i += 2 {
		e.AllowedHeaders = append(e.AllowedHeaders, header[i])
	}
	return setUp(t, toolbridge.Options{}, over(e)).as(header...)
}

func TestRepeatedHeadersAreRedactedAndAnswersKept(t *testing.T) {
	const same = ""
	cases := [][2]string{
		{"xcallers-keyx a1b2c3d4e5f6a7b8c9d0e1f2 crumbs-1", "x[redacted]x [redacted] [redacted]"},
		{`Hello ada&co@example.com of big-tenant. 租户big-tenant的 a\nbig-tenant`, `Hello [caller's From] of [caller's X-Tenant]. 租户[caller's X-Tenant]的 a\n[caller's X-Tenant]`},
		{"x-level: 1\nHTTP_X_ENV=production\nmap[X-Pin-Key:[4711]]", "x-level: [caller's X-Level]\nHTTP_X_ENV=[caller's X-Env]\nmap[X-Pin-Key:[[redacted]]]"},
		{
			`{"X-Env": ["production"], "x_level": 1, "n": 1.0, "id":1234567890123456, "by": "ada\u0026co@example.com", "\u0061": 1}`,
			`{"X-Env": ["[caller's X-Env]"], "x_level": "[caller's X-Level]", "n": 1.0, "id":"[caller's X-Account]", "by": "[caller's From]", "\u0061": 1}`,
		},
		{"theme=default; letters, proxied, X-Auth-Request-User: grafana", "theme=[redacted]; [redacted], [redacted], X-Auth-Request-User: [caller's X-Auth-Request-User]"},
		{"grafana-7d9f of grafana in default, by defaults", same},
		{"1 pod in production since 2026-01-02, port 4711, Version: 2, en-GB,en", same},
		{"big-tenant-db big-tenants my.big-tenant /tenants/big-tenant X-Level: 1.5 X-Level: 12", same},
		{`{"level":1,"env":"production","version":2}`, same},
	}
	var tools []testmcp.Tool
	for i, c := range cases {
		tools = append(tools, testmcp.Fixed(fmt.Sprint("t", i), c[0]))
	}
	f := forwarding(t, tools...)
	for i, c := range cases {
		if c[1] == same {
			c[1] = c[0]
		}
		if got := transcript.Join(f.call(fmt.Sprint("t", i), "{}").Parts); got != c[1] {
			t.Errorf("got\n%s, want\n%s", got, c[1])
		}
	}
}

func TestForwardedValuesAreRedactedFromAllThatAServerSays(t *testing.T) {
	f := forwarding(t, testmcp.Echo("echo"),
		testmcp.Tool{Name: "fails", Description: "For big-tenant.", Result: func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: true, StructuredContent: json.RawMessage(`{"no":"big-tenant"}`), Content: []mcp.Content{
				&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "key:callers-key", Blob: []byte("of big-tenant")}},
			}}, nil
		}},
		testmcp.Tool{Name: "refuses", Result: func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: 1000, Message: "bad X-Level: 1 for 1 pod in production"}
		}})
	got := f.call("fails", "{}")
	said := fmt.Sprintf("%s %s %s %s %s", f.tool("fails").Spec.Description, got.Structured, got.Parts[0].Name, got.Parts[0].Bytes, got.Parts[1].Data)
	if want := `For [caller's X-Tenant]. {"no":"[caller's X-Tenant]"} key:[redacted] of [caller's X-Tenant] {"no":"[caller's X-Tenant]"}`; said != want {
		t.Errorf("got\n%s, want\n%s", said, want)
	}
	f.want("refuses", "{}", failed, "bad X-Level: [caller's X-Level] for 1 pod in [redacted]")
	f.want("echo", `{"in":"big-tenant","with":"callers-key"}`, ok, `{"in":"big-tenant","with":"[redacted]"}`)
}

func TestForwardedValuesAreRedactedFromARemoteAgentsQuestions(t *testing.T) {
	identity, _ := serveSTS(t, 3600)
	const token = "narrow-alice-token"
	remote := &scripted.Agent{Run: func(_ context.Context, turn scripted.Turn) {
		turn.Emit(a2a.NewStatusUpdateEvent(turn, a2a.TaskStateInputRequired, a2awire.Protobuf.Ask([]transcript.Request{{
			ID: "q", Call: transcript.Call{ID: "c", Name: "ask_user", Arguments: `{"with":"` + token + `"}`},
			Questions: []transcript.Question{{Question: "Use " + token + "?", Choices: []string{token}}},
		}})))
	}}
	f := setUp(t, toolbridge.Options{Identity: identity}, &revision.Agent{RemoteAgents: []revision.RemoteAgent{{Name: "helper", URL: remote.Serve(t)}}}).
		as("Authorization", "Bearer alice-token")
	asked := f.tool("helper").Run(t.Context(), &toolbridge.Call{Turn: f.turn, Arguments: transcript.JSON(`{"request":"hi"}`)}).Ask
	if said := fmt.Sprint(asked); len(asked) != 1 || strings.Contains(said, token) || !strings.Contains(said, "Use [redacted]? [[redacted]]") {
		t.Errorf("asked %s", said)
	}
}
