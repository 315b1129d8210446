package a2aserver_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	a2alegacy "github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

func TestEveryArtifactPartOfALegacyReplyIsTheAnswer(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{})
	_, body := s.request("POST", "/", "\uFEFF"+legacyText(`call echo {"a":1}`))
	var reply struct {
		Result struct {
			Artifacts []struct{ Parts []struct{ Kind, Text string } }
		}
	}
	rig.Check(json.Unmarshal([]byte(body), &reply))
	rig.Equal(t, "artifacts", fmt.Sprint(reply.Result.Artifacts), `[{[{text The tool said: {"a":1}}]}]`)
}

func TestBigIntegersKeepTheirDigits(t *testing.T) {
	t.Parallel()
	const object = `{"n":9007199254740993}`
	w := newWorld(t)
	s := w.serve(a2aserver.Options{})
	_, body := s.request("POST", "/", legacySend(`{"kind":"data","data":`+object+`}`))
	rig.Contains(t, w.model.Requests()[0].Text(), object)
	rig.Contains(t, body, `"data":`+object)
	_, body = s.request("POST", "/message:send", `{"message":{"parts":[{"text":"call delete {\"n\":9007199254740993}"}]}}`)
	rig.Equal(t, "copies in the call and the request for approval", strings.Count(body, `"args":`+object), 2)
}

func TestLongPartsArriveWhole(t *testing.T) {
	long, file := strings.Repeat("a \"line\" <é>\n", 8000), bytes.Repeat([]byte{0, 255, 7}, 30000)
	eachDialect(t, func(t *testing.T, w *world, c client) {
		image := a2a.NewRawPart(file)
		image.MediaType = "image/png"
		_, err := c.send(a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(long), a2a.NewTextPart("short"), image, a2a.NewDataPart(map[string]any{"text": long})))
		rig.Must(t, err)
		parts := w.model.Requests()[0].Messages[0].User
		rig.Equal(t, "parts that arrived whole", fmt.Sprint(parts[0].Text == long, parts[1].Text, bytes.Equal(parts[2].Bytes, file), len(parts[3].String()) > len(long)),
			fmt.Sprint(true, "short", true, true))
	})
	s := newWorld(t).serve(a2aserver.Options{})
	status, _ := s.request("POST", "/message:send", `{"message":{"parts":[{"raw":"`+strings.Repeat("!", 100_000)+`"}]}}`)
	rig.Equal(t, "the status of a file that is not base64", status, http.StatusBadRequest)
}

func TestBadRequestsAreRefusedClearly(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(a2aserver.Options{MaxRequestBytes: 4096})
	deep := strings.Repeat("[", 101) + strings.Repeat("]", 101)
	for _, bad := range []struct {
		path, body string
		status     int
		says       string
	}{
		{"/", legacyText(strings.Repeat("x", 4096)), 413, "limit of 4096 bytes"},
		{"/message:send", strings.Repeat(" ", 4097), 413, "limit of 4096 bytes"},
		{"/", legacySend(`{"kind":"data","data":{"a":` + deep + `}}`), 400, "100 levels"},
		{"/", `{"jsonrpc":`, 400, "-32700"},
		{"/", `{"jsonrpc":"2.0","id":1,"method":"Nothing"}`, 200, "-32601"},
		{"/", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{}}`, 200, "no message"},
		{"/", `{"jsonrpc":"2.0","id":1,"method":"message/send","params":null}`, 200, "no message"},
		{"/", `{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{}}`, 200, "id is missing"},
		{"/", legacySend(""), 200, "no parts"},
		{"/message:send", `{"message":{"parts":[null]}}`, 400, "part 1"},
		{"/message:send", `{"message":{"parts":[{"text":"a"}]},"configuration":{"historyLength":-1}}`, 400, "negative"},
		{"/message:send", `{"message":{"parts":[{"text":"a"}]},"configuration":{"taskPushNotificationConfig":{"url":"x"}}}`, 400, "push"},
		{"/api/a2a/team/nobody/", legacyText("hello"), 404, "team/nobody"},
	} {
		status, body := s.request("POST", bad.path, bad.body)
		rig.Equal(t, "status for "+bad.says, status, bad.status)
		rig.Contains(t, body, bad.says)
	}
	_, body := s.request("POST", "/", legacyText("hello"), "A2A-Version", "2.0")
	rig.Contains(t, body, "-32009")

	chunked := rig.Value(http.Post(s.url, "application/json", io.MultiReader(strings.NewReader(strings.Repeat(" ", 5000)))))
	rig.Check(chunked.Body.Close())
	rig.Equal(t, "status for a body of unknown length", chunked.StatusCode, 413)
	overGRPC := s.dial("gRPC", "")
	rig.Contains(t, fmt.Sprint(errorOf(overGRPC.send(text("", strings.Repeat("x", 4096))))), "4096")
	var nested map[string]any
	rig.Check(json.Unmarshal([]byte(`{"a":`+deep+`}`), &nested))
	rig.Contains(t, fmt.Sprint(errorOf(overGRPC.send(a2a.NewMessage(a2a.MessageRoleUser, a2a.NewDataPart(nested))))), "100 levels")
	rig.Equal(t, "model requests", len(w.model.Requests()), 0)
}

func TestManyAgentsAndAReload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var agents atomic.Pointer[[]*revision.Revision]
	agents.Store(&[]*revision.Revision{w.agent("my-agent"), w.agent("other")})
	s := w.serveAgents(func() []*revision.Revision { return *agents.Load() }, a2aserver.Options{})
	for dialect := range dialects {
		mine, other := s.dial(dialect, "/api/a2a/team/my-agent"), s.dial(dialect, "/agents/team/other")
		task := rig.Value(mine.send(text(dialect, "one")))
		wantAnswer(t, rig.Value(other.send(text(dialect, "two"))), "You said two")
		wantAnswer(t, rig.Value(mine.get(task.ID)), "You said one")
		rig.ErrorIs(t, errorOf(other.get(task.ID)), a2a.ErrTaskNotFound)
	}
	_, body := s.request("GET", "/api/agents", "")
	rig.Contains(t, body, `"id":"team__NS__my_agent"`, `"metadata":{"name":"other","namespace":"team"}`, `"deploymentReady":true`)
	_, body = s.request("GET", "/api/agents/team/other", "")
	rig.Contains(t, body, `"data":{"id":"team__NS__other"`, `"modelProvider":"OpenAI"`, `"tools":[`, `{"type":"Ready","status":"True"`)
	_, body = s.request("POST", "/", legacyText("hello"))
	rig.Contains(t, body, "2 agents")

	agents.Store(&[]*revision.Revision{w.agent("new")})
	for _, path := range []string{"/", "/api/a2a/team/new", "/api/a2a/team/new/", "/agents/team/new"} {
		_, body = s.request("POST", path, legacyText("say hello"))
		rig.Contains(t, body, `"completed"`)
	}
}

// https://github.com/rossoctl/examples/issues/139
func TestTheCardAnnouncesThePublicURL(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{PublicURL: "https://agents.example/bridle/", Guard: a2aserver.Guard{Token: "secret"}})
	_, body := s.request("GET", "/.well-known/agent.json", "")
	rig.Contains(t, body, `"url":"agents.example:443"`, `"skills":[]`)
	var legacy a2alegacy.AgentCard
	rig.Check(json.Unmarshal([]byte(body), &legacy))
	rig.Equal(t, "the URL that 0.3 reads", legacy.URL, "https://agents.example/bridle/")
	rig.Equal(t, "the scheme that 0.3 reads", legacy.SecuritySchemes["bearer"].(a2alegacy.HTTPAuthSecurityScheme).Scheme, "Bearer")

	s = newWorld(t).serve(a2aserver.Options{Guard: a2aserver.Guard{AnyHost: true}})
	_, body = s.request("GET", "/.well-known/agent-card.json", "", "Host", "bridle.team.svc:8080", "X-Forwarded-Proto", "https")
	rig.Contains(t, body, `"url":"https://bridle.team.svc:8080/"`)
}

func TestGuards(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	local := w.serve(a2aserver.Options{})
	public := w.serve(a2aserver.Options{Guard: a2aserver.Guard{Token: "secret", AnyHost: true}})
	for _, s := range []*server{local, public} {
		s.Handle("/mcp/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%s with %q", a2aserver.Caller(r.Header).User, r.Header.Get("Authorization"))
		}))
	}
	_, port, _ := strings.Cut(local.addr, ":")
	for _, c := range []struct {
		server  *server
		headers []string
		status  int
	}{
		{local, nil, 200},
		{local, []string{"Host", "localhost:" + port, "Origin", local.url}, 200},
		{local, []string{"Host", "[::1]:" + port}, 200},
		{local, []string{"Host", "site.example:" + port}, 403},
		{local, []string{"Host", "127.0.0.1.site.example"}, 403},
		{local, []string{"Origin", "http://site.example:" + port}, 403},
		{local, []string{"Origin", "http://localhost:1"}, 403},
		{local, []string{"Origin", "null"}, 403},
		{public, nil, 401},
		{public, []string{"Authorization", "Bearer secre"}, 401},
		{public, []string{"Authorization", "Basic secret"}, 401},
		{public, []string{"Authorization", "bearer secret", "Host", "site.example"}, 200},
		{public, []string{"Authorization", "Bearer secret", "Origin", "http://site.example"}, 403},
	} {
		for _, path := range []string{"/", "/api/a2a/team/my-agent/", "/mcp/", "/mcp/.well-known/agent-card.json"} {
			status, _ := c.server.request("POST", path, legacyText("hello"), c.headers...)
			rig.Equal(t, fmt.Sprint("status of ", path, " with ", c.headers), status, c.status)
		}
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/.well-known/agent-card.json": 200, "/api/agents": 401, "/tasks": 401} {
		status, _ := public.request("GET", path, "")
		rig.Equal(t, "status of "+path, status, want)
	}
	_, body := public.request("GET", "/mcp/", "", "Authorization", "Bearer secret", "X-User-Id", "ann")
	rig.Equal(t, "what a mounted handler sees", body, `ann with ""`)

	rig.ErrorIs(t, errorOf(public.dial("gRPC", "").send(text("", "hello"))), a2a.ErrUnauthenticated)
	conn := rig.Value(grpc.NewClient(public.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	defer conn.Close()
	health := rig.Value(grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
	rig.Equal(t, "gRPC health", health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
}
