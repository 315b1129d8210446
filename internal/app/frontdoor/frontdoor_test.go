package frontdoor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// The tests of cmd/bridle take the door through each transport, in front of real servers.

func TestFind(t *testing.T) {
	agents := []Agent{{Namespace: "team-a", Name: "k8s-agent"}, {Namespace: "team-b", Name: "k8s-agent"}, {Namespace: "team-b", Name: "boards"}}
	for name, want := range map[string]string{
		"boards":                "team-b/boards",
		"team-a/k8s-agent":      "team-a/k8s-agent",
		"team_b__NS__k8s_agent": "team-b/k8s-agent",
		"k8s-agent":             `"k8s-agent" could be team-a/k8s-agent or team-b/k8s-agent`,
		"bords":                 `there is no agent "bords" (did you mean "boards"?)`,
		"":                      "there is no agent",
	} {
		agent, err := Find(agents, name)
		got := agent.ID()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("Find(%q) = %s, want %s", name, got, want)
		}
	}
}

func TestRemoteReadsKagentsList(t *testing.T) {
	controller := http.NewServeMux()
	controller.HandleFunc("GET /api/agents", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"error":false,"message":"Successfully listed agents","data":[{"id":"ops__NS__k8s_agent","deploymentReady":true,
			"agent":{"metadata":{"name":"k8s-agent","namespace":"ops"},"spec":{"description":"Reads pods"},"status":{}},"tools":null}]}`)
	})
	server := httptest.NewServer(controller)
	defer server.Close()
	for _, address := range []string{server.URL, server.URL + "/api/"} {
		remote, err := NewRemote(address, nil)
		if err != nil {
			t.Fatal(err)
		}
		agents, err := remote.Agents(t.Context())
		if err != nil || !slices.Equal(agents, []Agent{{Name: "k8s-agent", Namespace: "ops", Description: "Reads pods"}}) {
			t.Fatalf("agents = %v, %v", agents, err)
		}
		if got, want := remote.Address(agents[0]), server.URL+"/api/a2a/ops/k8s-agent/"; got != want {
			t.Errorf("address = %s, want %s", got, want)
		}
	}
}

func TestRemoteWithoutAListTakesNamesOnTrust(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	remote, err := NewRemote(server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"k8s-agent": "kagent/k8s-agent", "ops__NS__k8s_agent": "ops/k8s-agent", "../..": "", "a/b/c": "", "a/b?c": "", "": "",
	} {
		if agent, err := (&Door{Backend: remote}).find(t.Context(), name); agent.ID() != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", name, agent.ID(), err, want)
		}
	}
	if got, want := remote.Address(Agent{Namespace: "ops", Name: "k8s-agent"}), server.URL+"/agents/ops/k8s-agent"; got != want {
		t.Errorf("address = %s, want that of kagent 1.x, %s", got, want)
	}
}

func TestSilentTurnSendsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
			time.Sleep(3*heartbeat + time.Second)
			return scripted.Say("done"), nil
		})
		rt := runtime.New(snapshot.Dir(t.TempDir()), &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return slow, nil }})
		defer rt.Close()
		rev, err := revision.New("", "slow", &revision.Agent{Model: &revision.Model{Type: revision.OpenAI, Model: "m"}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		door := &Door{Backend: Local{Runtime: rt, Revisions: func() []*revision.Revision { return []*revision.Revision{rev} }}}
		near, far := mcp.NewInMemoryTransports()
		if _, err := door.Server().Connect(access.With(t.Context(), access.Operator()), far, nil); err != nil {
			t.Fatal(err)
		}
		var counts []float64
		session, err := mcp.NewClient(&mcp.Implementation{Name: "editor"}, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
				counts = append(counts, r.Params.Progress)
			},
		}).Connect(t.Context(), near, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		params := &mcp.CallToolParams{Name: "ask_agent", Arguments: map[string]any{"agent": "slow", "message": "go", "context_id": nil}}
		params.SetProgressToken("token")
		result, err := session.CallTool(t.Context(), params)
		synctest.Wait()
		if err != nil || result.IsError || !slices.Equal(counts, []float64{1, 2, 3, 4}) {
			t.Errorf("result = %+v, %v; progress = %v", result, err, counts)
		}
	})
}
