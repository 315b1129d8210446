package sessionlog

import (
	"context"
	"errors"
	"time"

	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/snapshot"
)

const (
	// followWindow is for how long after a read a turn that works elsewhere counts as being followed.
	followWindow = time.Minute
	// A follower rests for restFactor times as long as its last read took, within these bounds.
	// A store that slows down is then asked less, which leaves it to the commits.
	minPoll, maxPoll = 200 * time.Millisecond, 5 * time.Second
	restFactor       = 10
)

// follower returns the store if the log is being watched for another process's commits, and else nil.
func (l *Locked) follower() snapshot.Follower {
	if time.Since(l.refreshed) > followWindow {
		return nil
	}
	open, _ := l.Open() // whoever asked for the read meets the error
	if open == nil || open.State() != transcript.Working {
		return nil
	}
	follower, _ := l.cache.store.(snapshot.Follower)
	return follower
}

// PollInterval returns how long to wait before asking again about a turn that works elsewhere.
func (l *Locked) PollInterval() time.Duration {
	return min(max(restFactor*l.followTime, minPoll), maxPoll)
}

// age returns how long ago, by the store's clock, the session was last committed to.
func (l *Locked) age(ctx context.Context) (time.Duration, error) {
	follower, ok := l.cache.store.(snapshot.Follower)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	return follower.Age(ctx, Prefix+l.key, l.head)
}
