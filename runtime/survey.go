package runtime

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/runtime/internal/catalog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const (
	// catalogTrust is how long after its last refresh the catalog and the marks stand for the store's own list.
	catalogTrust = refreshInterval * 3 / 2
	// manyInexact is how many sessions a listing may find changed before it asks for a refresh.
	manyInexact = 256
	// clockSlack is how far a log's time in the store is allowed to be behind that of its last entry.
	clockSlack = time.Hour
	// A file's time is coarse. In a bucket, a log's time and its mark each stand for a minute of commits.
	fileTimeLag, bucketTimeLag = 20 * time.Millisecond, markReuse + 2*time.Second
	// maxCountedTurns bounds the sessions whose rows count their turns by state, for which each end must be read.
	maxCountedTurns = 64
)

// A Summary is what is known of a session without reading it.
type Summary struct {
	// Exact means that the catalog is up to date on the session, and that it passes the filter.
	// Otherwise Updated is about the latest that it can be, and the rest is unknown.
	Exact bool
	Turns int
	// First is when the first turn began.
	First, Updated time.Time

	row catalog.Row
}

func summaryOf(row catalog.Row) Summary {
	return Summary{
		Exact: row.State != catalog.Unread && row.State != string(transcript.Working),
		Turns: int(row.Turns), First: time.Unix(0, row.First), Updated: time.Unix(0, row.Updated), row: row,
	}
}

// Ended returns how many turns have ended in a state, and whether that is known.
func (s Summary) Ended(state transcript.State) (turns int, known bool) {
	row := &s.row
	switch {
	case !s.Exact, !state.Final(), row.Turns > maxCountedTurns:
		return 0, false
	case state == transcript.Failed:
		return int(row.Failed), true
	case state == transcript.Canceled:
		return int(row.Canceled), true
	}
	return int(row.Completed), true
}

func userHash(user string) int64 {
	sum := sha256.Sum256([]byte(user))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// A survey has a summary of each session that may exist.
type survey struct {
	catalog  *catalog.Catalog
	sessions map[string]Summary
	marks    []string
	logs     []snapshot.Info // if the store was listed
}

// doubt notes that a session may have changed at about some time.
func (s *survey) doubt(key string, at time.Time) {
	summary := s.sessions[key]
	summary.Exact, summary.row.Key = false, key
	if at.After(summary.Updated) {
		summary.Updated = at
	}
	s.sessions[key] = summary
}

// load reads the catalog and the marks, and reports whether those will do without the store's own list.
func (s *survey) load(ctx context.Context, r *Runtime, thorough bool) (enough bool, err error) {
	var listing errgroup.Group
	listingCtx, stop := context.WithCancel(ctx)
	defer stop()
	if r.marksChanges() {
		listing.Go(func() (err error) {
			s.marks, err = r.marks.Marks(listingCtx, changedPrefix)
			return err
		})
	}
	s.catalog, err = catalog.Load(ctx, r.store)
	switch {
	case err == nil && thorough:
		return false, listing.Wait()
	case err != nil || !r.marksChanges() || time.Since(s.catalog.Checked).Abs() > catalogTrust:
		stop() // where nothing keeps the catalog, marks pile up
		_ = listing.Wait()
		s.marks = nil
		return false, err
	}
	if err := listing.Wait(); err != nil {
		return false, err
	}
	// A mark is removed after its row is written, so the rows must be read last.
	s.catalog, err = s.catalog.Latest(ctx)
	return err == nil && !s.catalog.Checked.IsZero(), err
}

// survey compares the catalog with the marks, and with the store's own list if thorough is set or there is need.
func (r *Runtime) survey(ctx context.Context, thorough bool) (*survey, error) {
	s := &survey{}
	enough, err := s.load(ctx, r, thorough)
	if err != nil {
		return nil, fmt.Errorf("listing sessions: %w", err)
	}
	s.sessions = make(map[string]Summary, len(s.catalog.Rows))
	for key, row := range s.catalog.Rows {
		if row.State != catalog.Gone {
			s.sessions[key] = summaryOf(row)
		}
	}
	for _, mark := range s.marks {
		s.doubt(parseChangedMark(mark))
	}
	if enough {
		return s, nil
	}
	s.logs, err = r.list(ctx, "")
	if err != nil {
		return nil, err
	}
	listed := make(map[string]bool, len(s.logs))
	for _, log := range s.logs {
		listed[log.Key] = true
		if stamp := s.sessions[log.Key].row.Stamp; stamp == 0 || stamp != log.Updated.UnixNano() {
			s.doubt(log.Key, log.Updated)
		}
	}
	for key := range s.sessions {
		if !listed[key] {
			s.doubt(key, time.Time{})
		}
	}
	return s, nil
}

// Summaries returns the sessions that may pass a filter, by Updated with the latest first, for a caller that counts more than it reads.
// Read says which of the inexact ones do. It never writes.
func (r *Runtime) Summaries(ctx context.Context, filter Filter) ([]Summary, error) {
	found, err := r.surveyFor(ctx, filter.ID)
	if err != nil {
		return nil, err
	}
	var suffix string
	var user int64
	if filter.Agent != "" {
		suffix = agentKey(filter.Agent)
	}
	if filter.User != nil {
		user = userHash(*filter.User)
	}
	var summaries []Summary
	inexact, lag := 0, fileTimeLag
	if r.store.Remote() {
		lag = bucketTimeLag
	}
	for key, s := range found.sessions {
		if !s.Exact {
			inexact++
			s.Updated = s.Updated.Add(lag)
		}
		switch {
		case !strings.HasSuffix(key, suffix):
		case !s.Exact && s.Updated.Add(clockSlack).Before(filter.Since):
		case s.Exact && (filter.User != nil && s.row.User != user || !filter.admits(transcript.State(s.row.State), s.Updated)):
		default:
			summaries = append(summaries, s)
		}
	}
	if inexact > manyInexact {
		chanx.Signal(r.changes.stale)
	}
	slices.SortFunc(summaries, func(a, b Summary) int {
		return cmp.Or(b.Updated.Compare(a.Updated), strings.Compare(a.row.Key, b.row.Key))
	})
	if filter.Agents != nil {
		summaries = r.ofAgents(ctx, summaries, filter.Agents)
	}
	return summaries, nil
}

// surveyFor needs no catalog to find the sessions with one id.
func (r *Runtime) surveyFor(ctx context.Context, id string) (*survey, error) {
	if id == "" {
		return r.survey(ctx, false)
	}
	logs, err := r.list(ctx, idKey(id))
	s := &survey{sessions: map[string]Summary{}}
	for _, log := range logs {
		s.doubt(log.Key, log.Updated)
	}
	return s, err
}

// ofAgents keeps the sessions of some agents. A key has only a hash of the name, so one session of each is asked for that.
func (r *Runtime) ofAgents(ctx context.Context, summaries []Summary, wanted func(agent string) bool) []Summary {
	samples := map[string]string{}
	for _, s := range slices.Backward(summaries) {
		samples[agentOfKey(s.row.Key)] = s.row.Key
	}
	keys := slices.Collect(maps.Values(samples))
	names := make([]string, len(keys))
	inParallel(ctx, len(keys), r.readers(), func(i int) { names[i] = r.peekRef(ctx, keys[i]).Agent })
	unwanted := map[string]bool{}
	for i, name := range names {
		unwanted[agentOfKey(keys[i])] = name != "" && !wanted(name)
	}
	return slices.DeleteFunc(summaries, func(s Summary) bool { return unwanted[agentOfKey(s.row.Key)] })
}
