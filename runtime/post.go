package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/inbox"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

// RepeatWindow is how long after a turn has begun its posts start no other.
const RepeatWindow = 5 * time.Minute

// ErrOccupied means that a post came while its session had a turn that works or waits. Nothing was stored.
var ErrOccupied = errors.New("the session has a turn that has not ended")

// A Post describes a message from a program. It only ever starts a turn: it answers nothing, and waits for no other turn.
type Post struct {
	// Digests identifies the bodies in the message. If each began a turn within RepeatWindow, the message is a resend.
	Digests []string
	// TaskID, from [Session.NewTaskID], is the id that the turn gets. If the session has that task, the message is a resend.
	TaskID string
	// Behind means that earlier posts are yet to be sent. All but a resend is then refused with ErrOccupied.
	Behind bool
	// Canceled means that the turn is stored as canceled, and nothing runs.
	Canceled bool
}

// TopicID returns the id of the session for a user's posts on one topic. Only a post can open that session,
// so that no other user can take its name.
func TopicID(user, topic string) string {
	return "hook-" + hashHex(fmt.Appendf(nil, "%q %s", user, topic))[:keyLength]
}

var topicID = textx.Regexp(`^hook-[0-9a-f]{32}$`)

// screenPost finds the turn that a post repeats, or refuses a message that may not start one now. Else it returns nothing.
func (s *Session) screenPost(l *sessionlog.Locked, post *Post) (admission, error) {
	switch {
	case post == nil && l.Len() == 0 && topicID().MatchString(s.ref.ID):
		return admission{}, s.errNotFound()
	case post == nil, l.Len() == 0:
		return admission{}, nil
	}
	if resent, err := findRepost(l.Log, post); err != nil || resent.resentTask != "" {
		return resent, err
	}
	open, err := l.Open()
	if err != nil {
		return admission{}, err
	}
	if post.Behind || open != nil && (l.Running() != nil || open.Asked() != nil || !s.mustClose(l, open)) {
		return admission{}, ErrOccupied
	}
	return admission{}, nil
}

func findRepost(log *transcript.Log, post *Post) (admission, error) {
	if n := log.TurnOf(post.TaskID); n >= 0 {
		return admission{resentTask: post.TaskID, resentAt: log.TurnStart(n)}, nil
	}
	unseen := slices.Clone(post.Digests)
	for n := log.TurnCount() - 1; n >= 0 && len(unseen) > 0; n-- {
		entry, err := log.Entry(log.TurnStart(n))
		if err != nil || time.Since(entry.Time) > RepeatWindow {
			return admission{}, err
		}
		unseen = slices.DeleteFunc(unseen, func(digest string) bool { return slices.Contains(entry.Started.Posts, digest) })
		if len(unseen) == 0 {
			return admission{resentTask: entry.Started.TaskID, resentAt: entry.Index}, nil
		}
	}
	return admission{}, nil
}

// storeCanceled commits entries that start a turn together with its end, so that no crash can leave it to run.
func (s *Session) storeCanceled(ctx context.Context, l *sessionlog.Locked, entries []*transcript.Entry) (admission, error) {
	first := entries[len(entries)-1]
	observed := s.rt.observeStart(ctx, first)
	err := l.Commit(ctx, append(entries, &transcript.Entry{Ended: &transcript.Ended{State: transcript.Canceled}}))
	observed()
	if err != nil {
		return admission{}, err
	}
	s.rt.observeStop(first.Started.TaskID)
	return admission{resentTask: first.Started.TaskID, resentAt: first.Index}, nil
}

// makeWayForPosts reports whether posts are held for a session that is due to expire. Deleting it would lose them,
// so the wait that they stand behind is canceled instead.
func (r *Runtime) makeWayForPosts(ctx context.Context, l *sessionlog.Locked, id, key string) (held bool, _ error) {
	if !topicID().MatchString(id) {
		return false, nil
	}
	batches, err := inbox.Of(r.store, key).Read(ctx)
	if err != nil || len(batches) == 0 {
		return false, err
	}
	open, err := l.Open()
	if err != nil || open == nil || open.Asked() == nil || l.Running() != nil {
		return true, err
	}
	defer r.observeStop(open.Started().TaskID)
	return true, l.Commit(ctx, sessionlog.CloseCanceled(open))
}
