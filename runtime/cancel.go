package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
)

// Cancel ends a turn that works or waits, and returns it. If another process runs the turn, the end is stored at
// once and that process stops at its next commit or heartbeat. For a turn that had ended it returns the turn and ErrFinished.
//
// It then cancels the tasks in which remote agents waited with the turn. An agent that cannot be reached is logged,
// and the turn is canceled all the same.
func (s *Session) Cancel(ctx context.Context, taskID string) (*transcript.Turn, error) {
	return s.Withdraw(ctx, nil, Input{TaskID: taskID})
}

// Withdraw is Cancel for a caller who has what remote agents may need: rev and the Caller and ContextID of in are as for Turn.
func (s *Session) Withdraw(ctx context.Context, rev *revision.Revision, in Input) (turn *transcript.Turn, err error) {
	err = s.rt.logs.Do(s.key, func(l *sessionlog.Locked) error {
		turn, err = s.cancel(ctx, l, in.TaskID)
		return err
	})
	if err != nil {
		return turn, err
	}
	s.rt.observeStop(in.TaskID)
	var asked *transcript.Asked
	for _, entry := range turn.Entries {
		if entry.Asked != nil || entry.Decided != nil {
			asked = entry.Asked
		}
	}
	waiting := slices.DeleteFunc(sessionlog.Requests(asked), func(r transcript.Request) bool { return r.Remote == nil })
	for _, request := range slices.CompactFunc(waiting, func(a, b transcript.Request) bool { return a.Paused() == b.Paused() }) {
		if err := s.cancelRemote(ctx, rev, in, request); err != nil {
			s.rt.opts.Logger.Warn("a remote agent's task still waits", "agent", s.ref.Agent, "task", in.TaskID, "error", err)
		}
	}
	return turn, nil
}

func (s *Session) cancel(ctx context.Context, l *sessionlog.Locked, taskID string) (*transcript.Turn, error) {
	marked := false
	defer func() {
		if marked {
			s.rt.unmark(cancelMark(taskID))
		}
	}()
	for acted := false; ; acted = true {
		turn, err := s.findTask(ctx, l, taskID) // a cut turn is canceled as it is
		switch live := running(l); {
		case err != nil:
			return nil, err
		case acted && turn.State() == transcript.Canceled:
			return turn, nil
		case turn.State().Final():
			return turn, fmt.Errorf("%w: it is %s", ErrFinished, turn.State())
		case live != nil:
			live.cancel(context.Canceled)
			err = l.Wait(ctx, time.Hour, live.finished)
		default:
			if !marked && s.rt.marks != nil && turn.State() == transcript.Working {
				marked = true
				_ = s.rt.marks.Mark(ctx, cancelMark(taskID)) // the commit reports a store that fails
			}
			err = l.Commit(ctx, sessionlog.CloseCanceled(turn))
		}
		if err != nil && !errors.Is(err, snapshot.ErrConflict) {
			return nil, err
		}
	}
}

func (s *Session) cancelRemote(ctx context.Context, rev *revision.Revision, in Input, request transcript.Request) error {
	info, err := s.Info(ctx)
	if err == nil && rev == nil {
		rev, err = s.currentRevision(ctx, info.Revision)
	}
	if err != nil {
		return err
	}
	if in.Repin || s.rt.opts.Repin {
		info.Revision = rev.Digest
	}
	compiled, err := s.rt.compile(ctx, rev, info.Revision)
	if err != nil {
		return err
	}
	asker := compiled.root.find(request.Agent)
	if asker == nil {
		return fmt.Errorf("subagent %q: %w", request.Agent, ErrNotFound)
	}
	tools, ok := asker.toolbox.(toolbridge.Withdrawer)
	if !ok {
		return nil
	}
	in.Caller.User = cmp.Or(in.Caller.User, s.ref.User)
	return tools.Withdraw(ctx, &toolbridge.Turn{Session: cmp.Or(in.ContextID, s.ref.ID), Caller: in.Caller}, request.Remote)
}

// currentRevision returns the agent's revision that this Runtime was last given, which holds its keys, or else the stored one.
func (s *Session) currentRevision(ctx context.Context, digest string) (*revision.Revision, error) {
	s.rt.compiledMu.Lock()
	keys := s.rt.compiled.Keys()
	s.rt.compiledMu.Unlock()
	for _, key := range slices.Backward(keys) {
		if agentKey(key.current.ID()) == agentKey(s.ref.Agent) {
			return key.current, nil
		}
	}
	return s.rt.Revision(ctx, digest)
}
