// Package host is a whole Bridle in one value: a runtime with its store, models, tools, skills, workspaces, sandbox,
// memory and telemetry, and the agents that it runs. This answers one message:
//
//	h, err := host.New(ctx, &host.Options{Manifests: []string{"agents"}})
//	if err != nil {
//		return err
//	}
//	defer h.Close()
//	agent := h.Agent("kagent/helper")
//	session := h.Session(runtime.Ref{Agent: agent.ID(), ID: "my-session"})
//	turn, err := runtime.Collect(session.Turn(ctx, agent, runtime.Input{Parts: transcript.Text("Hello")}))
//
// With the mode [Server], [Host.Serve] serves the same agents over A2A. The bridle command is this package with flags.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/snapshot"
	"github.com/bridle/bridle/toolbridge"
	"github.com/bridle/bridle/toolbridge/skills"
	"github.com/bridle/bridle/toolbridge/workspace"
)

// A Host is a runtime with all that it runs on. It is safe for concurrent use.
type Host struct {
	*runtime.Runtime

	opts     Options // with the defaults filled in
	process  *kagent.Process
	logger   *slog.Logger
	logTurns bool

	store      snapshot.Store
	telemetry  *telemetry.Telemetry
	bridge     *toolbridge.Bridge
	skills     *skills.Library
	workspaces *workspace.Workspaces
	agents     agentSet

	listener net.Listener      // nil in the mode Local
	server   *a2aserver.Server // likewise
	users    access.Users

	cleanups []func() // Close runs them, last first
}

// New returns a host whose agents are ready to run. It reads their manifests and fetches their skills, but contacts no
// model, and an MCP server only in the mode Server, if its allow-list has grown since the store's last good revision.
// In the mode Kagent the error is revision.ErrNoConfig if kagent has left no config.
func New(ctx context.Context, opts *Options) (*Host, error) {
	h := &Host{opts: *cmp.Or(opts, &Options{})}
	if h.opts.Env == nil {
		h.opts.Env = os.LookupEnv
	}
	if err := h.start(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

func (h *Host) start(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		h.checkOptions,
		h.readProcess,
		h.listen, // early, so that a client that comes too soon waits in the backlog, and readiness implies the port
		h.openStore,
		h.checkDataDir,
		h.newRuntime,
		h.openUsers,
		h.loadAgents,
		h.newServer,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkOptions refuses options of which one would be ignored.
func (h *Host) checkOptions(context.Context) error {
	o := &h.opts
	switch manifests := len(o.Manifests) > 0; {
	case !slices.Contains([]Mode{Local, Server, Kagent}, o.Mode):
		return fmt.Errorf("host: there is no mode %d", o.Mode)
	case manifests && o.Revision != nil:
		return errors.New("host: set only one of Manifests and Revision")
	case o.Mode == Server && !manifests && o.Revision == nil:
		return errors.New("host: the mode Server needs Manifests or a Revision")
	case o.Mode == Kagent && (manifests || o.Revision != nil || o.Store != nil):
		return errors.New("host: in the mode Kagent, leave out Manifests, Revision and Store, which kagent decides")
	case o.Store != nil && o.Location != "":
		return errors.New("host: set only one of Store and Location")
	}
	return nil
}

// readProcess learns what kagent decides, which includes the default level of the log.
func (h *Host) readProcess(ctx context.Context) (err error) {
	o := &h.opts
	h.process = kagent.None(o.Env)
	if o.Mode == Kagent {
		if err := h.newLogger(o.LogLevel); err != nil {
			return err
		}
		h.process, err = kagent.Start(ctx, &kagent.Options{Env: o.Env, ConfigDir: o.ConfigDir, DataDir: o.DataDir, IdentityDir: o.IdentityDir, Logger: h.logger})
		if err != nil {
			return err
		}
		o.Revision = h.process.Revision
	}
	return h.newLogger(cmp.Or(o.LogLevel, h.process.Runtime.LogLevel))
}

func (h *Host) newLogger(level string) (err error) {
	h.logger = h.opts.Logger
	h.logTurns = h.logger != nil || level != "" || h.opts.Mode != Local
	if !h.logTurns {
		level = "warn"
	}
	if h.logger == nil {
		h.logger, err = telemetry.NewLogger(os.Stderr, level, h.opts.LogFormat)
	}
	return err
}

func (h *Host) newRuntime(context.Context) (err error) {
	o, process := &h.opts, h.process
	h.telemetry, err = telemetry.New(o.Env, &telemetry.Options{
		Name: process.Revision.Name, Namespace: process.Revision.Namespace, Version: o.Version,
		Scrape:     o.Serving.Metrics && o.Mode != Local,
		ProcessEnv: os.LookupEnv, Config: process.Runtime.Telemetry, Snapshotted: process.Mode == kagent.Actor, Logger: h.logger,
	})
	if err != nil {
		return err
	}
	h.onClose(func() { h.telemetry.Shutdown(context.Background()) })
	if closer, ok := h.store.(io.Closer); ok && o.Store == nil {
		h.onClose(func() { closer.Close() })
	}
	options := &runtime.Options{
		Env: o.Env, Limits: o.Limits, Exclusive: process.Mode == kagent.Actor, Subagents: o.Subagents, Relay: o.Relay, Repin: o.Follow,
		Revoked:        h.revoked,
		LockDir:        filepath.Join(o.DataDir, "processes"),
		TracerProvider: h.telemetry.TracerProvider, MeterProvider: h.telemetry.MeterProvider,
		CaptureContent: h.telemetry.CaptureContent, MaxCaptureBytes: h.telemetry.MaxCaptureBytes,
	}
	if h.logTurns {
		options.Logger = h.logger
	}
	if len(o.Manifests) > 0 || o.Revision != nil {
		options.Current = func(rev *revision.Revision) *revision.Revision { return h.Agent(rev.ID()) }
		options.Doubted = func(rev *revision.Revision) bool { return h.Doubted(rev.ID()) }
	}
	if err := h.wireModels(options); err != nil {
		return err
	}
	h.wireTools(options)
	if o.Configure != nil {
		o.Configure(options)
	}
	h.Runtime = runtime.New(h.store, options)
	h.onClose(h.Runtime.Close)
	h.Redact(h.ownSecrets()...)
	return nil
}

// Prepare reports whether a revision can run here, and fetches its skills. It contacts no model or MCP server.
// New and Watch prepare the host's own agents.
func (h *Host) Prepare(ctx context.Context, rev *revision.Revision) error {
	if err := h.checkFallback(rev); err != nil {
		return err
	}
	if err := h.Runtime.Prepare(ctx, rev); err != nil {
		return err
	}
	return h.fetchSkills(ctx, rev)
}

// Logger returns the host's log.
func (h *Host) Logger() *slog.Logger { return h.logger }

func (h *Host) onClose(cleanup func()) { h.cleanups = append(h.cleanups, cleanup) }

// Close ends tool servers, finishes writing to the store and the collector, and frees the port.
// Call it once, when no turn is running.
func (h *Host) Close() {
	for _, cleanup := range slices.Backward(h.cleanups) {
		cleanup()
	}
}
