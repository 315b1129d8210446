package push

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/annex"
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

type log = annex.Log[record]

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

func (p *Pusher) read(ctx context.Context, taskID string) (state, error) {
	l, err := annex.Read[record](ctx, p.server.Store, annex.Push, annex.SessionKey(taskID))
	if err != nil {
		return state{}, err
	}
	return stateOf(l, taskID), nil
}

func (p *Pusher) update(ctx context.Context, taskID string, change func(*log, state) error) error {
	return annex.Update(ctx, p.server.Store, annex.Push, annex.SessionKey(taskID), func(l *log) error { return change(l, stateOf(l, taskID)) })
}
