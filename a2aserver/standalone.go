package a2aserver

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/runtime"
)

// standalone serves tasks with no controller: a context id is a session, and a task's id names its session.
type standalone struct {
	*Server
	tasks *a2atask.Transcript
}

func named(session *runtime.Session) a2atask.Session {
	return a2atask.Session{Session: session, ContextID: session.Ref().ID}
}

func (s *standalone) named(session *runtime.Session, c *a2atask.Call) a2atask.Session {
	return named(session.WithCaller(c.Caller))
}

func (s *standalone) sessionOf(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*runtime.Session, error) {
	return s.rt.SessionOfTask(ctx, c.Agent.ID(), c.Caller.User, string(id))
}

// isApprover is false on a server that asks for no token, where leaving out x-user-id must not be enough.
func (s *standalone) isApprover(ctx context.Context, c *a2atask.Call) bool {
	id := access.From(ctx)
	return s.opts.Guard.needsToken() && id.Has(access.Approver) && id.MayUse(c.Agent.ID())
}

// othersSession returns the session of a task if it is another user's and the caller is an approver, and else nil.
func (s *standalone) othersSession(ctx context.Context, c *a2atask.Call, id a2a.TaskID) *runtime.Session {
	if id == "" || !s.isApprover(ctx, c) {
		return nil
	}
	session, err := s.rt.AnySessionOfTask(ctx, c.Agent.ID(), string(id))
	if err != nil || session.Ref().User == c.Caller.User { // the look for the caller's own reports a store that fails
		return nil
	}
	return session
}

func (s *standalone) Send(ctx context.Context, c *a2atask.Call, message *a2a.Message, in runtime.Input, r *a2atask.Run) (err error) {
	if others := s.othersSession(ctx, c, message.TaskID); others != nil && (message.ContextID == "" || message.ContextID == others.Ref().ID) {
		return s.tasks.Decide(ctx, c, others, in, r)
	}
	session := s.rt.Session(runtime.Ref{Agent: c.Agent.ID(), ID: message.ContextID, User: c.Caller.User})
	if message.ContextID == "" && message.TaskID != "" {
		session, err = s.sessionOf(ctx, c, message.TaskID)
		if err != nil {
			return err
		}
	}
	return s.tasks.Send(ctx, c, s.named(session, c), in, r)
}

func (s *standalone) Get(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	session, err := s.sessionOf(ctx, c, id)
	if errors.Is(err, runtime.ErrNotFound) {
		if others := s.othersSession(ctx, c, id); others != nil {
			return s.tasks.Review(ctx, c, others, id)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.tasks.Get(ctx, c, s.named(session, c), id)
}

func (s *standalone) Watch(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2atask.Run, error) {
	session, err := s.sessionOf(ctx, c, id)
	if err != nil {
		return nil, err
	}
	return s.tasks.Watch(ctx, c, s.named(session, c), id)
}

func (s *standalone) Cancel(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
	session, err := s.sessionOf(ctx, c, id)
	if err != nil {
		return nil, err
	}
	return s.tasks.Cancel(ctx, c, named(session), id)
}
