package runtime

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// A wait that can expire has a mark. It names the session and the time, so that no session is read before then.
	expiryPrefix = "expiry/"
	// idleExpiryInterval is how often the marks are listed while no agent has a timeout. Older sessions may keep one.
	idleExpiryInterval = time.Minute
)

func expiryMark(sessionKey string, at time.Time) string {
	return expiryPrefix + sessionKey + "/" + strconv.FormatInt(at.UnixMilli()+1, 10) // rounded up
}

func (s *Session) markExpiry(ctx context.Context, wait *transcript.Asked) error {
	if wait == nil || wait.Expires.IsZero() || s.rt.marks == nil {
		return nil
	}
	return s.rt.marks.Mark(ctx, expiryMark(s.key, wait.Expires))
}

// An expirer rejects the calls that have waited for longer than their agents allow. It is not safe for concurrent use.
type expirer struct {
	rt *Runtime
	// marked has, by agent, the revision under which its waits were last marked.
	marked map[string]*revision.Revision
	listed time.Time
}

func newExpirer(rt *Runtime) *expirer {
	return &expirer{rt: rt, marked: map[string]*revision.Revision{}}
}

// expireWaits ends overdue waits until the drain.
func (s *Supervisor) expireWaits() {
	expirer := newExpirer(s.rt)
	retry.Poll(s.draining, scanInterval, func() error { return expirer.Expire(s.draining, s.agents()...) }, func(err error) {
		s.rt.opts.Logger.Warn("expired waits may be left waiting", "error", err)
	})
}

// Expire ends the overdue waits of agents, and hands their turns over as Decide does.
func (e *expirer) Expire(ctx context.Context, agents ...*revision.Revision) (errs error) {
	if e.rt.marks == nil {
		return nil
	}
	served, due := map[string]*revision.Revision{}, time.Since(e.listed) >= idleExpiryInterval
	for _, agent := range agents {
		served[agentKey(agent.ID())] = agent
		if hasTimeout(agent) {
			due = true
			errs = errors.Join(errs, e.markWaits(ctx, agent))
		}
	}
	if !due {
		return nil
	}
	marks, err := e.rt.marks.Marks(ctx, expiryPrefix)
	if err != nil {
		return fmt.Errorf("looking for expired waits: %w", err)
	}
	e.listed = time.Now()
	for _, mark := range marks {
		key, digits, _ := strings.Cut(strings.TrimPrefix(mark, expiryPrefix), "/")
		millis, err := strconv.ParseInt(digits, 10, 64)
		at, agent := time.UnixMilli(millis), served[agentOfKey(key)]
		if err != nil || len(key) != keyLength || agent == nil || time.Now().Before(at) {
			continue
		}
		working, err := e.rt.expireWait(ctx, agent, key)
		spent := err == nil || errors.Is(err, ErrNotFound) || IsDamage(err)
		// A mark is written before its wait, which may be yet to come.
		if spent && (!working || time.Since(at) > markPatience) {
			err = e.rt.marks.Unmark(ctx, mark)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

func hasTimeout(agent *revision.Revision) bool {
	for config := range agent.Config.All() {
		if config.ApprovalRules.Timeout != 0 {
			return true
		}
	}
	return agent.RulesAt("").Timeout != 0
}

// markWaits marks, once for each load of a revision, the waits that began before it had its timeout or that have lost their mark.
func (e *expirer) markWaits(ctx context.Context, agent *revision.Revision) error {
	// Not by its digest: a broken edit can add a timeout, and a revision can come back after one that had none.
	if e.marked[agent.ID()] == agent {
		return nil
	}
	for wait, err := range e.rt.Approvals(ctx, Filter{Agent: agent.ID()}) {
		if err == nil {
			err = e.rt.Session(wait.Ref).markExpiry(ctx, WaitOf(wait.Turn, agent))
		}
		if err != nil && !IsDamage(err) {
			return err
		}
	}
	e.marked[agent.ID()] = agent
	return nil
}

// expireWait ends a session's wait if that is overdue, and else reports whether a turn works in it.
func (r *Runtime) expireWait(ctx context.Context, agent *revision.Revision, key string) (working bool, _ error) {
	s, err := r.sessionAt(ctx, agent.ID(), key)
	if err != nil {
		return false, err
	}
	err = s.change(ctx, func(l *sessionlog.Locked) error {
		open, err := l.Open()
		if err != nil || open == nil {
			return err
		}
		working = open.State() == transcript.Working
		wait := WaitOf(open, agent)
		if wait == nil || !wait.Expired(time.Now()) {
			return nil
		}
		return s.leave(ctx, l, open, expiry(wait, transcript.Decided{}))
	})
	return working, err
}
