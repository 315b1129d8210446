package a2aclient_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2aclient"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/testkit/scripted"
)

func say(text string) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text)) }

func greet(_ context.Context, turn scripted.Turn) { turn.Answer("hello, ", turn.Text()) }

// Every card here names an address that only its own container could use: https://github.com/a2aproject/A2A/issues/1599
func TestEveryDialectDespiteTheCardsAddress(t *testing.T) {
	for _, dialect := range []string{scripted.JSONRPC, scripted.REST, scripted.Legacy, scripted.GRPC} {
		for _, streaming := range []bool{true, false} {
			agent := &scripted.Agent{Dialect: dialect, NoStreaming: !streaming, Run: greet}
			client, events := a2aclient.New(agent.Serve(t), &a2aclient.Options{Token: "sesame"}), 0
			task, err := client.Send(t.Context(), say("you"), func(a2a.Event) { events++ })
			if err != nil || a2awire.Answer(task) != "hello, you" || (events > 1) != streaming {
				t.Fatalf("%s, streaming %t: %d events, %+v, %v", dialect, streaming, events, task, err)
			}
			header := agent.Headers()[0]
			if header.Get("Authorization") != "Bearer sesame" || header.Get("A2A-Extensions")+header.Get("X-A2A-Extensions") != a2awire.HITL {
				t.Errorf("%s: headers %v", dialect, header)
			}
			if again, err := client.Task(t.Context(), task.ID); err != nil || a2awire.Answer(again) != "hello, you" {
				t.Errorf("%s: Task = %+v, %v", dialect, again, err)
			}
		}
	}
}

func TestAddresses(t *testing.T) {
	base := (&scripted.Agent{Run: greet}).Serve(t)
	for _, address := range []string{base + "/", base + "/a2a", base + "/.well-known/agent-card.json"} {
		if _, err := a2aclient.New(address, nil).Send(t.Context(), say("you"), nil); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
	for address, want := range map[string]string{base + "/other?key=hunter2": "HTTP 404", "localhost:8080": "want a URL", "file:///card.json": "want a URL"} {
		_, err := a2aclient.New(address, nil).Send(t.Context(), say("you"), nil)
		if !errors.Is(err, a2aclient.ErrNotDelivered) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %s", address, err, want)
		}
	}
}

func TestCancelReachesTheAgent(t *testing.T) {
	for _, dialect := range []string{scripted.JSONRPC, scripted.REST, scripted.Legacy, scripted.GRPC} {
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan struct{})
		agent := &scripted.Agent{Dialect: dialect, Run: func(ctx context.Context, _ scripted.Turn) {
			cancel() // perhaps before the client has read the task's id
			<-ctx.Done()
			close(stopped)
		}}
		task, err := a2aclient.New(agent.Serve(t), nil).Send(ctx, say("work"), nil)
		if !errors.Is(err, context.Canceled) || task == nil || task.Status.State != a2a.TaskStateCanceled {
			t.Fatalf("%s: %+v, %v", dialect, task, err)
		}
		<-stopped
	}
}

// firstFlush drops the connection once the first event has left.
type firstFlush struct {
	http.ResponseWriter
	wrote bool
}

func (w *firstFlush) Write(p []byte) (int, error) {
	w.wrote = true
	return w.ResponseWriter.Write(p)
}

func (w *firstFlush) Flush() {
	w.ResponseWriter.(http.Flusher).Flush()
	if w.wrote {
		panic(http.ErrAbortHandler)
	}
}

func TestBrokenStreamIsPolledAndNotResent(t *testing.T) {
	var requests, runs atomic.Int32
	polled := make(chan struct{})
	agent := &scripted.Agent{
		Run: func(ctx context.Context, turn scripted.Turn) {
			runs.Add(1)
			<-polled
			greet(ctx, turn)
		},
		Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch requests.Add(1) {
				case 1:
					w = &firstFlush{ResponseWriter: w}
				case 2:
					defer close(polled)
				}
				next.ServeHTTP(w, r)
			})
		},
	}
	task, err := a2aclient.New(agent.Serve(t), nil).Send(t.Context(), say("you"), nil)
	if err != nil || a2awire.Answer(task) != "hello, you" || runs.Load() != 1 {
		t.Fatalf("%d runs, %+v, %v", runs.Load(), task, err)
	}
}

func TestCancelAWaitingTask(t *testing.T) {
	agent := &scripted.Agent{Run: func(_ context.Context, turn scripted.Turn) { turn.Status(a2a.TaskStateInputRequired, "Which?") }}
	client := a2aclient.New(agent.Serve(t), nil)
	task, err := client.Send(t.Context(), say("go"), nil)
	if err != nil {
		t.Fatal(err)
	}
	task, err = client.Cancel(t.Context(), task.ID)
	if err != nil || task.Status.State != a2a.TaskStateCanceled {
		t.Fatalf("%+v, %v", task, err)
	}
}

func TestGet(t *testing.T) {
	address := (&scripted.Agent{}).Serve(t)
	var card struct{ Name string }
	if err := a2aclient.New(address, nil).Get(t.Context(), "/.well-known/agent-card.json", &card); err != nil || card.Name != "test" {
		t.Errorf("%+v, %v", card, err)
	}
	err := a2aclient.New(address, &a2aclient.Options{MaxAnswerBytes: 10}).Get(t.Context(), "/.well-known/agent-card.json", &card)
	if !errors.Is(err, a2aclient.ErrTooLarge) {
		t.Error(err)
	}
}

func TestAnswerLimit(t *testing.T) {
	agent := &scripted.Agent{Run: func(_ context.Context, turn scripted.Turn) {
		turn.Answer(strings.Repeat("a", 600), strings.Repeat("b", 600))
	}}
	_, err := a2aclient.New(agent.Serve(t), &a2aclient.Options{MaxAnswerBytes: 1000}).Send(t.Context(), say("go"), nil)
	if !errors.Is(err, a2aclient.ErrTooLarge) {
		t.Fatal(err)
	}
}

func TestBareMessageKeepsItsDigits(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := `{"jsonrpc":"2.0","id":"1","result":{"kind":"message","messageId":"m","role":"agent","parts":[{"kind":"data","data":{"id":9007199254740993}}]}}`
		if r.Method == http.MethodGet {
			reply = `{"name":"old","url":"/"}`
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	task, err := a2aclient.New(server.URL, nil).Send(t.Context(), say("id?"), nil)
	if err != nil || a2awire.Answer(task) != `{"id":9007199254740993}` {
		t.Fatalf("%+v, %v", task, err)
	}
}
