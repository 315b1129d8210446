package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/app/frontdoor"
	"github.com/bridle/bridle/internal/clock"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/internal/telemetry"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

const defaultPort = "8080"

// A serving is one run of the serve command.
type serving struct {
	*settings
	source     source
	bind, port string
	noAuth     bool

	process *kagent.Process
}

func newServe(s *settings) *cobra.Command {
	v := &serving{settings: s}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve agents over A2A and MCP",
		Long: `Serve agents on one port: A2A over JSON-RPC, REST and gRPC, and MCP at /mcp.

With -f it serves every agent at /api/a2a/NAMESPACE/NAME/ and reloads edited manifests. It listens on
loopback; any other address needs BRIDLE_TOKEN. With neither -f nor --revision it takes kagent's config from
KAGENT_CONFIG_JSON or the config directory, and answers /readyz on port 8081. It then listens on all
interfaces if there is a controller or a token.`,
		Example: `  bridle serve -f agents/
  BRIDLE_TOKEN=… bridle serve -f agents/ --host 0.0.0.0 --store s3://bucket/agents --session-ttl 30d
  bridle serve --revision revision.json --port 9000`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return v.serve(command.Context()) },
	}
	flags := command.Flags()
	v.source.addFlags(command, "also serve the agent with this `name` at /")
	v.source.addConfigFlag(command)
	s.addHostFlags(flags)
	s.addFlags(flags, "public-url", "drain-timeout", "session-ttl", "sessions")
	flags.StringVar(&v.bind, "host", "", "`address` to listen on")
	flags.Func("port", "`port` to listen on, by default $PORT or 8080; 0 picks a free one", into(&v.port, port))
	flags.BoolVar(&v.noAuth, "no-auth", false, "serve beyond loopback without BRIDLE_TOKEN")
	return command
}

func (v *serving) serve(ctx context.Context) (err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	v.process, err = v.startProcess(ctx)
	if err != nil {
		return err
	}
	// The port is bound first: a client that comes early then waits in the backlog, and Ready implies it.
	listener, err := v.listen(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	box := v.newSandbox(listener)
	h, err := v.newHost(hostOptions{process: v.process, sandbox: box, server: true})
	if err != nil {
		return err
	}
	defer h.Close()
	agents, err := v.source.fleet(ctx, h)
	if err != nil {
		return err
	}
	server, err := a2aserver.New(h.Runtime, agents.revisions, v.serverOptions(h, listener, agents.root))
	if err != nil {
		return err
	}
	address := cmp.Or(v.publicURL, urlOf(listener))
	if v.process.Controller == nil { // there, every turn must go through the controller
		server.Handle("/mcp", mcpHandler(h, agents, address))
	}
	facts := []any{"url", urlOf(listener), "agents", len(agents.revisions()), "store", h.location}
	if v.process.ReadyPort != "" {
		ready, err := v.serveReadiness(ctx, server.Readiness())
		if err != nil {
			return err
		}
		defer ready.Close()
		facts = append(facts, "ready", urlOf(ready))
	}
	if err := sandbox.Available(); box != nil && err != nil {
		h.logger.Info("agents get no shell and no stdio server here; if every caller may read all sessions and keys, set BRIDLE_SANDBOX=false", "reason", err)
	}
	go agents.watch(ctx)
	go h.sweepWorkspaces(ctx)
	if v.sessionTTL > 0 && v.process.Controller == nil {
		go expireSessions(ctx, h, agents, v.sessionTTL)
	}
	h.logger.Info("serving", facts...)
	return server.Serve(ctx, listener)
}

// startProcess takes kagent's config, unless a flag names the agents.
func (v *serving) startProcess(ctx context.Context) (*kagent.Process, error) {
	if v.source.given() {
		return kagent.None(os.LookupEnv), nil
	}
	logger, err := telemetry.NewLogger(os.Stderr, v.logLevel, v.logFormat)
	if err != nil {
		return nil, err
	}
	return v.source.kagent(ctx, kagent.Options{DataDir: v.dataDir, IdentityDir: v.identityDir, Logger: logger})
}

func (v *serving) listen(ctx context.Context) (net.Listener, error) {
	// A controller calls from its cluster's network, and sends no token.
	mayBeReached := v.process.Controller != nil || v.token != "" || v.noAuth
	if v.process.Mode != kagent.Off {
		v.bind = cmp.Or(v.bind, v.process.Runtime.Host)
		if v.bind == "" && !mayBeReached {
			v.bind = "127.0.0.1"
			v.process.Loaded.Warnings = append(v.process.Loaded.Warnings,
				"with no controller, only loopback is served: for all interfaces set BRIDLE_TOKEN, or pass --no-auth if something in front checks callers")
		}
		if v.port == "" && v.process.Runtime.Port != 0 {
			v.port = strconv.Itoa(v.process.Runtime.Port)
		}
	} else {
		v.bind, v.port = cmp.Or(v.bind, "127.0.0.1"), cmp.Or(v.port, os.Getenv("PORT"))
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(v.bind, cmp.Or(v.port, defaultPort)))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; check --host, --port and PORT", err)
	case v.token != "" && v.process.Controller != nil:
		return nil, errors.New("kagent's gateway does not send BRIDLE_TOKEN, so every call would be refused: take it out of the Harness")
	case !mayBeReached && !address.IP.IsLoopback():
		return nil, fmt.Errorf("whoever reaches %s could use the agents' tools: set BRIDLE_TOKEN, or pass --no-auth if something in front checks callers", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("%w; --port picks another port", err)
	}
	return listener, nil
}

func (v *serving) serverOptions(h *host, listener net.Listener, root string) *a2aserver.Options {
	local := listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	opts := &a2aserver.Options{
		// A proxy in front passes on its own name, which a token makes as safe as any other address.
		Guard: a2aserver.Guard{Token: v.token, AnyHost: !local || v.process.Controller != nil || v.publicURL != "" && (v.token != "" || v.noAuth)},
		Root:  root, PublicURL: v.publicURL, MaxRequestBytes: cmp.Or(v.maxRequestBytes, v.process.MaxRequestBytes()), DrainTimeout: v.drainTimeout,
		Logger: h.logger, TracerProvider: h.telemetry.TracerProvider,
	}
	if controller := v.process.Controller; controller != nil {
		controller.BeforeSettle = h.beforeFreeze
		opts.Kagent = controller
	}
	return opts
}

func (v *serving) serveReadiness(ctx context.Context, readiness http.Handler) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(v.bind, cmp.Or(v.readyPort, v.process.ReadyPort)))
	if err != nil {
		return nil, fmt.Errorf("the readiness port: %w; BRIDLE_READY_PORT picks another", err)
	}
	server := &http.Server{Handler: readiness, ReadHeaderTimeout: time.Minute}
	server.SetKeepAlivesEnabled(false) // the process is frozen right after a probe
	go server.Serve(listener)          //nolint:errcheck // It ends when the listener is closed.
	return listener, nil
}

// urlOf returns an address at which this machine reaches a listener.
func urlOf(listener net.Listener) string {
	if address := listener.Addr().(*net.TCPAddr); address.IP.IsUnspecified() {
		return fmt.Sprint("http://localhost:", address.Port)
	}
	return "http://" + listener.Addr().String()
}

func mcpHandler(h *host, agents *fleet, address string) http.Handler {
	door := &frontdoor.Door{
		Backend: frontdoor.Local{Runtime: h.Runtime, Revisions: agents.revisions}, Version: version(),
		Command: func(agent frontdoor.Agent, waiting *conversation.Outcome, header http.Header) []string {
			words := invokeCommand("bridle", frontdoor.AgentURL(address, agent), waiting)
			if user := header.Get(a2awire.HeaderUser); user != "" {
				words = append(words, "--user", user)
			}
			return words
		},
	}
	return door.Handler()
}

// expireSessions deletes the served agents' idle sessions until ctx ends. A session outlives its time by a tenth of it, or an hour, at most.
func expireSessions(ctx context.Context, h *host, agents *fleet, ttl time.Duration) {
	for due := true; due; due = clock.Sleep(ctx, min(max(ttl/10, 100*time.Millisecond), time.Hour)) == nil {
		var served []string
		for _, rev := range agents.revisions() {
			served = append(served, rev.ID())
		}
		if len(served) == 0 {
			continue // naming no agent would mean all
		}
		deleted, err := h.Expire(ctx, ttl, served...)
		if deleted > 0 {
			h.logger.Info("deleted idle sessions", "count", deleted, "ttl", ttl)
		}
		if err != nil && ctx.Err() == nil {
			h.logger.Warn("idle sessions could not be deleted", "error", err)
		}
	}
}
