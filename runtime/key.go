package runtime

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/runtime/internal/sessionlog"
	"github.com/bridle/bridle/runtime/transcript"
)

// Key returns the session's key, as InfoOfKey takes it.
func (s *Session) Key() string { return s.key }

// InfoOfKey describes the session that has a key, whoever owns it, or returns ErrNotFound. The key is the SessionKey of a
// toolbridge.Turn, with which the ids of the session's tasks start. It takes no lock, so Options.Deleted may call it.
func (r *Runtime) InfoOfKey(ctx context.Context, key string) (Info, error) {
	if !isKey(key) {
		return Info{}, fmt.Errorf("the session key %.64q: %w", key, ErrNotFound)
	}
	listed, err := r.readListed(ctx, key)
	return listed.Info, err
}

func isKey(key string) bool {
	return len(key) == keyLength && strings.Trim(key, "0123456789abcdef") == ""
}

func agentOfKey(key string) string { return key[min(len(key), idKeyLength):] }

func refOf(opened *transcript.Opened) Ref {
	return Ref{Agent: opened.Agent, ID: opened.Session, User: opened.User}
}

// storedRef returns whose session a log is. The log must not be empty.
func storedRef(log *transcript.Log) (Ref, error) {
	first, err := log.Entry(0)
	if err != nil {
		return Ref{}, err
	}
	return refOf(first.Opened), nil
}

// endedJustNow reports whether a log has a task's end, so recently that the session cannot well have been deleted since.
func endedJustNow(log *transcript.Log, taskID string) bool {
	n := log.TurnOf(taskID)
	if n < 0 {
		return false
	}
	turn, err := log.Turn(n)
	return err == nil && turn.State().Final() && time.Since(turn.Updated()) < 5*time.Second
}

// FindTask returns the session that a task's id names, whoever owns it, or ErrNotFound.
// The turn is nil if the session has no such task. It never writes.
func (r *Runtime) FindTask(ctx context.Context, taskID string) (ref Ref, turn *transcript.Turn, err error) {
	err = r.logs.Do(sidelog.SessionKey(taskID), func(l *sessionlog.Locked) (err error) {
		if !endedJustNow(l.Log, taskID) { // reading the store would hold up the session's next turn
			if err := l.Refresh(ctx); err != nil {
				return err
			}
		}
		if l.Len() == 0 {
			return errNoTask(taskID)
		}
		ref, err = storedRef(l.Log)
		if err != nil {
			return err
		}
		if n := l.TurnOf(taskID); n >= 0 {
			turn, err = l.Turn(n)
		}
		return err
	})
	return ref, turn, err
}
