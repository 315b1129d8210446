package host

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/memory"
	"github.com/bridle/bridle/toolbridge/skills"
	"github.com/bridle/bridle/toolbridge/workspace"
)

func (h *Host) wireTools(options *runtime.Options) {
	o := &h.opts
	box := h.newSandbox()

	files := h.process.Workspace
	files.Sandbox, files.Store = box, storeName(cmp.Or(o.Location, o.DataDir))
	if !h.HasController() { // kagent 1.x snapshots the disk, and the store of 0.x holds only a chat's log
		files.Checkpoints = h.store
	}
	files.Unattended = *cmp.Or(o.Workspace.Unattended, &files.Unattended)
	if enabled := o.Workspace.Enabled; enabled != nil {
		files.Always, files.OnlyWithSkills = *enabled, !*enabled
	}
	h.skills = skills.New(o.CacheDir, &skills.Options{
		DataDir: filepath.Join(o.DataDir, "plugins"), Env: o.Env,
		StartServers: o.Compile.StartServers || files.Unattended || o.Mode == Kagent, // kagent's config can name any command itself
	})
	files.Skills, files.Env, files.PassEnv = h.skills.Folders, o.Env, o.Workspace.PassEnv
	h.workspaces = workspace.New(filepath.Join(o.DataDir, "workspaces"), &files)
	memories := memory.New(h.process.Memories(h.store), h.newEmbedder)

	bridge := o.Bridge
	bridge.Sandbox, bridge.ServersDir = box, filepath.Join(o.DataDir, "servers")
	bridge.Env, bridge.Identity = o.Env, h.process.Identity()
	bridge.Sources = func(agent *revision.Agent) []toolbridge.Source {
		sources := []toolbridge.Source{h.skills.Source(agent), h.workspaces.Source(agent), memories.Source(agent), h.process.Tools(agent), optional{}}
		if len(o.Tools) > 0 {
			sources = append(sources, fixedTools(o.Tools))
		}
		if o.Bridge.Sources != nil {
			sources = append(sources, o.Bridge.Sources(agent)...)
		}
		return sources
	}
	h.bridge = toolbridge.New(&bridge)
	h.onClose(h.bridge.Close)
	options.Tools, options.Deleted, options.Forked = h.bridge.Toolbox, h.removeWorkspace, h.workspaces.Fork
}

// fixedTools is a source whose tools never change.
type fixedTools []*toolbridge.Tool

func (f fixedTools) Offer(context.Context, *toolbridge.Turn) toolbridge.Offer {
	return toolbridge.Offer{Tools: f}
}

// optional answers for what a host may leave out on purpose: a workspace that Options.Workspace turns off, and share
// tools without kagent's controller, of which it warns.
type optional struct{ fixedTools }

func (optional) Provides() []toolbridge.Feature {
	return []toolbridge.Feature{toolbridge.FeatureWorkspace, toolbridge.FeatureShareTools}
}

// Toolbox returns all the tools that this host gives a resolved agent.
func (h *Host) Toolbox(agent *revision.Agent) toolbridge.Toolbox { return h.bridge.Toolbox(agent) }

// skillsWait keeps a start under kagent, with the 20 s that its bundle may take, within the 30 s of its probe.
const skillsWait = 8 * time.Second

func (h *Host) fetchSkills(ctx context.Context, rev *revision.Revision) error {
	if !hasSkills(rev) {
		return nil
	}
	resolved, err := rev.Resolve(rev.Env(h.opts.Env))
	if err != nil {
		return err
	}
	if h.opts.Mode != Kagent {
		return h.skills.Prefetch(ctx, resolved.Config)
	}
	// kagent's egress rules may keep a skill's source out of reach until a turn, so that must not stop the start.
	ctx, cancel := context.WithTimeout(ctx, skillsWait)
	defer cancel()
	unfetched, err := h.skills.Preload(ctx, resolved.Config)
	for _, failure := range unfetched {
		h.logger.Warn("a skill or plugin is left for a turn to fetch", "error", failure)
	}
	return err
}

func hasSkills(rev *revision.Revision) bool {
	for agent := range rev.Config.All() {
		if agent.Plugins != nil || agent.SkillsDir != "" {
			return true
		}
	}
	return false
}
