package playground

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/bridle/bridle/runtime"
)

const (
	// listedSessions is how many the page gets unless it asks for more.
	listedSessions = 50
	// rememberedSessions is how many descriptions are kept, and describedAtOnce how many sessions are read together.
	rememberedSessions = 10_000
	describedAtOnce    = 32
)

type sessionList struct {
	Sessions []runtime.Info `json:"sessions"`
	More     bool           `json:"more"`
	// Problems says why some sessions are missing.
	Problems []string `json:"problems"`
}

// sessions lists an agent's latest sessions whose title or id holds every word searched for.
func (s *Server) sessions(r *http.Request) (*sessionList, error) {
	limit, err := number(r, "limit", listedSessions)
	if err != nil {
		return nil, err
	}
	summaries, err := s.rt.Summaries(r.Context(), runtime.Filter{Agent: r.URL.Query().Get("agent")})
	if err != nil {
		return nil, err
	}
	list, words := &sessionList{}, strings.Fields(strings.ToLower(r.URL.Query().Get("search")))
	for info, err := range s.describeAll(r.Context(), summaries) {
		text := strings.ToLower(info.Title + " " + info.ID)
		switch {
		case err != nil:
			list.Problems = append(list.Problems, err.Error())
		case slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }):
		case len(list.Sessions) == limit:
			list.More = true
			return list, nil
		default:
			list.Sessions = append(list.Sessions, info)
		}
	}
	return list, nil
}

// A description is empty for a session that has gone.
type description struct {
	info runtime.Info
	err  error
}

func (s *Server) describeAll(ctx context.Context, summaries []runtime.Summary) iter.Seq2[runtime.Info, error] {
	return func(yield func(runtime.Info, error) bool) {
		for batch := range slices.Chunk(summaries, describedAtOnce) {
			described := make([]description, len(batch))
			var reading sync.WaitGroup
			for i, summary := range batch {
				reading.Go(func() { described[i] = s.describe(ctx, summary) })
			}
			reading.Wait()
			for _, d := range described {
				if d != (description{}) && !yield(d.info, d.err) {
					return
				}
			}
		}
	}
}

// describe reads a session only if it may have changed, since the list is asked for at every step of a turn or a search.
func (s *Server) describe(ctx context.Context, summary runtime.Summary) description {
	if info, found := s.described.Get(summary); found {
		return description{info: info}
	}
	for listed, err := range s.rt.Read(ctx, runtime.Filter{}, []runtime.Summary{summary}) {
		// A session that is already ahead of its summary may be working, and so change with no new one.
		if err == nil && summary.Exact && listed.Updated.Equal(summary.Updated) {
			s.described.Add(summary, listed.Info)
		}
		return description{listed.Info, err}
	}
	return description{}
}
