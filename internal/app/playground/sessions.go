package playground

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

// pagedTurns is how many turns the page gets unless it asks for more.
const pagedTurns = 20

// A pinnedTurn is a turn with the digest of the revision that it ran.
type pinnedTurn struct {
	*transcript.Turn
	revision string
}

func history(ctx context.Context, session *runtime.Session) ([]pinnedTurn, error) {
	entries, err := session.Abridged(ctx, transcript.AbridgedBytes)
	all := transcript.Turns(entries)
	turns := make([]pinnedTurn, 0, len(all))
	var digest string
	for _, entry := range entries {
		digest = cmp.Or(entry.Revision(), digest)
		if entry.Started != nil {
			turns = append(turns, pinnedTurn{all[len(turns)], digest})
		}
	}
	return turns, err
}

type turnPage struct {
	Session runtime.Info   `json:"session"`
	Turns   []numberedTurn `json:"turns"`
}

// A numberedTurn is a turn with its number in the session.
type numberedTurn struct {
	Number   int       `json:"number"` // from 1
	Revision string    `json:"revision"`
	View     *turnView `json:"view"`
}

// turns returns a run of turns that ends with the numbered one, or with the latest.
func (s *Server) turns(r *http.Request) (*turnPage, error) {
	last, badLast := number(r, "last", math.MaxInt)
	count, badCount := number(r, "count", pagedTurns)
	if err := errors.Join(badLast, badCount); err != nil {
		return nil, err
	}
	session := s.session(r)
	info, err := session.Info(r.Context())
	if err != nil {
		return nil, err
	}
	turns, err := history(r.Context(), session)
	if err != nil {
		return nil, err
	}
	page, last := &turnPage{Session: info}, min(last, len(turns))
	for n := max(last-count, 0); n < last; n++ {
		page.Turns = append(page.Turns, numberedTurn{n + 1, turns[n].revision, view(turns[n].Turn, s.seenOf(turns[n].Started().TaskID))})
	}
	return page, nil
}
