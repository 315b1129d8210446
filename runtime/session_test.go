package runtime_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// A gate is a tool that reports that it was entered, and returns once it is opened or canceled.
type gate struct{ entered, open, canceled chan struct{} }

func newGate() *gate {
	return &gate{make(chan struct{}, 9), make(chan struct{}), make(chan struct{}, 9)}
}

func (g *gate) tool() testmcp.Tool {
	return testmcp.Tool{Name: "gate", Run: func(ctx context.Context, _ json.RawMessage) (string, error) {
		g.entered <- struct{}{}
		select {
		case <-g.open:
			return "passed", nil
		case <-ctx.Done():
			g.canceled <- struct{}{}
			return "", ctx.Err()
		}
	}}
}

// start runs a turn in the background, and returns its task id and a way to wait for it.
func (w *world) start(ctx context.Context, s *runtime.Session, text string) (string, func() *transcript.Turn) {
	id, done, turn, rev := make(chan string, 1), make(chan struct{}), &transcript.Turn{}, w.revision()
	go func() {
		defer close(done)
		for event, err := range s.Turn(ctx, rev, say(text)) {
			if err != nil {
				panic(err)
			}
			if event.Entry != nil {
				turn.Entries = append(turn.Entries, event.Entry)
				if event.Entry.Started != nil {
					id <- event.Entry.Started.TaskID
				}
			}
		}
	}()
	return <-id, func() *transcript.Turn { <-done; return turn }
}

func TestCancelReachesASubagentsTool(t *testing.T) {
	g := newGate()
	scripts := map[string]scripted.Script{"": callsThenSays("worker", `{"request":"go"}`), "worker": callsThenSays("gate", "{}")}
	w := newWorld(t, byAgent(scripts), g.tool())
	w.addChild("worker")
	s := w.session()
	id, wait := w.start(t.Context(), s, "go")
	<-g.entered
	equal(t, must(s.Cancel(t.Context(), id)).State(), transcript.Canceled)
	<-g.canceled
	equal(t, wait().State(), transcript.Canceled)
	turn, err := s.Cancel(t.Context(), id)
	isError(t, err, runtime.ErrFinished)
	equal(t, turn.State(), transcript.Canceled)

	scripts["worker"] = echoPrompt
	w.complete(s, "again")
	for _, request := range w.model.Requests() {
		checkPairs(t, request)
	}
	contains(t, w.lastRequest().Text(), "canceled while it ran")
}

func TestShutdownEndsATurnAsInterrupted(t *testing.T) {
	g := newGate()
	w := newWorld(t, scripted.New(callsThenSays("gate", "{}")), g.tool())
	ctx, cancel := context.WithCancelCause(t.Context())
	id, wait := w.start(ctx, w.session(), "go")
	<-g.entered
	cancel(runtime.ErrShutdown)
	wait()
	equal(t, must(w.session().Task(t.Context(), id)).Ended().Reason, transcript.ReasonInterrupted)
}

func TestNothingRunsBeforeTheFirstEventIsHandled(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	s := w.session()
	for range s.Turn(t.Context(), w.revision(), say("go")) {
		break
	}
	equal(t, len(w.model.Requests()), 0)
	equal(t, must(s.Info(t.Context())).State, transcript.Canceled)
}

func TestAnotherProcessWatchesAndCancels(t *testing.T) {
	g := newGate()
	w := newWorld(t, scripted.New(callsThenSays("gate", "{}")), g.tool())
	w.opts.Limits.BusyWait = time.Millisecond
	running := w.session()
	id, wait := w.start(t.Context(), running, "go")
	<-g.entered
	other := must(w.runtime().SessionOfTask(t.Context(), ref.Agent, ref.User, id))
	equal(t, other.Ref(), ref)
	equal(t, must(other.Task(t.Context(), id)).State(), transcript.Working)
	for _, s := range []*runtime.Session{running, other} {
		_, err := w.try(s, say("me too"))
		isError(t, err, runtime.ErrBusy)
		isError(t, s.Delete(t.Context()), runtime.ErrBusy)
	}

	var watchers sync.WaitGroup
	for _, s := range []*runtime.Session{running, other} {
		watchers.Go(func() {
			watched := must(runtime.Collect(s.Watch(t.Context(), id)))
			equal(t, watched.Started().TaskID, id)
			equal(t, watched.State(), transcript.Canceled)
		})
	}
	equal(t, must(other.Cancel(t.Context(), id)).State(), transcript.Canceled)
	close(g.open)
	equal(t, wait().State(), transcript.Canceled)
	watchers.Wait()
	equal(t, len(w.model.Requests()), 1)
}

func TestMessagesAtOnceNeverInterleave(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", "{}")), testmcp.Echo("echo"))
	processes := []*runtime.Session{w.session(), w.session()}
	var senders sync.WaitGroup
	for i := range 6 {
		senders.Go(func() { equal(t, must(w.try(processes[i%2], say(fmt.Sprint(i)))).State(), transcript.Completed) })
	}
	senders.Wait()
	turns := transcript.Turns(must(w.session().Entries(t.Context())))
	equal(t, len(turns), 6)
	for _, turn := range turns {
		equal(t, turn.Answer(), "ok: {}")
	}
	checkPairs(t, w.lastRequest())
}

func TestTooManyTurnsAreRefused(t *testing.T) {
	g := newGate()
	w := newWorld(t, scripted.New(callsThenSays("gate", "{}")), g.tool())
	w.opts.Limits.ConcurrentTurns = 1
	rt := w.runtime()
	_, wait := w.start(t.Context(), rt.Session(ref), "go")
	_, err := w.try(rt.Session(runtime.Ref{Agent: ref.Agent}), say("go"))
	isError(t, err, runtime.ErrOverloaded)
	close(g.open)
	wait()
	w.complete(rt.Session(ref), "now")
}

func TestAnotherUserFindsNothing(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	rt := w.runtime()
	id := w.complete(rt.Session(ref), "mine").Started().TaskID
	stranger := rt.Session(runtime.Ref{Agent: ref.Agent, ID: ref.ID, User: "eve"})
	errs := make([]error, 8)
	_, errs[0] = w.try(stranger, say("theirs"))
	_, errs[1] = stranger.Task(t.Context(), id)
	_, errs[2] = stranger.Cancel(t.Context(), id)
	_, errs[3] = runtime.Collect(stranger.Watch(t.Context(), id))
	_, errs[4] = stranger.Fork(t.Context(), runtime.AllTurns, nil)
	_, errs[5] = rt.SessionOfTask(t.Context(), ref.Agent, "eve", id)
	_, errs[6] = rt.SessionOfTask(t.Context(), "kagent/other", ref.User, id)
	errs[7] = stranger.Delete(t.Context())
	for _, err := range errs {
		isError(t, err, runtime.ErrNotFound)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	for _, in := range []runtime.Input{
		{}, say(" \n"), {Parts: []transcript.Part{{Data: transcript.JSON(`{"a":`)}}},
		{Parts: transcript.Text("hi"), MessageID: strings.Repeat("x", 2000)},
	} {
		_, err := w.try(w.session(), in)
		isError(t, err, runtime.ErrInvalid)
	}
	_, err := w.session().Info(t.Context())
	isError(t, err, runtime.ErrNotFound)
}

func TestAResentMessageRunsOnce(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", "{}")), testmcp.Echo("echo"))
	in := say("go")
	in.MessageID = "m 1"
	first := w.send(w.session(), in, transcript.Completed)
	equal(t, w.send(w.session(), in, transcript.Completed).Started().TaskID, first.Started().TaskID)
	equal(t, len(w.mcp.Calls()), 1)

	in.Parts = transcript.Text("a client that reuses its ids")
	w.send(w.session(), in, transcript.Completed)
	equal(t, len(w.mcp.Calls()), 2)
}

func TestASessionKeepsItsRevision(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	w.config.Instruction = "old"
	w.complete(w.session(), "one")
	w.complete(w.session(), "two")
	w.config.Instruction = "new"
	w.complete(w.session(), "three")
	equal(t, w.lastRequest().System, "old")

	fork := must(w.session().Fork(t.Context(), 1, &runtime.ForkOptions{ID: "fork", Revision: w.revision()}))
	w.complete(fork, "other")
	equal(t, w.lastRequest().System, "new")
	contains(t, w.lastRequest().Text(), "re: one")
	lacks(t, w.lastRequest().Text(), "two")
	copied := transcript.Turns(must(fork.Entries(t.Context())))[0].Started().TaskID
	equal(t, must(w.runtime().SessionOfTask(t.Context(), ref.Agent, ref.User, copied)).Ref().ID, "fork")
	_, err := w.session().Fork(t.Context(), 1, &runtime.ForkOptions{ID: "fork"})
	isError(t, err, runtime.ErrInvalid)
	_, err = w.session().Fork(t.Context(), 4, nil)
	isError(t, err, runtime.ErrInvalid)

	repin := say("four")
	repin.Repin = true
	w.send(w.session(), repin, transcript.Completed)
	w.complete(w.session(), "five")
	equal(t, w.lastRequest().System, "new")
}

func TestDataReplacedUnderAnIdleProcess(t *testing.T) {
	w, other := newWorld(t, scripted.New(echoPrompt)), newWorld(t, scripted.New(echoPrompt))
	s := w.session()
	w.complete(s, "ours")
	other.complete(other.session(), "them")
	equal(t, os.RemoveAll(w.dir), nil)
	equal(t, os.CopyFS(w.dir, os.DirFS(other.dir)), nil)
	w.complete(s, "next")
	contains(t, w.lastRequest().Text(), "re: them")
	lacks(t, w.lastRequest().Text(), "ours")
}

func TestListDeleteAndExpire(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	var deleted atomic.Int64
	w.opts.Deleted = func(string) error { deleted.Add(1); return nil }
	rt := w.runtime()
	for i := range 40 {
		w.complete(rt.Session(runtime.Ref{Agent: ref.Agent, ID: fmt.Sprint("../", i)}), fmt.Sprint("question ", i))
	}
	list := func(filter runtime.Filter) (infos []runtime.Info) {
		for info, err := range rt.Sessions(t.Context(), filter) {
			infos = append(infos, must(info, err))
		}
		return infos
	}
	equal(t, len(list(runtime.Filter{Agent: ref.Agent})), 40)
	equal(t, len(list(runtime.Filter{Agent: "kagent/other"})), 0)
	found := list(runtime.Filter{ID: "../7"})[0]
	equal(t, fmt.Sprint(found.Title, found.Turns, found.State), "question 71completed")

	equal(t, rt.Session(found.Ref).Delete(t.Context()), nil)
	w.complete(rt.Session(found.Ref), "afresh")
	equal(t, len(w.lastRequest().Messages), 1)
	equal(t, must(rt.Expire(t.Context(), time.Hour)), 0)
	equal(t, must(rt.Expire(t.Context(), -time.Second)), 40)
	equal(t, len(list(runtime.Filter{})), 0)
	equal(t, deleted.Load(), 41)
}

func TestUpToReturnsOneTurn(t *testing.T) {
	w := newWorld(t, scripted.New(echoPrompt))
	first := w.complete(w.session(), "one")
	w.complete(w.session(), "two")
	equal(t, must(w.session().UpTo(t.Context(), runtime.Latest)).Answer(), "re: two")
	begun := must(w.session().UpTo(t.Context(), first.Entries[1].Index))
	equal(t, begun.Started().TaskID, first.Started().TaskID)
	equal(t, len(begun.Entries), 2)
	_, err := w.session().UpTo(t.Context(), 0)
	isError(t, err, runtime.ErrNotFound)
}
