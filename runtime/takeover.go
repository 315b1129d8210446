package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// WithCaller returns a handle that, on finding a turn cut, lets a [Supervisor] resume it with a caller's credentials.
// A turn that forwards those needs them, since they are never stored. Turn takes them from its Input.
func (s *Session) WithCaller(caller toolbridge.Caller) *Session {
	handle := *s
	handle.caller = caller
	return &handle
}

// mustClose reports whether a turn has lost its process and is not to be resumed.
func (s *Session) mustClose(l *sessionlog.Locked, turn *transcript.Turn) bool {
	return l.Abandoned(turn) && (s.rt.supervisor.Load() == nil || !turn.Runner().Resumable)
}

// resumeIfCut has the supervisor carry on with a turn that has lost its process.
func (s *Session) resumeIfCut(l *sessionlog.Locked, turn *transcript.Turn) {
	if supervisor := s.rt.supervisor.Load(); supervisor != nil && turn.Runner().Resumable && l.Abandoned(turn) {
		supervisor.resume(s)
	}
}

// runner names this process for a turn that it takes on.
func (s *Session) runner(compiled *compiledAgent, in *Input) transcript.Runner {
	runner := s.rt.logs.Runner()
	runner.Resumable, runner.NeedsCaller = s.rt.supervisor.Load().agent(s.ref.Agent) != nil, compiled.root.forwards(withName(in.Caller, ""))
	return runner
}

// withName returns a caller whose x-user-id is a name, or is left out for none. The session stores that header, and no other.
func withName(caller toolbridge.Caller, name string) toolbridge.Caller {
	header := http.Header{}
	maps.Copy(header, caller.Header)
	header.Del(a2awire.HeaderUser)
	if name != "" {
		header.Set(a2awire.HeaderUser, name)
	}
	caller.Header = header
	return caller
}

// forwards reports whether an agent or one below it passes on anything of a caller's headers.
func (a *agent) forwards(caller toolbridge.Caller) bool {
	if len(caller.Header) == 0 {
		return false
	}
	if tools, ok := a.toolbox.(toolbridge.Forwarder); ok && tools.Forwards(caller) {
		return true
	}
	for _, config := range a.config.Models() {
		if config.APIKeyPassthrough && caller.Token() != "" {
			return true
		}
	}
	forwards := func(child *agent) bool { return child.forwards(caller) }
	return slices.ContainsFunc(a.children, forwards) || slices.ContainsFunc(a.successors, forwards)
}

// Cut returns the session's last turn if it has lost its process, and else nil. It never writes.
// If the turn works elsewhere, Cut waits until that shows a sign of life or has been silent for too long.
func (s *Session) Cut(ctx context.Context) (cut *transcript.Turn, err error) {
	err = s.view(ctx, func(l *sessionlog.Locked) error {
		for length := l.Len(); l.Len() == length && l.Running() == nil; {
			open, err := l.Open()
			if err != nil || open == nil || open.State() != transcript.Working {
				return err
			}
			if l.Abandoned(open) {
				cut = open
				return nil
			}
			if err := l.Wait(ctx, l.PollInterval(), nil); err != nil {
				return err
			}
			if err := s.load(ctx, l); err != nil {
				return err
			}
		}
		return nil
	})
	return cut, err
}

// Resume carries on, in the same task, with a turn that has lost its process, and yields what happens as Turn does.
// Of in it reads Caller, ContextID, Metadata and Repin. Of several processes that try, the store admits one.
//
// Finished steps are not redone. A call that may have been running is not run again: the model is told that its
// outcome is unknown. If there is no such turn the error is ErrNotCut, and if the turn forwarded its caller's
// credentials and in has none, ErrNeedsCaller. For a turn that is past its time budget or has been resumed too often,
// the only event is the Ended entry with which it fails.
func (s *Session) Resume(ctx context.Context, rev *revision.Revision, in Input) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, queued, leave, err := s.enter(ctx)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer leave()
		s.rt.queue.advance(queued) // the messages that wait are waiting for this turn
		log := s.rt.logs.Acquire(s.key)
		defer log.Release()

		s.fillIn(&in)
		in.Caller = withName(in.Caller, in.Caller.User)
		var resumed *turn
		var failed *transcript.Entry
		err = log.Do(func(l *sessionlog.Locked) (err error) {
			resumed, failed, err = s.takeOver(ctx, l, rev, &in)
			return err
		})
		switch {
		case errors.Is(err, snapshot.ErrConflict):
			yield(Event{}, ErrNotCut)
		case err != nil:
			yield(Event{}, err)
		case failed != nil:
			s.cancelRemotesIfFailed(ctx, rev, in, failed)
			yield(Event{Entry: failed}, nil)
		default:
			resumed.drive(yield)
		}
	}
}

// takeOver commits the entry that resumes a cut turn, or else the one that fails it.
func (s *Session) takeOver(ctx context.Context, l *sessionlog.Locked, rev *revision.Revision, in *Input) (_ *turn, failed *transcript.Entry, _ error) {
	if err := s.load(ctx, l); err != nil {
		return nil, nil, err
	}
	open, err := l.Open()
	if err != nil {
		return nil, nil, err
	}
	if open == nil || !l.Abandoned(open) {
		return nil, nil, ErrNotCut
	}
	taskID, elapsed, oldMark := open.Started().TaskID, timeWorked(open)+l.Idle(ctx, open), markOf(s.key, open)
	if ended := s.giveUp(open, elapsed); ended != nil {
		entries := sessionlog.CloseTurn(open, ended, nil)
		if err := l.Commit(ctx, entries); err != nil {
			return nil, nil, err
		}
		s.rt.unmark(oldMark)
		s.rt.opts.Logger.Warn(ended.Message, "agent", s.ref.Agent, "session", s.ref.ID, "task", taskID)
		return nil, entries[len(entries)-1], nil
	}
	compiled, err := s.compileOpen(ctx, l, rev, in)
	if err != nil {
		return nil, nil, err
	}
	runner := s.runner(compiled, in)
	if open.Runner().NeedsCaller && !runner.NeedsCaller {
		return nil, nil, ErrNeedsCaller
	}
	suspect, err := s.rt.supervisor.Load().admitCut(open)
	if err != nil {
		return nil, nil, err
	}
	admitted, err := s.begin(ctx, l, compiled, in, taskID, []*transcript.Entry{{Beat: &transcript.Beat{Resumed: &runner, Elapsed: elapsed}}})
	if err != nil {
		suspect.leave()
		return nil, nil, err
	}
	admitted.turn.suspect = suspect
	if runner.Resumable {
		_ = s.rt.replaceMark(ctx, oldMark, runningMark(s.key, admitted.turn.first.Index, runner.ID)) // a scan mends it
	}
	admitted.turn.logger.Info("resumed a turn", "from", open.Runner().Host, "handover", open.Handover() != nil)
	return admitted.turn, nil, nil
}

// timeWorked returns how much of its time budget a turn had used at its last entry. It compares no two hosts' clocks.
func timeWorked(turn *transcript.Turn) time.Duration {
	first := turn.TakenOn()
	worked := max(turn.Updated().Sub(first.Time), 0)
	if first.Resumed() != nil {
		worked += first.Beat.Elapsed
	}
	return worked
}

// giveUp returns why a cut turn is not to be resumed, or nil.
func (s *Session) giveUp(cut *transcript.Turn, elapsed time.Duration) *transcript.Ended {
	attempts, fruitless := countAttempts(cut)
	ended := &transcript.Ended{State: transcript.Failed}
	switch limit := s.rt.opts.Limits.Time; {
	case elapsed >= limit:
		ended.Reason = transcript.ReasonTimeBudget
		ended.Message = fmt.Sprintf("the turn was interrupted, and its time budget of %s ran out before it could go on", limit)
	case cut.Handover() == nil && (attempts >= maxAttempts || fruitless >= maxFruitlessAttempts):
		ended.Reason = transcript.ReasonAttempts
		ended.Message = fmt.Sprintf("the turn lost its process %d times and may be the cause, so it is not resumed again", attempts+1)
	default:
		return nil
	}
	return ended
}
