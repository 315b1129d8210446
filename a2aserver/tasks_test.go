package a2aserver_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func errorOf[T any](_ T, err error) error { return err }

func TestAConversation(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ *world, c client) {
		first := rig.Value(c.send(text("", "one")))
		wantAnswer(t, first, "You said one")
		second := fold(c.stream(text(first.ContextID, "two")), nil)
		wantAnswer(t, second, "You said one, two")
		wantAnswer(t, rig.Value(c.get(second.ID)), "You said one, two")
		wantAnswer(t, rig.Value(c.send(text("my own id", "three"))), "You said three")

		rig.ErrorIs(t, errorOf(c.get("nothing")), a2a.ErrTaskNotFound)
		rig.ErrorIs(t, errorOf(c.cancel(first.ID)), a2a.ErrTaskNotCancelable)
		late := text("", "four")
		late.TaskID = first.ID
		rig.ErrorIs(t, errorOf(c.send(late)), a2a.ErrUnsupportedOperation)
		rig.ErrorIs(t, errorOf(c.send(text("", " "))), a2a.ErrInvalidParams)
	})
}

func TestAStreamAgreesWithTheStoredTask(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ *world, c client) {
		var printed string
		streamed := fold(c.stream(text("", `call helper {"request":"call echo {\"n\":1}"}`)), func(e a2a.Event) { printed += chunkText(e) })
		const answer = `The tool said: The tool said: {"n":1}`
		wantAnswer(t, streamed, answer)
		rig.Equal(t, "the chunks, printed one after another", printed, "Let me see."+answer)
		for _, task := range []*a2a.Task{streamed, rig.Value(c.get(streamed.ID))} {
			var activity []string
			for _, message := range task.History {
				for _, a := range a2awire.ReadActivity(message.Parts) {
					activity = append(activity, fmt.Sprint(message.Metadata[a2awire.KeyAgent], " ", a.Name, " ", a.Response != nil))
				}
			}
			rig.Equal(t, "activity", strings.Join(activity, "; "), "<nil> helper false; helper echo false; helper echo true; <nil> helper true")
			rig.Equal(t, "artifacts", len(task.Artifacts), 1)
		}
	})
}

func TestTheFirstChunkLeavesAtOnceAndTheRestIsGathered(t *testing.T) {
	eachDialect(t, func(t *testing.T, w *world, c client) {
		task := fold(c.stream(text("", "stall")), func(e a2a.Event) {
			if chunkText(e) == "Half " {
				w.release()
			}
		})
		wantAnswer(t, task, "Half and half.")

		events, long := 0, strings.Repeat("word ", 5000)+"end"
		wantAnswer(t, fold(c.stream(text("", "say "+long)), func(a2a.Event) { events++ }), long)
		if events > 500 {
			t.Errorf("5,000 pieces made %d events", events)
		}
	})
}

// https://github.com/a2aproject/a2a-python/issues/464
func TestAClientThatLeavesCanSubscribeAgain(t *testing.T) {
	eachDialect(t, func(t *testing.T, w *world, c client) {
		var id a2a.TaskID
		for event := range c.stream(text("", "stall")) {
			id = event.TaskInfo().TaskID
			if chunkText(event) != "" {
				break
			}
		}
		task := fold(c.subscribe(id), func(e a2a.Event) {
			if chunkText(e) == "Half " {
				w.release()
			}
		})
		wantAnswer(t, task, "Half and half.")
		if c.dialect == "JSON-RPC 0.3" {
			wantAnswer(t, fold(c.subscribe(id), nil), "Half and half.")
		} else {
			rig.ErrorIs(t, firstError(c.subscribe(id)), a2a.ErrUnsupportedOperation)
		}
	})
}

func TestAClientThatStopsReadingHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := newWorld(t).serve(a2aserver.Options{DrainTimeout: noDrain})
	conn := rig.Value(net.Dial("tcp", s.addr))
	defer conn.Close()
	rig.Check(conn.(*net.TCPConn).SetReadBuffer(1024))
	body := `{"message":{"contextId":"c","parts":[{"text":"say ` + strings.Repeat(strings.Repeat("x", 9999)+" ", 600) + `"}]}}`
	rig.Value(fmt.Fprintf(conn, "POST /message:stream HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
	rig.Value(conn.Read(make([]byte, 1)))
	wantAnswer(t, rig.Value(s.client().send(text("c", "next"))), "You said next") // it waits for the first turn
}

func TestCancelReachesARunningTool(t *testing.T) {
	eachDialect(t, func(t *testing.T, w *world, c client) {
		task := c.start(text("c", "call hold {}"))
		<-w.held
		rig.Equal(t, "state", rig.Value(c.get(task.ID)).Status.State, a2a.TaskStateWorking)
		for range 2 {
			rig.Equal(t, "state", rig.Value(c.cancel(task.ID)).Status.State, a2a.TaskStateCanceled)
		}
		wantAnswer(t, rig.Value(c.send(text("c", "say next"))), "next")
	})
}

func TestAnotherReplicaGetsWatchesAndCancels(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	runner, other := w.serve(a2aserver.Options{}).client(), w.serve(a2aserver.Options{}).client()
	doomed, watched := runner.start(text("", "call hold {}")), runner.start(text("", "call hold {}"))
	<-w.held
	<-w.held
	rig.Equal(t, "state", rig.Value(other.get(doomed.ID)).Status.State, a2a.TaskStateWorking)
	rig.Equal(t, "state", rig.Value(other.cancel(doomed.ID)).Status.State, a2a.TaskStateCanceled)
	wantAnswer(t, fold(other.subscribe(watched.ID), func(a2a.Event) { w.release() }), "The tool said: released")
	rig.Equal(t, "state", rig.Value(runner.get(doomed.ID)).Status.State, a2a.TaskStateCanceled)
}

func TestApprovalSurvivesARestart(t *testing.T) {
	eachDialect(t, func(t *testing.T, w *world, c client) {
		task := fold(c.stream(text("", `call helper {"request":"call delete {\"pod\":\"a\"}"}`)), nil)
		rig.Equal(t, "state", task.Status.State, a2a.TaskStateInputRequired)
		rig.Equal(t, "arguments shown", rig.Value(a2awire.ReadRequests(task.Status.Message))[0].Call.Arguments, `{"pod":"a"}`)

		c = w.serve(a2aserver.Options{}).dial(c.dialect, "")
		yes := text("", "yes, approved")
		yes.TaskID = task.ID
		rig.ErrorIs(t, errorOf(c.send(yes)), a2a.ErrInvalidParams)
		rig.Equal(t, "state", rig.Value(c.get(task.ID)).Status.State, a2a.TaskStateInputRequired)
		rig.Equal(t, "calls before approval", len(w.tools.Calls()), 0)

		approval := decide(task, transcript.Decision{Approved: true})
		for range 2 { // the second is a resend
			wantAnswer(t, fold(c.stream(approval), nil), "The tool said: The tool said: deleted")
		}
		rig.Equal(t, "calls", len(w.tools.Calls()), 1)
	})
}

func TestApprovalInsideARemoteAgent(t *testing.T) {
	t.Parallel()
	near, far := newWorld(t), newWorld(t)
	near.config.RemoteAgents = []revision.RemoteAgent{{Name: "far", URL: far.serve(a2aserver.Options{}).url}}
	task := rig.Value(near.serve(a2aserver.Options{}).client().send(text("", `call far {"request":"call delete {\"n\":9007199254740993}"}`)))
	rig.Contains(t, string(rig.Value(json.Marshal(task.Status.Message))), `"subagent_name":"far"`)
	task = rig.Value(near.serve(a2aserver.Options{}).client().send(decide(task, transcript.Decision{Approved: true})))
	wantAnswer(t, task, "The tool said: The tool said: deleted")
	if calls := far.tools.Calls(); len(calls) != 1 || calls[0].Arguments != `{"n":9007199254740993}` {
		t.Errorf("the calls were %+v", calls)
	}
}

func TestARemoteAgentsTaskIsPickedUpAfterAShutdown(t *testing.T) {
	t.Parallel()
	near, far := newWorld(t), newWorld(t)
	near.config.RemoteAgents = []revision.RemoteAgent{{Name: "far", URL: far.serve(a2aserver.Options{}).url}}
	first := near.serve(a2aserver.Options{DrainTimeout: noDrain})
	request := text("c", `call far {"request":"call hold {}"}`)
	first.client().start(request)
	<-far.held
	rig.Eventually(t, "the remote task's id is stored", func() bool {
		entries := rig.Value(runtime.New(near.store, nil).Session(runtime.Ref{Agent: near.agent("my-agent").ID(), ID: "c"}).Entries(t.Context()))
		return slices.ContainsFunc(entries, func(e *transcript.Entry) bool { return e.Beat != nil && e.Beat.Remote != nil })
	})
	first.stop()
	far.release()
	rig.Contains(t, a2awire.Answer(rig.Value(near.serve(a2aserver.Options{}).client().send(request))), "The tool said: The tool said: ")
	rig.Equal(t, "calls", len(far.tools.Calls()), 1)
}

func TestRejectionAndQuestions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.serve(a2aserver.Options{}).client()
	rejected := rig.Value(c.send(decide(rig.Value(c.send(text("", "call delete {}"))), transcript.Decision{Reason: "wrong namespace"})))
	rig.Contains(t, a2awire.Answer(rejected), "wrong namespace")
	rig.Contains(t, string(rig.Value(json.Marshal(rejected.History))), "Tool call was rejected by user. Reason: wrong namespace")
	rig.Equal(t, "calls", len(w.tools.Calls()), 0)

	const ask = `call ask_user {"questions":[{"question":"Which pod?"}]}`
	asked := rig.Value(c.send(text("c", ask)))
	rig.Equal(t, "question", a2awire.Answer(asked), "Which pod?")
	rig.Contains(t, a2awire.Answer(rig.Value(c.send(decide(asked, transcript.Decision{Answers: [][]string{{"web-1"}}})))), "web-1")
	asked = rig.Value(c.send(text("c", ask)))
	answered := rig.Value(c.send(text("c", "web-2")))
	rig.Equal(t, "task", answered.ID, asked.ID)
	rig.Contains(t, a2awire.Answer(answered), "web-2")
}

func TestAResentMessageRunsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, message := w.serve(a2aserver.Options{}).client(), text("c", "call delete {}")
	waiting := rig.Value(c.send(message))
	rig.Value(c.send(decide(waiting, transcript.Decision{Approved: true})))
	again := fold(c.stream(message), func(e a2a.Event) {
		if status, ok := e.(*a2a.TaskStatusUpdateEvent); ok && status.Status.State == a2a.TaskStateInputRequired {
			t.Error("the stream asked what has been answered")
		}
	})
	rig.Equal(t, "task", again.ID, waiting.ID)
	wantAnswer(t, again, "The tool said: deleted")
	rig.Equal(t, "calls", len(w.tools.Calls()), 1)
}

func (w *world) requireOutput() {
	w.config.Output = &revision.Output{
		JSONSchema: []byte(`{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`), SHA256: "digest",
	}
}

func TestStructuredOutput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.requireOutput()
	c := w.serve(a2aserver.Options{}).client()
	part := fold(c.stream(text("", `say {"n": 1}`)), nil).Artifacts[0].Parts[0]
	rig.Equal(t, "part", string(rig.Value(json.Marshal(part))), `{"data":{"n":1},"mediaType":"application/json","metadata":{"`+a2awire.KeyOutputSHA256+`":"digest"}}`)

	failed := fold(c.stream(text("", `say {"n": "secret"}`)), func(e a2a.Event) { rig.Equal(t, "streamed text", chunkText(e), "") })
	if text := a2awire.Answer(failed); !strings.HasPrefix(text, "output_validation_failed:") || strings.Contains(text, "secret") {
		t.Errorf("the failure says %q", text)
	}
}

func TestFilesAndDataReachTheModel(t *testing.T) {
	eachDialect(t, func(t *testing.T, w *world, c client) {
		image := &a2a.Part{Content: a2a.Raw{1, 2, 3}, MediaType: "image/png", Filename: "a.png"}
		rig.Value(c.send(a2a.NewMessage(a2a.MessageRoleUser, image, a2a.NewDataPart(map[string]any{"k": "v"}))))
		rig.Contains(t, w.model.Requests()[0].Text(), "a.png image/png, 3 bytes", `{"k":"v"}`)
	})
}

func TestLargeMessagesAndResultsFitAnyClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.serve(a2aserver.Options{}).dial("gRPC", "")
	message := text("", "hello")
	message.Parts = append(message.Parts, a2a.NewRawPart(make([]byte, 9<<20)))
	rig.Equal(t, "state", rig.Value(c.send(message)).Status.State, a2a.TaskStateCompleted)
	task := rig.Value(c.send(text("", "call dump {}")))
	rig.Contains(t, string(rig.Value(json.Marshal(task.History))), "more bytes, not shown")
}

func TestAnotherUserFindsNothing(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ *world, c client) {
		task := rig.Value(c.as("ann").send(text("c", "call delete {}")))
		for _, other := range []client{c.as("bob"), c} {
			rig.ErrorIs(t, errorOf(other.get(task.ID)), a2a.ErrTaskNotFound)
			rig.ErrorIs(t, errorOf(other.cancel(task.ID)), a2a.ErrTaskNotFound)
			rig.ErrorIs(t, firstError(other.subscribe(task.ID)), a2a.ErrTaskNotFound)
			rig.ErrorIs(t, errorOf(other.send(text("c", "hello"))), a2a.ErrTaskNotFound)
			rig.ErrorIs(t, errorOf(other.send(decide(task, transcript.Decision{Approved: true}))), a2a.ErrTaskNotFound)
		}
		rig.Equal(t, "state", rig.Value(c.as("ann").get(task.ID)).Status.State, a2a.TaskStateInputRequired)
	})
}

func TestListTasks(t *testing.T) {
	eachDialect(t, func(t *testing.T, _ *world, c client) {
		if c.dialect == "JSON-RPC 0.3" {
			return // 0.3 has no such method
		}
		var sent, listed []a2a.TaskID
		for _, session := range []string{"a", "b", "a", "c", "d"} {
			sent = slices.Insert(sent, 0, rig.Value(c.send(text(session, "hello"))).ID)
		}
		sent = slices.Insert(sent, 0, rig.Value(c.send(text("b", "call delete {}"))).ID)
		rig.Value(c.as("bob").send(text("", "hello")))
		list := func(request a2a.ListTasksRequest) *a2a.ListTasksResponse {
			return rig.Value(c.ListTasks(c.ctx, &request))
		}
		for token := ""; len(listed) == 0 || token != ""; {
			page := list(a2a.ListTasksRequest{PageSize: 2, PageToken: token})
			rig.Equal(t, "total", page.TotalSize, 6)
			for _, task := range page.Tasks {
				listed = append(listed, task.ID)
				rig.Equal(t, "artifacts", len(task.Artifacts), 0)
			}
			token = page.NextPageToken
		}
		rig.Equal(t, "tasks", fmt.Sprint(listed), fmt.Sprint(sent))
		rig.Equal(t, "waiting tasks", list(a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired}).TotalSize, 1)
		page := list(a2a.ListTasksRequest{ContextID: "a", IncludeArtifacts: true, HistoryLength: new(0)})
		rig.Equal(t, "tasks of one context", page.TotalSize, 2)
		rig.Equal(t, "history", len(page.Tasks[0].History), 0)
		wantAnswer(t, page.Tasks[0], "You said hello, hello")
		rig.ErrorIs(t, errorOf(c.ListTasks(c.ctx, &a2a.ListTasksRequest{PageToken: "x"})), a2a.ErrInvalidParams)
	})
}

func TestShutdownWaitsForATurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.serve(a2aserver.Options{DrainTimeout: 1 << 40})
	c := s.client()
	task := c.start(text("", "stall"))
	<-w.held
	go s.stop()
	for status := 200; status == 200; {
		status, _ = s.request("GET", "/readyz", "")
	}
	rig.Contains(t, fmt.Sprint(errorOf(c.send(text("", "hello")))), "shutting down")
	w.release()
	s.stop()
	wantAnswer(t, rig.Value(w.serve(a2aserver.Options{}).client().get(task.ID)), "Half and half.")
}

func TestAStreamThatAShutdownEndsGoesOnAtTheNextServer(t *testing.T) {
	t.Parallel()
	for dialect := range dialects {
		w := newWorld(t)
		s, request := w.serve(a2aserver.Options{DrainTimeout: noDrain}), text("c", "stall")
		var last error
		for event, err := range s.dial(dialect, "").stream(request) {
			last = err
			if err == nil && chunkText(event) != "" {
				go s.stop()
			}
		}
		rig.ErrorContains(t, last, "goes on in another process")
		w.release()
		wantAnswer(t, fold(w.serve(a2aserver.Options{}).dial(dialect, "").stream(request), func(a2a.Event) {}), "Half and half.")
	}
}

func TestAPanicFailsOnlyItsTurn(t *testing.T) {
	t.Parallel()
	c := newWorld(t).serve(a2aserver.Options{}).client()
	wantFailure(t, rig.Value(c.send(text("c", "panic"))), transcript.ReasonInternal)
	wantAnswer(t, rig.Value(c.send(text("c", "say next"))), "next")
}

func TestAStoreThatFailsIsAnError(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	rig.Check(os.Remove(w.dir))
	rig.Check(os.WriteFile(w.dir, nil, 0o600))
	c := w.serve(a2aserver.Options{}).client()
	rig.ErrorIs(t, errorOf(c.send(text("c", "hello"))), a2a.ErrInternalError)
	rig.ErrorIs(t, firstError(c.stream(text("c", "hello"))), a2a.ErrInternalError)
	rig.Equal(t, "model requests", len(w.model.Requests()), 0)
}
