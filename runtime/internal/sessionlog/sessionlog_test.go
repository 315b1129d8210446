package sessionlog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
		Host:      func() (string, error) { return host, nil },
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

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOfTwoWritersTheStoreAdmitsOne(t *testing.T) {
	store := snapshot.Memory()
	p := newProcess(t, store, "a")
	w := p.begin()
	_, err := newProcess(t, store, "b").tryBegin()
	equal(t, errors.Is(err, snapshot.ErrConflict), true)
	equal(t, p.Do("s", func(l *Locked) error { return l.Delete(t.Context()) }), ErrBusy)
	p.finish(w, transcript.Completed)
	equal(t, running.has(t.Name()), false)
}

func TestFinishClosesEveryCallUnderAnIDOfItsOwn(t *testing.T) {
	p := newProcess(t, snapshot.Memory(), "a")
	w, reply := p.begin(), calls("x", "x", "not plain")
	p.must(w.StageReply(reply))
	equal(t, p.stored(), "opened started")
	got := reply.Reply.Calls
	equal(t, fmt.Sprint(got[0].ID, got[1].ID[:5], got[2].ID[:5]), "xcall_call_")
	p.finish(w, transcript.Canceled)
	equal(t, p.stored(), "opened started reply result result result ended")
	equal(t, p.commits, 2)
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
		equal(t, p.stored(), "opened started")
		time.Sleep(batchDelay)
		synctest.Wait()
		equal(t, p.stored(), "opened started result result")
		p.finish(w, transcript.Completed)
		equal(t, p.commits, 3)
	})
}

func TestASilentTurnIsAbandonedAndThenFenced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := snapshot.Memory()
		here, there := newProcess(t, store, "a"), newProcess(t, store, "b")
		w := here.begin()
		time.Sleep(2*staleAfter + time.Millisecond)
		there.withOpenTurn(func(l *Locked, open *transcript.Turn) {
			equal(t, open.Runner(), transcript.Runner{Host: "a", PID: os.Getpid()})
			equal(t, l.Abandoned(open), false)
		})

		w.heartbeat.Stop() // as if the process were frozen
		time.Sleep(staleAfter)
		there.withOpenTurn(func(l *Locked, open *transcript.Turn) {
			equal(t, l.Abandoned(open), true)
			there.must(l.Commit(t.Context(), CloseAbandoned(open)))
		})
		equal(t, errors.Is(w.Confirm(), snapshot.ErrConflict), true)
		equal(t, errors.Is(here.failure, snapshot.ErrConflict), true)
		equal(t, here.finish(w, transcript.Completed).Reason, transcript.ReasonInterrupted)
	})
}

func TestIdleLogsAreBounded(t *testing.T) {
	p := newProcess(t, snapshot.Memory(), "a")
	for i := range cachedSessions + 10 {
		p.must(p.Do(fmt.Sprint(i), func(l *Locked) error {
			return l.Commit(t.Context(), []*transcript.Entry{{Opened: &transcript.Opened{}}})
		}))
	}
	equal(t, p.idle.Len(), cachedSessions)
	equal(t, len(p.inUse), 0)
}
