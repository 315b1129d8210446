package runtime

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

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
}

// Info describes the session, or returns ErrNotFound.
func (s *Session) Info(ctx context.Context) (info Info, err error) {
	err = s.view(ctx, func(l *ledger) error {
		info, err = infoOf(l.log)
		return err
	})
	return info, err
}

func infoOf(log *transcript.Log) (Info, error) {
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
	return info, nil
}

// Delete removes the session. It returns ErrBusy while a turn is working.
func (s *Session) Delete(ctx context.Context) error {
	return s.view(ctx, func(l *ledger) error { return s.rt.delete(ctx, l) })
}

func (r *Runtime) delete(ctx context.Context, l *ledger) error {
	open, err := l.log.Open()
	if err != nil {
		return err
	}
	if l.live != nil || open != nil && open.State() == transcript.Working && !r.abandoned(open) {
		return ErrBusy
	}
	return r.deleted(l, r.store.Delete(ctx, sessionPrefix+l.key, l.head))
}

// deleted finishes a deletion, given what the store said.
func (r *Runtime) deleted(l *ledger, err error) error {
	if errors.Is(err, snapshot.ErrConflict) {
		return ErrBusy
	} else if err != nil {
		return fmt.Errorf("deleting the session: %w", err)
	}
	l.forget()
	if r.opts.Deleted != nil {
		return r.opts.Deleted(l.key)
	}
	return nil
}

// Expire deletes the sessions that have been idle for longer than ttl, and returns how many.
// It looks at those of the agents that are named, as in Ref.Agent, or else at all in the store.
func (r *Runtime) Expire(ctx context.Context, ttl time.Duration, agents ...string) (deleted int, err error) {
	logs, err := r.list(ctx, Filter{})
	named := map[string]bool{}
	for _, agent := range agents {
		named[agentKey(agent)] = true
	}
	cutoff := time.Now().Add(-ttl)
	for _, log := range logs {
		agent := log.Key[min(len(log.Key), idKeyLength):]
		if len(agents) > 0 && !named[agent] || log.Updated.After(cutoff) || ctx.Err() != nil {
			continue
		}
		if expired, expireErr := r.expire(ctx, log.Key, cutoff); expired {
			deleted++
		} else if !errors.Is(expireErr, ErrBusy) {
			err = errors.Join(err, expireErr)
		}
	}
	return deleted, err
}

func (r *Runtime) expire(ctx context.Context, key string, cutoff time.Time) (bool, error) {
	l := r.ledgers.lock(key)
	defer r.ledgers.unlock(l)
	deleted, err := r.deleteIdle(ctx, l, cutoff)
	if !IsDamage(err) {
		return deleted, err
	}
	// Only the store can say how long a damaged session has been idle.
	for log, listErr := range r.store.List(ctx, sessionPrefix+key) {
		if listErr != nil || log.Updated.After(cutoff) {
			return false, listErr
		}
	}
	err = r.discard(ctx, l)
	return err == nil, err
}

func (r *Runtime) deleteIdle(ctx context.Context, l *ledger, cutoff time.Time) (bool, error) {
	if err := l.refresh(ctx, r.store); err != nil {
		return false, err
	}
	if l.log.Len() == 0 { // a deletion was interrupted, and left content behind
		return false, r.delete(ctx, l)
	}
	// The session may have been used since it was listed.
	if info, err := infoOf(l.log); err != nil || info.Updated.After(cutoff) {
		return false, err
	}
	err := r.delete(ctx, l)
	return err == nil, err
}
