package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// keepsRemotes reports whether a turn that has been stopped leaves its remote agents' tasks running. After a failed
// commit another process may have picked them up already, so they are for whoever ends the turn to cancel.
func (t *turn) keepsRemotes() bool {
	failed, _ := errors.AsType[*failure](context.Cause(t.ctx))
	return t.interrupted() || t.resumable && failed != nil && failed.reason == transcript.ReasonStore
}

// leftRemotes returns the tasks that remote agents may still have for a turn that has ended.
func leftRemotes(turn *transcript.Turn) []transcript.Request {
	var asked *transcript.Asked
	var begun []transcript.Request
	agents := map[string]string{} // by scope
	storeFailed := turn.Ended().Reason == transcript.ReasonStore
	for _, entry := range turn.Entries {
		switch result := entry.Result; {
		case entry.Asked != nil, entry.Decided != nil:
			asked = entry.Asked
		case entry.Delegated != nil:
			agents[entry.Scope] = entry.Delegated.Agent
		case entry.Beat != nil && entry.Beat.Remote != nil:
			begun = append(begun, transcript.Request{Agent: cmp.Or(entry.Agent, agents[entry.Scope]), Remote: entry.Beat.Remote})
		case result == nil, result.Status == transcript.StatusInterrupted, result.Status == transcript.StatusCanceled && storeFailed:
		default: // the call saw its task to an end
			begun = slices.DeleteFunc(begun, func(r transcript.Request) bool { return r.Remote.Call.ID == result.CallID })
		}
	}
	var left []transcript.Request
	for _, request := range slices.Concat(sessionlog.Requests(asked), begun) {
		same := func(r transcript.Request) bool { return r.Paused() == request.Paused() }
		if request.Remote != nil && !slices.ContainsFunc(left, same) {
			left = append(left, request)
		}
	}
	return left
}

// cancelRemotes cancels what an ended turn has left with remote agents, and logs those that cannot be reached.
func (s *Session) cancelRemotes(ctx context.Context, rev *revision.Revision, in Input, turn *transcript.Turn) {
	for _, request := range leftRemotes(turn) {
		if err := s.cancelRemote(ctx, rev, in, request); err != nil {
			s.rt.opts.Logger.Warn("a remote agent's task could not be canceled", "agent", s.ref.Agent, "task", turn.Started().TaskID, "error", err)
		}
	}
}

// cancelRemotesIfFailed is cancelRemotes for a turn that has failed with an entry, which may be nil.
// Whoever cancels a turn sees to that itself.
func (s *Session) cancelRemotesIfFailed(ctx context.Context, rev *revision.Revision, in Input, last *transcript.Entry) {
	if last == nil || last.Ended == nil || last.Ended.State != transcript.Failed {
		return
	}
	ctx = context.WithoutCancel(ctx)
	turn, err := s.UpTo(ctx, last.Index)
	if err == nil && turn.Ended() != nil { // else the tasks run to their own end
		s.cancelRemotes(ctx, rev, in, turn)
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
