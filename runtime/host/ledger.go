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

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/snapshot"
)

const (
	// ledgerInterval is how often a replica reads the ledger while an agent is broken, or tries it again.
	ledgerInterval = 5 * time.Second
	ledgerTimeout  = 10 * time.Second
)

// A ledger is a log in the store of each agent's last good revision, so that replicas serve the same one while its
// manifests are broken. One goroutine at a time calls exchange.
type ledger struct {
	store snapshot.Store
	key   string
	wake  chan struct{}
	// offer is what the last exchange found, and unseen says that the agents have not been updated since.
	offer  atomic.Pointer[offer]
	unseen atomic.Bool

	head    snapshot.Head
	records map[string]*ledgerRecord // the latest, by agent
	told    map[string]*manifest.Set // what each agent was last recorded from, by this process
	pruned  *manifest.Set            // the last whose removed agents were recorded
}

// A ledgerRecord with no digest says that the agent has been removed.
type ledgerRecord struct {
	manifest.Pin `json:",inline"`
	Root         bool `json:"root,omitzero"`

	text     []byte
	revision []byte // encoded; nil until it is needed
}

// An offer is the records, with their revisions, of the agents that are broken in a set.
type offer struct {
	set     *manifest.Set
	records map[string]*ledgerRecord
}

// newLedger returns nil for a host that has no peers.
func (h *Host) newLedger() *ledger {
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
	return &ledger{
		store: h.store, key: fmt.Sprintf("served/%x", scope[:12]), wake: make(chan struct{}, 1),
		records: map[string]*ledgerRecord{}, told: map[string]*manifest.Set{},
	}
}

// offered returns the record of a broken agent, if it was read for this set. An older one may be behind this process.
func (l *ledger) offered(set *manifest.Set) map[string]*ledgerRecord {
	if l != nil {
		if offer := l.offer.Load(); offer != nil && offer.set == set {
			return offer.records
		}
	}
	return nil
}

// notify says that the agents have been updated.
func (l *ledger) notify() {
	if l == nil {
		return
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// keepLedger exchanges revisions with the other replicas until ctx ends. A slow store thus delays no reload.
func (h *Host) keepLedger(ctx context.Context) {
	l, failing := h.agents.ledger, false
	for l != nil {
		var again <-chan time.Time
		if failing || len(h.Failures()) > 0 {
			again = time.After(ledgerInterval)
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

// exchange records the agents that have compiled, and offers the records of those that are broken.
func (l *ledger) exchange(ctx context.Context, state *agentState, root string) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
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
	next := &offer{state.set, map[string]*ledgerRecord{}}
	for id, record := range l.records {
		if state.good[id] == state.set || state.removed(&record.Pin) {
			continue
		}
		if record.revision == nil {
			encoded, readErr := l.store.Blob(ctx, revisionKey(record.Digest))
			if readErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", id, readErr))
				continue
			}
			record.revision = encoded
		}
		next.records[id] = record
	}
	if !maps.Equal(next.records, l.offered(state.set)) {
		l.offer.Store(next)
		l.unseen.Store(true)
	}
	return err
}

func revisionKey(digest string) string { return "revisions/" + digest }

func (l *ledger) read(ctx context.Context) error {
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

func (l *ledger) apply(records [][]byte, head snapshot.Head) error {
	for _, text := range records {
		record := &ledgerRecord{text: text}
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
func (l *ledger) write(ctx context.Context, state *agentState, root string) error {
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
		record := &ledgerRecord{Pin: *pin, Root: id == root}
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
			records = append(records, (&ledgerRecord{Pin: manifest.Pin{Agent: id}}).encode())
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

func (r *ledgerRecord) encode() []byte {
	text, _ := json.Marshal(r, json.Deterministic(true), textx.LenientJSON()) // it has only strings and bools
	return text
}
