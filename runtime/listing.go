package runtime

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A Filter selects sessions. An empty field selects all.
type Filter struct {
	Agent, ID string
	// User, if it is set, selects the sessions of one user.
	User *string
	// Agents, if it is set, selects agents by their names, as in Ref.Agent. It may be called concurrently.
	Agents func(agent string) bool
	// State is that of the last turn, as it is stored.
	State transcript.State
	// Since and Before select by Info.Updated: from Since on, and earlier than Before.
	Since, Before time.Time
}

func (f *Filter) admits(state transcript.State, updated time.Time) bool {
	return (f.State == "" || state == f.State) && !updated.Before(f.Since) && (f.Before.IsZero() || updated.Before(f.Before))
}

// excludes reports whether a session is another user's or agent's. The zero Ref may be anyone's.
func (f *Filter) excludes(ref Ref) bool {
	return ref != Ref{} && (f.User != nil && ref.User != *f.User || f.Agents != nil && !f.Agents(ref.Agent))
}

// A Listed is a session as a listing read it. It is not safe for concurrent use.
type Listed struct {
	Info
	log *transcript.Log
	// latest is that of the session's Summary.
	latest time.Time
}

// Turn returns one of the session's turns, counted from 0, as Session.Task does, but as it stood then.
// A turn that is working may be a dead process's; Session.Task finds that out.
func (l Listed) Turn(n int) (*transcript.Turn, error) { return l.log.Turn(n) }

// Sessions is Listing for a caller that keeps the descriptions, and would otherwise keep every transcript.
// Its order is exact.
func (r *Runtime) Sessions(ctx context.Context, filter Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		var held []Info // the latest last; one that is yet to be read may come before them
		yieldSince := func(since time.Time) bool {
			for ; len(held) > 0 && !held[len(held)-1].Updated.Before(since); held = held[:len(held)-1] {
				if !yield(held[len(held)-1], nil) {
					return false
				}
			}
			return true
		}
		for listed, err := range r.Listing(ctx, filter) {
			if err != nil {
				if !yield(Info{}, err) {
					return
				}
				continue
			}
			at, _ := slices.BinarySearchFunc(held, listed.Updated, func(info Info, t time.Time) int { return info.Updated.Compare(t) })
			held = slices.Insert(held, at, listed.Info)
			if !yieldSince(listed.latest) {
				return
			}
		}
		yieldSince(time.Time{})
	}
}

// readers returns how many sessions a listing reads ahead, each of which it holds but for its large records.
func (r *Runtime) readers() int {
	if r.store.Remote() {
		return 64
	}
	return 16
}

// inParallel calls do for 0 to n-1, so many at a time, until ctx ends.
func inParallel(ctx context.Context, n, limit int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // nothing returns an error
}

// Listing yields sessions in the order of Summaries. It reads them as the loop goes, and never writes. With a catalog
// (see KeepCatalog) it reads only those that pass the filter, or have just changed.
// A session that cannot be read yields an error, perhaps a *DamagedError, and the listing goes on.
func (r *Runtime) Listing(ctx context.Context, filter Filter) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		summaries, err := r.Summaries(ctx, filter)
		if err != nil {
			yield(Listed{}, err)
			return
		}
		r.Read(ctx, filter, summaries)(yield)
	}
}

// Read is Listing for some of what Summaries has returned for a filter, in the order given.
func (r *Runtime) Read(ctx context.Context, filter Filter, summaries []Summary) iter.Seq2[Listed, error] {
	type result struct {
		Listed
		err error
	}
	return func(yield func(Listed, error) bool) {
		var reading sync.WaitGroup
		defer reading.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		// Each lane takes every nth log, so that taking from the lanes in turn keeps the order.
		lanes := make([]chan result, min(len(summaries), r.readers()))
		for first := range lanes {
			lanes[first] = make(chan result)
			reading.Go(func() {
				for i := first; i < len(summaries) && ctx.Err() == nil; i += len(lanes) {
					listed, err := r.peek(ctx, summaries[i], &filter)
					select {
					case lanes[first] <- result{listed, err}:
					case <-ctx.Done():
					}
				}
			})
		}
		for i := range summaries {
			select {
			case next := <-lanes[i%len(lanes)]:
				if !errors.Is(next.err, ErrNotFound) && !yield(next.Listed, next.err) {
					return
				}
			case <-ctx.Done():
				yield(Listed{}, ctx.Err())
				return
			}
		}
	}
}

// list returns the logs of the sessions whose keys start with prefix, with the store's own prefix removed.
func (r *Runtime) list(ctx context.Context, prefix string) (logs []snapshot.Info, _ error) {
	for log, err := range r.store.List(ctx, sessionlog.Prefix+prefix) {
		if err != nil {
			return nil, fmt.Errorf("listing sessions: %w", err)
		}
		log.Key = strings.TrimPrefix(log.Key, sessionlog.Prefix)
		logs = append(logs, log)
	}
	return logs, nil
}

// peek reads a session for a listing, or returns ErrNotFound if it does not pass the filter.
func (r *Runtime) peek(ctx context.Context, summary Summary, filter *Filter) (Listed, error) {
	key := summary.row.Key
	if !summary.Exact && filter.User != nil && filter.excludes(r.peekRef(ctx, key)) {
		return Listed{}, ErrNotFound
	}
	listed, err := r.readListed(ctx, key)
	switch {
	case IsDamage(err):
		return Listed{}, &DamagedError{Ref: r.peekRef(ctx, key), key: key, cause: err}
	case err == nil && (filter.excludes(listed.Ref) || !filter.admits(listed.State, listed.Updated)):
		return Listed{}, ErrNotFound
	}
	listed.latest = summary.Updated
	return listed, err
}

// peekRef returns whose session a log's first record says that it is, or the zero Ref.
func (r *Runtime) peekRef(ctx context.Context, key string) Ref {
	skimmer, ok := r.store.(snapshot.Skimmer)
	if !ok {
		return Ref{}
	}
	record, _ := skimmer.Peek(ctx, sessionlog.Prefix+key) // reading the whole log reports what is wrong
	entry, err := transcript.Decode(record)
	if err != nil || entry.Opened == nil {
		return Ref{}
	}
	return refOf(entry.Opened)
}

func (r *Runtime) readListed(ctx context.Context, key string) (Listed, error) {
	log, err := r.logs.Peek(ctx, key)
	if err != nil {
		return Listed{}, err
	}
	if log.Len() == 0 {
		return Listed{}, ErrNotFound
	}
	info, err := r.infoOf(log)
	if err == nil {
		err = r.checkLiveness(ctx, key, &info)
	}
	return Listed{Info: info, log: log}, err
}

// Info describes a session.
type Info struct {
	Ref
	Revision   string    `json:"revision"`
	ForkedFrom string    `json:"forked_from,omitzero"`
	Created    time.Time `json:"created"`
	Updated    time.Time `json:"updated"`
	Turns      int       `json:"turns"`
	// State is that of the last turn, and Title the start of the first request.
	State transcript.State `json:"state,omitzero"`
	Title string           `json:"title,omitzero"`
	// Cut means that the last turn is stored as working, and has lost its process or been silent for 11 s.
	Cut bool `json:"cut,omitzero"`
	// Unconfirmed means that it is not known to be cut, and that its process is one that cannot be seen from here.
	Unconfirmed bool `json:"unconfirmed,omitzero"`
}

// Info describes the session, or returns ErrNotFound.
func (s *Session) Info(ctx context.Context) (info Info, err error) {
	err = s.view(ctx, func(l *sessionlog.Locked) error {
		info, err = s.rt.infoOf(l.Log)
		return err
	})
	if err == nil {
		err = s.rt.checkLiveness(ctx, s.key, &info)
	}
	return info, err
}

func (r *Runtime) infoOf(log *transcript.Log) (Info, error) {
	var errs error
	entry := func(index int) *transcript.Entry {
		e, err := log.Entry(index)
		errs = errors.Join(errs, err)
		return e
	}
	first, last := entry(0), entry(log.Len()-1)
	digest, err := log.Revision()
	if err := errors.Join(errs, err); err != nil {
		return Info{}, err
	}
	opened := first.Opened
	info := Info{
		Ref: refOf(opened), Revision: digest, ForkedFrom: opened.ForkedFrom,
		Created: first.Time, Updated: last.Time, Turns: log.TurnCount(),
	}
	if info.Updated.Before(info.Created) { // a fork's entries are older than the fork
		info.Updated = info.Created
	}
	if info.Turns == 0 {
		return info, nil
	}
	for last != nil && last.Revised != nil {
		last = entry(last.Index - 1)
	}
	started := entry(log.TurnStart(0))
	if errs != nil {
		return Info{}, errs
	}
	const titleBytes = 120
	title := transcript.Join(started.Started.Parts)
	info.Title = strings.Clone(textx.Cut(title, titleBytes))
	info.State = (&transcript.Turn{Entries: []*transcript.Entry{last}}).State()
	return info, nil
}
