package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/bridle/bridle/a2aserver"
	"github.com/bridle/bridle/internal/kagent"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

const defaultPort = "8080"

// Serve serves the agents over A2A until ctx ends, and then gives running turns time to finish. Meanwhile it reloads
// edited manifests and tokens, and deletes expired sessions and memories, and the workspaces of deleted sessions.
func (h *Host) Serve(ctx context.Context) error {
	if h.server == nil {
		return errors.New("host: the mode Local has no port to serve; set Options.Mode to Server")
	}
	facts := []any{"url", h.URL(), "agents", len(h.Agents()), "store", h.Location()}
	if h.process.ReadyPort != "" {
		ready, err := h.serveReadiness(ctx)
		if err != nil {
			return err
		}
		defer ready.Close()
		facts = append(facts, "ready", urlOf(ready))
	}
	if err := sandbox.Available(); err != nil && h.confines() {
		h.logger.Info("agents get no shell and no stdio server here; if every caller may read all sessions and keys, set BRIDLE_SANDBOX=false", "reason", err)
	}
	if h.store.Remote() {
		// The first turn then finds the fence checked, and spares that round trip.
		go h.Ready(ctx) //nolint:errcheck // It logs a failure, and /readyz reports it.
	}
	h.users.Watch(ctx, h.logger)
	go h.Watch(ctx, nil)
	go h.keepServedLog(ctx)
	go h.sweepWorkspaces(ctx)
	go h.sweepMemories(ctx)
	if h.process.Mode != kagent.Actor { // it has one session
		go h.KeepCatalog(ctx)
	}
	if h.opts.Serving.SessionTTL > 0 && !h.HasController() {
		go h.expireSessions(ctx, h.opts.Serving.SessionTTL)
	}
	h.logger.Info("serving", facts...)
	return h.server.Serve(ctx, h.listener)
}

// Handle adds a handler to the port of a Server or Kagent host, behind the same token as the agents. Call it before Serve.
func (h *Host) Handle(pattern string, handler http.Handler) {
	if h.server == nil {
		panic("host: Handle needs the mode Server or Kagent")
	}
	h.server.Handle(pattern, handler)
}

// URL returns an address at which this machine reaches the host. It is empty in the mode Local.
func (h *Host) URL() string {
	if h.listener == nil {
		return ""
	}
	return urlOf(h.listener)
}

// HasController reports whether a kagent controller keeps the tasks. Every turn must then come through it.
func (h *Host) HasController() bool { return h.process.Controller != nil }

func (h *Host) listen(ctx context.Context) error {
	if h.opts.Mode == Local {
		return nil
	}
	s := &h.opts.Serving
	// A controller calls from its cluster's network, and sends no token.
	mayBeReached := h.HasController() || s.needsToken() || s.NoAuth
	if h.opts.Mode == Kagent {
		config := h.process.Loaded
		s.Host = cmp.Or(s.Host, config.Runtime.Host)
		if s.Host == "" && !mayBeReached {
			s.Host = "127.0.0.1"
			config.Warnings = append(config.Warnings,
				"with no controller, only loopback is served: for all interfaces set BRIDLE_TOKEN, or pass --no-auth if something in front checks callers")
		}
		if s.Port == "" && config.Runtime.Port != 0 {
			s.Port = strconv.Itoa(config.Runtime.Port)
		}
	} else {
		s.Host, s.Port = cmp.Or(s.Host, "127.0.0.1"), cmp.Or(s.Port, h.opts.Env.Get("PORT"))
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(s.Host, cmp.Or(s.Port, defaultPort)))
	switch {
	case err != nil:
		return fmt.Errorf("%w; check --host, --port and PORT", err)
	case s.Token != "" && h.HasController():
		return errors.New("kagent's gateway does not send BRIDLE_TOKEN, so every call would be refused: take it out of the Harness")
	case s.namesUsers() && h.HasController():
		return errors.New("kagent's controller decides who may call, and sends no token: take --tokens and the OIDC settings out")
	case !mayBeReached && !address.IP.IsLoopback():
		return fmt.Errorf("whoever reaches %s could use the agents' tools: set BRIDLE_TOKEN, or pass --no-auth if something in front checks callers; --tokens and --oidc-issuer admit named users", address)
	}
	h.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return fmt.Errorf("%w; --port picks another port", err)
	}
	h.onClose(func() { h.listener.Close() })
	return nil
}

func (h *Host) newServer(context.Context) (err error) {
	if h.listener == nil {
		return nil
	}
	s := &h.opts.Serving
	local := h.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	opts := &a2aserver.Options{
		// A proxy in front passes on its own name, which a token makes as safe as any other address.
		Guard: a2aserver.Guard{Token: s.Token, AnyHost: !local || h.HasController() || s.PublicURL != "" && (s.needsToken() || s.NoAuth)},
		Root:  h.Root(), PublicURL: s.PublicURL, MaxRequestBytes: cmp.Or(s.MaxRequestBytes, h.process.MaxRequestBytes()), DrainTimeout: s.DrainTimeout,
		Push: s.Push, Logger: h.logger, TracerProvider: h.telemetry.TracerProvider,
		Broken: func(id string) bool { return h.Failures()[id] != nil },
	}
	if s.namesUsers() {
		opts.Guard.Users = h.users.Authenticate
	}
	if controller := h.process.Controller; controller != nil {
		controller.BeforeSettle = h.beforeFreeze
		opts.Kagent = (*a2aserver.Kagent)(controller)
	}
	h.server, err = a2aserver.New(h.Runtime, h.Agents, opts)
	if err == nil && h.telemetry.Scrape != nil {
		h.Handle("GET /metrics", http.HandlerFunc(h.serveMetrics))
	}
	return err
}

// beforeFreeze gives up what would not survive a snapshot.
func (h *Host) beforeFreeze(ctx context.Context) {
	h.telemetry.Flush(ctx)
	h.bridge.Disconnect()
	h.process.Disconnect()
}

func (h *Host) serveReadiness(ctx context.Context) (net.Listener, error) {
	s := &h.opts.Serving
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(s.Host, cmp.Or(s.ReadyPort, h.process.ReadyPort)))
	if err != nil {
		return nil, fmt.Errorf("the readiness port: %w; BRIDLE_READY_PORT picks another", err)
	}
	server := &http.Server{Handler: h.server.Readiness(), ReadHeaderTimeout: time.Minute}
	server.SetKeepAlivesEnabled(false) // the process is frozen right after a probe
	go server.Serve(listener)          //nolint:errcheck // It ends when the listener is closed.
	return listener, nil
}

func urlOf(listener net.Listener) string {
	if address := listener.Addr().(*net.TCPAddr); address.IP.IsUnspecified() {
		return fmt.Sprint("http://localhost:", address.Port)
	}
	return "http://" + listener.Addr().String()
}
