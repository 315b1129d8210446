package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// A resumable turn has a mark while it works. It names the session, and the index of the Started or Decided entry.
	workingPrefix = "working/"
	// A mark with a task's hash asks the process that runs it to cancel it.
	cancelPrefix = "cancel/"
	// markPatience is how long a mark may be ahead of the commit that was sent with it.
	markPatience = 5 * time.Minute
	// unmarkTimeout bounds what Close waits for. A mark that stays is removed by the next scan.
	unmarkTimeout = time.Second
	// usualSteps is how many replies with calls a turn makes before it looks for a cancel's mark.
	usualSteps = 1
)

func workingMark(sessionKey string, index int) string {
	return workingPrefix + sessionKey + "/" + strconv.Itoa(index)
}

func cancelMark(taskID string) string { return cancelPrefix + hashHex(taskID)[:keyLength] }

// markWorking writes a turn's mark beside its first commit, and returns what waits for that.
// Without the mark the turn still runs, and after a crash it goes on once a client asks for it.
func (s *Session) markWorking(ctx context.Context, index int) (wait func()) {
	var writing sync.WaitGroup
	if s.rt.marks != nil {
		writing.Go(func() {
			if err := s.rt.marks.Mark(ctx, workingMark(s.key, index)); err != nil && ctx.Err() == nil {
				s.rt.opts.Logger.Warn("a turn could not be marked as working", "session", s.ref.ID, "error", err)
			}
		})
	}
	return writing.Wait
}

// unmark removes a mark in the background.
func (r *Runtime) unmark(mark string) {
	if r.marks == nil {
		return
	}
	r.unmarking.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), unmarkTimeout)
		defer cancel()
		_ = r.marks.Unmark(ctx, mark)
	})
}

// commitCalls commits a reply before its calls run. A turn that commits faster than another process can read and
// write would never let that store a cancel, so one that goes on for long also looks for a mark, in the same round trip.
func (t *turn) commitCalls() error {
	var looking sync.WaitGroup
	defer looking.Wait()
	if t.rt.marks != nil && !t.rt.opts.Exclusive && t.budget.steps.Load() > usualSteps {
		looking.Go(func() {
			canceled, _ := t.rt.marks.Marked(t.ctx, cancelMark(t.taskID)) // the commit reports a store that fails
			if canceled {
				t.cancel(context.Canceled)
			}
		})
	}
	return t.log.Flush()
}

// A scanner finds the resumable turns that have lost their process. It is not safe for concurrent use.
type scanner struct {
	rt *Runtime
	// seen is when each mark was first listed.
	seen map[string]time.Time
}

// Scan returns the sessions of some agents for which Resume is due. It reads only those with a working turn.
// The death of a process on another machine shows only over several scans. With an error it still returns what it found.
func (s *scanner) Scan(ctx context.Context, agents ...string) (cut []Ref, _ error) {
	if s.rt.marks == nil {
		return nil, nil
	}
	marks, err := s.rt.marks.Marks(ctx, workingPrefix)
	if err != nil {
		return nil, fmt.Errorf("looking for interrupted turns: %w", err)
	}
	served := map[string]string{}
	for _, agent := range agents {
		served[agentKey(agent)] = agent
	}
	seen := make(map[string]time.Time, len(marks))
	refs, errs := make([]Ref, len(marks)), make([]error, len(marks))
	var reading errgroup.Group
	reading.SetLimit(s.rt.readers())
	for i, mark := range marks {
		since := cmp.Or(s.seen[mark], time.Now())
		seen[mark] = since
		key, digits, _ := strings.Cut(strings.TrimPrefix(mark, workingPrefix), "/")
		index, err := strconv.Atoi(digits)
		if err != nil || len(key) != keyLength || served[key[idKeyLength:]] == "" {
			continue
		}
		reading.Go(func() error {
			errs[i] = s.rt.logs.Do(key, func(l *sessionlog.Locked) (err error) {
				refs[i], err = s.inspect(ctx, l, mark, index, since)
				return err
			})
			refs[i].Agent = served[key[idKeyLength:]] // as the caller spells it
			return nil
		})
	}
	_ = reading.Wait() // errs has the errors
	s.seen = seen
	return slices.DeleteFunc(refs, func(ref Ref) bool { return ref.ID == "" }), cmp.Or(errs...)
}

// inspect returns the session of a mark if its turn is cut, and removes a mark that has outlived its turn.
func (s *scanner) inspect(ctx context.Context, l *sessionlog.Locked, mark string, index int, since time.Time) (Ref, error) {
	if l.Running() != nil {
		return Ref{}, nil
	}
	err := l.Refresh(ctx)
	var open *transcript.Turn
	if err == nil {
		open, err = l.Open()
	}
	switch {
	case IsDamage(err):
		return Ref{}, errors.Join(err, s.rt.marks.Unmark(ctx, mark))
	case err != nil, index >= l.Len() && time.Since(since) < markPatience:
		return Ref{}, err
	case open == nil || open.State() != transcript.Working || open.Began().Index != index:
		return Ref{}, s.rt.marks.Unmark(ctx, mark)
	case !l.Abandoned(open):
		return Ref{}, nil
	}
	first, err := l.Entry(0)
	if err != nil {
		return Ref{}, err
	}
	return Ref{ID: first.Opened.Session, User: first.Opened.User}, nil
}
