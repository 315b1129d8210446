package main

import (
	"cmp"
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/a2awire"
	"github.com/bridle/bridle/internal/app/chat"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/app/frontdoor"
	"github.com/bridle/bridle/runtime/host"
)

func newServe(s *settings) *cobra.Command {
	var src source
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve agents over A2A and MCP",
		Long: `Serve agents on one port: A2A over JSON-RPC, REST and gRPC, MCP at /mcp, and OpenAI's chat API at /v1.

With -f it serves every agent at /api/a2a/NAMESPACE/NAME/ and reloads edited manifests. It listens on
loopback; any other address needs BRIDLE_TOKEN, --tokens or --oidc-issuer.

With neither -f nor --revision it takes kagent's config from
KAGENT_CONFIG_JSON or the config directory, and answers /readyz on port 8081. It then listens on all
interfaces if there is a controller or a token.`,
		Example: `  bridle serve -f agents/
  BRIDLE_TOKEN=… bridle serve -f agents/ --host 0.0.0.0 --store s3://bucket/agents --session-ttl 30d
  bridle serve --revision revision.json --port 9000`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return serveAgents(command.Context(), s, &src) },
	}
	flags := command.Flags()
	src.addFlags(command, "also serve the agent with this `name` at /")
	src.addConfigFlag(command)
	s.addHostFlags(flags)
	s.addFlags(flags, "tokens", "oidc-issuer", "oidc-audience", "public-url", "drain-timeout", "session-ttl", "sessions")
	flags.StringVar(&s.host.Serving.Host, "host", "", "`address` to listen on")
	flags.Func("port", "`port` to listen on, by default $PORT or 8080; 0 picks a free one", into(&s.host.Serving.Port, port))
	flags.BoolVar(&s.host.Serving.NoAuth, "no-auth", false, "serve beyond loopback with no token")
	return command
}

func serveAgents(ctx context.Context, s *settings, src *source) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	s.host.Mode, s.host.Serving.Metrics = host.Kagent, true
	if src.given() {
		s.host.Mode = host.Server
	}
	h, err := s.newHost(ctx, src)
	if err != nil {
		return err
	}
	defer h.Close()
	if !src.given() {
		if err := src.checkConfigAgent(h.Root()); err != nil {
			return err
		}
	}
	if !h.HasController() {
		h.Handle("/mcp", mcpHandler(h, cmp.Or(s.host.Serving.PublicURL, h.URL())))
		chats := &chat.API{Runtime: h.Runtime, Agents: h.Agents, Logger: h.Logger()}
		for pattern, handler := range chats.Routes() {
			h.Handle(pattern, handler)
		}
	}
	return h.Serve(ctx)
}

func mcpHandler(h *host.Host, address string) http.Handler {
	door := &frontdoor.Door{
		Backend: frontdoor.Local{Runtime: h.Runtime, Revisions: h.Agents}, Version: version(),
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
