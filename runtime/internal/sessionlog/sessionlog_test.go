package sessionlog

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A process is one host's cache, and the turn that it runs on the session "s".
type process struct {
	*Cache
	t       *testing.T
	commits int
	failure error
}

func (*process) Staged(*transcript.Entry) {}
func (p *process) StoreFailed(err error)  { p.failure = err }

func newProcess(t *testing.T, store snapshot.Store, host string) *process {
	p := &process{t: t}
	p.Cache = NewCache(store, Options{
		Process:   host,
		Committed: func(context.Context, time.Duration, error) { p.commits++ },
	})
	return p
}

func (p *process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) tryBegin() (w *Writer, err error) {
	log := p.Acquire("s")
	p.t.Cleanup(log.Release)
	err = log.Do(func(l *Locked) error {
		started := &transcript.Started{TaskID: p.t.Name(), Runner: p.Runner()}
		w, _, err = l.Begin(p.t.Context(), started.TaskID, []*transcript.Entry{{Opened: &transcript.Opened{}}, {Started: started}}, p)
		return err
	})
	return w, err
}

func (p *process) begin() *Writer {
	w, err := p.tryBegin()
	p.must(err)
	return w
}

func (p *process) finish(w *Writer, state transcript.State) *transcript.Ended {
	last, err := w.Finish(&transcript.Entry{Ended: &transcript.Ended{State: state}}, nil)
	p.must(err)
	return last.Ended
}

// stored returns the kinds of the entries that the store has.
func (p *process) stored() string {
	log, err := p.Peek(p.t.Context(), "s")
	p.must(err)
	var kinds []string
	for i := range log.Len() {
		kinds = append(kinds, string(log.Label(i).Kind))
	}
	return strings.Join(kinds, " ")
}

// withOpenTurn calls f with the session as the store has it.
func (p *process) withOpenTurn(f func(*Locked, *transcript.Turn)) {
	p.must(p.Do("s", func(l *Locked) error {
		p.must(l.Refresh(p.t.Context()))
		open, err := l.Open()
		f(l, open)
		return err
	}))
}

func calls(ids ...string) *transcript.Entry {
	reply := &transcript.Reply{}
	for _, id := range ids {
		reply.Calls = append(reply.Calls, transcript.Call{ID: id, Name: "tool"})
	}
	return &transcript.Entry{Reply: reply}
}

func TestOfTwoWritersTheStoreAdmitsOne(t *testing.T) {
	store := snapshot.Memory()
	p := newProcess(t, store, "a")
	w := p.begin()
	_, err := newProcess(t, store, "b").tryBegin()
	rig.ErrorIs(t, err, snapshot.ErrConflict)
	rig.Equal(t, "the outcome", p.Do("s", func(l *Locked) error { return l.Delete(t.Context()) }), ErrBusy)
	p.finish(w, transcript.Completed)
	rig.Equal(t, "the outcome", running.has(t.Name()), false)
}

func TestFinishClosesEveryCallUnderAnIDOfItsOwn(t *testing.T) {
	p := newProcess(t, snapshot.Memory(), "a")
	w, reply := p.begin(), calls("x", "x", "not plain")
	p.must(w.StageReply(reply))
	rig.Equal(t, "the store", p.stored(), "opened started")
	got := reply.Reply.Calls
	rig.Equal(t, "the outcome", fmt.Sprint(got[0].ID, got[1].ID[:5], got[2].ID[:5]), "xcall_call_")
	p.finish(w, transcript.Canceled)
	rig.Equal(t, "the store", p.stored(), "opened started reply result result result ended")
	rig.Equal(t, "commits", p.commits, 2)
}

type remoteStore struct{ snapshot.Store }

func (remoteStore) Remote() bool { return true }

func TestResultsShareACommitToARemoteStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProcess(t, remoteStore{snapshot.Memory()}, "a")
		w := p.begin()
		for _, id := range []string{"x", "y"} {
			p.must(w.Stage(&transcript.Entry{Result: &transcript.Result{CallID: id}}))
			w.FlushSoon()
		}
		rig.Equal(t, "the store", p.stored(), "opened started")
		time.Sleep(batchDelay)
		synctest.Wait()
		rig.Equal(t, "the store", p.stored(), "opened started result result")
		p.finish(w, transcript.Completed)
		rig.Equal(t, "commits", p.commits, 3)
	})
}

func TestASilentTurnIsAbandonedAndThenFenced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := snapshot.Memory()
		here, there := newProcess(t, store, "a"), newProcess(t, store, "b")
		w := here.begin()
		time.Sleep(2*staleAfter + time.Millisecond)
		there.withOpenTurn(func(l *Locked, open *transcript.Turn) {
			rig.Equal(t, "abandoned", l.Abandoned(open), false)
		})

		w.heartbeat.Stop() // as if the process were frozen
		time.Sleep(staleAfter + time.Millisecond)
		there.withOpenTurn(func(l *Locked, open *transcript.Turn) {
			rig.Equal(t, "abandoned", l.Abandoned(open), true)
			there.must(l.Commit(t.Context(), CloseAbandoned(open)))
		})
		rig.ErrorIs(t, w.Confirm(), snapshot.ErrConflict)
		rig.ErrorIs(t, here.failure, snapshot.ErrConflict)
		rig.Equal(t, "the outcome", here.finish(w, transcript.Completed).Reason, transcript.ReasonInterrupted)
	})
}

func TestIdleLogsAreBounded(t *testing.T) {
	p := newProcess(t, snapshot.Memory(), "a")
	for i := range cachedSessions + 10 {
		p.must(p.Do(fmt.Sprint(i), func(l *Locked) error {
			return l.Commit(t.Context(), []*transcript.Entry{{Opened: &transcript.Opened{}}})
		}))
	}
	rig.Equal(t, "the outcome", p.idle.Len(), cachedSessions)
	rig.Equal(t, "the outcome", len(p.inUse), 0)
}
