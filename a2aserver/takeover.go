package a2aserver

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
)

// scanInterval is how often a server lists the store's working turns.
const scanInterval = 2 * time.Second

// resumable returns a handle whose turns outlive this process. One that it finds cut goes on here, for the caller.
func (s *Server) resumable(session *runtime.Session, agent *revision.Revision, caller toolbridge.Caller) *runtime.Session {
	var resumable *runtime.Session
	resumable = session.Resumable(s.draining.Done(), func() { s.resume(resumable, agent, caller) })
	return resumable
}

// resume runs a cut turn in the background. Clients follow it through its session.
func (s *Server) resume(session *runtime.Session, agent *revision.Revision, caller toolbridge.Caller) {
	if s.draining.Err() != nil {
		return
	}
	s.work.Go(func() {
		for _, err := range session.Resume(s.turns, agent, runtime.Input{Caller: caller}) {
			if err != nil && !isRoutine(err) {
				s.opts.Logger.Warn("an interrupted turn could not be resumed", "agent", agent.ID(), "session", session.Ref().ID, "error", err)
			}
		}
	})
}

// isRoutine reports whether an error of Resume only means that the turn is for another process, caller or time.
func isRoutine(err error) bool {
	return slices.ContainsFunc([]error{runtime.ErrNotCut, runtime.ErrNeedsCaller, runtime.ErrMoved, runtime.ErrOverloaded, runtime.ErrShutdown},
		func(routine error) bool { return errors.Is(err, routine) })
}

// resumeCutTurns takes over the turns that have lost their process, until the server drains.
func (s *Server) resumeCutTurns() {
	scanner, failing := s.rt.Scanner(), false
	for due := true; due; due = retry.Sleep(s.draining, scanInterval) == nil {
		agents := map[string]*revision.Revision{}
		for _, agent := range s.agents() {
			agents[agent.ID()] = agent
		}
		cut, err := scanner.Scan(s.draining, slices.Collect(maps.Keys(agents))...)
		if err != nil && !failing && s.draining.Err() == nil {
			s.opts.Logger.Warn("interrupted turns may be left waiting", "error", err)
		}
		failing = err != nil
		for _, ref := range cut {
			agent, nobody := agents[ref.Agent], toolbridge.Caller{}
			s.resume(s.resumable(s.rt.Session(ref), agent, nobody), agent, nobody)
		}
	}
}
