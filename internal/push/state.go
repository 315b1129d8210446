package push

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bridle/bridle/internal/sidelog"
	"github.com/bridle/bridle/snapshot"
)

// operatorID stands for the operator's address. No config has this id.
const operatorID = ""

// A record sets a config of a task, deletes it, or notes its progress.
type record struct {
	Task     string    `json:"task"`
	ID       string    `json:"id,omitzero"`
	Sealed   []byte    `json:"sealed,omitzero"`
	Deleted  bool      `json:"deleted,omitzero"`
	Progress *progress `json:"progress,omitzero"`
}

// progress is how far the notifications to one address have come.
type progress struct {
	// Past is the index of the last entry that needs no notification.
	Past int `json:"past"`
	// Attempts counts the tries to deliver the next one. No process makes another before Due.
	Attempts int       `json:"attempts,omitzero"`
	Due      time.Time `json:"due,omitzero"`
}

type log = sidelog.Log[record]

// A state is a task's sealed configs and their progress, by id.
type state struct {
	sealed   map[string][]byte
	progress map[string]progress
}

func stateOf(l *log, taskID string) state {
	s := state{map[string][]byte{}, map[string]progress{}}
	for _, r := range l.Records {
		if r.Task != taskID {
			continue
		}
		if r.Sealed != nil {
			s.sealed[r.ID] = r.Sealed
		}
		if r.Progress != nil {
			s.progress[r.ID] = *r.Progress
		}
		if r.Deleted {
			delete(s.sealed, r.ID)
			delete(s.progress, r.ID)
		}
	}
	return s
}

func (s state) ids() []string { return slices.Sorted(maps.Keys(s.sealed)) }

// The side logs of this many sessions are kept in memory, unless they are large.
const cachedLogs, cachedLogBytes = 64, 256 << 10

// A cachedLog spares a commit the read before it, and keeps this process's writers from conflicting.
type cachedLog struct {
	mu  sync.Mutex
	log *log // nil until it is read
}

func (p *Pusher) read(ctx context.Context, taskID string) (current state, err error) {
	err = p.update(ctx, taskID, func(_ *log, s state) error {
		current = s
		return nil
	})
	return current, err
}

// update calls change until it has appended a record, or has declined to on the state that the store has now.
func (p *Pusher) update(ctx context.Context, taskID string, change func(*log, state) error) (err error) {
	key, cached := sidelog.SessionKey(taskID), &cachedLog{}
	if earlier, found, _ := p.logs.PeekOrAdd(key, cached); found {
		cached = earlier
	}
	cached.mu.Lock()
	defer cached.mu.Unlock()
	l, fresh := cached.log, cached.log == nil
	cached.log = nil
	if fresh {
		l, err = sidelog.Read[record](ctx, p.server.Store, sidelog.Push, key)
	}
	for ; err == nil; fresh = true {
		before := len(l.Records)
		err = change(l, stateOf(l, taskID))
		if len(l.Records) > before || fresh && !errors.Is(err, snapshot.ErrConflict) {
			if l.Bytes <= cachedLogBytes {
				cached.log = l
			}
			return err
		}
		err = cmp.Or(ctx.Err(), l.Refresh(ctx))
	}
	return err
}
