package a2aserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A receiver takes notifications, unless it is down.
type receiver struct {
	*httptest.Server
	down    atomic.Bool
	refused atomic.Int64
	got     chan notification
}

type notification struct {
	header http.Header
	body   string
	task   *a2a.Task // nil in 0.3
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{got: make(chan notification, 64)}
	r.Server = httptest.NewServer(neverIdle(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body := rig.Value(io.ReadAll(request.Body))
		if r.down.Load() {
			r.refused.Add(1)
			http.Error(w, request.URL.Path+request.Header.Get("Authorization"), http.StatusBadGateway)
			return
		}
		var event struct{ Task *a2a.Task }
		rig.Check(json.Unmarshal(body, &event))
		r.got <- notification{request.Header, string(body), event.Task}
	})))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) next(t *testing.T) (n notification) {
	t.Helper()
	select {
	case n = <-r.got:
	case <-time.After(2 * time.Minute):
		t.Fatal("no notification came")
	}
	return n
}

func allow(urls ...string) a2aserver.Options {
	return a2aserver.Options{Push: a2aserver.Push{Allow: urls, Key: "0123456789abcdef"}}
}

func (c client) sendWith(message *a2a.Message, config *a2a.PushConfig) (*a2a.Task, error) {
	result, err := c.SendMessage(c.ctx, &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{PushConfig: config}})
	task, _ := result.(*a2a.Task)
	return task, err
}

// awaitDelivery returns once no task has a notification to come.
func (w *world) awaitDelivery() {
	rig.Eventually(w.t, "all is delivered", func() bool {
		return len(w.files("push_")) > 0 && !strings.Contains(fmt.Sprint(w.files("push_")), "/marks/")
	})
}

func TestPushInEveryDialect(t *testing.T) {
	t.Parallel()
	for dialect := range dialects {
		t.Run(dialect, func(t *testing.T) {
			t.Parallel()
			w, r := newWorld(t), newReceiver(t)
			c, other := w.serve(allow(r.URL)).dial(dialect, ""), w.serve(allow(r.URL)).dial(dialect, "")
			want := func(state, legacyState string) notification {
				t.Helper()
				n := r.next(t)
				if dialect == "JSON-RPC 0.3" {
					rig.Equal(t, "kind and state", gjson.Get(n.body, "[kind,status.state]").Raw, `["task","`+legacyState+`"]`)
				} else {
					rig.Equal(t, "state", string(n.task.Status.State), state)
				}
				return n
			}
			config := &a2a.PushConfig{ID: "a", URL: r.URL, Token: "mine", Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "yours"}}
			task := rig.Value(c.sendWith(text("", "call delete {}"), config))
			n := want("TASK_STATE_INPUT_REQUIRED", "input-required")
			rig.Equal(t, "token", n.header.Get("X-A2A-Notification-Token"), "mine")
			rig.Equal(t, "credentials", n.header.Get("Authorization"), "Bearer yours")

			second := rig.Value(other.CreateTaskPushConfig(c.ctx, &a2a.PushConfig{TaskID: task.ID, URL: r.URL + "/second"}))
			want("TASK_STATE_INPUT_REQUIRED", "input-required")
			rig.Equal(t, "configs", len(rig.Value(c.ListTaskPushConfigs(c.ctx, &a2a.ListTaskPushConfigRequest{TaskID: task.ID}))), 2)
			got := rig.Value(other.GetTaskPushConfig(c.ctx, &a2a.GetTaskPushConfigRequest{TaskID: task.ID, ID: "a"}))
			rig.Equal(t, "config", got.URL+got.Token+got.Auth.Credentials, r.URL+"mine")
			rig.Must(t, c.DeleteTaskPushConfig(c.ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: task.ID, ID: second.ID}))
			_, err := c.GetTaskPushConfig(c.ctx, &a2a.GetTaskPushConfigRequest{TaskID: task.ID, ID: second.ID})
			rig.ErrorIs(t, err, a2a.ErrTaskNotFound)

			rig.Value(other.send(decide(task, transcript.Decision{Approved: true})))
			rig.Contains(t, want("TASK_STATE_COMPLETED", "completed").body, "The tool said: deleted")
			w.awaitDelivery()
			rig.Equal(t, "further notifications", len(r.got), 0)
		})
	}
}

// A syncLog is a server's log.
type syncLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *syncLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func TestPushOutlivesARestartAndKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	w, r, log := newWorld(t), newReceiver(t), &syncLog{}
	r.down.Store(true)
	opts := allow(r.URL)
	opts.Logger = slog.New(slog.NewTextHandler(log, nil))
	s := w.serve(opts)
	config := &a2a.PushConfig{URL: r.URL + "/hush-path", Token: "hush-token", Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "hush-key"}}
	task := rig.Value(s.client().sendWith(text("mine", "call delete {}"), config))
	rig.Value(s.client().cancel(task.ID))
	rig.Eventually(t, "an attempt has failed", func() bool { return r.refused.Load() > 0 })
	s.stop()
	rig.Contains(t, log.text.String(), "HTTP 502")
	kept := log.text.String()
	for _, path := range w.files("") {
		kept += string(rig.Value(os.ReadFile(path)))
	}
	rig.Equal(t, "the store or the log has a secret", strings.Contains(kept, "hush"), false)

	r.down.Store(false)
	w.serve(allow(r.URL))
	rig.Equal(t, "first state", r.next(t).task.Status.State, a2a.TaskStateInputRequired)
	n := r.next(t)
	rig.Equal(t, "last state", n.task.Status.State, a2a.TaskStateCanceled)
	rig.Equal(t, "credentials", n.header.Get("Authorization"), "Bearer hush-key")
	w.awaitDelivery()

	rt := runtime.New(w.store, nil)
	defer rt.Close()
	rig.Must(t, rt.Session(runtime.Ref{Agent: "team/my-agent", ID: "mine"}).Delete(t.Context()))
	rig.Equal(t, "files after the session's deletion", len(w.files("push")), 0)
}

func TestTheOperatorIsNotifiedAfterATakeoverAndOfAnyDoor(t *testing.T) {
	t.Parallel()
	w, r := newWorld(t), newReceiver(t)
	opts := a2aserver.Options{DrainTimeout: noDrain, Push: a2aserver.Push{NotifyURL: r.URL, NotifyToken: "ours"}}
	s := w.serve(opts)
	id := s.client().as("alice").start(text("", "call hold {}")).ID
	<-w.held
	s.stop()

	rt := runtime.New(w.store, &runtime.Options{Models: func(*revision.Model) (model.Model, error) { return w, nil }})
	defer rt.Close()
	agent := w.agent("my-agent")
	embedded := rig.Value(a2aserver.New(rt, a2aserver.Only(agent), &opts))
	defer embedded.Drain()
	rig.Value(runtime.Collect(rt.Session(runtime.Ref{Agent: agent.ID()}).Turn(t.Context(), agent, runtime.Input{Parts: transcript.Text("say direct")})))
	wantAnswer(t, r.next(t).task, "direct")

	w.serve(opts)
	n := r.next(t)
	rig.Equal(t, "task", n.task.ID, id)
	rig.Equal(t, "state", n.task.Status.State, a2a.TaskStateCompleted)
	rig.Equal(t, "whose", fmt.Sprint(n.task.Metadata["bridle/agent"], " ", n.task.Metadata["bridle/user"]), "team/my-agent alice")
	rig.Equal(t, "credentials", n.header.Get("Authorization"), "Bearer ours")
}

func TestPushGoesOnlyToAllowedAddresses(t *testing.T) {
	t.Parallel()
	w, forbidden := newWorld(t), newReceiver(t)
	var redirected atomic.Int64
	allowed := httptest.NewServer(neverIdle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		redirected.Add(1)
		http.Redirect(w, r, forbidden.URL, http.StatusTemporaryRedirect)
	})))
	defer allowed.Close()
	s := w.serve(allow(allowed.URL + "/a2a"))
	c := s.client()
	for _, url := range []string{
		forbidden.URL + "/a2a", allowed.URL, allowed.URL + "/a2a-admin", allowed.URL + "/a2a/../admin", allowed.URL + "/a2a/%2e%2e/admin",
		allowed.URL + "@" + forbidden.Listener.Addr().String() + "/a2a", "https://" + allowed.Listener.Addr().String() + "/a2a", "",
	} {
		_, err := c.sendWith(text("", "say no"), &a2a.PushConfig{URL: url})
		rig.ErrorIs(t, err, a2a.ErrInvalidParams)
	}
	_, err := c.sendWith(text("", "say no"), &a2a.PushConfig{URL: allowed.URL + "/a2a", Token: "a\r\nb: c"})
	rig.ErrorContains(t, err, "header")
	rig.Equal(t, "model calls", len(w.model.Requests()), 0)

	task := rig.Value(c.sendWith(text("", "say yes"), &a2a.PushConfig{URL: allowed.URL + "/a2a/x?y"}))
	_, err = c.CreateTaskPushConfig(c.ctx, &a2a.PushConfig{TaskID: task.ID, URL: forbidden.URL})
	rig.ErrorContains(t, err, "does not allow")
	rig.Eventually(t, "the redirect has counted as a failure", func() bool { return redirected.Load() > 1 })
	for i := range 8 {
		_, err = c.CreateTaskPushConfig(c.ctx, &a2a.PushConfig{TaskID: task.ID, URL: fmt.Sprint(allowed.URL, "/a2a/", i)})
	}
	rig.ErrorContains(t, err, "at most 8")
	_, page := s.request("POST", "/", rpc("ListTaskPushNotificationConfigs", fmt.Sprintf(`{"taskId":%q,"pageSize":5}`, task.ID)))
	_, rest := s.request("POST", "/", rpc("ListTaskPushNotificationConfigs", fmt.Sprintf(`{"taskId":%q,"pageToken":%q}`, task.ID, gjson.Get(page, "result.nextPageToken").Str)))
	rig.Equal(t, "pages", gjson.Get(page, "result.configs.#").Raw+gjson.Get(rest, "result.configs.#").Raw, "53")
	s.stop()
	rig.Equal(t, "notifications to the other server", len(forbidden.got), 0)
}

func TestPushConfigsAreTheirOwnersAlone(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	opts := allow(r.URL)
	opts.Guard = teams
	s := newWorld(t).serve(opts)
	send := func(user string, message *a2a.Message, config *a2a.PushConfig) (status int, task *a2a.Task) {
		request := a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{PushConfig: config}}
		status, body := s.request("POST", "/message:send", string(rig.Value(json.Marshal(request))), "Authorization", "Bearer "+user)
		var result struct{ Task *a2a.Task }
		rig.Must(t, json.Unmarshal([]byte(body), &result))
		return status, result.Task
	}
	_, task := send("alice", text("", "call delete {}"), nil)
	status, _ := send("boss", decide(task, transcript.Decision{Approved: true}), &a2a.PushConfig{URL: r.URL})
	rig.Equal(t, "status of an approver's config", status, http.StatusNotFound)

	configs := "/tasks/" + string(task.ID) + "/pushNotificationConfigs"
	for _, request := range [][2]string{{"POST", ""}, {"GET", ""}, {"GET", "/a"}, {"DELETE", "/a"}} {
		for _, user := range []string{"bob", "boss", "outsider", "alice"} {
			status, _ := s.request(request[0], configs+request[1], `{"id":"a","url":"`+r.URL+`"}`, "Authorization", "Bearer "+user, "x-user-id", "alice")
			rig.Equal(t, fmt.Sprint(request, " is open to ", user), status < 300, user == "alice")
		}
	}
}

func TestPushNeedsSoundSettings(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for says, push := range map[string]a2aserver.Push{
		"BRIDLE_PUSH_KEY": {Allow: []string{"http://localhost"}}, "wildcard": {Allow: []string{"http://*.localhost"}}, "http://": {NotifyURL: "localhost"},
	} {
		_, err := a2aserver.New(runtime.New(w.store, nil), a2aserver.Only(w.agent("a")), &a2aserver.Options{Push: push})
		rig.ErrorContains(t, err, says)
	}
	for want, opts := range map[bool]a2aserver.Options{false: {}, true: allow("http://localhost")} {
		_, card := w.serve(opts).request("GET", "/.well-known/agent-card.json", "")
		rig.Equal(t, "the card offers push", gjson.Get(card, "capabilities.pushNotifications").Bool(), want)
	}
}

// A gatedStore holds up whatever touches notifications, and counts it.
type gatedStore struct {
	snapshot.Store
	snapshot.Marker
	touched atomic.Int64
	open    chan struct{}
}

func (g *gatedStore) touch(key string) {
	if strings.HasPrefix(key, "push/") {
		g.touched.Add(1)
	}
}

func (g *gatedStore) Read(ctx context.Context, key string, after snapshot.Head) (snapshot.Tail, error) {
	g.touch(key)
	if strings.HasPrefix(key, "push/") {
		<-g.open
	}
	return g.Store.Read(ctx, key, after)
}

func (g *gatedStore) Mark(ctx context.Context, key string) error {
	g.touch(key)
	return g.Marker.Mark(ctx, key)
}

func (g *gatedStore) Marks(ctx context.Context, prefix string) ([]string, error) {
	g.touch(prefix)
	return g.Marker.Marks(ctx, prefix)
}

func TestATurnDoesNotWaitForPush(t *testing.T) {
	t.Parallel()
	w, r := newWorld(t), newReceiver(t)
	gated := &gatedStore{Store: w.store, Marker: w.store.(snapshot.Marker), open: make(chan struct{})}
	w.store = gated
	off := w.serve(a2aserver.Options{})
	wantAnswer(t, rig.Value(off.client().send(text("", "say off"))), "off")
	off.stop()
	rig.Equal(t, "requests to the store with push off", gated.touched.Load(), 0)

	on := w.serve(a2aserver.Options{Push: a2aserver.Push{NotifyURL: r.URL}})
	wantAnswer(t, rig.Value(on.client().send(text("", "say on"))), "on")
	close(gated.open)
	wantAnswer(t, r.next(t).task, "on")
}
