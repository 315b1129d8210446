package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// A slowRemote is a toolbox with one remote agent, whose task works until the call's context ends.
type slowRemote struct {
	remoteAsker
	accepted func()
	canceled int
}

func (r *slowRemote) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: []*toolbridge.Tool{{
		Spec: &transcript.ToolSpec{Name: "remote"},
		Run: func(ctx context.Context, call *toolbridge.Call) toolbridge.Outcome {
			time.Sleep(time.Second)
			call.Accepted("theirs")
			r.accepted()
			<-ctx.Done()
			if !call.HandedOver() {
				r.canceled++
			}
			return toolbridge.Errorf("stopped")
		},
	}}}
}

func TestARemoteTaskLastsAsLongAsItsTurn(t *testing.T) {
	for _, end := range []string{"canceled", "out of time"} {
		synctest.Test(t, func(t *testing.T) {
			w, remote := newWorld(t, byAgent(map[string]scripted.Script{
				"": callsThenSays("worker", `{"request":"go"}`), "worker": callsThenSays("remote", "{}"),
			})), &slowRemote{}
			w.addChild("worker")
			w.opts.Tools = func(agent *revision.Agent) toolbridge.Toolbox {
				if agent.Name == "worker" {
					return remote
				}
				return &slowRemote{}
			}
			m := w.mortal(nil)
			remote.accepted = func() { m.dead.Store(true) }
			_, err := w.try(m.Session, say("go"))
			isError(t, err, errInjected)
			equal(t, remote.canceled+len(remote.withdrawn), 0) // the next process may pick it up

			if end == "canceled" {
				cut := must(w.session().UpTo(t.Context(), runtime.Latest))
				must(w.mortal(nil).Cancel(t.Context(), cut.Started().TaskID))
			} else {
				w.opts.Limits.Time = time.Nanosecond
				equal(t, must(w.resume(w.mortal(nil), runtime.Input{})).State(), transcript.Failed)
			}
			equal(t, fmt.Sprint(remote.withdrawn), "[ada theirs]")
		})
	}
}

// A fileNamer is a toolbox that tells the model of the attached files, as a workspace does.
type fileNamer struct{}

func (fileNamer) Warm(toolbridge.Caller) {}

func (fileNamer) Offer(_ context.Context, turn *toolbridge.Turn) (offer toolbridge.Offer) {
	for _, file := range turn.Files {
		offer.Notes = append(offer.Notes, fmt.Sprintf("saved %s of %d bytes", file.Name, len(file.Bytes)))
	}
	return offer
}

func TestAttachedFilesOutliveTheirProcess(t *testing.T) {
	var m *mortal
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		m.dead.Store(true)
		return scripted.Say("done"), nil
	}))
	w.opts.Tools = func(*revision.Agent) toolbridge.Toolbox { return fileNamer{} }
	m = w.mortal(nil)
	in := say("look")
	in.Parts = append(in.Parts, transcript.Part{Name: "core", MediaType: "application/octet-stream", Bytes: make([]byte, 3<<20)})
	_, err := w.try(m.Session, in)
	isError(t, err, errInjected)
	must(w.resume(w.mortal(nil), runtime.Input{}))
	equal(t, strings.Count(w.lastRequest().Text(), "saved core of 3145728 bytes"), 1)
}

func TestATurnThatKillsItsProcessTakesNoOtherWithIt(t *testing.T) {
	for _, order := range [][]string{{"fatal", "slow"}, {"slow", "fatal"}} {
		synctest.Test(t, func(t *testing.T) {
			var m *mortal
			w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
				time.Sleep(time.Second)
				if r.Prompt() == "fatal" {
					m.dead.Store(true)
				}
				time.Sleep(time.Second)
				return echoPrompt(ctx, r)
			}))
			session := func(rt *runtime.Runtime, id string) *runtime.Session {
				return rt.Session(runtime.Ref{Agent: ref.Agent, ID: id})
			}
			for life := range 10 {
				m = w.mortal(nil)
				var turns sync.WaitGroup
				for _, id := range order {
					turns.Go(func() {
						if life == 0 {
							_, _ = w.try(session(m.rt, id), say(id)) // the states are checked at the end
						} else {
							_, _ = runtime.Collect(session(m.rt, id).Resume(t.Context(), w.revision(), runtime.Input{}))
						}
					})
					synctest.Wait()
				}
				turns.Wait()
			}
			equal(t, must(session(w.runtime(), "slow").Info(t.Context())).State, transcript.Completed)
			equal(t, must(session(w.runtime(), "fatal").Info(t.Context())).State, transcript.Failed)
		})
	}
}
