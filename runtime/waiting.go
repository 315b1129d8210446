package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// errWaiting means that an agent can go no further until a person has answered.
var errWaiting = errors.New("waiting for a person")

// answers is, by the id of the paused call, what a resumed turn was told and what it is yet to ask.
type answers struct {
	given map[string][]toolbridge.Answer
	held  map[string][]transcript.Request
	// all is the requests of both.
	all []transcript.Request
}

func answersOf(earlier *transcript.Turn) answers {
	last := len(earlier.Entries) - 1
	decided := earlier.Entries[last].Decided
	if decided == nil {
		return answers{}
	}
	asked := earlier.Entries[last-1].Asked
	a := answers{map[string][]toolbridge.Answer{}, map[string][]transcript.Request{}, slices.Concat(asked.Requests, asked.Held)}
	for _, request := range asked.Requests {
		i := slices.IndexFunc(decided.Decisions, func(d transcript.Decision) bool { return d.ID == request.ID })
		a.given[request.Paused()] = append(a.given[request.Paused()], toolbridge.Answer{Request: request, Decision: decided.Decisions[i]})
	}
	for _, request := range asked.Held {
		a.held[request.Paused()] = append(a.held[request.Paused()], request)
	}
	return a
}

func isLocalApproval(request transcript.Request) bool {
	return request.Remote == nil && len(request.Questions) == 0
}

// ask notes what a call needs from a person. The turn waits once nothing else can run.
func (t *turn) ask(requests []transcript.Request) {
	t.asksMu.Lock()
	defer t.asksMu.Unlock()
	t.asks = append(t.asks, requests...)
}

// asked picks what one message can ask: all our own approvals, or else what a single call wants.
func (t *turn) asked() *transcript.Asked {
	order := map[string]int{}
	t.ledger.mu.Lock()
	for i := t.earlier.Entries[0].Index; i < t.ledger.log.Len(); i++ {
		if label := t.ledger.log.Label(i); label.Kind == transcript.KindReply {
			for _, id := range label.IDs {
				order[id] = len(order)
			}
		}
	}
	t.ledger.mu.Unlock()
	slices.SortStableFunc(t.asks, func(a, b transcript.Request) int { return order[a.Paused()] - order[b.Paused()] })

	now := isLocalApproval
	if !slices.ContainsFunc(t.asks, now) {
		now = func(request transcript.Request) bool { return request.Paused() == t.asks[0].Paused() }
	}
	asked := &transcript.Asked{}
	for _, request := range t.asks {
		if now(request) {
			asked.Requests = append(asked.Requests, request)
		} else {
			asked.Held = append(asked.Held, request)
		}
	}
	return asked
}

// Withdraw is Cancel, and then cancels the tasks in which remote agents waited with the turn. rev and the Caller and
// ContextID of in are as for Turn. An agent that cannot be reached is logged, and the turn is canceled all the same.
func (s *Session) Withdraw(ctx context.Context, rev *revision.Revision, in Input) (*transcript.Turn, error) {
	turn, err := s.Cancel(ctx, in.TaskID)
	if err != nil {
		return turn, err
	}
	var waiting []transcript.Request
	for i, entry := range turn.Entries {
		if entry.Asked != nil || entry.Decided != nil {
			waiting = waitingCalls(&transcript.Turn{Entries: turn.Entries[:i+1]})
		}
	}
	waiting = slices.DeleteFunc(waiting, func(r transcript.Request) bool { return r.Remote == nil })
	for _, request := range slices.CompactFunc(waiting, func(a, b transcript.Request) bool { return a.Paused() == b.Paused() }) {
		if err := s.withdraw(ctx, rev, in, request); err != nil {
			s.rt.opts.Logger.Warn("a remote agent's task still waits", "agent", s.ref.Agent, "task", in.TaskID, "error", err)
		}
	}
	return turn, nil
}

func (s *Session) withdraw(ctx context.Context, rev *revision.Revision, in Input, request transcript.Request) error {
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if in.Repin || s.rt.opts.Repin {
		info.Revision = rev.Digest
	}
	program, err := s.rt.program(ctx, rev, info.Revision)
	if err != nil {
		return err
	}
	asker := program.root.find(request.Agent)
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
