package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

// A Filter selects sessions. An empty field selects all.
type Filter struct {
	Agent, ID string
	// User, if it is set, selects the sessions of one user. Of the others, only the first entry is read.
	User *string
}

// A Listed is a session as a listing read it. It is not safe for concurrent use.
type Listed struct {
	Info
	log *transcript.Log
}

// Turn returns one of the session's turns, counted from 0, as Session.Task does, but as it stood then.
// A turn that is working may be a dead process's; Session.Task finds that out.
func (l Listed) Turn(n int) (*transcript.Turn, error) { return l.log.Turn(n) }

// Sessions is Listing for a caller that keeps the descriptions, and would otherwise keep every transcript.
func (r *Runtime) Sessions(ctx context.Context, filter Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for listed, err := range r.Listing(ctx, filter) {
			if !yield(listed.Info, err) {
				return
			}
		}
	}
}

// readers returns how many sessions a listing reads ahead, each of which it holds but for its large records.
func (r *Runtime) readers() int {
	if r.store.Remote() {
		return 64
	}
	return 16
}

// Listing yields sessions, the latest first. It reads them as the loop goes, and never writes.
// A session that cannot be read yields an error, perhaps a *DamagedError, and the listing goes on.
func (r *Runtime) Listing(ctx context.Context, filter Filter) iter.Seq2[Listed, error] {
	type result struct {
		Listed
		err error
	}
	return func(yield func(Listed, error) bool) {
		logs, err := r.list(ctx, filter)
		if err != nil {
			yield(Listed{}, err)
			return
		}
		var reading sync.WaitGroup
		defer reading.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		// Each lane takes every nth log, so that taking from the lanes in turn keeps the order.
		lanes := make([]chan result, min(len(logs), r.readers()))
		for first := range lanes {
			lanes[first] = make(chan result)
			reading.Go(func() {
				for i := first; i < len(logs) && ctx.Err() == nil; i += len(lanes) {
					listed, err := r.peek(ctx, logs[i].Key, filter.User)
					select {
					case lanes[first] <- result{listed, err}:
					case <-ctx.Done():
					}
				}
			})
		}
		for i := range logs {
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

// list returns the logs of sessions, the latest first, with their keys' prefix removed.
func (r *Runtime) list(ctx context.Context, filter Filter) ([]snapshot.Info, error) {
	prefix, suffix := sessionlog.Prefix, ""
	if filter.ID != "" {
		prefix += idKey(filter.ID)
	}
	if filter.Agent != "" {
		suffix = agentKey(filter.Agent)
	}
	var logs []snapshot.Info
	for log, err := range r.store.List(ctx, prefix) {
		if err != nil {
			return nil, fmt.Errorf("listing sessions: %w", err)
		}
		if strings.HasSuffix(log.Key, suffix) {
			log.Key = strings.TrimPrefix(log.Key, sessionlog.Prefix)
			logs = append(logs, log)
		}
	}
	slices.SortFunc(logs, func(a, b snapshot.Info) int {
		return cmp.Or(b.Updated.Compare(a.Updated), strings.Compare(a.Key, b.Key))
	})
	return logs, nil
}

// peek reads a session for a listing, or returns ErrNotFound if it is not the user's.
func (r *Runtime) peek(ctx context.Context, key string, user *string) (Listed, error) {
	isOthers := func(ref Ref) bool { return user != nil && ref != Ref{} && ref.User != *user }
	if user != nil && isOthers(r.peekRef(ctx, key)) {
		return Listed{}, ErrNotFound
	}
	listed, err := r.readListed(ctx, key)
	switch {
	case IsDamage(err):
		return Listed{}, &DamagedError{Ref: r.peekRef(ctx, key), key: key, cause: err}
	case isOthers(listed.Ref):
		return Listed{}, ErrNotFound
	}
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
	return Ref{Agent: entry.Opened.Agent, ID: entry.Opened.Session, User: entry.Opened.User}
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
	return Listed{info, log}, err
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
	// Cut means that the last turn is stored as working, and seems to have lost its process.
	Cut bool `json:"cut,omitzero"`
}

// Info describes the session, or returns ErrNotFound.
func (s *Session) Info(ctx context.Context) (info Info, err error) {
	err = s.view(ctx, func(l *sessionlog.Locked) error {
		info, err = s.rt.infoOf(l.Log)
		return err
	})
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
		Ref: Ref{Agent: opened.Agent, ID: opened.Session, User: opened.User}, Revision: digest, ForkedFrom: opened.ForkedFrom,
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
	if info.State != transcript.Working {
		return info, nil
	}
	open, err := log.Open()
	if err != nil {
		return Info{}, err
	}
	// One look cannot time a silence, and nothing but the display depends on this.
	info.Cut = !r.opts.Exclusive && (r.logs.Left(open) || sessionlog.SeemsSilent(open))
	return info, nil
}
