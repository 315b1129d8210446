package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// A mortal is a process whose turns are resumable. Once dead it can reach the store no more.
type mortal struct {
	*runtime.Session
	*runtime.Supervisor
	rt *runtime.Runtime
	// A process that is mute writes no marks.
	dead, mute atomic.Bool
}

// mortal calls before, which may be nil, ahead of each store operation.
func (w *world) mortal(before func(*mortal)) *mortal {
	m := &mortal{}
	store := hookedStore{Store: w.store, hook: func(apply func() error) error {
		if before != nil {
			before(m)
		}
		if m.dead.Load() {
			return errInjected
		}
		return apply()
	}}
	rt := runtime.New(markedStore{store, mortalMarks{w.store.(snapshot.Marker), m}}, &w.opts)
	w.t.Cleanup(rt.Close)
	agents := []*revision.Revision{w.revision()}
	m.rt, m.Session, m.Supervisor = rt, rt.Session(ref), rt.Supervise(func() []*revision.Revision { return agents })
	return m
}

type markedStore struct {
	snapshot.Store
	snapshot.Marker
}

type mortalMarks struct {
	snapshot.Marker
	of *mortal
}

func (m mortalMarks) Mark(ctx context.Context, key string) error {
	if m.of.mute.Load() {
		return errInjected
	}
	return m.Marker.Mark(ctx, key)
}

func (w *world) resume(m *mortal, in runtime.Input) (*transcript.Turn, error) {
	return runtime.Collect(m.Resume(w.t.Context(), w.revision(), in))
}

func countEntries(entries []*transcript.Entry, is func(*transcript.Entry) bool) int {
	return len(slices.DeleteFunc(slices.Clone(entries), func(e *transcript.Entry) bool { return !is(e) }))
}

func TestEveryTurnFinishesWhereverItsProcessStops(t *testing.T) {
	for _, fault := range []string{"kill", "drain", "drain and kill"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			w := gatedWorld(t, nil)
			w.addChild("worker")
			w.config.ContextConfig = &revision.ContextConfig{Compaction: &revision.Compaction{Interval: 2}}
			bridge := toolbridge.New(nil)
			defer bridge.Close()
			w.opts.Tools = bridge.Toolbox
			for operation := 1; !t.Failed(); operation++ {
				name := fmt.Sprint("run ", operation, ":")
				w.model, w.store = crashScript(name), snapshot.Dir(t.TempDir())
				run := &crashRun{world: w, rev: w.revision(), approved: map[string]bool{}, random: rand.New(rand.NewPCG(0, 0))}
				run.left.Store(int64(operation))
				strike := func(m *mortal) {
					// The second blow meets the process that took over, soon after it has.
					switch left := run.left.Add(-1); {
					case left == 0 && fault != "kill":
						m.Drain()
					case left == 0, left == -4 && fault == "drain and kill":
						m.dead.Store(true)
					}
				}
				m := w.mortal(strike)
				for turn := range 3 {
					for tries := 0; !run.converse(m.Session, fmt.Sprint("turn ", turn), fmt.Sprint("m", turn)); tries++ {
						if tries == 3 {
							t.Fatalf("turn %d does not complete after a fault at operation %d", turn, operation)
						}
						for again := true; again; again = m.dead.Load() {
							m = w.mortal(strike)
							_, _ = w.resume(m, runtime.Input{}) // there may be nothing to resume
						}
					}
				}
				entries := must(w.session().Entries(t.Context()))
				calls := slices.DeleteFunc(w.mcp.Calls(), func(call testmcp.Call) bool { return !strings.Contains(call.Arguments, name) })
				equal(t, len(transcript.Turns(entries)), 3)
				equal(t, countEntries(entries, func(e *transcript.Entry) bool { return e.Reply != nil }), 8)
				equal(t, countEntries(entries, func(e *transcript.Entry) bool { return e.Delegated != nil }), 1)
				if fault == "drain" {
					equal(t, len(calls), 5)
					equal(t, countEntries(entries, func(e *transcript.Entry) bool { return e.Result != nil && e.Result.Status != transcript.StatusOK }), 0)
				}
				run.verify(calls)
				if t.Failed() {
					t.Logf("the fault was at operation %d", operation)
				}
				if run.left.Load() > 0 {
					return
				}
			}
		})
	}
}

// cutWorld returns a world with a turn whose process died in its first tool call. So does every later one that runs a call.
func cutWorld(t *testing.T, script scripted.Script, prepare func(*world), in runtime.Input) (w *world, next func() *mortal) {
	var current atomic.Pointer[mortal]
	w = newWorld(t, scripted.New(script), testmcp.Tool{Name: "crash", Run: func(context.Context, json.RawMessage) (string, error) {
		current.Load().dead.Store(true)
		return "ran", nil
	}})
	if prepare != nil {
		prepare(w)
	}
	next = func() *mortal {
		current.Store(w.mortal(nil))
		return current.Load()
	}
	_, err := w.try(next().Session, in)
	isError(t, err, errInjected)
	return w, next
}

func alwaysCrash(context.Context, *scripted.Request) (*transcript.Reply, error) {
	return scripted.Call("crash", "{}"), nil
}

func TestACutTurnIsFoundAndGoesOnWithoutItsOpenCall(t *testing.T) {
	w, next := cutWorld(t, callsThenSays("crash", "{}"), nil, say("go"))
	equal(t, must(w.session().Info(t.Context())).Cut, true)
	rt := w.runtime()
	scanner := rt.Scanner()
	equal(t, len(must(scanner.Scan(t.Context(), "kagent/other"))), 0)
	equal(t, fmt.Sprint(must(scanner.Scan(t.Context(), ref.Agent))), fmt.Sprint([]runtime.Ref{ref}))

	contains(t, must(w.resume(next(), runtime.Input{})).Answer(), "outcome is unknown")
	equal(t, w.ran(), "crash {}")
	equal(t, len(must(scanner.Scan(t.Context(), ref.Agent))), 0)
	rig.Eventually(t, "no mark is left", func() bool { return len(must(w.store.(snapshot.Marker).Marks(t.Context(), ""))) == 0 })
	_, err := w.resume(next(), runtime.Input{})
	isError(t, err, runtime.ErrNotCut)
}

func TestATurnThatKeepsKillingItsProcessFails(t *testing.T) {
	for name, c := range map[string]struct {
		limits  runtime.Limits
		inModel bool
		resumes int
		reason  transcript.Reason
	}{
		"with progress":    {resumes: 21, reason: transcript.ReasonAttempts},
		"without progress": {inModel: true, resumes: 6, reason: transcript.ReasonAttempts},
		"over its steps":   {limits: runtime.Limits{Steps: 3}, resumes: 3, reason: transcript.ReasonStepBudget},
		"over its time":    {limits: runtime.Limits{Time: time.Nanosecond}, resumes: 1, reason: transcript.ReasonTimeBudget},
	} {
		t.Run(name, func(t *testing.T) {
			w, next := cutWorld(t, alwaysCrash, nil, say("go"))
			w.opts.Limits = c.limits
			for resumes := 1; resumes <= c.resumes; resumes++ {
				m := next()
				if c.inModel {
					w.model = scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
						m.dead.Store(true)
						return alwaysCrash(ctx, r)
					})
				}
				turn, err := w.resume(m, runtime.Input{})
				equal(t, err == nil, resumes == c.resumes)
				if err == nil {
					equal(t, turn.Ended().Reason, c.reason)
				}
			}
		})
	}
}

func TestATurnThatKeepsKillingItsProcessTakesNoOtherAlong(t *testing.T) {
	for name, c := range map[string]struct{ inTool, killerFirst bool }{
		"in a reply":                   {},
		"in a reply, behind the other": {killerFirst: true},
		"in a call":                    {inTool: true},
		"in a call, behind the other":  {inTool: true, killerFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			var m *mortal
			var runKiller func() // the bystander's slow step lasts until this has returned
			w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
				switch results := r.Results(); {
				case r.Prompt() == "kill":
					return alwaysCrash(ctx, r)
				case !c.inTool:
					runKiller()
				case len(results) == 0 || results[0].Status != transcript.StatusOK:
					return scripted.Call("slow", "{}"), nil
				}
				return scripted.Say("done"), nil
			}), testmcp.Tool{Name: "crash", Run: func(context.Context, json.RawMessage) (string, error) {
				m.dead.Store(true)
				return "ran", nil
			}}, testmcp.Tool{Name: "slow", Run: func(context.Context, json.RawMessage) (string, error) {
				runKiller()
				return "ran", nil
			}})
			other := runtime.Ref{Agent: ref.Agent, ID: "other", User: ref.User}
			for process := range 50 {
				m = w.mortal(nil)
				killer, bystander := m.Resume(t.Context(), w.revision(), runtime.Input{}), m.rt.Session(other).Resume(t.Context(), w.revision(), runtime.Input{})
				if process == 0 {
					killer, bystander = m.Turn(t.Context(), w.revision(), say("kill")), m.rt.Session(other).Turn(t.Context(), w.revision(), say("work"))
				}
				next, stop := iter.Pull2(killer)
				runKiller = func() {
					for more := true; more; {
						_, _, more = next()
					}
				}
				if c.killerFirst {
					_, _, _ = next() // it is taken over, and has run nothing
				}
				_, _ = runtime.Collect(bystander) // it may be cut, or have to wait
				runKiller()
				stop()
			}
			equal(t, must(m.UpTo(t.Context(), runtime.Latest)).Ended().Reason, transcript.ReasonAttempts)
			equal(t, must(m.rt.Session(other).UpTo(t.Context(), runtime.Latest)).State(), transcript.Completed)
		})
	}
}

func TestATurnThatForwardsATokenWaitsForItsCaller(t *testing.T) {
	in := say("go")
	in.Caller.Header = http.Header{"Authorization": {"Bearer the-callers-own"}}
	w, next := cutWorld(t, callsThenSays("crash", "{}"), func(w *world) { w.config.HTTPTools[0].AllowedHeaders = []string{"Authorization"} }, in)
	_, err := w.resume(next(), runtime.Input{})
	isError(t, err, runtime.ErrNeedsCaller)
	equal(t, must(w.resume(next(), in)).State(), transcript.Completed)
}

func TestAFrozenProcessLosesItsTurnAndASlowOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
			if asked.Add(1) == 1 {
				time.Sleep(10 * time.Minute)
			}
			return echoPrompt(ctx, r)
		}))
		var frozen atomic.Bool
		thaw := make(chan struct{})
		here := w.mortal(func(*mortal) {
			if frozen.Load() {
				<-thaw
			}
		})
		var turning sync.WaitGroup
		turning.Go(func() {
			_, err := w.try(here.Session, say("slow"))
			isError(t, err, runtime.ErrMoved)
		})
		var reads atomic.Int64
		counted := hookedStore{Store: w.store, hook: func(apply func() error) error {
			reads.Add(1)
			return apply()
		}}
		there := runtime.New(markedStore{counted, w.store.(snapshot.Marker)}, &w.opts)
		defer there.Close()
		there.SetHost("elsewhere")
		scanner := there.Scanner()
		scans := func(n int) (found int) {
			for range n {
				time.Sleep(2 * time.Second)
				found = max(found, len(must(scanner.Scan(t.Context(), ref.Agent))))
			}
			return found
		}
		equal(t, scans(60), 0)
		frozen.Store(true)
		equal(t, scans(20), 0) // its commits hang, but its process lives
		equal(t, reads.Load(), 0)
		here.mute.Store(true)
		equal(t, scans(14), 1)
		equal(t, must(runtime.Collect(there.Session(ref).Resume(t.Context(), w.revision(), runtime.Input{}))).Answer(), "re: slow")
		close(thaw)
		turning.Wait()
	})
}

func TestATurnWaitsOutAStoreThatIsTooSlowToConfirmACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Bool
		w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
			time.Sleep(time.Second) // the tools' list is stored meanwhile
			asked.Store(true)
			return callsThenSays("ping", "{}")(ctx, r)
		}))
		ping := toolbridge.Func("ping", "Answers.", func(context.Context, *toolbridge.Turn, struct{}) (string, error) { return "pong", nil })
		w.opts.Tools = func(*revision.Agent) toolbridge.Toolbox { return oneTool{ping} }
		recovers := time.Now().Add(time.Minute)
		m := w.mortal(func(*mortal) {
			if asked.Load() && time.Now().Before(recovers) {
				time.Sleep(6 * time.Second)
			}
		})
		contains(t, must(w.try(m.Session, say("go"))).Answer(), "pong")
	})
}

func TestACommitThatTimesOutLeavesItsTurnToGoOn(t *testing.T) {
	var asked, timedOut atomic.Bool
	w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
		asked.Store(true)
		return echoPrompt(ctx, r)
	}))
	w.store = markedStore{slowStore{w.store, func() bool { return asked.Load() && !timedOut.Swap(true) }}, w.store.(snapshot.Marker)}
	m := w.mortal(nil)
	_, err := w.try(m.Session, say("go"))
	isError(t, err, runtime.ErrMoved)
	equal(t, must(w.resume(m, runtime.Input{})).Answer(), "re: go")
}

type slowStore struct {
	snapshot.Store
	timesOut func() bool
}

func (s slowStore) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (snapshot.Head, error) {
	if s.timesOut() {
		return snapshot.Head{}, context.DeadlineExceeded
	}
	return s.Store.Append(ctx, key, after, records)
}

// skewed rewrites the session as if a host whose clock is off had written it.
func (w *world) skewed(by time.Duration) {
	logs := slices.Collect(func(yield func(snapshot.Info) bool) {
		for log, err := range w.store.List(w.t.Context(), "sessions/") {
			yield(must(log, err))
		}
	})
	tail := must(w.store.Read(w.t.Context(), logs[0].Key, snapshot.Head{}))
	for i, record := range tail.Records {
		entry := must(transcript.Decode(record))
		entry.Time = entry.Time.Add(by)
		if entry.Started != nil {
			entry.Started.Runner.ID = "elsewhere"
		}
		tail.Records[i] = must(entry.Encode())
	}
	w.store = snapshot.Dir(w.t.TempDir())
	must(w.store.Append(w.t.Context(), logs[0].Key, snapshot.Head{}, tail.Records))
}

// agedStore says that every log was last written some time ago.
type agedStore struct {
	snapshot.Store
	snapshot.Follower
	age time.Duration
}

func (s agedStore) Age(context.Context, string, snapshot.Head) (time.Duration, error) {
	return s.age, nil
}

func TestOnlyTheStoresClockJudgesAnotherHostsTurn(t *testing.T) {
	for _, skew := range []time.Duration{-48 * time.Hour, 48 * time.Hour} {
		for age, want := range map[time.Duration]transcript.State{0: transcript.Completed, time.Minute: transcript.Completed, 2 * time.Hour: transcript.Failed} {
			synctest.Test(t, func(t *testing.T) {
				var first *mortal
				w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
					first.dead.Store(true)
					return echoPrompt(ctx, r)
				}))
				first = w.mortal(nil)
				_, err := w.try(first.Session, say("go"))
				isError(t, err, errInjected)
				w.skewed(skew)
				w.store = agedStore{w.store, w.store.(snapshot.Follower), age}
				session := w.session()
				info := must(session.Info(t.Context()))
				equal(t, info.Cut, age > 0)
				equal(t, info.Unconfirmed, age == 0)
				must(session.Cut(t.Context()))
				equal(t, must(runtime.Collect(session.Resume(t.Context(), w.revision(), runtime.Input{}))).State(), want)
			})
		}
	}
}

func TestACancelStopsATurnThatCommitsFasterThanIt(t *testing.T) {
	var steps atomic.Int64
	w := newWorld(t, scripted.New(func(context.Context, *scripted.Request) (*transcript.Reply, error) {
		return scripted.Call("unknown", fmt.Sprintf(`{"n":%d}`, steps.Add(1))), nil
	}))
	// The turn takes its steps only while the canceler's commit is on its way, so that this always comes too late.
	step, stopped := make(chan struct{}), make(chan struct{})
	id, wait := w.start(t.Context(), w.mortal(func(*mortal) {
		if steps.Load() > 0 {
			<-step
		}
	}).Session, "go")
	go func() {
		defer close(stopped)
		wait()
	}()
	late := hookedStore{Store: w.store, hook: func(apply func() error) error {
		if len(must(w.store.(snapshot.Marker).Marks(t.Context(), "cancel/"))) > 0 {
			for range 2 {
				select {
				case step <- struct{}{}:
				case <-stopped:
				}
			}
		}
		return apply()
	}}
	rt := runtime.New(markedStore{late, w.store.(snapshot.Marker)}, &w.opts)
	defer rt.Close()
	turn, err := rt.Session(ref).Cancel(t.Context(), id)
	close(step)
	<-stopped
	if err != nil && !errors.Is(err, runtime.ErrFinished) || turn.State() != transcript.Canceled || steps.Load() > 3 {
		t.Errorf("after %d steps the turn is %s: %v", steps.Load(), turn.State(), err)
	}
}
