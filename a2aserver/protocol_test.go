package a2aserver_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	a2alegacy "github.com/a2aproject/a2a-go/a2a"
	legacyclient "github.com/a2aproject/a2a-go/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// kagent 0.x calls agents with this client.
func TestTheClientOf03DecodesErrors(t *testing.T) {
	t.Parallel()
	c := legacyclient.NewJSONRPCTransport(newWorld(t).serve(a2aserver.Options{}).url, nil)
	rig.ErrorIs(t, errorOf(c.GetTask(t.Context(), &a2alegacy.TaskQueryParams{ID: "none"})), a2alegacy.ErrTaskNotFound)
	var streamed error
	for _, err := range c.ResubscribeToTask(t.Context(), &a2alegacy.TaskIDParams{ID: "none"}) {
		streamed = err
	}
	rig.ErrorIs(t, streamed, a2alegacy.ErrTaskNotFound)
}

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func TestErrorsHaveTheirCodeAndCause(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{})
	for _, bad := range []struct {
		method, path, body string
		status, code       int
		says               string
	}{
		{"POST", "/", rpc("tasks/get", `{"id":"none"}`), 200, -32001, `not found"}}`},
		{"POST", "/", rpc("GetTask", `{"id":"none"}`), 200, -32001, `"data":[`},
		{"POST", "/", legacySend(`{"kind":"hologram"}`), 200, -32602, "hologram"},
		{"POST", "/", rpc("SendMessage", `{"message":{"parts":[{"hologram":1}]}}`), 200, -32602, `"INVALID_PARAMS"`},
		{"POST", "/", rpc("SendStreamingMessage", `{"message":{"parts":[{"raw":"?"}]}}`), 200, -32602, "base64"},
		{"POST", "/", `{"jsonrpc":"2.0","params":[],"id":1,"method":"tasks/get"}`, 200, -32602, `"}}`},
		{"POST", "/", `[]`, 400, -32600, "invalid request"},
		{"POST", "/", `{"jsonrpc":"2.0","id":1,"method":7}`, 200, -32600, "invalid request"},
		{"POST", "/", `{"jsonrpc":"2.0","id":1,"method":"GetTask"}`, 200, -32602, "invalid params"},
		{"POST", "/", `{"jsonrpc":"2.0","id":1,"method":"tasks/get"`, 200, -32700, "parse error"},
		{"POST", "/", rpc("ListTasks", `{"status":"DONE"}`), 200, -32602, "DONE"},
		{"POST", "/", rpc("SubscribeToTask", `{"id":"none"}`), 200, -32001, "none"},
		{"POST", "/?A2A-Version=2.0", rpc("ListTasks", `{}`), 200, -32009, "2.0"},
		{"GET", "/tasks?A2A-Version=2.0", "", 400, 400, "VERSION_NOT_SUPPORTED"},
		{"GET", "/tasks?status=DONE", "", 400, 400, "DONE"},
		{"POST", "/tasks/none:subscribe", "", 404, 404, "none"},
		{"POST", "/message:stream", `{"message":{"parts":[]}}`, 400, 400, "no parts"},
		{"POST", "/message:send", `{"message":{"parts":[{"hologram":1}]}}`, 400, 400, "hologram"},
	} {
		response, body := s.exchange(bad.method, bad.path, bad.body, "Accept", "text/event-stream")
		what := bad.path + " " + bad.body
		rig.Equal(t, "status for "+what, response.StatusCode, bad.status)
		rig.Equal(t, "type for "+what, response.Header.Get("Content-Type"), "application/json")
		rig.Equal(t, "code for "+what, int(gjson.Get(body, "error.code").Int()), bad.code)
		rig.Contains(t, body, bad.says)
	}
	_, body := s.request("POST", "/", "hello", "Content-Type", "text/plain")
	rig.Contains(t, body, "-32005", "text/plain")
	code, _ := s.request("GET", "/tasks?status=TASK_STATE_UNSPECIFIED", "")
	rig.Equal(t, "status with no filter", code, 200)

	conn := rig.Value(grpc.NewClient(s.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	defer conn.Close()
	_, err := a2apb.NewA2AServiceClient(conn).ListTasks(t.Context(), &a2apb.ListTasksRequest{Status: 99})
	rig.Equal(t, "gRPC's code", status.Code(err), codes.InvalidArgument)
}

// The Python SDK refuses a response that has neither a result nor an error.
func TestDeletingAPushConfigHasAResult(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(allow(newReceiver(t).URL))
	id := rig.Value(s.client().send(text("", "hello"))).ID
	for request, want := range map[string]string{
		rpc("DeleteTaskPushNotificationConfig", fmt.Sprintf(`{"taskId":%q,"id":"a"}`, id)):                      `{"result":{}}`,
		rpc("tasks/pushNotificationConfig/delete", fmt.Sprintf(`{"id":%q,"pushNotificationConfigId":"a"}`, id)): `{"result":null}`,
		rpc("DeleteTaskPushNotificationConfig", `{"taskId":"none","id":"a"}`):                                   `{"code":-32001}`,
	} {
		_, body := s.request("POST", "/", request)
		rig.Equal(t, "the answer to "+request, gjson.Get(body, "{result,error.code}").Raw, want)
	}
}

// A hasty context states a deadline that comes before its end, as when a client's reset is slow to reach the server.
type hasty struct{ context.Context }

func (hasty) Deadline() (time.Time, bool) { return time.Now().Add(20 * time.Millisecond), true }

func TestAClientsDeadlineIsNoFailureOfTheServer(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	s := newWorld(t).serve(a2aserver.Options{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))})
	c := s.dial("gRPC", "")
	waiting := rig.Value(c.send(text("", "call delete {}")))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	c.ctx = hasty{ctx}
	rig.Contains(t, fmt.Sprint(firstError(c.subscribe(waiting.ID))), "deadline exceeded")
	s.stop()
	rig.Equal(t, "errors logged", log.String(), "")
}

func TestFieldsMayBeInSnakeCase(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{})
	rig.Value(s.client().send(text("another", "hello")))
	id := rig.Value(s.client().send(text("mine", "hello"))).ID
	_, body := s.request("POST", "/", rpc("ListTasks", `{"context_id":"mine","history_length":0}`))
	rig.Equal(t, "tasks", gjson.Get(body, "result.tasks.#.id").Raw, fmt.Sprintf("[%q]", id))
	rig.Equal(t, "has history", strings.Contains(body, "history"), false)
}

func TestASubscriberFollowsATaskPastItsWait(t *testing.T) {
	eachDialect(t, func(t *testing.T, w *world, c client) {
		other := w.serve(a2aserver.Options{}).client()
		follow := func(act func(waiting *a2a.Task)) *a2a.Task {
			waiting := rig.Value(c.send(text("", "call delete {}")))
			return fold(c.subscribe(waiting.ID), func(event a2a.Event) {
				if task, ok := event.(*a2a.Task); ok {
					rig.Equal(t, "first state", task.Status.State, a2a.TaskStateInputRequired)
					act(waiting)
				}
			})
		}
		wantAnswer(t, follow(func(task *a2a.Task) { rig.Value(other.send(decide(task, transcript.Decision{Approved: true}))) }), "The tool said: deleted")
		rig.Equal(t, "last state", follow(func(task *a2a.Task) { rig.Value(c.cancel(task.ID)) }).Status.State, a2a.TaskStateCanceled)
	})
}

func TestASubscriberToAWaitDoesNotHoldUpShutdown(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{DrainTimeout: time.Hour})
	c := s.client()
	var last error
	for _, err := range c.subscribe(rig.Value(c.send(text("", "call delete {}"))).ID) {
		s.Drain()
		last = err
	}
	rig.Contains(t, fmt.Sprint(last), "shutting down")
}

func TestCardsCanBeCached(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	before := w.agent("my-agent")
	w.config.Description = "Something new."
	var agent atomic.Pointer[revision.Revision]
	agent.Store(before)
	s := w.serveAgents(func() []*revision.Revision { return []*revision.Revision{agent.Load()} }, a2aserver.Options{})
	const path = "/.well-known/agent-card.json"
	first, _ := s.exchange("GET", path, "")
	rig.Equal(t, "has max-age", strings.Contains(first.Header.Get("Cache-Control"), "max-age="), true)
	rig.Value(http.ParseTime(first.Header.Get("Last-Modified")))
	for _, want := range []int{http.StatusNotModified, http.StatusOK} {
		got, _ := s.request("GET", path, "", "If-None-Match", first.Header.Get("ETag"))
		rig.Equal(t, "status", got, want)
		agent.Store(w.agent("my-agent"))
	}
}
