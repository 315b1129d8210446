package a2aserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
)

// guardOf admits the operator, and each user with their name as the token. A name's first letter is its team.
func guardOf(adjust func(*a2aserver.Grant)) a2aserver.Guard {
	return a2aserver.Guard{Token: "operator", Users: func(_ context.Context, token string) (a2aserver.Grant, error) {
		grant := a2aserver.Grant{Identity: a2aserver.Identity{User: token, Agents: []string{token[:1] + "/*"}}}
		switch token {
		case "wrong":
			return grant, errors.New("unknown")
		case "later":
			return grant, a2aserver.ErrUnavailable
		case "a-proxy":
			grant.Roles = []string{access.Proxy, access.Approver}
		}
		if adjust != nil {
			adjust(&grant)
		}
		return grant, nil
	}}
}

// serveTeams serves an agent for each namespace, with that of "a" as the root.
func (w *world) serveTeams(guard a2aserver.Guard, namespaces ...string) *server {
	var agents []*revision.Revision
	for _, namespace := range namespaces {
		agents = append(agents, rig.Value(revision.New(namespace, "helper", w.config, nil)))
	}
	return w.serveAgents(func() []*revision.Revision { return agents }, a2aserver.Options{Guard: guard, Root: "a/helper"})
}

// dialTeamA returns a client of a/helper that has yet to be given a token.
func (s *server) dialTeamA(dialect string) client {
	ctx := s.t.Context()
	card := rig.Value(agentcard.DefaultResolver.Resolve(ctx, s.url+"/api/a2a/a/helper/.well-known/agent-card.json",
		agentcard.WithRequestHeader("Authorization", "Bearer operator")))
	c := rig.Value(a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), dialects[dialect]))
	s.t.Cleanup(func() { _ = c.Destroy() })
	return client{c, ctx, dialect}
}

func (c client) holding(token string) client { return c.with("authorization", "Bearer "+token) }

func TestNobodyReachesAnothersTasks(t *testing.T) {
	t.Parallel()
	for dialect := range dialects {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			c := newWorld(t).serveTeams(guardOf(nil), "a", "b").dialTeamA(dialect)
			task := rig.Value(c.holding("ann").send(text("chat", "one")))
			for who, other := range map[string]client{
				"a colleague": c.holding("abe"), "one who poses as her": c.holding("abe").as("ann"), "another team": c.holding("bob").as("ann"),
				"a proxy's other user": c.holding("a-proxy").as("abe"), "the operator": c.holding("operator"), "no token": c.as("ann"),
			} {
				reply := text("", "two")
				reply.TaskID = task.ID
				for what, err := range map[string]error{
					"get": errorOf(other.get(task.ID)), "cancel": errorOf(other.cancel(task.ID)), "subscribe": firstError(other.subscribe(task.ID)),
					"send": errorOf(other.send(text("chat", "two"))), "stream": firstError(other.stream(text("chat", "two"))), "reply": errorOf(other.send(reply)),
				} {
					if err == nil || errors.Is(err, a2a.ErrTaskNotCancelable) || errors.Is(err, a2a.ErrUnsupportedOperation) {
						t.Errorf("%s by %s: got %v, want a refusal that tells nothing of the task", what, who, err)
					}
				}
				if listed, err := other.ListTasks(other.ctx, &a2a.ListTasksRequest{}); err == nil && len(listed.Tasks) > 0 {
					t.Errorf("%s lists her task", who)
				}
			}
			wantAnswer(t, rig.Value(c.holding("ann").as("abe").send(text("chat", "two"))), "You said one, two")
			wantAnswer(t, rig.Value(c.holding("a-proxy").as("ann").send(text("chat", "three"))), "You said one, two, three")
			wantAnswer(t, rig.Value(c.holding("operator").as("ann").get(task.ID)), "You said one")
		})
	}
}

func TestAnotherTeamsAgentLooksAbsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	with, without := w.serveTeams(guardOf(nil), "a", "b"), w.serveTeams(guardOf(nil), "b")
	routes := []string{"GET /api/agents", "GET /api/agents/a/helper"}
	for _, base := range []string{"", "/api/a2a/a/helper", "/agents/a/helper"} {
		for _, route := range []string{"POST /", "POST /message:send", "GET /tasks", "GET /.well-known/agent-card.json", "GET /.well-known/agent.json"} {
			routes = append(routes, strings.Replace(route, " ", " "+base, 1))
		}
	}
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		for _, headers := range [][]string{{"Authorization", "Bearer bob"}, nil} {
			got := fmt.Sprint(with.request(method, path, legacyText("hello"), headers...))
			rig.Equal(t, fmt.Sprint(route, headers), got, fmt.Sprint(without.request(method, path, legacyText("hello"), headers...)))
			if !strings.Contains(path, "a/helper") && strings.Contains(got, "a/helper") {
				t.Errorf("%s names the agent: %s", route, got)
			}
		}
	}
	rig.ErrorContains(t, errorOf(with.dialTeamA("gRPC").holding("bob").send(text("", "hello"))), `no agent "a/helper" is served here`)
	_, body := with.request("POST", "/", legacyText("hello"), "Authorization", "Bearer ann")
	rig.Contains(t, body, "You said hello")
}

// A namer is a handler whose clients name the user in the header For.
type namer struct{ http.HandlerFunc }

func (namer) User(header http.Header) string { return header.Get("For") }

func TestAHandlerSeesTheUserAndNoToken(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serveTeams(guardOf(nil), "a")
	s.Handle("/who", namer{func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, access.From(r.Context()), r.Header.Values("X-User-Id"), r.Header.Values("Authorization"))
	}})
	for _, c := range []struct{ token, user, named, want string }{
		{"operator", "", "", "200{ [approver proxy] [*]} [] []"},
		{"operator", "cy", "", "200{cy [] [*]} [cy] []"},
		{"ann", "cy", "di", "200{ann [] [a/*]} [ann] []"},
		{"a-proxy", "", "", "200{a-proxy [proxy approver] [a/*]} [a-proxy] []"},
		{"a-proxy", "cy", "di", "200{cy [] [a/*]} [cy] []"},
		{"a-proxy", "", "di", "200{di [] [a/*]} [di] []"},
		{"wrong", "", "", "401unknown\n"},
		{"later", "", "", "503the token cannot be checked for now\n"},
	} {
		got := fmt.Sprint(s.request("GET", "/who", "", "For", c.named, "Authorization", "Bearer "+c.token, "X-User-Id", c.user))
		rig.Equal(t, fmt.Sprint(c), got, c.want)
	}
}

func TestAStreamEndsWithItsGrantAndTheTurnGoesOn(t *testing.T) {
	t.Parallel()
	for dialect := range dialects {
		for _, how := range []string{"revoked", "expired"} {
			t.Run(dialect+" "+how, func(t *testing.T) {
				t.Parallel()
				lifetime, revoke := context.WithCancel(t.Context())
				defer revoke()
				w := newWorld(t)
				c := w.serveTeams(guardOf(func(grant *a2aserver.Grant) {
					grant.Lifetime = lifetime
					if how == "expired" {
						grant.Lifetime, grant.Deadline = nil, time.Now().Add(100*time.Millisecond)
					}
				}), "a").dialTeamA(dialect)
				lasting := c.holding("operator").as("ann")
				task := lasting.start(text("chat", "call hold {}"))
				for range c.holding("ann").subscribe(task.ID) {
					revoke()
				}
				rig.Equal(t, "the state", rig.Value(lasting.get(task.ID)).Status.State.Terminal(), false)
				w.release()
				rig.Eventually(t, "the turn completes", func() bool { return rig.Value(lasting.get(task.ID)).Status.State == a2a.TaskStateCompleted })
			})
		}
	}
}

// revocable serves a handler to "ann", and revokes her token when told to.
func revocable(t *testing.T, handler http.HandlerFunc) (_ *http.Request, revoke func(), admitted <-chan struct{}) {
	lifetime, revoke := context.WithCancel(t.Context())
	t.Cleanup(revoke)
	checked := make(chan struct{}, 1)
	s := newWorld(t).serveTeams(guardOf(func(grant *a2aserver.Grant) {
		grant.Lifetime = lifetime
		checked <- struct{}{}
	}), "a")
	s.Handle("/act", handler)
	request := rig.Value(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/act", nil))
	request.Header.Set("Authorization", "Bearer ann")
	return request, revoke, checked
}

func TestARevokedRequestGetsNoAnswer(t *testing.T) {
	t.Parallel()
	working := make(chan struct{})
	request, revoke, _ := revocable(t, func(w http.ResponseWriter, r *http.Request) {
		close(working)
		<-r.Context().Done()
		fmt.Fprint(w, "the answer")
		_ = http.NewResponseController(w).Flush()
	})
	go func() {
		<-working
		revoke()
	}()
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
		t.Errorf("got %s", response.Status)
	}
}

func TestABodyThatArrivesAfterTheRevocationIsNotActedOn(t *testing.T) {
	t.Parallel()
	request, revoke, admitted := revocable(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was served") })
	body, rest := io.Pipe()
	request.Body = body
	go func() {
		fmt.Fprint(rest, `{"approved":`)
		<-admitted
		revoke()
		fmt.Fprint(rest, `true}`)
		rest.Close()
	}()
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
		t.Errorf("got %s", response.Status)
	}
}
