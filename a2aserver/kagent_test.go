package a2aserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/testkit/kagenttest"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A cluster is a world under kagent's controller.
type cluster struct {
	*world
	kagenttest.Gateway
	ctx        context.Context
	controller *kagenttest.Controller
	opts       a2aserver.Options
	actor      *server
	// lenient allows calls that the controller refuses, which a runtime cannot avoid once replies get lost.
	lenient bool
}

// newCluster starts an actor for a new Session. adjust may be nil.
func newCluster(t testing.TB, adjust func(*cluster)) *cluster {
	c := &cluster{world: newWorld(t), ctx: t.Context()}
	c.opts = a2aserver.Options{Kagent: &a2aserver.Kagent{IdentityDir: t.TempDir()}}
	if adjust != nil {
		adjust(c)
	}
	c.controller = rig.Value(kagenttest.Start(c.opts.Kagent.IdentityDir, &kagenttest.Options{RuntimeV1: c.opts.Kagent.RuntimeV1}))
	t.Cleanup(func() {
		c.controller.Close()
		if refusals := c.controller.Refusals(); !c.lenient && len(refusals) > 0 {
			t.Errorf("the controller refused %v", refusals)
		}
	})
	c.opts.Kagent.URL = c.controller.URL
	c.boot()
	c.Session = rig.Value(c.controller.NewSession())
	return c
}

// boot starts a process that has seen no turn, as a clone of the golden snapshot has not.
func (c *cluster) boot() {
	c.actor = c.serve(c.opts)
	c.Addr = c.actor.addr
}

func (c *cluster) say(prompt string) *a2a.Task { return rig.Value(c.Send(c.ctx, text("", prompt))) }

// abandon sends a message, and drops the connection once its turn is held.
func (c *cluster) abandon(prompt string) a2a.TaskID {
	for event, err := range c.Stream(c.ctx, text("", prompt)) {
		rig.Check(err)
		<-c.held
		return event.TaskInfo().TaskID
	}
	panic("the stream was empty")
}

func (c *cluster) copyData() string {
	saved := c.t.TempDir()
	rig.Check(os.CopyFS(saved, os.DirFS(c.dir)))
	return saved
}

func (c *cluster) restoreData(saved string) {
	rig.Check(os.RemoveAll(c.dir))
	rig.Check(os.CopyFS(c.dir, os.DirFS(saved)))
}

func TestKagentSequenceInEachGeneration(t *testing.T) {
	t.Parallel()
	for _, later := range []bool{false, true} {
		c := newCluster(t, func(c *cluster) { c.opts.Kagent.RuntimeV1 = later })
		c.controller.Intercept(func(method string, apply func() error) error {
			if method == "CreateTask" {
				rig.Equal(t, "model requests before the task is created", len(c.model.Requests()), 0)
			}
			return apply()
		})
		long := strings.Repeat("word ", 2000) + "end"
		wantAnswer(t, fold(c.Stream(c.ctx, text("", "say "+long)), nil), long)
		calls := c.controller.Calls()
		if len(calls) > 5 || strings.Join(slices.Compact(calls), " ") != "CreateTask UpdateTask SettleTask" {
			t.Errorf("the controller got %v", calls)
		}
		rig.Check(c.controller.AwaitDisconnect(c.ctx))
	}
}

func TestWhatKagentsUIReads(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	streamed := map[a2a.ArtifactID]string{}
	task := fold(c.Stream(c.ctx, text("", `call helper {"request":"call echo {\"n\":1}"}`)), func(e a2a.Event) {
		if update, ok := e.(*a2a.TaskArtifactUpdateEvent); ok && update.LastChunk && !update.Append {
			streamed[update.Artifact.ID] = chunkText(e)
		}
	})
	var shown []string
	positions := []string{task.History[0].Metadata[a2awire.KeyTimeline].(string)}
	for _, artifact := range task.Artifacts {
		line := a2awire.Text(artifact.Parts)
		rig.Equal(t, "the streamed copy", streamed[artifact.ID], line)
		if activity := a2awire.ReadActivity(artifact.Parts); activity != nil {
			line += fmt.Sprintf("%s %s%s", activity[0].Name, string(activity[0].Args), string(activity[0].Response))
		}
		usage, _ := artifact.Metadata[a2awire.KeyUsage].(map[string]any)
		shown = append(shown, fmt.Sprint(artifact.Metadata[a2awire.KeyAgent], " ", usage["totalTokenCount"], " ", line))
		positions = append(positions, artifact.Metadata[a2awire.KeyTimeline].(string))
	}
	rig.Equal(t, "artifacts", strings.Join(shown, "\n"), `<nil> 12 Let me see.helper {"request":"call echo {\"n\":1}"}
helper 12 echo {"n":1}
helper <nil> echo {"output":"{\"n\":1}"}
<nil> 12 helper {"output":"The tool said: {\"n\":1}"}
<nil> 12 The tool said: The tool said: {"n":1}`)
	rig.Equal(t, "positions increase", slices.IsSorted(positions) && len(slices.Compact(positions)) == 6, true)
	rig.Equal(t, "streamed artifacts", len(streamed), 5)
	rig.Equal(t, "status message", task.Status.Message, nil)
	rig.Contains(t, string(rig.Value(json.Marshal(task.Metadata[a2awire.KeyTaskUsage]))), `"totalTokens":48`, `"model":"scripted"`)
}

func TestKagentStructuredOutput(t *testing.T) {
	t.Parallel()
	c := newCluster(t, func(c *cluster) { c.requireOutput() })
	task := c.say(`say {"n": 1}`)
	rig.Equal(t, "artifacts", len(task.Artifacts), 1)
	rig.Contains(t, string(rig.Value(json.Marshal(task.Artifacts[0]))), `"data":{"n":1}`, a2awire.KeyOutputSHA256, a2awire.KeyUsage)
	task = c.say("say no JSON")
	wantFailure(t, task, transcript.ReasonOutputInvalid)
	rig.Equal(t, "artifacts", len(task.Artifacts), 0)
}

func TestKagentApproval(t *testing.T) {
	t.Parallel()
	c := newCluster(t, nil)
	task := c.say(`call delete {"pod":"a"}`)
	rig.Equal(t, "state", task.Status.State, a2a.TaskStateInputRequired)
	c.boot()
	yes, wrong := text("", "yes"), a2awire.Respond([]transcript.Decision{{ID: "another", Approved: true}})
	for _, message := range []*a2a.Message{yes, wrong} {
		message.TaskID = task.ID
		rig.ErrorIs(t, errorOf(c.Send(c.ctx, message)), a2a.ErrInvalidParams)
	}
	rig.Equal(t, "calls before approval", len(c.tools.Calls()), 0)

	approval, before := decide(task, transcript.Decision{Approved: true}), len(c.Session.Saves())
	done := fold(c.Stream(c.ctx, approval), nil)
	saves := c.Session.Saves()[before:]
	rig.Equal(t, "the saves that accept an answer", fmt.Sprintf("%T %s, %T %s", saves[0].Event, saves[0].State, saves[1].Event, saves[1].State),
		"*a2a.Message TASK_STATE_INPUT_REQUIRED, *a2a.TaskStatusUpdateEvent TASK_STATE_WORKING")
	wantAnswer(t, done, "The tool said: deleted")
	rig.Equal(t, "calls", len(c.tools.Calls()), 1)
	rig.Equal(t, "artifacts", len(done.Artifacts), 3)
	var history []string
	for _, message := range done.History {
		history = append(history, message.ID)
	}
	rig.Equal(t, "history", fmt.Sprint(history), fmt.Sprint([]string{task.History[0].ID, task.Status.Message.ID, approval.ID}))

	task = c.say(`call ask_user {"questions":[{"question":"Which pod?"}]}`)
	blank, answer := text("", " "), text("", "web-1")
	blank.TaskID, answer.TaskID = task.ID, task.ID
	rig.ErrorIs(t, errorOf(c.Send(c.ctx, blank)), a2a.ErrInvalidParams)
	answer.Parts = append(answer.Parts, a2a.NewRawPart(make([]byte, 9<<20))) // more than half of what a save may hold
	rig.Contains(t, a2awire.Answer(rig.Value(c.Send(c.ctx, answer))), "web-1")
}

func TestACancelReachesARemoteAgentThatWaits(t *testing.T) {
	t.Parallel()
	const ask = `call far {"request":"call delete {}"}`
	far := newWorld(t).serve(a2aserver.Options{})
	c := newCluster(t, func(c *cluster) {
		c.config.RemoteAgents = []revision.RemoteAgent{{Name: "far", URL: far.url, IsolateSessions: true}}
		c.config.SubAgents[0].RemoteAgents = []revision.RemoteAgent{{Name: "farther", URL: far.url}}
		c.User = "ann"
	})
	wantCanceled := func(waiting *a2a.Task) {
		t.Helper()
		nested := waiting.Status.Message.Metadata[a2awire.HITL].(map[string]any)["nested"].(map[string]any)
		rig.Equal(t, "the remote task", rig.Value(far.client().as("ann").get(a2a.TaskID(nested["task_id"].(string)))).Status.State, a2a.TaskStateCanceled)
	}
	for _, prompt := range []string{ask, fmt.Sprintf(`call helper {"request":%q}`, strings.Replace(ask, "far", "farther", 1))} {
		waiting := c.say(prompt)
		c.boot()
		rig.Value(c.Cancel(c.ctx, waiting.ID))
		wantCanceled(waiting)
	}
	alone := c.serve(a2aserver.Options{}).client().as("ann")
	waiting := rig.Value(alone.send(text("", ask)))
	rig.Value(alone.cancel(waiting.ID))
	wantCanceled(waiting)
}

func TestEveryPathEndsSettled(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]func(*testing.T, *cluster){
		"a panic in the turn": func(t *testing.T, c *cluster) { wantFailure(t, c.say("panic"), transcript.ReasonInternal) },
		"a panic in the hook": func(t *testing.T, c *cluster) {
			c.opts.Kagent = &a2aserver.Kagent{URL: c.controller.URL, IdentityDir: c.controller.IdentityDir, BeforeSettle: func(context.Context) { panic("bug") }}
			c.boot()
			wantAnswer(t, c.say("say hello"), "hello")
		},
		// https://github.com/kagent-dev/kagent/issues/2447
		"a dropped caller": func(t *testing.T, c *cluster) {
			id := c.abandon("stall")
			c.release()
			wantAnswer(t, rig.Value(c.Session.Settled(c.ctx, id)), "Half and half.")
		},
		"a caller that comes back": func(t *testing.T, c *cluster) {
			task := fold(c.Subscribe(c.ctx, c.abandon("stall")), func(e a2a.Event) {
				if chunkText(e) == "Half " {
					c.release()
				}
			})
			wantAnswer(t, task, "Half and half.")
		},
		"a cancel in mid-tool": func(t *testing.T, c *cluster) {
			id := c.abandon("call hold {}")
			rig.ErrorIs(t, errorOf(c.actor.dial("gRPC", "").send(text(c.Session.ContextID, "hello"))), a2a.ErrUnsupportedOperation)
			rig.Equal(t, "state", rig.Value(c.Cancel(c.ctx, id)).Status.State, a2a.TaskStateCanceled)
		},
		"a cancel of a waiting task": func(t *testing.T, c *cluster) {
			task := c.say("call delete {}")
			c.boot()
			rig.Equal(t, "state", rig.Value(c.Cancel(c.ctx, task.ID)).Status.State, a2a.TaskStateCanceled)
			rig.Equal(t, "calls", len(c.tools.Calls()), 0)
		},
		"a cancel of a waiting task whose data is gone": func(t *testing.T, c *cluster) {
			task := c.say("call delete {}")
			c.restoreData(t.TempDir())
			rig.ErrorIs(t, errorOf(c.Send(c.ctx, decide(task, transcript.Decision{Approved: true}))), a2a.ErrInvalidParams)
			rig.Equal(t, "state", rig.Value(c.Cancel(c.ctx, task.ID)).Status.State, a2a.TaskStateCanceled)
		},
		"a shutdown": func(t *testing.T, c *cluster) {
			c.opts.DrainTimeout = noDrain
			c.boot()
			id := c.abandon("call hold {}")
			c.actor.stop()
			wantFailure(t, rig.Value(c.Session.Settled(c.ctx, id)), transcript.ReasonInterrupted)
			c.boot()
		},
		"a store that fails": func(t *testing.T, c *cluster) {
			rig.Check(os.Remove(c.dir))
			rig.Check(os.WriteFile(c.dir, nil, 0o600))
			wantFailure(t, c.say("hello"), transcript.ReasonInternal)
			rig.Check(os.Remove(c.dir))
		},
		"a large message and result": func(t *testing.T, c *cluster) {
			message := text("", "hello")
			message.Parts = append(message.Parts, a2a.NewRawPart(make([]byte, 5<<20)))
			rig.Equal(t, "the stored file", len(rig.Value(c.Send(c.ctx, message)).History[0].Parts[1].Raw()), 5<<20)
			rig.Equal(t, "state", c.say("call dump {}").Status.State, a2a.TaskStateCompleted)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, nil)
			path(t, c)
			wantAnswer(t, c.say("say next"), "next")
		})
	}
}

func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	t.Run("frozen as it settles", func(t *testing.T) {
		c := newCluster(t, nil)
		frozen := make(chan string, 1)
		c.controller.Intercept(func(method string, apply func() error) error {
			if method == "SettleTask" {
				frozen <- c.copyData()
			}
			return apply()
		})
		c.say("one")
		c.controller.Intercept(nil)
		c.store = snapshot.Dir(<-frozen)
		c.boot()
		wantAnswer(t, c.say("two"), "You said one, two")
	})
	t.Run("a clone wakes over another Session's data", func(t *testing.T) {
		c := newCluster(t, nil)
		golden := c.serve(c.opts)
		c.Session = rig.Value(c.controller.NewSession())
		c.say("one")
		c.Addr = golden.addr
		wantAnswer(t, c.say("two"), "You said one, two")
	})
	t.Run("the data is replaced under an idle process", func(t *testing.T) {
		c := newCluster(t, nil)
		first := c.Session
		c.say("aaa")
		data := c.copyData()
		c.restoreData(t.TempDir())
		c.Session = rig.Value(c.controller.NewSession())
		wantAnswer(t, c.say("bbb"), "You said bbb")
		c.restoreData(data)
		c.Session = first
		rig.Check(first.Wake())
		wantAnswer(t, c.say("ccc"), "You said aaa, ccc")
	})
	t.Run("a fork renames the task that waits", func(t *testing.T) {
		c := newCluster(t, nil)
		task := *c.say("call delete {}")
		c.Session = rig.Value(c.controller.NewSession())
		task.ID, task.ContextID, task.History = "renamed", c.Session.ContextID, nil
		task.Status.Message.TaskID, task.Status.Message.ContextID = task.ID, task.ContextID
		forker := rig.Value(kagent.NewClient(&kagent.Controller{URL: c.controller.URL, IdentityDir: c.controller.IdentityDir}))
		defer forker.Disconnect()
		rig.Check(forker.SettleTask(c.ctx, "renamed", rig.Value(forker.CreateTask(c.ctx, rig.Value(pbconv.ToProtoTask(&task)), ""))))
		wantAnswer(t, rig.Value(c.Send(c.ctx, decide(&task, transcript.Decision{Approved: true}))), "The tool said: deleted")
	})
	t.Run("a fork has a new context id and user", func(t *testing.T) {
		c := newCluster(t, func(c *cluster) { c.User = "ann" })
		message := text("", "one")
		rig.Value(c.Send(c.ctx, message))
		c.Session, c.User = rig.Value(c.controller.NewSession()), "bob"
		c.config.Instruction = "A newer revision."
		c.boot()
		wantAnswer(t, rig.Value(c.Send(c.ctx, message)), "You said one, one")
		rig.Equal(t, "instruction", c.model.Requests()[1].System, "A newer revision.")
	})
}

func TestSpansEndBeforeTheSettle(t *testing.T) {
	t.Parallel()
	spans := tracetest.NewSpanRecorder()
	flushed := make(chan []sdktrace.ReadOnlySpan, 1)
	c := newCluster(t, func(c *cluster) {
		c.opts.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
		c.opts.Kagent.BeforeSettle = func(context.Context) {
			rig.Equal(t, "settled before the hook", slices.Contains(c.controller.Calls(), "SettleTask"), false)
			flushed <- spans.Ended()
		}
	})
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	client := c.actor.dial("gRPC", "").with("traceparent", "00-"+traceID+"-b7ad6b7169203331-01").as("ann")
	task := rig.Value(client.send(text(c.Session.ContextID, "hello")))
	byName := map[string]sdktrace.ReadOnlySpan{}
	for _, span := range <-flushed {
		byName[span.Name()] = span
		rig.Equal(t, "trace of "+span.Name(), span.SpanContext().TraceID().String(), traceID)
	}
	server, request, invocation := byName["POST /lf.a2a.v1.A2AService/SendMessage"], byName["a2a.request"], byName["invocation"]
	if server == nil || request == nil || invocation == nil {
		t.Fatalf("the spans that had ended are %v", byName)
	}
	rig.Equal(t, "parent of the request", request.Parent().SpanID(), server.SpanContext().SpanID())
	rig.Equal(t, "parent of the invocation", invocation.Parent().SpanID(), request.SpanContext().SpanID())
	attributes := attribute.NewSet(request.Attributes()...)
	rig.Contains(t, attributes.Encoded(attribute.DefaultEncoder()), "a2a.method=SendMessage", "a2a.task.id="+string(task.ID), "user.id=ann",
		"a2a.task.state=TASK_STATE_COMPLETED", "gen_ai.conversation.id="+task.ContextID, "gen_ai.agent.id=team/my-agent", "segment=initial")
}
