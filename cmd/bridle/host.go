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
	"strconv"

	"github.com/bridle/bridle/internal/controller"
	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/model"
	"github.com/bridle/bridle/model/providers"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/memory"
	"github.com/bridle/bridle/toolbridge/sharelinks"
	"github.com/bridle/bridle/toolbridge/skills"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// A host is a runtime with all that it runs on.
type host struct {
	*runtime.Runtime
	location   string // of the store
	store      snapshot.Store
	logger     *slog.Logger
	telemetry  *telemetry.Telemetry
	bridge     *toolbridge.Bridge
	skills     *skills.Library
	controller *controller.Client // for memory and share links; nil unless under kagent's TaskStore
}

// hostOptions is what differs between commands. The zero value suits one that a person watches.
type hostOptions struct {
	// kagent is the config that kagent's environment gave, if the agent came from there.
	kagent *revision.Loaded
	// server logs every turn. Other commands show turns themselves, and log them only when --log-level asks.
	server bool
	// adjust has the last word on the runtime's options. It may be nil.
	adjust func(*runtime.Options)
}

// newHost wires a runtime. It opens no file and no connection. Close the host when no turn is running.
func (s *settings) newHost(opts hostOptions) (_ *host, err error) {
	h, kagent := &host{}, cmp.Or(opts.kagent, &revision.Loaded{Revision: &revision.Revision{}})
	level := cmp.Or(s.logLevel, kagent.Runtime.LogLevel)
	logTurns := opts.server || level != ""
	if !logTurns {
		level = "warn"
	}
	if h.logger, err = telemetry.NewLogger(os.Stderr, level, s.logFormat); err != nil {
		return nil, err
	}
	tuneCollector(h.logger)
	if h.location, err = s.storeLocation(opts.kagent); err != nil {
		return nil, err
	}
	if h.store, err = snapshot.Open(h.location, os.LookupEnv); err != nil {
		return nil, err
	}
	h.telemetry, err = telemetry.New(telemetryEnv(kagent.Runtime.Telemetry), &telemetry.Options{
		Name: kagent.Revision.Name, Namespace: kagent.Revision.Namespace, Version: version(),
		Snapshotted: underTaskStore(kagent), Logger: h.logger,
	})
	if err != nil {
		return nil, err
	}
	s.models.Logger, s.models.Env = h.logger, os.LookupEnv
	options := &runtime.Options{
		Env: os.LookupEnv, Limits: s.limits, Exclusive: underTaskStore(kagent),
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
	if err := h.wireTools(s, opts.kagent, options); err != nil {
		return nil, err
	}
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
	if config.Type == revision.AzureOpenAI || config.Type == revision.Foundry {
		config.Endpoint, config.Deployment = s.fallbackURL, config.Model
	} else {
		config.BaseURL = s.fallbackURL
	}
	config.FillFromEnv(os.LookupEnv)
	fallback, err := providers.New(&config, &s.models)
	if err != nil {
		return nil, fmt.Errorf("BRIDLE_FALLBACK_MODEL: %w", err)
	}
	return fallback, nil
}

func (h *host) wireTools(s *settings, kagent *revision.Loaded, options *runtime.Options) (err error) {
	data, cache := s.folders(h.location, kagent)
	laterKagent := kagent != nil && kagent.Generation != revision.GenerationA
	unattended := *cmp.Or(s.unattended, new(underTaskStore(kagent)))
	h.skills = skills.New(cache, &skills.Options{
		DataDir: filepath.Join(data, "plugins"), Env: os.LookupEnv,
		StartServers: s.startServers || unattended || kagent != nil, // kagent's config can name any command itself
	})
	var sharedSkills string
	if underTaskStore(kagent) {
		sharedSkills = "/skills"
	}
	fileSearch, _ := strconv.ParseBool(os.Getenv("KAGENT_ENABLE_FILE_SEARCH_TOOLS")) // as in kagent, all else is off
	workspaces := workspace.New(filepath.Join(data, "workspaces"), &workspace.Options{
		Skills: h.skills.Folders, Env: os.LookupEnv, PassEnv: s.passEnv, FileSearch: fileSearch || laterKagent,
		Always: *cmp.Or(s.workspaceTools, &laterKagent), Unattended: unattended, SharedSkills: sharedSkills,
	})
	backend := memory.InStore(h.store)
	if underTaskStore(kagent) {
		h.controller, err = controller.New(kagent.Runtime.ControlPlaneURL, &controller.Options{IdentityDir: s.identityDir, RuntimeV1: laterKagent})
		if err != nil {
			return err
		}
		backend = memory.InKagent(h.controller)
	}
	memories := memory.New(backend, func(config *revision.Model) (model.Embedder, error) { return providers.NewEmbedder(config, &s.models) })

	tools := s.tools
	tools.Env, tools.Identity = os.LookupEnv, identityOf(kagent)
	tools.Sources = func(agent *revision.Agent) []toolbridge.Source {
		sources := []toolbridge.Source{
			h.skills.Source(agent), workspaces.Source(agent), memories.Source(agent),
			sharelinks.Source(agent, h.controller, os.Getenv("KAGENT_UI_URL")),
		}
		return slices.DeleteFunc(sources, func(source toolbridge.Source) bool { return source == nil })
	}
	h.bridge = toolbridge.New(&tools)
	options.Tools, options.Deleted = h.bridge.Toolbox, workspaces.Remove
	return nil
}

// identityOf says what tools learn of the caller: what kagent's config says, else its variables.
func identityOf(kagent *revision.Loaded) toolbridge.Identity {
	identity := toolbridge.ReadIdentity(os.LookupEnv)
	if kagent == nil {
		return identity
	}
	config := kagent.Runtime.TokenPropagation
	identity.PropagateToken = identity.PropagateToken || config.Enabled
	if config.STSWellKnownURI != "" {
		identity.STSWellKnownURI, identity.STSResources, identity.STSAudiences = config.STSWellKnownURI, config.Resources, config.Audiences
	}
	return identity
}

// prepare reports whether a revision can run here, and fetches its skills. It contacts no model or MCP server.
func (h *host) prepare(ctx context.Context, rev *revision.Revision) error {
	if err := h.Prepare(ctx, rev); err != nil {
		return err
	}
	for agent := range rev.Config.All() {
		if agent.Plugins != nil || agent.SkillsDir != "" {
			resolved, err := rev.Resolve(rev.Env(os.LookupEnv))
			if err != nil {
				return err
			}
			return h.skills.Prefetch(ctx, resolved.Config)
		}
	}
	return nil
}

// beforeFreeze gives up what would not survive a snapshot.
func (h *host) beforeFreeze(ctx context.Context) {
	h.telemetry.Flush(ctx)
	h.bridge.Disconnect()
	h.controller.Disconnect()
}

// Close ends tool servers, and finishes writing to the store and the collector.
func (h *host) Close() {
	h.bridge.Close()
	if closer, ok := h.store.(io.Closer); ok {
		closer.Close()
	}
	h.telemetry.Shutdown(context.Background())
}
