package main

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/access"
	"github.com/bridle/bridle/internal/app/conversation"
	"github.com/bridle/bridle/internal/app/frontdoor"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/runtime/revision"
)

func newMCP(s *settings) *cobra.Command {
	var src source
	var remote, user string
	header := http.Header{}
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Offer agents to an editor, as an MCP server on stdio",
		Long: `Serve the MCP tools list_agents and ask_agent on standard input and output.

With -f the agents run in this process, and edited manifests are reloaded. With --remote they are those of a
running Bridle or kagent controller, and BRIDLE_TOKEN, if set, is sent as a bearer token.`,
		Example: `  claude mcp add agents -- bridle mcp -f "$PWD/agents"
  bridle mcp --remote http://localhost:8083`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(command.Context())
			defer stop()
			door := &frontdoor.Door{Version: version()}
			switch {
			case src.given() == (remote != ""):
				return usagef("say where the agents are, with one of -f PATH, --revision FILE and --remote URL")
			case src.readsStdin():
				return usagef("standard input carries MCP, so it cannot hold the manifests: write them to a file")
			case remote == "" && (user != "" || len(header) > 0):
				return usagef("--user and --header go with --remote")
			case remote != "":
				backend, err := frontdoor.NewRemote(remote, s.clientOptions(header, user))
				if err != nil {
					return err
				}
				door.Backend = backend
				door.Command = func(agent frontdoor.Agent, waiting *conversation.Outcome, _ http.Header) []string {
					return slices.Concat(invokeCommand(os.Args[0], backend.Address(agent), waiting), repeatable(command, "user"))
				}
				return serveStdio(ctx, door)
			}
			s.host.LogLevel = cmp.Or(s.host.LogLevel, "info") // nobody watches the turns, so they are logged
			h, err := s.newHost(ctx, &src)
			if err != nil {
				return err
			}
			defer h.Close()
			go h.Watch(ctx, nil)
			go h.KeepCatalog(ctx)
			door.Backend = frontdoor.Local{Runtime: h.Runtime, Revisions: func() []*revision.Revision {
				return slices.DeleteFunc(slices.Clone(h.Agents()), func(rev *revision.Revision) bool { return src.agent != "" && rev.ID() != h.Root() })
			}}
			door.Command = func(agent frontdoor.Agent, waiting *conversation.Outcome, _ http.Header) []string {
				// The person's terminal need not have the editor's environment.
				return append(runCommand(command, agent.ID(), waiting), "--store", h.Location())
			}
			return serveStdio(ctx, door)
		},
	}
	src.addFlags(command, "offer only the agent with this `name`")
	s.addHostFlags(command.Flags())
	command.Flags().Func("remote", "the `URL` of a running Bridle, kagent controller or single A2A agent", into(&remote, httpURL))
	command.Flags().StringVar(&user, "user", "", "call the remote server as the user with this `name`")
	addHeaderFlag(command, header)
	return command
}

// serveStdio serves until the client leaves or ctx ends, and then until running turns have stored their end.
func serveStdio(ctx context.Context, door *frontdoor.Door) error {
	turns, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { interrupt(runtime.ErrShutdown) })()
	err := door.Server().Run(frontdoor.Until(access.With(ctx, access.Operator()), turns), &mcp.StdioTransport{})
	if ctx.Err() != nil {
		return nil
	}
	return err
}
