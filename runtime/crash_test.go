package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// A hookedStore passes each operation through a function, which may fail it before or after it is applied.
type hookedStore struct {
	snapshot.Store
	hook   func(apply func() error) error
	remote bool
}

func (s hookedStore) Remote() bool { return s.remote }

func (s hookedStore) Read(ctx context.Context, key string, after snapshot.Head) (tail snapshot.Tail, err error) {
	err = s.hook(func() error { tail, err = s.Store.Read(ctx, key, after); return err })
	return tail, err
}

func (s hookedStore) Append(ctx context.Context, key string, after snapshot.Head, records [][]byte) (head snapshot.Head, err error) {
	err = s.hook(func() error { head, err = s.Store.Append(ctx, key, after, records); return err })
	return head, err
}

func (s hookedStore) Blob(ctx context.Context, key string) (data []byte, err error) {
	err = s.hook(func() error { data, err = s.Store.Blob(ctx, key); return err })
	return data, err
}

func (s hookedStore) PutBlob(ctx context.Context, key string, data []byte) error {
	return s.hook(func() error { return s.Store.PutBlob(ctx, key, data) })
}

var errInjected = errors.New("injected fault")

// A crashRun is one pass through a scenario with tools, a subagent, an approval and compaction.
type crashRun struct {
	*world
	rev    *revision.Revision
	random *rand.Rand
	fault  string
	// left counts down the store operations before the fault.
	left atomic.Int64

	mu           sync.Mutex
	acknowledged []*transcript.Entry
	approved     map[string]bool
}

// process returns a session whose store suffers the fault. Once killed it can reach the store no more.
func (r *crashRun) process() (s *runtime.Session, killed *atomic.Bool) {
	killed = new(atomic.Bool)
	hook := func(apply func() error) error {
		if killed.Load() {
			return errInjected
		}
		if r.left.Add(-1) != 0 {
			return apply()
		}
		if r.fault == "race" {
			r.race()
			return apply()
		}
		if strings.Contains(r.fault, "after") {
			_ = apply() // its outcome is what gets lost
		}
		if strings.HasSuffix(r.fault, "and race") {
			r.race()
		}
		killed.Store(strings.HasPrefix(r.fault, "kill"))
		return errInjected
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return runtime.New(hookedStore{r.store, hook, r.random.IntN(2) == 0}, &r.opts).Session(ref), killed
}

// race is a second writer that wrongly takes the first for dead.
func (r *crashRun) race() {
	opts := r.opts
	opts.Exclusive = true
	r.converse(runtime.New(r.store, &opts).Session(ref), "rival", "rival")
}

// converse sends a message and approves what is asked. It reports whether the turn completed.
func (r *crashRun) converse(s *runtime.Session, text, messageID string) bool {
	in := say(text)
	in.MessageID = messageID
	for range 6 {
		turn := &transcript.Turn{}
		var err error
		for event, eventErr := range s.Turn(r.t.Context(), r.rev, in) {
			err = eventErr
			if event.Entry != nil {
				turn.Entries = append(turn.Entries, event.Entry)
				r.note(event.Entry)
			}
		}
		if errors.Is(err, runtime.ErrWaiting) {
			turn.Entries, err = s.Entries(r.t.Context())
		}
		if err != nil || turn.Asked() == nil {
			return err == nil && turn.State() == transcript.Completed
		}
		in = approveAll(turn)
		r.mu.Lock()
		for _, request := range turn.Asked().Requests {
			r.approved[request.Call.Arguments] = true
		}
		r.mu.Unlock()
	}
	return false
}

func (r *crashRun) note(entry *transcript.Entry) {
	if entry.Started != nil || entry.Decided != nil || entry.Asked != nil || entry.Ended != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.acknowledged = append(r.acknowledged, entry)
	}
}

func (r *crashRun) play() {
	s, killed := r.process()
	for turn := range 3 {
		// A client whose turn came to nothing sends the same message again, and then gives up on it.
		for range 2 {
			completed := r.converse(s, fmt.Sprint("turn ", turn), fmt.Sprint("m", turn))
			if killed.Load() {
				s, killed = r.process()
			}
			if completed {
				break
			}
		}
	}
}

func (r *crashRun) verify(calls []testmcp.Call) {
	t, healthy := r.t, runtime.New(r.store, &r.opts).Session(ref)
	if !r.converse(healthy, "hello", "last") {
		t.Error("the session is unusable")
	}
	entries := must(runtime.New(r.store, &r.opts).Session(ref).Entries(t.Context()))
	for _, entry := range r.acknowledged {
		if entry.Index >= len(entries) || string(must(entries[entry.Index].Encode())) != string(must(entry.Encode())) {
			t.Errorf("acknowledged but lost: %s", must(entry.Encode()))
		}
	}
	acted := map[string]bool{}
	for _, turn := range transcript.Turns(entries) {
		// The script never repeats its arguments, so a message that is acted on twice would look like new calls below.
		if slices.ContainsFunc(turn.Entries, func(e *transcript.Entry) bool { return e.Reply != nil && len(e.Reply.Calls) > 0 }) {
			if id := turn.Started().MessageID; id != "" && acted[id] {
				t.Errorf("message %s led to calls in two turns", id)
			}
			acted[turn.Started().MessageID] = true
		}
		if !turn.State().Final() || len(turn.Unanswered()) > 0 {
			t.Errorf("turn %s is left %s with %d open calls", turn.Started().MessageID, turn.State(), len(turn.Unanswered()))
		}
	}
	unspent := map[string]bool{}
	for _, entry := range entries {
		if entry.Reply != nil {
			for _, call := range entry.Reply.Calls {
				unspent[call.Arguments] = true
			}
		}
	}
	for _, call := range calls {
		if !unspent[call.Arguments] || call.Tool == "write" && !r.approved[call.Arguments] {
			t.Errorf("%s %s ran twice, uncommitted or unapproved", call.Tool, call.Arguments)
		}
		delete(unspent, call.Arguments)
	}
	for _, request := range r.model.Requests() {
		checkPairs(t, request)
	}
}

// crashScript numbers its jobs after a run's name.
func crashScript(run string) *scripted.Model {
	var serial atomic.Int64
	unique := func() string { return fmt.Sprintf(`{"request":"%s job %d"}`, run, serial.Add(1)) }
	return scripted.New(func(_ context.Context, r *scripted.Request) (*transcript.Reply, error) {
		switch {
		case r.System == "", len(r.Results()) > 0, r.Prompt() == "hello":
			return scripted.Say("done"), nil
		case r.Agent == "worker":
			return scripted.Call("write", unique(), "read", unique()), nil
		case r.Prompt() == "turn 1":
			return scripted.Call("worker", unique(), "read", unique()), nil
		}
		return scripted.Call("read", unique()), nil
	})
}

func TestAFaultAtEveryStoreOperation(t *testing.T) {
	for seed, fault := range []string{"fail before", "fail after", "kill before", "kill after", "race", "fail after and race"} {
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
				run := &crashRun{world: w, rev: w.revision(), fault: fault, approved: map[string]bool{}, random: rand.New(rand.NewPCG(uint64(seed), uint64(operation)))}
				run.left.Store(int64(operation))
				run.play()
				// A call that an earlier run sent and then canceled can reach the server this late.
				calls := slices.DeleteFunc(w.mcp.Calls(), func(call testmcp.Call) bool { return !strings.Contains(call.Arguments, name) })
				run.verify(calls)
				if t.Failed() {
					t.Logf("the fault was at operation %d", operation)
				}
				if run.left.Load() > 0 { // past the last operation, so this was the scenario undisturbed
					equal(t, len(calls), 5)
					equal(t, len(w.summarizerPrompts()), 1)
					return
				}
			}
		})
	}
}

func TestResultsThatArrivedSurviveAFailedCommit(t *testing.T) {
	w := newWorld(t, scripted.New(callsThenSays("echo", `{"kept":true}`)), testmcp.Echo("echo"))
	var failed atomic.Bool
	w.store = hookedStore{Store: w.store, hook: func(apply func() error) error {
		if len(w.mcp.Calls()) == 1 && !failed.Swap(true) {
			return errors.New("no space left on device")
		}
		return apply()
	}}
	w.fail(w.session(), "one", transcript.ReasonStore, "no space left")
	w.complete(w.session(), "two")
	equal(t, outcomes([]*transcript.Result{w.lastRequest().Messages[2].Result}), `ok: {"kept":true}`)
}

func TestBeatsTellASlowTurnFromADeadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, scripted.New(func(ctx context.Context, r *scripted.Request) (*transcript.Reply, error) {
			if r.Prompt() == "slow" {
				time.Sleep(10 * time.Minute)
			}
			return echoPrompt(ctx, r)
		}))
		var frozen atomic.Bool
		thaw := make(chan struct{})
		here := runtime.New(hookedStore{Store: w.store, hook: func(apply func() error) error {
			if frozen.Load() {
				<-thaw
			}
			return apply()
		}}, &w.opts)
		defer here.Close()
		there := w.runtime()
		there.SetHost("elsewhere")
		id, wait := w.start(t.Context(), here.Session(ref), "slow")

		time.Sleep(2 * time.Minute)
		equal(t, must(there.Session(ref).Task(t.Context(), id)).State(), transcript.Working)
		frozen.Store(true)
		w.complete(there.Session(ref), "taking over")

		close(thaw)
		equal(t, wait().Ended().Reason, transcript.ReasonInterrupted)
		w.complete(here.Session(ref), "caught up")
		contains(t, w.lastRequest().Text(), "re: taking over")
		lacks(t, w.lastRequest().Text(), "re: slow")
	})
}

func TestAOneToolTurnIsThreeCommitsOnARemoteStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, scripted.New(callsThenSays("unknown", "{}")))
		var operations atomic.Int64
		w.store = hookedStore{w.store, func(apply func() error) error { operations.Add(1); return apply() }, true}
		s := w.session()
		w.complete(s, "one")
		operations.Store(0)
		w.complete(s, "two")
		equal(t, operations.Load(), 3)
	})
}
