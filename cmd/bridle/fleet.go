package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bridle/bridle/internal/clock"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/yamlfile"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
)

// Polling sees what file watchers miss: network folders, bind mounts, and the swapped links of a ConfigMap.
const (
	pollInterval = 500 * time.Millisecond
	// settleTime is how long files must stay as they are, since an editor or git writes them in several steps.
	settleTime = 100 * time.Millisecond
)

// A fleet is the agents that a server runs: for each, the last revision that was good.
type fleet struct {
	// root is the agent that --agent names, else the only one that no other calls, else empty.
	root string

	host      *host
	set       *manifest.Set // nil when the agent does not come from manifests
	current   atomic.Pointer[[]*revision.Revision]
	logged    map[string]bool      // what the last update said, which the next need not repeat
	files     map[string]string    // where each agent was last declared
	unaudited []*revision.Revision // new since the last audit
	// reloaded, if set, hears of each reload, and why each agent that failed did.
	reloaded func(failures map[string]error)
}

// newFleet returns a fleet that has no agents until its first update.
func newFleet(h *host, set *manifest.Set) *fleet {
	f := &fleet{host: h, set: set, files: map[string]string{}}
	f.current.Store(new([]*revision.Revision))
	h.fleet = f
	return f
}

// fleet makes the agents ready to run. A broken one is logged and left out, unless it is the only one or was asked for.
func (s *source) fleet(ctx context.Context, h *host) (f *fleet, err error) {
	f = newFleet(h, nil)
	if len(s.paths) == 0 {
		rev := h.process.Revision
		if h.process.Mode == kagent.Off {
			if rev, err = s.compiled(); err != nil {
				return nil, err
			}
		}
		for _, warning := range h.process.Warnings() {
			h.logger.Warn(warning)
		}
		f.current.Store(&[]*revision.Revision{rev})
		return f, h.prepare(ctx, rev)
	}
	if f.set, err = s.load(manifest.Run); err != nil {
		return nil, err
	}
	root, err := f.set.Find(s.agent)
	if err == nil {
		f.root = root.ID()
	} else if s.agent != "" || len(f.set.Agents()) == 0 {
		return nil, err
	}
	warnings, failures := f.update(ctx)
	if s.agent != "" && failures[f.root] != nil {
		return nil, failures[f.root]
	}
	if len(f.revisions()) == 0 {
		return nil, joinFailures(failures)
	}
	f.log(warnings, failures)
	return f, nil
}

// revisions returns the agents as they are now. The list must not be changed.
func (f *fleet) revisions() []*revision.Revision { return *f.current.Load() }

func (f *fleet) revision(id string) *revision.Revision {
	for _, rev := range f.revisions() {
		if rev.ID() == id {
			return rev
		}
	}
	return nil
}

// update compiles the set, and returns what is wrong in it and why each agent that failed did.
func (f *fleet) update(ctx context.Context) (warnings yamlfile.Findings, failures map[string]error) {
	warnings, failures = slices.Clone(f.set.Findings()), map[string]error{}
	var next []*revision.Revision
	declared := map[string]bool{}
	for _, agent := range f.set.Agents() {
		declared[agent.ID()], f.files[agent.ID()] = true, agent.Position.File
		rev, found, err := f.set.Compile(agent.ID())
		if warnings = append(warnings, found...); err == nil {
			err = f.host.prepare(ctx, rev)
		}
		if last := f.revision(agent.ID()); err != nil {
			failures[agent.ID()], rev = err, last
		} else if last == nil || last.Digest != rev.Digest {
			f.unaudited = append(f.unaudited, rev)
		}
		if rev != nil {
			next = append(next, rev)
		}
	}
	for _, rev := range f.revisions() {
		if !declared[rev.ID()] && f.set.Damaged(f.files[rev.ID()]) {
			failures[rev.ID()] = fmt.Errorf("%s has a document that cannot be read, which may be this agent", f.files[rev.ID()])
			next = append(next, rev)
		}
	}
	f.current.Store(&next)
	return warnings.Sorted(), failures
}

func (f *fleet) log(warnings yamlfile.Findings, failures map[string]error) {
	logged := map[string]bool{}
	say := func(level slog.Level, message string, attributes ...any) {
		key := fmt.Sprint(message, attributes)
		if logged[key] = true; !f.logged[key] {
			f.host.logger.Log(context.Background(), level, message, attributes...)
		}
	}
	for _, warning := range warnings {
		say(slog.LevelWarn, warning.String())
	}
	for id, err := range failures {
		if f.revision(id) != nil {
			say(slog.LevelError, "the agent keeps its last good revision", "agent", id, "error", err)
		} else {
			say(slog.LevelError, "the agent is not served", "agent", id, "error", err)
		}
	}
	f.logged = logged
}

// joinFailures gives each cause once, since agents share what they are missing.
func joinFailures(failures map[string]error) error {
	var findings yamlfile.Findings
	var errs []error
	for id, err := range failures {
		if found, ok := errors.AsType[yamlfile.Findings](err); ok {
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

// watch audits the tools of manifests' agents, and reloads edited manifests, until ctx ends.
func (f *fleet) watch(ctx context.Context) {
	for f.set != nil {
		if len(f.unaudited) > 0 {
			go f.host.audit(ctx, f.unaudited)
			f.unaudited = nil
		}
		if clock.Sleep(ctx, pollInterval) != nil {
			return
		}
		if !f.set.Changed() {
			continue
		}
		set, err := f.set.Reload()
		if err != nil {
			f.log(yamlfile.Findings{{Message: "the manifests cannot be reloaded: " + err.Error()}}, nil)
			continue
		}
		if clock.Sleep(ctx, settleTime) != nil || set.Changed() {
			continue
		}
		f.set = set
		warnings, failures := f.update(ctx)
		f.log(warnings, failures)
		f.host.logger.Info("reloaded the manifests", "agents", len(f.revisions()), "failed", len(failures))
		if f.reloaded != nil {
			f.reloaded(failures)
		}
	}
}
