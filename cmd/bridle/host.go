package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/memory"
	"github.com/bridle/bridle/toolbridge/sandbox"
	"github.com/bridle/bridle/toolbridge/skills"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// A host is a runtime with all that it runs on.
type host struct {
	*runtime.Runtime
	fleet      *fleet // nil unless the host serves agents
	location   string // of the store
	store      snapshot.Store
	logger     *slog.Logger
	telemetry  *telemetry.Telemetry
	bridge     *toolbridge.Bridge
	skills     *skills.Library
	workspaces *workspace.Workspaces
	process    *kagent.Process
	// defaultFallback is the provider of a fallback model that has neither an address nor a key of its own.
	defaultFallback revision.Provider
}

// hostOptions is what differs between commands. The zero value suits one that a person watches.
type hostOptions struct {
	// process is what kagent decides. Nil means that the agents come from elsewhere.
	process *kagent.Process
	// server logs every turn. Other commands show turns themselves, and log them only when --log-level asks.
	server bool
	// sandbox confines the shell and stdio servers. Nil suits a process with one user.
	sandbox *sandbox.Sandbox
	// adjust has the last word on the runtime's options. It may be nil.
	adjust func(*runtime.Options)
}

// newHost wires a runtime. It opens no file and no connection. Close the host when no turn is running.
func (s *settings) newHost(opts hostOptions) (_ *host, err error) {
	process := cmp.Or(opts.process, kagent.None(os.LookupEnv))
	h := &host{process: process}
	level := cmp.Or(s.logLevel, process.Runtime.LogLevel)
	logTurns := opts.server || level != ""
	if !logTurns {
		level = "warn"
	}
	if h.logger, err = telemetry.NewLogger(os.Stderr, level, s.logFormat); err != nil {
		return nil, err
	}
	tuneCollector(h.logger)
	if h.location, err = s.storeLocation(process); err != nil {
		return nil, err
	}
	if h.store, err = process.OpenStore(h.location); err != nil {
		return nil, err
	}
	h.telemetry, err = telemetry.New(process.TelemetryEnv(), &telemetry.Options{
		Name: process.Revision.Name, Namespace: process.Revision.Namespace, Version: version(),
		Snapshotted: process.Mode == kagent.Actor, Logger: h.logger,
	})
	if err != nil {
		return nil, err
	}
	s.models.Logger, s.models.Env = h.logger, os.LookupEnv
	options := &runtime.Options{
		Env: os.LookupEnv, Limits: s.limits, Exclusive: process.Mode == kagent.Actor, Subagents: s.subagents,
		Repin: s.sessions == "follow", Current: h.current,
		Models:         func(config *revision.Model) (model.Model, error) { return providers.New(config, &s.models) },
		TracerProvider: h.telemetry.TracerProvider, MeterProvider: h.telemetry.MeterProvider,
		CaptureContent: h.telemetry.CaptureContent, MaxCaptureBytes: h.telemetry.MaxCaptureBytes,
	}
	if logTurns {
		options.Logger = h.logger
	}
	if options.Fallback, err = s.fallbackModel(); err != nil {
		return nil, err
	}
	if s.fallback != nil && s.fallbackURL+s.fallbackKey == "" && s.fallback.Type != revision.Ollama {
		h.defaultFallback = s.fallback.Type
	}
	h.wireTools(s, opts.sandbox, options)
	if opts.adjust != nil {
		opts.adjust(options)
	}
	h.Runtime = runtime.New(h.store, options)
	return h, nil
}

func (s *settings) fallbackModel() (model.Model, error) {
	if s.fallback == nil {
		if s.fallbackURL+s.fallbackKey != "" {
			return nil, errors.New("BRIDLE_FALLBACK_URL and BRIDLE_FALLBACK_API_KEY need BRIDLE_FALLBACK_MODEL")
		}
		return nil, nil
	}
	config := *s.fallback
	config.APIKey = s.fallbackKey
	config.SetAddress(s.fallbackURL)
	if config.Type == revision.AzureOpenAI || config.Type == revision.Foundry {
		config.Deployment = config.Model
	}
	config.FillFromEnv(os.LookupEnv)
	fallback, err := providers.New(&config, &s.models)
	if err != nil {
		return nil, fmt.Errorf("BRIDLE_FALLBACK_MODEL: %w", err)
	}
	return fallback, nil
}

// checkFallback keeps the provider's usual variable, when it is an agent's key for a gateway, from the provider's own host.
func (h *host) checkFallback(rev *revision.Revision) error {
	for agent := range rev.Config.All() {
		if m := agent.Model; m.Type == h.defaultFallback && m.BaseURL != "" && !m.IgnoreEnv && !m.APIKeyPassthrough {
			return fmt.Errorf("BRIDLE_FALLBACK_MODEL would bypass the gateway of %s with that gateway's key; set BRIDLE_FALLBACK_URL, or BRIDLE_FALLBACK_API_KEY for the provider's own host", rev.ID())
		}
	}
	return nil
}

func (h *host) wireTools(s *settings, box *sandbox.Sandbox, options *runtime.Options) {
	data, cache := s.folders(h.location, h.process)
	box = hide(box, h.location, data, cache)
	place := h.process.Workspace
	place.Sandbox, place.Store = box, storeName(h.location)
	place.Unattended = *cmp.Or(s.unattended, &place.Unattended)
	if s.workspaceTools != nil {
		place.Always, place.OnlyWithSkills = *s.workspaceTools, !*s.workspaceTools
	}
	h.skills = skills.New(cache, &skills.Options{
		DataDir: filepath.Join(data, "plugins"), Env: os.LookupEnv,
		StartServers: s.startServers || place.Unattended || h.process.Mode != kagent.Off, // kagent's config can name any command itself
	})
	place.Skills, place.Env, place.PassEnv = h.skills.Folders, os.LookupEnv, s.passEnv
	h.workspaces = workspace.New(filepath.Join(data, "workspaces"), &place)
	embedder := func(config *revision.Model) (model.Embedder, error) { return providers.NewEmbedder(config, &s.models) }
	memories := memory.New(h.process.Memories(h.store), embedder)

	tools := s.tools
	tools.Sandbox, tools.ServersDir = box, filepath.Join(data, "servers")
	tools.Env, tools.Identity = os.LookupEnv, h.process.Identity()
	tools.Sources = func(agent *revision.Agent) []toolbridge.Source {
		sources := []toolbridge.Source{h.skills.Source(agent), h.workspaces.Source(agent), memories.Source(agent), h.process.Tools(agent)}
		return slices.DeleteFunc(sources, func(source toolbridge.Source) bool { return source == nil })
	}
	h.bridge = toolbridge.New(&tools)
	options.Tools, options.Deleted = h.bridge.Toolbox, h.workspaces.Remove
}

// current returns an agent's revision after any reloads, or nil if the agent has been removed.
func (h *host) current(rev *revision.Revision) *revision.Revision {
	if h.fleet == nil {
		return rev
	}
	return h.fleet.revision(rev.ID())
}

// prepare reports whether a revision can run here, and fetches its skills. It contacts no model or MCP server.
func (h *host) prepare(ctx context.Context, rev *revision.Revision) error {
	if err := h.checkFallback(rev); err != nil {
		return err
	}
	if err := h.Prepare(ctx, rev); err != nil {
		return err
	}
	for agent := range rev.Config.All() {
		if agent.Plugins != nil || agent.SkillsDir != "" {
			resolved, err := rev.Resolve(rev.Env(os.LookupEnv))
			if err != nil {
				return err
			}
			return h.fetchSkills(ctx, resolved.Config)
		}
	}
	return nil
}

// skillsWait keeps a start under kagent, with the 20 s that its bundle may take, within the 30 s of its probe.
const skillsWait = 8 * time.Second

// fetchSkills lets no host stop a start under kagent, whose egress rules may keep that host out of reach until a turn.
func (h *host) fetchSkills(ctx context.Context, agent *revision.Agent) error {
	if h.process.Mode == kagent.Off {
		return h.skills.Prefetch(ctx, agent)
	}
	ctx, cancel := context.WithTimeout(ctx, skillsWait)
	defer cancel()
	unfetched, err := h.skills.Preload(ctx, agent)
	for _, failure := range unfetched {
		h.logger.Warn("a skill or plugin is left for a turn to fetch", "error", failure)
	}
	return err
}

// beforeFreeze gives up what would not survive a snapshot.
func (h *host) beforeFreeze(ctx context.Context) {
	h.telemetry.Flush(ctx)
	h.bridge.Disconnect()
	h.process.Disconnect()
}

// Close ends tool servers, and finishes writing to the store and the collector.
func (h *host) Close() {
	h.bridge.Close()
	if closer, ok := h.store.(io.Closer); ok {
		closer.Close()
	}
	h.telemetry.Shutdown(context.Background())
}
