package push

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/a2atask"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/inbox"
	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/transcript"
)

const (
	// The waits between attempts double, so that the last comes about a day after the first.
	firstRetry, longestRetry = time.Second, 10 * time.Minute
	maxAttempts              = 150
	// claimTime is how long other processes leave an attempt alone.
	claimTime = sendTimeout + 5*time.Second
	// markPatience is how long a mark may be ahead of the commit that starts its task.
	markPatience = 5 * time.Minute
	noteTimeout  = 10 * time.Second
)

// The metadata that a notification adds to its task, for a receiver that has many agents and users.
const (
	keyAgent = a2awire.KeyAgent
	keyUser  = "bridle/user"
)

// A subject is a task that is notified of.
type subject struct {
	id   string
	ref  runtime.Ref
	turn *transcript.Turn
}

// next returns the turn as far as its first wait or end after an index, or nil.
func (s subject) next(after int) *transcript.Turn {
	i := slices.IndexFunc(s.turn.Entries, func(e *transcript.Entry) bool { return e.Index > after && (e.Asked != nil || e.Ended != nil) })
	if i < 0 {
		return nil
	}
	return &transcript.Turn{Entries: s.turn.Entries[:i+1]}
}

func (p *Pusher) visit(ctx context.Context, taskID string, quiet time.Duration) (done bool, _ error) {
	ref, turn, err := p.server.Runtime.FindTask(ctx, taskID)
	task := subject{taskID, ref, turn}
	switch missing := errors.Is(err, runtime.ErrNotFound); {
	case missing && quiet > markPatience: // a config may have been stored as the session was deleted
		return true, sidelog.Remove(ctx, p.server.Store, sidelog.SessionKey(taskID))
	case missing:
		return false, nil
	case err != nil, !p.server.Serves(ref.Agent):
		return false, err
	case turn == nil:
		held, err := inbox.Of(p.server.Store, taskID).Read(ctx)
		return quiet > markPatience && held.Task(taskID) == nil, err
	case task.next(0) == nil:
		return false, nil
	}
	s, err := p.read(ctx, taskID)
	if err != nil {
		return false, err
	}
	ids := s.ids()
	if p.operator != nil {
		ids = slices.Insert(ids, 0, operatorID)
	}
	done = turn.State().Final()
	for _, id := range ids {
		at := s.progress[id]
		for task.next(at.Past) != nil && !time.Now().Before(at.Due) {
			at, err = p.attempt(ctx, task, id)
			if err != nil {
				return false, err
			}
		}
		done = done && task.next(at.Past) == nil
	}
	return done, nil
}

// attempt tries to deliver an address's next notification, unless another process does, and returns its progress.
func (p *Pusher) attempt(ctx context.Context, task subject, id string) (at progress, err error) {
	var sealed []byte
	var claimed bool
	err = p.update(ctx, task.id, func(l *log, s state) error {
		at, sealed = s.progress[id], s.sealed[id]
		if id != operatorID && sealed == nil { // it has been deleted
			at.Past = task.turn.Last().Index
		}
		claimed = task.next(at.Past) != nil && !time.Now().Before(at.Due)
		if !claimed {
			return nil
		}
		at.Attempts, at.Due = at.Attempts+1, time.Now().Add(claimTime)
		return l.Append(ctx, record{Task: task.id, ID: id, Progress: new(at)})
	})
	if err != nil || !claimed {
		return at, err
	}
	claim, turn := at, task.next(at.Past)
	err = p.send(ctx, task, turn, id, sealed)

	// A shutdown must not lose the outcome, or the notification would be sent again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTimeout)
	defer cancel()
	at = progress{Past: turn.Last().Index}
	switch {
	case err == nil:
	case claim.Attempts >= maxAttempts:
		p.server.Logger.Error("a notification was given up", "task", task.id, "attempts", claim.Attempts, "error", err)
	default:
		at = claim
		at.Due = time.Now().Add(min(firstRetry<<min(at.Attempts-1, 16), longestRetry))
		p.server.Logger.Warn("a notification will be sent again", "task", task.id, "attempts", at.Attempts, "error", err)
		_ = p.worker.Mark(ctx, task.id) // in case the first was lost; the commit below reports a store that fails
	}
	return at, p.update(ctx, task.id, func(l *log, s state) error {
		now, kept := s.progress[id]
		if !kept || now.Past != claim.Past { // it has been deleted, or another process has gone ahead
			return nil
		}
		return l.Append(ctx, record{Task: task.id, ID: id, Progress: new(at)})
	})
}

func (p *Pusher) send(ctx context.Context, task subject, turn *transcript.Turn, id string, sealed []byte) (err error) {
	to := p.operator
	if id != operatorID {
		to, err = p.unseal(task.id, id, sealed)
		if err == nil {
			// Either list may have changed since.
			err = cmp.Or(p.allow.check(to.URL), p.server.Runtime.CheckAccount(to.Account, task.ref))
		}
		if err != nil {
			return err
		}
	}
	ctx, end := p.server.Memory.Attach(ctx, task.ref.User)
	defer end()
	tasks := a2atask.Transcript{Layout: a2atask.NewAnswerLayout}
	shown, err := tasks.Snapshot(ctx, &a2atask.Call{Encoding: a2awire.JSON}, task.ref.ID, turn)
	if err != nil {
		return err
	}
	metadata := map[string]any{keyAgent: task.ref.Agent, keyUser: task.ref.User}
	maps.Copy(metadata, shown.Metadata)
	shown.Metadata = metadata
	return to.send(ctx, shown)
}
