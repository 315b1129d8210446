package playground

import (
	"net/http"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// watch returns the whole view of a turn as it stands, so that the page needs no logic to catch up.
// The page polls: a browser has six connections for all tabs, and streams would leave none for Stop.
func (s *Server) watch(r *http.Request) (*turnView, error) {
	session, task := s.session(r), r.URL.Query().Get("task")
	seen := s.seenOf(task) // before the entries, so that a reply is in the one or the other
	turn, err := session.Task(r.Context(), task)
	if err != nil {
		return nil, err
	}
	if turn.State() == transcript.Working {
		s.follow(session, task)
	}
	return view(turn, seen), nil
}

// follow gathers what is unstored of a turn until it ends or waits, unless that is being done.
func (s *Server) follow(session *runtime.Session, task string) *unstored {
	u := newUnstored()
	if known, found, _ := s.unstored.PeekOrAdd(task, u); found {
		u = known
	}
	if u.beginFollowing() {
		s.background(func() {
			defer u.endFollowing()
			for event := range session.Watch(s.life, task) { // the page's next poll meets an error itself
				u.add(event)
			}
		})
	}
	return u
}

type latestTurn struct {
	Task string `json:"task"`
}

// latest names a session's last turn, which tells a tab cheaply that it is behind.
func (s *Server) latest(r *http.Request) (latestTurn, error) {
	turn, err := s.session(r).UpTo(r.Context(), runtime.Latest)
	if err != nil {
		return latestTurn{}, err
	}
	return latestTurn{turn.Started().TaskID}, nil
}
