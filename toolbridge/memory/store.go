package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/snapshot"
)

// maxMemories bounds an owner's live memories, all of which a search reads.
const maxMemories = 2000

// InStore keeps memories in a store, under keys that start with "memory/".
func InStore(store snapshot.Store) Backend { return logs{store} }

// logs gives each owner two logs that take turns. A log cannot lose single records, so it stops growing once its
// first has expired and is deleted once all have. No live memory is ever moved, so no crash can lose one.
type logs struct{ store snapshot.Store }

type record struct {
	Content string    `json:"content"`
	Model   string    `json:"model"`
	Vector  []byte    `json:"vector"` // little-endian float32
	Saved   time.Time `json:"saved"`
	Expires time.Time `json:"expires"`
	User    string    `json:"user,omitzero"` // see userTag
}

type log struct {
	key      string
	head     snapshot.Head
	live     []record
	damage   error // why the log cannot be read. The owner's other log goes on without it
	expiring bool  // some records have expired
}

// folder is what the keys of an owner's two logs start with.
func (o Owner) folder() string {
	return fmt.Sprintf("memory/%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", o.App, o.User)))
}

func (l logs) read(ctx context.Context, who Owner) (first, second *log, err error) {
	first, second = &log{key: who.folder() + "/0"}, &log{key: who.folder() + "/1"}
	var reads errgroup.Group
	reads.Go(func() error { return l.fill(ctx, first) })
	reads.Go(func() error { return l.fill(ctx, second) })
	return first, second, reads.Wait()
}

func (l logs) fill(ctx context.Context, log *log) error {
	tail, err := l.store.Read(ctx, log.key, snapshot.Head{})
	if errors.Is(err, snapshot.ErrCorrupt) {
		log.damage = err
		return nil
	}
	if err != nil {
		return err
	}
	now := time.Now()
	for _, data := range tail.Records {
		var r record
		if err := json.Unmarshal(data, &r); err != nil || len(r.Vector) != 4*dimensions {
			return fmt.Errorf("%s holds a record that is no memory: %w", log.key, snapshot.ErrCorrupt)
		}
		if r.Expires.After(now) {
			log.live = append(log.live, r)
		}
	}
	log.head, log.expiring = tail.Head, len(log.live) < len(tail.Records)
	// If the deletion fails, the next read tries again.
	if log.expiring && len(log.live) == 0 && l.store.Delete(ctx, log.key, log.head) == nil {
		log.expiring = false
		return l.fill(ctx, log)
	}
	return nil
}

// Sweep deletes the expired memories that InStore has kept, also those of users who never return.
func Sweep(ctx context.Context, store snapshot.Store) error {
	var failed error
	for info, err := range store.List(ctx, "memory/") {
		if err != nil {
			return err
		}
		failed = cmp.Or(failed, logs{store}.fill(ctx, &log{key: info.Key})) // reading deletes a log that has expired
	}
	return failed
}

func (l logs) Add(ctx context.Context, who Owner, m Memory) error {
	now := time.Now().UTC()
	r := record{Content: m.Content, Model: m.Model, Saved: now, Expires: now.AddDate(0, 0, cmp.Or(m.TTLDays, defaultTTLDays)), User: userTag(who.User)}
	var err error
	r.Vector, err = binary.Append(nil, binary.LittleEndian, m.Vector)
	if err != nil {
		return err
	}
	data, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	for ctx.Err() == nil { // Each conflict is another writer's success.
		open, other, err := l.read(ctx, who)
		if err != nil {
			return err
		}
		if len(open.live)+len(other.live) >= maxMemories {
			return fmt.Errorf("this user has %d memories, which is the limit until some expire", maxMemories)
		}
		if other.damage == nil && (open.damage != nil || open.expiring || !other.expiring && len(other.live) > len(open.live)) {
			open, other = other, open
		}
		if err := l.discardDamaged(ctx, open, other, r.Expires.Sub(now)); err != nil {
			return err
		}
		if _, err := l.store.Append(ctx, open.key, open.head, [][]byte{data}); !errors.Is(err, snapshot.ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

// discardDamaged fails if the open log is damaged. It deletes a damaged log once all its memories must have expired.
func (l logs) discardDamaged(ctx context.Context, open, other *log, ttl time.Duration) error {
	discarder, ok := l.store.(snapshot.Discarder)
	for _, log := range []*log{open, other} {
		if log.damage == nil || !ok {
			continue
		}
		for info, err := range l.store.List(ctx, log.key) {
			if err == nil && time.Since(info.Updated) > ttl && discarder.Discard(ctx, log.key) == nil {
				log.damage = nil
			}
		}
	}
	return open.damage
}

func (l logs) Search(ctx context.Context, who Owner, model string, query func() ([]float32, error)) ([]Match, error) {
	first, second, err := l.read(ctx, who)
	// The vectors of different models cannot be compared.
	records := slices.DeleteFunc(append(first.live, second.live...), func(r record) bool { return r.Model != model })
	damage := cmp.Or(first.damage, second.damage)
	if err != nil || len(records) == 0 {
		return nil, cmp.Or(err, damage)
	}
	wanted, err := query()
	if err != nil {
		return nil, err
	}
	type scored struct {
		record
		score float64
	}
	var near []scored
	vector := make([]float32, dimensions)
	for _, r := range records {
		if _, err := binary.Decode(r.Vector, binary.LittleEndian, vector); err != nil {
			return nil, err
		}
		if score := dot(wanted, vector); score >= MinScore {
			near = append(near, scored{r, score})
		}
	}
	slices.SortFunc(near, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), b.Saved.Compare(a.Saved)) })
	var matches []Match
	for _, r := range near {
		if len(matches) < MaxMatches && !slices.ContainsFunc(matches, func(m Match) bool { return m.Content == r.Content }) {
			matches = append(matches, Match{r.Content, r.Saved.Format(time.DateOnly)})
		}
	}
	if len(matches) == 0 { // what was looked for may be in the damaged log
		return nil, damage
	}
	return matches, nil
}
