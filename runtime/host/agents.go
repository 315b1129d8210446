package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/retry"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

// Polling sees what file watchers miss: network folders, bind mounts, and the swapped links of a ConfigMap.
const (
	pollInterval = 500 * time.Millisecond
	// debounce is how long files must stay as they are, since an editor or git writes them in several steps.
	debounce = 100 * time.Millisecond
)

// An agentSet is the agents that a host runs: for each, the last revision that was good.
type agentSet struct {
	root      string
	servedLog *servedLog // nil if there can be no replicas
	current   atomic.Pointer[agentState]

	mu        sync.Mutex               // held by Watch
	set       *manifest.Set            // nil when the agents do not come from manifests
	logged    map[string]bool          // what the last update said, which the next need not repeat
	files     map[string]string        // where each agent was last declared
	good      map[string]*manifest.Set // what each agent's revision was compiled from
	restored  map[string]*servedRecord // or else the record that it was, or is to be, restored from
	origins   map[string]origin        // by agent
	unaudited []*revision.Revision     // new since the last audit
	held      []*revision.Revision     // edits that compile, and name a tool that its server lacks
	vetted    time.Time                // when that was last so
}

// An agentState is the outcome of one load. It never changes.
type agentState struct {
	revisions []*revision.Revision
	failures  map[string]error
	// doubted holds the failed agents whose edit may be meant to withdraw authority.
	doubted map[string]bool

	set      *manifest.Set
	declared map[string]bool
	good     map[string]*manifest.Set // as in agentSet
}

// removed reports whether an agent has certainly been taken out of the manifests.
func (s *agentState) removed(pin *manifest.Pin) bool {
	return !s.declared[pin.Agent] && !s.set.Damaged(pin.File)
}

// Agents returns the agents as they are now. The list must not be changed.
func (h *Host) Agents() []*revision.Revision { return h.agents.current.Load().revisions }

// Agent returns the current revision of the agent "namespace/name", or nil.
func (h *Host) Agent(id string) *revision.Revision { return revision.Find(h.Agents(), id) }

// Root returns the "namespace/name" of the agent that Options.Root means. It is empty if there is none.
func (h *Host) Root() string { return h.agents.root }

// Failures says, by "namespace/name", why agents failed at the last load. The map must not be changed.
func (h *Host) Failures() map[string]error { return h.agents.current.Load().failures }

// loadAgents makes the agents ready to run. A broken one is logged and left out, unless it is the only one or was asked for.
func (h *Host) loadAgents(ctx context.Context) (err error) {
	o, a := &h.opts, &h.agents
	a.current.Store(&agentState{})
	if o.Revision != nil {
		for _, warning := range h.process.Warnings() {
			h.logger.Warn(warning)
		}
		a.root = o.Revision.ID()
		a.current.Store(&agentState{revisions: []*revision.Revision{o.Revision}})
		return h.Prepare(ctx, o.Revision)
	}
	if len(o.Manifests) == 0 {
		return nil
	}
	o.Compile.Env, a.files = o.Compile.Env.Or(o.Env), map[string]string{}
	a.good, a.restored = map[string]*manifest.Set{}, map[string]*servedRecord{}
	a.origins = map[string]origin{}
	a.set, err = manifest.Load(o.Manifests, &o.Compile)
	if err != nil {
		return err
	}
	a.servedLog = h.newServedLog()
	root, notFound := a.set.Find(o.Root)
	if notFound == nil {
		a.root = root.ID()
	}
	needsRoot := o.Root != "" || len(a.set.Agents()) == 0 && !o.AllowBroken
	mayHideAgents := a.servedLog != nil && a.set.AnyDamaged()
	if notFound != nil && needsRoot && !mayHideAgents {
		return notFound
	}
	if err := h.recallEdited(ctx); err != nil {
		h.logger.Warn("other replicas' last good revisions cannot be read for now", "error", err)
	}
	warnings := h.update(ctx)
	if mayHideAgents || a.servedLog != nil && len(h.Failures()) > 0 {
		warnings = h.joinPeers(ctx, warnings)
	}
	switch failures := h.Failures(); {
	case o.Root != "" && a.root == "", needsRoot && len(h.Agents())+len(failures) == 0:
		return notFound
	case o.AllowBroken:
	case o.Root != "" && h.Agent(a.root) == nil:
		return failures[a.root]
	case len(h.Agents()) == 0:
		return joinFailures(failures)
	}
	h.logProblems(warnings, h.Failures())
	return nil
}

// recallEdited gets the last good revision of each agent that has been edited since, so that the edit is vetted at
// start-up as at a reload. Otherwise a new replica would serve an edit that its peers hold back, and they would follow.
func (h *Host) recallEdited(ctx context.Context) error {
	a := &h.agents
	if a.servedLog == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, vetTimeout)
	defer cancel()
	if err := a.servedLog.read(ctx); err != nil {
		return err
	}
	var fetches errgroup.Group // one edit of a shared model changes every agent
	fetches.SetLimit(parallelAudits)
	for id, record := range a.servedLog.records {
		if rev, _, err := a.set.Compile(id); err == nil && rev.Digest != record.Digest {
			a.restored[id] = record
			fetches.Go(func() error { return a.servedLog.fetch(ctx, record) })
		}
	}
	err := fetches.Wait()
	maps.DeleteFunc(a.restored, func(_ string, record *servedRecord) bool { return record.revision == nil })
	return err
}

// joinPeers gives broken agents the revisions that other replicas serve, and returns the warnings as they are then.
func (h *Host) joinPeers(ctx context.Context, warnings diag.Findings) diag.Findings {
	a := &h.agents
	if err := a.servedLog.exchange(ctx, a.current.Load(), a.root); err != nil {
		h.logger.Warn("other replicas' last good revisions cannot be read for now", "error", err)
	}
	if a.servedLog.unseen.Swap(false) {
		warnings = h.update(ctx)
	}
	for id, record := range a.restored {
		if record.Root {
			a.root = id
		}
	}
	return warnings
}

// update compiles the manifests, replaces the agents, and returns the warnings.
func (h *Host) update(ctx context.Context) diag.Findings {
	a := &h.agents
	next := &agentState{set: a.set, declared: map[string]bool{}, failures: map[string]error{}, doubted: map[string]bool{}}
	warnings := slices.Clone(a.set.Findings())
	serve := func(rev *revision.Revision) {
		if last := h.Agent(rev.ID()); last == nil || last.Digest != rev.Digest {
			a.unaudited = append(a.unaudited, rev)
		}
		next.revisions = append(next.revisions, rev)
	}
	fail := func(id string, cause error) (kept bool) {
		rev, doubted, err := h.lastGood(ctx, id)
		if err != nil {
			warnings = append(warnings, diag.Finding{Message: fmt.Sprintf("%s: the last good revision cannot be restored: %v", id, err)})
		}
		next.failures[id] = cause
		if rev != nil {
			next.doubted[id] = doubted
			serve(rev)
		}
		return rev != nil
	}
	var compiled []*revision.Revision
	for _, agent := range a.set.Agents() {
		id := agent.ID()
		next.declared[id], a.files[id] = true, agent.Position.File
		rev, found, err := a.set.Compile(id)
		warnings = append(warnings, found...)
		if err == nil {
			err = h.Prepare(ctx, rev)
		}
		if err != nil {
			fail(id, err)
			continue
		}
		compiled = append(compiled, rev)
	}
	lacking := h.vet(ctx, compiled)
	a.held, a.vetted = nil, time.Now()
	for _, rev := range compiled {
		id := rev.ID()
		if err := lacking[id]; err != nil {
			if fail(id, err) {
				a.held = append(a.held, rev)
				continue
			}
			delete(next.failures, id) // an agent that lacks one tool is better than none
		}
		a.good[id], a.origins[id] = a.set, compiledFrom(a.set, id)
		delete(a.restored, id)
		serve(rev)
	}
	shared := a.servedLog.lastGood(a.set)
	for id, record := range shared {
		a.files[id] = cmp.Or(a.files[id], record.File)
	}
	for _, id := range slices.Sorted(maps.Keys(a.files)) {
		switch {
		case next.declared[id]:
		case a.set.Damaged(a.files[id]) && (h.Agent(id) != nil || shared[id] != nil):
			fail(id, a.set.Damage(a.files[id]))
		default:
			if h.Agent(id) != nil {
				h.logger.Warn("the agent is no longer in the manifests, and is not served", "agent", id, "file", a.files[id])
			}
			delete(a.files, id)
			delete(a.origins, id)
			delete(a.good, id)
			delete(a.restored, id)
		}
	}
	slices.SortFunc(next.revisions, func(a, b *revision.Revision) int { return cmp.Compare(a.ID(), b.ID()) })
	next.good = maps.Clone(a.good)
	h.shareSecrets(next.revisions)
	a.current.Store(next)
	a.servedLog.notify()
	return warnings.Sorted()
}

// Doubted reports whether all calls of the agent "namespace/name" need approval: it runs its last good revision, and the
// edit that failed may have been meant to take a tool away.
func (h *Host) Doubted(id string) bool { return h.agents.current.Load().doubted[id] }

// logProblems logs what was not wrong the last time.
func (h *Host) logProblems(warnings diag.Findings, failures map[string]error) {
	logged := map[string]bool{}
	say := func(level slog.Level, message string, attributes ...any) {
		key := fmt.Sprint(message, attributes)
		logged[key] = true
		if !h.agents.logged[key] {
			h.logger.Log(context.Background(), level, message, attributes...)
		}
	}
	for _, warning := range warnings {
		say(slog.LevelWarn, warning.String())
	}
	for id, err := range failures {
		switch rev := h.Agent(id); {
		case rev != nil && rev.Halted() != nil:
			say(slog.LevelError, rev.Halted().Error(), "agent", id, "error", err)
		case h.Doubted(id):
			say(slog.LevelError, "the agent keeps its last good revision, and its calls need approval until this is mended", "agent", id, "error", err)
		case rev != nil:
			say(slog.LevelError, "the agent keeps its last good revision", "agent", id, "error", err)
		default:
			say(slog.LevelError, "the agent is not served", "agent", id, "error", err)
		}
	}
	h.agents.logged = logged
}

// joinFailures gives each cause once, since agents share what they are missing.
func joinFailures(failures map[string]error) error {
	var findings diag.Findings
	var errs []error
	for id, err := range failures {
		if found, ok := errors.AsType[diag.Findings](err); ok {
			findings = append(findings, found...)
		} else {
			errs = append(errs, fmt.Errorf("%s: %w", id, err))
		}
	}
	slices.SortFunc(errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	if len(findings) > 0 {
		errs = append(errs, findings.Sorted())
	}
	return errors.Join(errs...)
}

// Watch reloads edited manifests until ctx ends, and logs the tools that agents name and their servers lack.
// An agent that no longer compiles, or whose edit names such a tool, keeps its last good revision. Unless only its prompts
// and models are at fault, its calls then need approval. It is halted while a mounted key that it had is gone.
// reloaded, unless nil, gets the Failures after each reload. Serve calls Watch itself.
func (h *Host) Watch(ctx context.Context, reloaded func(failures map[string]error)) {
	a := &h.agents
	a.mu.Lock()
	defer a.mu.Unlock()
	report := func(warnings diag.Findings) {
		h.logProblems(warnings, h.Failures())
		if reloaded != nil {
			reloaded(h.Failures())
		}
	}
	var unreadable string // why the last reload failed
	for a.set != nil {
		if len(a.unaudited) > 0 {
			go h.audit(ctx, a.unaudited)
			a.unaudited = nil
		}
		if retry.Sleep(ctx, pollInterval) != nil {
			return
		}
		if unreadable == "" && !a.set.Changed() {
			if a.servedLog != nil && a.servedLog.unseen.Swap(false) {
				warnings := h.update(ctx)
				h.logProblems(warnings, h.Failures())
			} else if h.heldEditWorks(ctx) {
				report(h.update(ctx))
			}
			continue
		}
		set, err := a.set.Reload()
		if err != nil {
			if err.Error() != unreadable || h.keysCameOrWent() {
				cause := fmt.Errorf("the manifests cannot be reloaded: %w", err)
				h.doubtAll(cause)
				report(diag.Findings{{Message: cause.Error()}})
			}
			unreadable = err.Error()
			continue
		}
		if retry.Sleep(ctx, debounce) != nil || set.Changed() {
			continue
		}
		a.set, unreadable = set, ""
		report(h.update(ctx))
		h.logger.Info("reloaded the manifests", "agents", len(h.Agents()), "failed", len(h.Failures()))
	}
}
