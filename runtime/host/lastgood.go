package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

// An origin is the set that gave a served revision its keys, and the revision's pin.
type origin struct {
	set *manifest.Set
	pin func() *manifest.Pin
}

// compiledFrom makes the pin only once an edit needs it, since that compiles the agent again.
func compiledFrom(set *manifest.Set, id string) origin {
	return origin{set, sync.OnceValue(func() *manifest.Pin {
		pin, _ := set.Pin(id) // it has compiled, and a set never changes
		return cmp.Or(pin, &manifest.Pin{Agent: id})
	})}
}

// halt returns why the revision must not run, or nil.
func (o origin) halt() error {
	if err := o.set.CheckMounted(o.pin()); err != nil {
		return fmt.Errorf("the agent is stopped, since its %w", err)
	}
	return nil
}

// restrict puts a last good revision under the approval rules that the manifests have gained since.
func (a *agentSet) restrict(rev *revision.Revision, halt error) *revision.Revision {
	return rev.WithRestrictions(a.set.AddedRules(a.origins[rev.ID()].pin()), halt)
}

// lastGood returns the revision for an agent that is broken, or nil: that of all replicas if it can run here, and else
// this one's own. err says why it is not the former.
func (h *Host) lastGood(ctx context.Context, id string) (rev *revision.Revision, doubted bool, err error) {
	a := &h.agents
	own, record := h.Agent(id), cmp.Or(a.servedLog.lastGood(a.set)[id], a.restored[id])
	var halt error
	if own != nil {
		halt = a.origins[id].halt()
	}
	if halt != nil && record == nil { // the key may only have been rotated
		record = &servedRecord{Pin: *a.origins[id].pin(), revision: own.Encode()}
	}
	// Restoring its own revision gains a replica only the keys that have been rotated since.
	if record != nil && (a.good[id] == nil || own.Digest != record.Digest || h.opts.Compile.SecretsDir != "") {
		var sameAuthority bool
		rev, sameAuthority, err = a.set.Restore(&record.Pin, record.revision)
		if err == nil {
			err = h.Prepare(ctx, rev)
		}
		if err == nil {
			a.restored[id], a.origins[id] = record, origin{a.set, func() *manifest.Pin { return &record.Pin }}
			delete(a.good, id)
			return a.restrict(rev, nil), !sameAuthority, nil
		}
	}
	if own == nil {
		return nil, false, err
	}
	return a.restrict(own, halt), a.good[id] == nil || !a.set.SameAuthority(a.good[id], id), err
}

// doubtAll keeps the agents, although nothing is known of their manifests.
func (h *Host) doubtAll(cause error) {
	a := &h.agents
	state := new(*a.current.Load())
	state.revisions, state.failures, state.doubted = slices.Clone(state.revisions), maps.Clone(state.failures), map[string]bool{}
	for id := range state.failures {
		state.failures[id] = cause
	}
	for i, rev := range state.revisions {
		state.revisions[i] = a.restrict(rev, a.origins[rev.ID()].halt())
		state.failures[rev.ID()], state.doubted[rev.ID()] = cause, true
	}
	a.current.Store(state)
}

// keysCameOrWent reports whether an agent is to be halted, or to run again. No reload shows that while the manifests cannot be read.
func (h *Host) keysCameOrWent() bool {
	return slices.ContainsFunc(h.Agents(), func(rev *revision.Revision) bool {
		return (h.agents.origins[rev.ID()].halt() == nil) != (rev.Halted() == nil)
	})
}
