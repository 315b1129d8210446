package playground

import (
	"context"
	"errors"
	"net/http"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// A message is a request, or the decisions that a task waits for.
type message struct {
	Text      string                `json:"text"`
	Task      string                `json:"task"`
	Decisions []transcript.Decision `json:"decisions"`
}

// send starts or resumes a turn, and returns its session. A new turn runs the manifests as they are now.
func (s *Server) send(r *http.Request, m message) (runtime.Ref, error) {
	session := s.session(r)
	rev, err := s.current(session.Ref().Agent)
	if err != nil {
		return runtime.Ref{}, err
	}
	in := runtime.Input{TaskID: m.Task, Decisions: m.Decisions, Repin: true}
	if m.Text != "" {
		in.Parts = transcript.Text(m.Text)
	}
	return session.Ref(), s.start(session, rev, in)
}

type rerunRequest struct {
	Turn int `json:"turn"` // from 1
}

// rerun forks a session before a turn, and sends that turn's request to the current revision. It returns the fork.
func (s *Server) rerun(r *http.Request, in rerunRequest) (runtime.Ref, error) {
	session := s.session(r)
	rev, err := s.current(session.Ref().Agent)
	if err != nil {
		return runtime.Ref{}, err
	}
	turns, err := history(r.Context(), session)
	if err != nil {
		return runtime.Ref{}, err
	}
	if in.Turn < 1 || in.Turn > len(turns) {
		return runtime.Ref{}, invalidf("the session has no turn %d", in.Turn)
	}
	fork, err := session.Fork(r.Context(), in.Turn-1, &runtime.ForkOptions{Revision: rev})
	if err != nil {
		return runtime.Ref{}, err
	}
	return fork.Ref(), s.start(fork, rev, runtime.Input{Parts: turns[in.Turn-1].Started().Parts})
}

// start returns once a turn is durable, or has been refused. The turn then runs on, whatever becomes of the page.
func (s *Server) start(session *runtime.Session, rev *revision.Revision, in runtime.Input) error {
	admitted := make(chan error, 1)
	run := func() {
		u, first := &unstored{unanswered: map[string]*sentRequest{}}, true
		for event, err := range session.Turn(context.WithValue(s.life, unstoredKey{}, u), rev, in) {
			switch {
			case first && err != nil:
				admitted <- err
			case first:
				task := in.TaskID
				if started := event.Entry.Started; started != nil {
					task = started.TaskID
				}
				s.unstored.Add(task, u)
				admitted <- nil
			case err != nil:
				u.warn(err.Error())
			case event.Warning != "":
				u.warn(event.Warning)
			}
			first = false
		}
	}
	if !s.background(run) {
		return runtime.ErrShutdown
	}
	return <-admitted
}

// stop cancels a turn that works or waits, and the remote tasks that wait with it. It is no error if the turn has just ended.
func (s *Server) stop(r *http.Request, m message) (*turnView, error) {
	session := s.session(r)
	var turn *transcript.Turn
	rev, err := s.current(session.Ref().Agent)
	if err == nil {
		turn, err = session.Withdraw(r.Context(), rev, runtime.Input{TaskID: m.Task})
	} else { // the agent has left the manifests, and its credentials with it
		turn, err = session.Cancel(r.Context(), m.Task)
	}
	if err != nil && !errors.Is(err, runtime.ErrFinished) {
		return nil, err
	}
	return s.view(turn, nil), nil
}
