package a2aserver

import (
	"errors"

	"github.com/bridle/bridle/internal/push"
	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

// observeTurns has held posts sent, and notifications delivered, as turns stop.
func (s *Server) observeTurns() (err error) {
	process := sidelog.Process{Store: s.rt.Store(), Logger: s.opts.Logger, Go: s.work.Go, Draining: s.draining, Life: s.turns}
	s.pusher, err = push.New(push.Settings(s.opts.Push), push.Server{
		Process: process, Runtime: s.rt, Memory: s.memory, Serves: func(agent string) bool { return s.served(agent) != nil },
	})
	switch {
	case err != nil:
		return err
	case s.opts.Kagent != nil && s.pusher != nil:
		return errors.New("under kagent's controller, which keeps the tasks, Bridle sends no notifications: unset BRIDLE_PUSH_ALLOW and BRIDLE_NOTIFY_URL")
	case s.opts.Kagent != nil:
		return nil
	}
	s.held = sidelog.NewWorker(process, sidelog.Inbox, s.sendHeld)
	observer := runtime.Observer{Stopped: func(taskID string) {
		s.held.Wake(sidelog.SessionKey(taskID))
		if s.pusher != nil {
			s.pusher.Stopped(taskID)
		}
	}}
	if s.pusher != nil {
		observer.Started = s.pusher.Started
	}
	s.rt.Observe(observer)
	return nil
}

// scanSideLogs takes on the held posts and notifications that other processes have left.
func (s *Server) scanSideLogs() {
	s.work.Go(s.held.Scan)
	if s.pusher != nil {
		s.work.Go(s.pusher.Scan)
	}
}

// served returns an agent for work that no request stands behind, or nil.
func (s *Server) served(id string) *revision.Revision { return revision.Find(s.agents(), id) }
