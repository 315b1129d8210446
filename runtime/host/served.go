package host

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bridle/bridle/internal/chanx"
	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/snapshot"
)

const (
	// servedLogInterval is how often a replica reads the served log while an agent is broken, or tries it again.
	servedLogInterval = 5 * time.Second
	servedLogTimeout  = 10 * time.Second
)

// A servedLog is a log in the store of each agent's last good revision, so that replicas serve the same one while its
// manifests are broken. One goroutine at a time calls exchange.
type servedLog struct {
	store snapshot.Store
	key   string
	wake  chan struct{}
	// found is from the last exchange, and unseen says that the agents have not been updated since.
	found  atomic.Pointer[lastGoodRecords]
	unseen atomic.Bool

	head    snapshot.Head
	records map[string]*servedRecord // the latest, by agent
	told    map[string]*manifest.Set // what each agent was last recorded from, by this process
	pruned  *manifest.Set            // the last whose removed agents were recorded
}

// A servedRecord with no digest says that the agent has been removed.
type servedRecord struct {
	manifest.Pin `json:",inline"`
	Root         bool `json:"root,omitzero"`

	text     []byte
	revision []byte // encoded; nil until it is needed
}

// lastGoodRecords is the records, with their revisions, of the agents that are broken in a set.
type lastGoodRecords struct {
	set     *manifest.Set
	records map[string]*servedRecord
}

// newServedLog returns nil for a host that has no peers.
func (h *Host) newServedLog() *servedLog {
	o := &h.opts
	if o.Mode != Server || slices.Contains(o.Manifests, "-") {
		return nil
	}
	// Servers that share a store are replicas only if they compile the same paths in the same way.
	var paths []string
	for _, path := range o.Manifests {
		paths = append(paths, storeName(path))
	}
	c := &o.Compile
	scope := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q %t", paths, o.Root, c.Namespace, c.Model, c.URLs, c.Skills, c.StartServers))
	return &servedLog{
		store: h.store, key: fmt.Sprintf("served/%x", scope[:12]), wake: make(chan struct{}, 1),
		records: map[string]*servedRecord{}, told: map[string]*manifest.Set{},
	}
}

// lastGood returns the records of broken agents, if they were read for this set. Older ones may be behind this process.
func (l *servedLog) lastGood(set *manifest.Set) map[string]*servedRecord {
	if l != nil {
		if found := l.found.Load(); found != nil && found.set == set {
			return found.records
		}
	}
	return nil
}

// notify says that the agents have been updated.
func (l *servedLog) notify() {
	if l == nil {
		return
	}
	chanx.Signal(l.wake)
}

// keepServedLog exchanges revisions with the other replicas until ctx ends. A slow store thus delays no reload.
func (h *Host) keepServedLog(ctx context.Context) {
	l, failing := h.agents.servedLog, false
	for l != nil {
		var again <-chan time.Time
		if failing || len(h.Failures()) > 0 {
			again = time.After(servedLogInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		case <-again:
		}
		err := l.exchange(ctx, h.agents.current.Load(), h.Root())
		if err != nil && !failing && ctx.Err() == nil {
			h.logger.Warn("last good revisions are not shared with other replicas for now", "error", err)
		}
		failing = err != nil
	}
}

// exchange records the agents that have compiled, and finds the records of those that are broken.
func (l *servedLog) exchange(ctx context.Context, state *agentState, root string) error {
	ctx, cancel := context.WithTimeout(ctx, servedLogTimeout)
	defer cancel()
	err := snapshot.ErrConflict
	for errors.Is(err, snapshot.ErrConflict) && ctx.Err() == nil {
		err = l.read(ctx)
		if err == nil {
			err = l.write(ctx, state, root)
		}
	}
	if err != nil {
		return err
	}
	next := &lastGoodRecords{state.set, map[string]*servedRecord{}}
	for id, record := range l.records {
		if state.good[id] == state.set || state.removed(&record.Pin) {
			continue
		}
		if fetchErr := l.fetch(ctx, record); fetchErr != nil {
			err = errors.Join(err, fetchErr)
			continue
		}
		next.records[id] = record
	}
	if !maps.Equal(next.records, l.lastGood(state.set)) {
		l.found.Store(next)
		l.unseen.Store(true)
	}
	return err
}

// fetch gives a record its revision.
func (l *servedLog) fetch(ctx context.Context, record *servedRecord) error {
	if record.revision != nil {
		return nil
	}
	encoded, err := l.store.Blob(ctx, revisionKey(record.Digest))
	if err != nil {
		return fmt.Errorf("%s: %w", record.Agent, err)
	}
	record.revision = encoded
	return nil
}

func revisionKey(digest string) string { return "revisions/" + digest }

func (l *servedLog) read(ctx context.Context) error {
	tail, err := l.store.Read(ctx, l.key, l.head)
	if discarder, ok := l.store.(snapshot.Discarder); ok && errors.Is(err, snapshot.ErrCorrupt) {
		tail, err = snapshot.Tail{Reset: true}, discarder.Discard(ctx, l.key) // the replicas fill it again
	}
	if err != nil {
		return err
	}
	if tail.Reset {
		clear(l.records)
		clear(l.told)
	}
	return l.apply(tail.Records, tail.Head)
}

func (l *servedLog) apply(records [][]byte, head snapshot.Head) error {
	for _, text := range records {
		record := &servedRecord{text: text}
		if err := json.Unmarshal(text, record); err != nil {
			return err
		}
		l.records[record.Agent] = record
		if record.Digest == "" {
			delete(l.records, record.Agent)
		}
	}
	l.head = head
	return nil
}

// write records each change once, so that replicas whose files lag behind each other do not go on undoing it.
func (l *servedLog) write(ctx context.Context, state *agentState, root string) error {
	var records [][]byte
	for _, rev := range state.revisions {
		id := rev.ID()
		if state.good[id] == nil || state.good[id] == l.told[id] {
			continue
		}
		pin, err := state.good[id].Pin(id)
		if err != nil {
			return err
		}
		record := &servedRecord{Pin: *pin, Root: id == root}
		if stored := l.records[id]; stored != nil && bytes.Equal(stored.text, record.encode()) {
			continue
		}
		if err := l.store.PutBlob(ctx, revisionKey(rev.Digest), rev.Encode()); err != nil {
			return err
		}
		records = append(records, record.encode())
	}
	for id, record := range l.records {
		if l.pruned != state.set && state.removed(&record.Pin) {
			records = append(records, (&servedRecord{Pin: manifest.Pin{Agent: id}}).encode())
		}
	}
	if len(records) > 0 {
		head, err := l.store.Append(ctx, l.key, l.head, records)
		if err == nil {
			err = l.apply(records, head)
		}
		if err != nil {
			return err
		}
	}
	l.told, l.pruned = maps.Clone(state.good), state.set
	return nil
}

func (r *servedRecord) encode() []byte {
	text, _ := json.Marshal(r, json.Deterministic(true), textx.LenientJSON()) // it has only strings and bools
	return text
}
