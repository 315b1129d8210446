package approvals

import (
	"context"
	"errors"
	"log/slog"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// Store is the Backend of someone who can write to the store, and so is believed about their name.
type Store struct {
	Runtime *runtime.Runtime
	User    string
	Logger  *slog.Logger
}

// List implements Backend.
func (s Store) List(ctx context.Context, wanted func(agent string) bool) (calls []Call, errs error) {
	for pending, err := range s.Runtime.Approvals(ctx, runtime.Filter{Agents: wanted}) {
		switch ref := pending.Ref; {
		case runtime.IsDamage(err):
			s.Logger.Warn("a damaged session is left out", "error", err)
		case err != nil:
			errs = errors.Join(errs, err)
		default:
			turn := pending.Turn
			wait := Wait{Agent: ref.Agent, Session: ref.ID, Task: turn.Started().TaskID, Requester: ref.User, Since: turn.Updated(), Expires: turn.Asked().Expires}
			calls = append(calls, wait.calls(turn.Asked().Requests)...)
		}
	}
	return calls, errs
}

// Decide implements Backend.
func (s Store) Decide(ctx context.Context, batch Batch) (string, error) {
	wait := batch.Calls[0].Wait
	session := s.Runtime.Session(runtime.Ref{Agent: wait.Agent, ID: wait.Session, User: wait.Requester})
	if err := session.Decide(ctx, nil, wait.Task, s.User, batch.Decisions); err != nil {
		return "", err
	}
	turn, err := session.UpTo(ctx, runtime.Latest)
	if err == nil && turn.State() == transcript.Working && turn.Runner().NeedsCaller {
		return "The turn passes on its requester's credentials, so it goes on once they ask for it.", nil
	}
	return `A server on this store carries the turn on. Without one, "bridle run --finish" does.`, nil
}
