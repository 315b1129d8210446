package a2aserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

const hookPath = "/hooks/team/my-agent"

func (s *server) post(body string, headers ...string) *a2a.Task {
	status, text := s.request("POST", hookPath, body, headers...)
	if status != http.StatusAccepted {
		panic(fmt.Sprint(status, text))
	}
	var task a2a.Task
	rig.Check(json.Unmarshal([]byte(text), &task))
	return &task
}

func (c client) await(t *testing.T, id a2a.TaskID, state a2a.TaskState) (task *a2a.Task) {
	t.Helper()
	rig.Eventually(t, "the task is "+string(state), func() bool {
		task = rig.Value(c.get(id))
		return task.Status.State == state
	})
	return task
}

// newAlertWorld has a model that deletes something when an alert fires, and otherwise repeats the message.
func newAlertWorld(t *testing.T) *world {
	w := newWorld(t)
	w.model = scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		switch {
		case len(r.Results()) > 0:
			return scripted.Say("Done."), nil
		case strings.Contains(r.Prompt(), `"status":"firing"`):
			return scripted.Call("delete", "{}"), nil
		case strings.Contains(r.Prompt(), "slow"):
			return scripted.Call("hold", "{}"), nil
		}
		return scripted.Say(r.Prompt()), nil
	})
	return w
}

func alert(status string) string {
	return `{"groupKey":"{}:{alertname=\"Down\"}","status":"` + status + `"}`
}

// teams is a guard whose tokens are the names of users. Only "outsider" may not use the agent, and "boss" approves.
var teams = a2aserver.Guard{Users: func(_ context.Context, token string) (a2aserver.Grant, error) {
	id := a2aserver.Identity{User: token, Agents: []string{"team/*"}}
	if token == "outsider" {
		id.Agents = []string{"other/*"}
	}
	if token == "boss" {
		id.Roles = []string{"approver"}
	}
	return a2aserver.Grant{Identity: id}, nil
}}

func TestABodyStartsOneTurnOnAnyReplica(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	replicas := []*server{w.serve(a2aserver.Options{}), w.serve(a2aserver.Options{})}
	ids := make([]a2a.TaskID, 8)
	var posting sync.WaitGroup
	for i := range ids {
		posting.Go(func() { ids[i] = replicas[i%2].post("say once").ID })
	}
	posting.Wait()
	rig.Equal(t, "tasks", len(slices.Compact(slices.Clone(ids))), 1)
	wantAnswer(t, replicas[0].client().await(t, ids[0], a2a.TaskStateCompleted), "once")
	wantAnswer(t, replicas[1].post("say once"), "once")
	rig.Equal(t, "model calls", len(w.model.Requests()), 1)
	rig.Equal(t, "another body has the same task", replicas[1].post("say twice").ID == ids[0], false)
}

func TestPostsToAWaitingSessionAreHeldOverARestart(t *testing.T) {
	t.Parallel()
	w := newAlertWorld(t)
	s := w.serve(a2aserver.Options{})
	first := s.client().await(t, s.post(alert("firing")).ID, a2a.TaskStateInputRequired)
	held := s.post(alert("approve"))
	rig.Equal(t, "state", held.Status.State, a2a.TaskStateSubmitted)
	rig.Equal(t, "session", held.ContextID, first.ContextID)
	rig.Equal(t, "a later post's task", s.post(alert("resolved")).ID, held.ID)
	rig.Equal(t, "a held post's task, sent again", s.post(alert("approve")).ID, held.ID)
	rig.Equal(t, "the first post's task, sent again", s.post(alert("firing")).ID, first.ID)
	s.stop()

	s, other := w.serve(a2aserver.Options{}), w.serve(a2aserver.Options{})
	c := s.client()
	rig.Equal(t, "state after a restart", rig.Value(c.get(held.ID)).Status.State, a2a.TaskStateSubmitted)
	rig.Equal(t, "calls before the approval", len(w.tools.Calls()), 0)
	approve := sync.OnceFunc(func() {
		wantAnswer(t, rig.Value(other.client().send(decide(first, transcript.Decision{Approved: true}))), "Done.")
	})
	wantAnswer(t, fold(c.subscribe(held.ID), func(a2a.Event) { approve() }), alert("approve")+"\n"+alert("resolved"))
	rig.Equal(t, "a post that was held, sent again", other.post(alert("resolved")).ID, held.ID)
	rig.Equal(t, "model calls", len(w.model.Requests()), 3)
	rig.Eventually(t, "the inbox is gone", func() bool { return len(w.files("inbox")) == 0 })
}

func TestAHeldTaskIsListedAndCanBeCanceled(t *testing.T) {
	t.Parallel()
	w, operator := newAlertWorld(t), newReceiver(t)
	options := a2aserver.Options{Push: a2aserver.Push{NotifyURL: operator.URL}}
	s := w.serve(options)
	c := w.serve(options).client()
	first := c.await(t, s.post(alert("firing")).ID, a2a.TaskStateInputRequired)
	held := s.post(alert("resolved"))
	list := func(c client, request a2a.ListTasksRequest) (ids []a2a.TaskID) {
		for request.PageSize = 1; ; {
			page := rig.Value(c.ListTasks(c.ctx, &request))
			for _, task := range page.Tasks {
				ids = append(ids, task.ID)
			}
			request.PageToken = page.NextPageToken
			if page.NextPageToken == "" {
				rig.Equal(t, "the total", page.TotalSize, len(ids))
				return ids
			}
		}
	}
	rig.Equal(t, "all tasks", fmt.Sprint(list(c, a2a.ListTasksRequest{})), fmt.Sprint([]a2a.TaskID{held.ID, first.ID}))
	rig.Equal(t, "submitted tasks", fmt.Sprint(list(c, a2a.ListTasksRequest{Status: a2a.TaskStateSubmitted})), fmt.Sprint([]a2a.TaskID{held.ID}))
	rig.Equal(t, "canceled tasks", len(list(c, a2a.ListTasksRequest{Status: a2a.TaskStateCanceled})), 0)
	rig.Equal(t, "another session's tasks", len(list(c, a2a.ListTasksRequest{ContextID: "other"})), 0)
	rig.Equal(t, "another user's tasks", len(list(c.as("bob"), a2a.ListTasksRequest{})), 0)
	_, err := c.as("bob").cancel(held.ID)
	rig.ErrorIs(t, err, a2a.ErrTaskNotFound)

	cancel := func(a2a.Event) {
		rig.Equal(t, "state", rig.Value(c.cancel(held.ID)).Status.State, a2a.TaskStateCanceled)
	}
	rig.Equal(t, "a subscriber's last state", fold(c.subscribe(held.ID), cancel).Status.State, a2a.TaskStateCanceled)
	rig.Equal(t, "the earlier task", rig.Value(c.get(first.ID)).Status.State, a2a.TaskStateInputRequired)
	again := s.post(alert("resolved"))
	rig.Equal(t, "a later post joins the canceled task", again.ID == held.ID, false)

	rig.Value(c.send(decide(first, transcript.Decision{Approved: true})))
	c.await(t, again.ID, a2a.TaskStateCompleted)
	rig.Equal(t, "state once the session has moved on", rig.Value(c.get(held.ID)).Status.State, a2a.TaskStateCanceled)
	rig.Equal(t, "model calls", len(w.model.Requests()), 3)
	notified := operator.next(t).task
	for notified.ID != held.ID {
		notified = operator.next(t).task
	}
	rig.Equal(t, "the notified state", notified.Status.State, a2a.TaskStateCanceled)
}

func TestHeldPostsOutliveTheirSessionsTimeToLive(t *testing.T) {
	t.Parallel()
	w := newAlertWorld(t)
	s := w.serve(a2aserver.Options{})
	c := s.client()
	first := c.await(t, s.post(alert("firing")).ID, a2a.TaskStateInputRequired)
	held := s.post(alert("resolved"))
	sweeper := runtime.New(w.store, nil)
	defer sweeper.Close()
	rig.Equal(t, "expired sessions", rig.Value(sweeper.Expire(t.Context(), -time.Minute)), 0)
	wantAnswer(t, c.await(t, held.ID, a2a.TaskStateCompleted), alert("resolved"))
	rig.Equal(t, "the wait", rig.Value(c.get(first.ID)).Status.State, a2a.TaskStateCanceled)
	rig.Eventually(t, "the inbox is gone", func() bool { return len(w.files("inbox")) == 0 })
	rig.Equal(t, "expired sessions once nothing is held", rig.Value(sweeper.Expire(t.Context(), -time.Minute)), 1)
	rig.Equal(t, "calls", len(w.tools.Calls()), 0)
}

// files returns the paths in the store whose names start with a prefix.
func (w *world) files(prefix string) (paths []string) {
	for _, dir := range []string{w.dir, w.dir + "/marks"} {
		entries, _ := os.ReadDir(dir) // there may be no marks
		for _, entry := range entries {
			if !entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
				paths = append(paths, dir+"/"+entry.Name())
			}
		}
	}
	return paths
}

func TestPostsToAWorkingSessionAreHeldUpToALimit(t *testing.T) {
	t.Parallel()
	w := newAlertWorld(t)
	s := w.serve(a2aserver.Options{})
	s.post(alert("slow"))
	<-w.held
	large := func(letter string) string { return alert(strings.Repeat(letter, 600<<10)) }
	one, two := s.post(large("a")), s.post(alert("resolved"))
	response, text := s.exchange("POST", hookPath, large("b"))
	rig.Equal(t, "status past the limit", response.StatusCode, http.StatusServiceUnavailable)
	rig.Contains(t, text, "1 MiB")
	w.release()
	last := s.client().await(t, two.ID, a2a.TaskStateCompleted)
	wantAnswer(t, last, alert("resolved"))
	rig.Equal(t, "the earlier batch has ended", rig.Value(s.client().get(one.ID)).Status.State.Terminal(), true)
}

func TestAHooksTurnHasNoAskUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(a2aserver.Options{DrainTimeout: noDrain})
	id := s.post(`call helper {"request":"call hold {}"}`).ID
	<-w.held
	s.stop()
	c := w.serve(a2aserver.Options{}).client()
	c.await(t, id, a2a.TaskStateCompleted)
	asks := func(r *scripted.Request) bool { return slices.Contains(r.ToolNames(), "ask_user") }
	rig.Equal(t, "model calls of the agent and its subagent, before and after the takeover", len(w.model.Requests()), 4)
	rig.Equal(t, "any offers ask_user", slices.ContainsFunc(w.model.Requests(), asks), false)

	rig.Value(c.send(text(rig.Value(c.get(id)).ContextID, "say hi")))
	rig.Equal(t, "a person's turn in that session offers ask_user", asks(w.model.Requests()[4]), false)
	rig.Value(c.send(text("", "say hi")))
	rig.Equal(t, "a person's own session offers ask_user", asks(w.model.Requests()[5]), true)
}

func TestHooksRefuseWhatOtherPathsDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(a2aserver.Options{MaxRequestBytes: 1000})
	for _, bad := range []struct {
		path, body string
		headers    []string
		status     int
		says       string
	}{
		{hookPath, " ", nil, 400, "empty"},
		{hookPath, strings.Repeat("a", 1001), nil, 413, "1000 bytes"},
		{hookPath, strings.Repeat("\x01", 900), nil, 413, "escapes"},
		{hookPath, strings.Repeat("[", 101) + strings.Repeat("]", 101), nil, 400, "100 levels"},
		{hookPath, "\x1f\x8b\x08\x00", nil, 415, "JSON or text"},
		{hookPath, "hi", []string{"Origin", "https://evil.example"}, 403, "origin"},
		{"/hooks/team/none", "hi", nil, 404, "no agent"},
		{"/", alert("firing"), nil, 400, "/hooks/team/my-agent"},
		{"/api/a2a/team/my-agent/", "the disk is full", nil, 400, "/hooks/team/my-agent"},
		{"/", `{"method":"a/b"}`, nil, 400, "/hooks/"},
	} {
		status, text := s.request("POST", bad.path, bad.body, bad.headers...)
		rig.Equal(t, "status for "+bad.says, status, bad.status)
		rig.Contains(t, text, bad.says)
	}
	rig.Equal(t, "model calls", len(w.model.Requests()), 0)

	s.Drain()
	status, _ := s.request("POST", hookPath, "hi")
	rig.Equal(t, "status while draining", status, http.StatusServiceUnavailable)
}

func TestHooksKeepUsersApart(t *testing.T) {
	t.Parallel()
	w := newAlertWorld(t)
	s := w.serve(a2aserver.Options{Guard: teams})
	as := func(user string) []string { return []string{"Authorization", "Bearer " + user, "x-user-id", "alice"} }
	session := runtime.TopicID("alice", `group {}:{alertname="Down"}`)
	_, text := s.request("POST", "/", rpc("SendMessage", `{"message":{"contextId":"`+session+`","parts":[{"text":"mine"}]}}`), as("bob")...)
	rig.Contains(t, text, "not found")

	alice, bob := s.post(alert("firing"), as("alice")...), s.post(alert("firing"), as("bob")...)
	rig.Equal(t, "alice's session", alice.ContextID, session)
	rig.Equal(t, "bob shares it", bob.ContextID == session, false)
	held := s.post(alert("resolved"), as("alice")...)
	for _, id := range []a2a.TaskID{alice.ID, held.ID} {
		for user, want := range map[string]int{"alice": 200, "bob": 404, "outsider": 404} {
			status, _ := s.request("GET", "/tasks/"+string(id), "", as(user)...)
			rig.Equal(t, "status for "+user, status, want)
		}
	}
	status, _ := s.request("POST", hookPath, "hi", as("outsider")...)
	rig.Equal(t, "another team's status", status, http.StatusNotFound)
	status, _ = s.request("POST", hookPath, "hi")
	rig.Equal(t, "status with no token", status, http.StatusUnauthorized)
}

func TestAlertmanagerKeepsAnIncidentInOneSession(t *testing.T) {
	t.Parallel()
	w, operator := newAlertWorld(t), newReceiver(t)
	s := w.serve(a2aserver.Options{Guard: teams, Push: a2aserver.Push{NotifyURL: operator.URL}})
	_, config, _ := strings.Cut(string(rig.Value(os.ReadFile("../docs/alerts.md"))), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	const documented = "http://bridle.bridle/hooks/kagent/k8s-agent"
	if strings.Count(config, "://") != 1 || !strings.Contains(config, documented) {
		t.Fatal("the documented receiver has another address")
	}
	url := rig.Alertmanager(t, strings.NewReplacer(documented, s.url+hookPath, "route:\n", "route:\n  group_wait: 10ms\n  group_interval: 1s\n").Replace(config))
	report := func(ends time.Time) {
		body := fmt.Sprintf(`[{"labels":{"alertname":"Down","namespace":"shop"},"endsAt":%q}]`, ends.Format(time.RFC3339Nano))
		response := rig.Value(http.Post(url+"/api/v2/alerts", "application/json", strings.NewReader(body)))
		rig.Must(t, response.Body.Close())
		rig.Equal(t, "Alertmanager's status", response.StatusCode, http.StatusOK)
	}

	report(time.Now().Add(time.Hour))
	firing := operator.next(t).task
	rig.Equal(t, "state", firing.Status.State, a2a.TaskStateInputRequired)
	report(time.Now())
	rig.Eventually(t, "the resolution is held", func() bool { return len(w.files("inbox")) > 0 })
	rig.Equal(t, "calls before the approval", len(w.tools.Calls()), 0)

	_, text := s.request("POST", "/message:send", string(rig.Value(json.Marshal(a2a.SendMessageRequest{Message: decide(firing, transcript.Decision{Approved: true})}))),
		"Authorization", "Bearer TOKEN")
	rig.Contains(t, text, "Done.")
	resolved := operator.next(t).task
	if next := operator.next(t).task; resolved.ID == firing.ID { // tasks have no order among them
		resolved = next
	}
	rig.Equal(t, "session", resolved.ContextID, firing.ContextID)
	rig.Contains(t, a2awire.Answer(resolved), `"status":"resolved"`, `"alertname":"Down"`)
	rig.Equal(t, "calls", len(w.tools.Calls()), 1)
}
