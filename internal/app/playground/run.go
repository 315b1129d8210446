package playground

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

// errStale refuses a message from a tab that shows an earlier state of its session.
var errStale = errors.New("nothing was sent, since the session has moved on elsewhere: read what is new, and then send again")

// A message is a request, or the decisions that a task waits for.
type message struct {
	// ID makes it harmless to send a request again.
	ID string `json:"id"`
	// Seen is that of the last turn's view, as the tab showed it. It is 0 for a new session.
	Seen int    `json:"seen"`
	Text string `json:"text"`
	// Retry stands for the last turn's request.
	Retry     bool                  `json:"retry"`
	Task      string                `json:"task"`
	Decisions []transcript.Decision `json:"decisions"`
}

// follows reports whether a message's tab shows a session's last turn. A tab that shows it waiting sends only decisions.
func (m *message) follows(last *transcript.Turn) bool {
	return last.Last().Index == m.Seen && (last.Asked() == nil || len(m.Decisions) > 0)
}

// send starts or resumes a turn, and returns its session. A new turn runs the manifests as they are now.
func (s *Server) send(r *http.Request, m message) (runtime.Ref, error) {
	session := s.session(r)
	rev, err := s.current(session.Ref().Agent)
	if err != nil {
		return runtime.Ref{}, err
	}
	turns, err := history(r.Context(), session)
	if err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return runtime.Ref{}, err
	}
	if m.ID != "" && slices.ContainsFunc(turns, func(turn pinnedTurn) bool { return turn.Started().MessageID == m.ID }) {
		return session.Ref(), nil
	}
	if len(turns) > 0 && !m.follows(turns[len(turns)-1].Turn) {
		return runtime.Ref{}, errStale
	}
	in := runtime.Input{MessageID: m.ID, TaskID: m.Task, Decisions: m.Decisions, Repin: true}
	if session.Ref().User != "" { // the page is the operator's, whoever owns the session
		in.Approver = "the operator"
	}
	if m.Text != "" {
		in.Parts = transcript.Text(m.Text)
	}
	if m.Retry {
		in.Parts, err = requestOf(r.Context(), session, turns, len(turns))
		if err != nil {
			return runtime.Ref{}, err
		}
	}
	return session.Ref(), s.start(session, rev, in)
}

// requestOf returns the whole request of a turn, counted from 1. The turns may hold it abridged.
func requestOf(ctx context.Context, session *runtime.Session, turns []pinnedTurn, number int) ([]transcript.Part, error) {
	if number < 1 || number > len(turns) {
		return nil, invalidf("the session has no turn %d", number)
	}
	entry, err := session.Entry(ctx, turns[number-1].Entries[0].Index)
	if err != nil {
		return nil, err
	}
	if entry.Started == nil { // it has just been deleted
		return nil, runtime.ErrNotFound
	}
	return entry.Started.Parts, nil
}

type rerunRequest struct {
	Turn int `json:"turn"` // from 1
	// ID names the fork, which makes it harmless to ask again. Empty picks one.
	ID string `json:"id"`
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
	parts, err := requestOf(r.Context(), session, turns, in.Turn)
	if err != nil {
		return runtime.Ref{}, err
	}
	fork := s.rt.Session(runtime.Ref{Agent: session.Ref().Agent, ID: in.ID, User: session.Ref().User})
	made, err := fork.Info(r.Context())
	switch {
	case err != nil || made.ForkedFrom != session.Ref().ID:
		_, err = session.Fork(r.Context(), in.Turn-1, &runtime.ForkOptions{ID: fork.Ref().ID, Revision: rev})
	case made.Turns >= in.Turn:
		return fork.Ref(), nil
	}
	if err != nil {
		return runtime.Ref{}, err
	}
	// A handle that has chosen its id takes the session for a new one.
	return fork.Ref(), s.start(s.rt.Session(fork.Ref()), rev, runtime.Input{MessageID: in.ID, Parts: parts})
}

// start returns once a turn is durable, or has been refused. The turn then runs on, whatever becomes of the page.
func (s *Server) start(session *runtime.Session, rev *revision.Revision, in runtime.Input) error {
	admitted := make(chan error, 1)
	run := func() {
		var u *unstored // set at the first event, before any model is called
		ctx := context.WithValue(s.life, unstoredKey{}, func() *unstored { return u })
		for event, err := range session.Turn(ctx, rev, in) {
			switch {
			case u == nil && err != nil:
				admitted <- err
			case u == nil:
				task := in.TaskID
				if started := event.Entry.Started; started != nil {
					task = started.TaskID
				}
				u = s.follow(session, task)
				admitted <- nil
			case err != nil:
				u.add(runtime.Event{Warning: err.Error()})
			}
		}
	}
	if !s.background(run) {
		return runtime.ErrShutdown
	}
	return <-admitted
}

// stop cancels a turn that works or waits, and the remote tasks that wait with it. It is no error if the turn has just ended.
func (s *Server) stop(r *http.Request, m message) (struct{}, error) {
	session := s.session(r)
	rev, err := s.current(session.Ref().Agent)
	if err == nil {
		_, err = session.Withdraw(r.Context(), rev, runtime.Input{TaskID: m.Task})
	} else { // the agent has left the manifests, and its credentials with it
		_, err = session.Cancel(r.Context(), m.Task)
	}
	if errors.Is(err, runtime.ErrFinished) {
		err = nil
	}
	return struct{}{}, err
}
