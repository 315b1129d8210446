package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	root    string
	current atomic.Pointer[agentState]

	mu        sync.Mutex               // held by Watch
	set       *manifest.Set            // nil when the agents do not come from manifests
	logged    map[string]bool          // what the last update said, which the next need not repeat
	files     map[string]string        // where each agent was last declared
	good      map[string]*manifest.Set // what each agent was last compiled from
	unaudited []*revision.Revision     // new since the last audit
}

// An agentState is the outcome of one load. It never changes.
type agentState struct {
	revisions []*revision.Revision
	failures  map[string]error
	// doubted holds the failed agents whose edit may be meant to withdraw authority.
	doubted map[string]bool
}

// Agents returns the agents as they are now. The list must not be changed.
func (h *Host) Agents() []*revision.Revision { return h.agents.current.Load().revisions }

// Agent returns the current revision of the agent "namespace/name", or nil.
func (h *Host) Agent(id string) *revision.Revision {
	for _, rev := range h.Agents() {
		if rev.ID() == id {
			return rev
		}
	}
	return nil
}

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
	a.good = map[string]*manifest.Set{}
	a.set, err = manifest.Load(o.Manifests, &o.Compile)
	if err != nil {
		return err
	}
	root, err := a.set.Find(o.Root)
	if err == nil {
		a.root = root.ID()
	} else if o.Root != "" || len(a.set.Agents()) == 0 && !o.AllowBroken {
		return err
	}
	warnings := h.update(ctx)
	switch failures := h.Failures(); {
	case o.AllowBroken:
	case o.Root != "" && failures[a.root] != nil:
		return failures[a.root]
	case len(h.Agents()) == 0:
		return joinFailures(failures)
	}
	h.logProblems(warnings, h.Failures())
	return nil
}

// update compiles the manifests, replaces the agents, and returns the warnings.
func (h *Host) update(ctx context.Context) diag.Findings {
	a := &h.agents
	warnings, failures := slices.Clone(a.set.Findings()), map[string]error{}
	var next []*revision.Revision
	declared := map[string]bool{}
	for _, agent := range a.set.Agents() {
		declared[agent.ID()], a.files[agent.ID()] = true, agent.Position.File
		rev, found, err := a.set.Compile(agent.ID())
		warnings = append(warnings, found...)
		if err == nil {
			err = h.Prepare(ctx, rev)
		}
		if last := h.Agent(agent.ID()); err != nil {
			failures[agent.ID()], rev = err, last
		} else if last == nil || last.Digest != rev.Digest {
			a.unaudited = append(a.unaudited, rev)
		}
		if err == nil {
			a.good[agent.ID()] = a.set
		}
		if rev != nil {
			next = append(next, rev)
		}
	}
	for _, rev := range h.Agents() {
		if !declared[rev.ID()] && a.set.Damaged(a.files[rev.ID()]) {
			failures[rev.ID()] = fmt.Errorf("%s has a document that cannot be read, which may be this agent", a.files[rev.ID()])
			next = append(next, rev)
		}
	}
	doubted := map[string]bool{}
	for id, good := range a.good {
		if failures[id] != nil {
			doubted[id] = !a.set.SameAuthority(good, id)
		} else if !declared[id] {
			delete(a.good, id)
		}
	}
	h.shareSecrets(next)
	a.current.Store(&agentState{next, failures, doubted})
	return warnings.Sorted()
}

// doubtAll keeps the agents, although nothing is known of their manifests.
func (h *Host) doubtAll(cause error) {
	state := &agentState{h.Agents(), map[string]error{}, map[string]bool{}}
	for _, rev := range state.revisions {
		state.failures[rev.ID()], state.doubted[rev.ID()] = fmt.Errorf("the manifests cannot be reloaded: %w", cause), true
	}
	h.agents.current.Store(state)
}

func (h *Host) doubted(id string) bool { return h.agents.current.Load().doubted[id] }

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
		switch {
		case h.doubted(id):
			say(slog.LevelError, "the agent keeps its last good revision, and its calls need approval until this is mended", "agent", id, "error", err)
		case h.Agent(id) != nil:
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
// An agent that no longer compiles keeps its last good revision, and unless only its prompts and models are at fault, its
// calls need approval. reloaded, unless nil, gets the Failures after each reload.
// Serve calls Watch itself.
func (h *Host) Watch(ctx context.Context, reloaded func(failures map[string]error)) {
	a := &h.agents
	a.mu.Lock()
	defer a.mu.Unlock()
	unreadable := false
	for a.set != nil {
		if len(a.unaudited) > 0 {
			go h.audit(ctx, a.unaudited)
			a.unaudited = nil
		}
		if retry.Sleep(ctx, pollInterval) != nil {
			return
		}
		if !unreadable && !a.set.Changed() {
			continue
		}
		set, err := a.set.Reload()
		if err != nil {
			h.doubtAll(err)
			h.logProblems(diag.Findings{{Message: "the manifests cannot be reloaded: " + err.Error()}}, h.Failures())
			if !unreadable && reloaded != nil {
				reloaded(h.Failures())
			}
			unreadable = true
			continue
		}
		if retry.Sleep(ctx, debounce) != nil || set.Changed() {
			continue
		}
		a.set, unreadable = set, false
		warnings := h.update(ctx)
		failures := h.Failures()
		h.logProblems(warnings, failures)
		h.logger.Info("reloaded the manifests", "agents", len(h.Agents()), "failed", len(failures))
		if reloaded != nil {
			reloaded(failures)
		}
	}
}
