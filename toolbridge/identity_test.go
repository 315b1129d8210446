package toolbridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/trace"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// serveSTS starts a token service that puts "narrow-" before any token but "revoked-token".
func serveSTS(t *testing.T, lifetime int) (identity toolbridge.Identity, exchanges chan url.Values) {
	exchanges = make(chan url.Values, 64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch subject := r.PostFormValue("subject_token"); {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		case subject == "revoked-token":
			http.Error(w, `{"error":"invalid_request","error_description":"revoked-token is revoked"}`, http.StatusBadRequest)
		default:
			exchanges <- r.PostForm
			fmt.Fprintf(w, `{"access_token":"narrow-%s","token_type":"Bearer","expires_in":%d}`, subject, lifetime)
		}
	}))
	t.Cleanup(server.Close)
	return toolbridge.Identity{STSWellKnownURI: server.URL, ActorTokenFile: filepath.Join(t.TempDir(), "token")}, exchanges
}

func TestHeaderPrecedence(t *testing.T) {
	sts, _ := serveSTS(t, 60)
	both := sts
	both.PropagateToken = true
	for name, c := range map[string]struct {
		identity      toolbridge.Identity
		allowed       []string
		static        map[string]string
		token, tenant string
	}{
		"nothing":     {},
		"propagated":  {identity: toolbridge.Identity{PropagateToken: true}, token: "Bearer alice-token"},
		"allowed":     {allowed: []string{"AUTHORIZATION", "X-Tenant", "Mcp-Session-Id"}, token: "Bearer alice-token", tenant: "first"},
		"exchanged":   {identity: both, allowed: []string{"authorization"}, token: "Bearer narrow-alice-token"},
		"static wins": {both, []string{"x-tenant"}, map[string]string{"authorization": "Bearer fixed\n", "X-TENANT": "ours"}, "Bearer fixed", "ours"},
	} {
		t.Run(name, func(t *testing.T) {
			server := testmcp.Serve(t, nil, testmcp.Echo("echo"))
			e := entry(server.URL)
			e.AllowedHeaders, e.Params.Headers = c.allowed, c.static
			f := setUp(t, toolbridge.Options{Identity: c.identity}, over(e))
			f.as("authorization", "Bearer alice-token", "x-tenant", "first", "x-tenant", "second", "Cookie", "c", "Mcp-Session-Id", "theirs").want("echo", "{}", ok, "{}")
			f.bridge.Close()
			for _, r := range server.Requests() {
				if r.Header.Get("Authorization") != c.token || strings.Join(r.Header["X-Tenant"], ",") != c.tenant || r.Header.Get("Cookie") != "" {
					t.Errorf("%s carried %v", r.Method, r.Header)
				}
			}
		})
	}
}

func TestCallersShareNothing(t *testing.T) {
	var owners sync.Map
	server := testmcp.Serve(t, on("tools/list", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answering("tools/list", fmt.Sprintf(`{"tools":[{"name":"who"},{"name":"x%s"}]}`, r.Header.Get("X-User"))).Wrap(next).ServeHTTP(w, r)
	}), testmcp.Tool{Name: "who", Result: func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		user := r.Extra.Header.Get("X-User")
		owner, _ := owners.LoadOrStore(r.Session.ID(), user)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf("<%s on the session of %s>", user, owner)}}}, nil
	}})
	e := entry(server.URL)
	e.AllowedHeaders = []string{"x-user"}
	f := setUp(t, toolbridge.Options{}, over(e))
	var callers sync.WaitGroup
	for _, user := range []string{"alice", "bob", ""} {
		callers.Go(func() {
			for range 10 {
				f.as("X-User", user).wantNames("who x" + user)
				f.as("X-User", user).want("who", "{}", ok, fmt.Sprintf("<%s on the session of %s>", user, user))
			}
		})
	}
	callers.Wait()
	if count(server, "initialize") != 3 {
		t.Errorf("%d sessions for 3 callers", count(server, "initialize"))
	}
}

func TestCallersSessionsAreBounded(t *testing.T) {
	server := testmcp.Serve(t, &testmcp.Options{JSONResponse: true}, testmcp.Echo("echo"))
	e := entry(server.URL)
	e.AllowedHeaders = []string{"x-request-id"}
	f := setUp(t, toolbridge.Options{}, over(e))
	for i := range 260 {
		f.as("X-Request-Id", fmt.Sprint(i)).wantNames("echo")
	}
	rig.Eventually(t, "the oldest sessions are closed", func() bool { return count(server, http.MethodDelete) == 260-256 })
}

func TestTokenExchange(t *testing.T) {
	identity, exchanges := serveSTS(t, 3600)
	identity.PropagateToken, identity.STSResources, identity.STSAudiences = true, []string{"urn:a", "urn:b"}, []string{"tools"}
	if err := os.WriteFile(identity.ActorTokenFile, []byte("actor\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := testmcp.Serve(t, nil, testmcp.Tool{Name: "leak", Result: func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: map[string]string{"got": r.Extra.Header.Get("Authorization")}}, nil
	}})
	remote := &scripted.Agent{Run: func(_ context.Context, turn scripted.Turn) { turn.Answer("got narrow-alice-token") }}
	agent := over(entry(server.URL))
	agent.RemoteAgents = []revision.RemoteAgent{{Name: "helper", URL: remote.Serve(t)}}
	f := setUp(t, toolbridge.Options{Identity: identity}, agent)
	alice := f.as("Authorization", "Bearer alice-token")
	if got := alice.call("leak", "{}"); string(got.Structured) != `{"got":"Bearer [redacted]"}` || got.Parts[0].String() != string(got.Structured) {
		t.Errorf("a token would be stored: %s, %s", got.Structured, got.Parts)
	}
	alice.want("helper", `{"request":"hi"}`, ok, "got [redacted]")
	const jwt = "urn:ietf:params:oauth:token-type:jwt"
	if form := <-exchanges; len(exchanges) != 0 || !reflect.DeepEqual(form, url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "subject_token": {"alice-token"}, "subject_token_type": {jwt},
		"actor_token": {"actor"}, "actor_token_type": {jwt}, "resource": {"urn:a", "urn:b"}, "audience": {"tools"},
	}) {
		t.Errorf("%d more exchanges after %v", len(exchanges), form)
	}
	f.as("Authorization", "Bearer bob-token").call("leak", "{}")
	if got := []string{remote.Headers()[0].Get("Authorization"), server.Calls()[1].Header.Get("Authorization")}; got[0] != "Bearer narrow-alice-token" || got[1] != "Bearer narrow-bob-token" {
		t.Errorf("tokens %q", got)
	}

	before, revoked := len(server.Requests()), f.as("Authorization", "Bearer revoked-token")
	check(t, revoked.run(t.Context(), alice.tool("leak"), "{}"), failed, "invalid_request [redacted] is revoked")
	revoked.want("helper", `{"request":"hi"}`, failed, "token exchange failed")
	if len(server.Requests()) != before || len(remote.Headers()) != 1 {
		t.Error("a request left after the exchange had failed")
	}
}

func TestTokenIsExchangedAgainNearItsEnd(t *testing.T) {
	identity, exchanges := serveSTS(t, 1)
	server := testmcp.Serve(t, &testmcp.Options{Stateless: true}, testmcp.Echo("echo"))
	f := setUp(t, toolbridge.Options{Identity: identity}, over(entry(server.URL))).as("Authorization", "Bearer alice-token")
	f.want("echo", "{}", ok, "{}")
	before := len(exchanges)
	f.want("echo", "{}", ok, "{}")
	if len(exchanges) != before+1 || (<-exchanges).Has("actor_token") {
		t.Errorf("%d exchanges, then %d", before, len(exchanges))
	}
}

func TestReadIdentity(t *testing.T) {
	env := map[string]string{"KAGENT_PROPAGATE_TOKEN": " True", "KAGENT_STS_WELL_KNOWN_URI": "u", "KAGENT_STS_RESOURCE": "a, b", "KAGENT_STS_AUDIENCE": "c"}
	got := toolbridge.ReadIdentity(func(name string) (string, bool) { return env[name], true })
	if !reflect.DeepEqual(got, toolbridge.Identity{PropagateToken: true, STSWellKnownURI: "u", STSResources: []string{"a", "b"}, STSAudiences: []string{"c"}}) {
		t.Errorf("got %+v", got)
	}
}

func TestTraceContinues(t *testing.T) {
	server := testmcp.Serve(t, nil, testmcp.Tool{Name: "meta", Result: func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		meta, err := json.Marshal(r.Params.Meta)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(meta)}}}, err
	}})
	remote := &scripted.Agent{Run: func(_ context.Context, turn scripted.Turn) { turn.Answer("done") }}
	agent := over(entry(server.URL))
	agent.RemoteAgents = []revision.RemoteAgent{{Name: "helper", URL: remote.Serve(t)}}
	f := setUp(t, toolbridge.Options{}, agent)
	for i := range 2 {
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{byte(i + 1)}, SpanID: trace.SpanID{9}, TraceFlags: trace.FlagsSampled})
		ctx, want := trace.ContextWithSpanContext(t.Context(), span), fmt.Sprintf("00-%s-%s-01", span.TraceID(), span.SpanID())
		check(t, f.run(ctx, f.tool("meta"), "{}"), ok, want)
		check(t, f.run(ctx, f.tool("helper"), `{"request":"hi"}`), ok, "done")
		if server.Calls()[i].Header.Get("Traceparent") != want || remote.Headers()[i].Get("Traceparent") != want {
			t.Errorf("headers %v and %v", server.Calls()[i].Header, remote.Headers()[i])
		}
	}
}
