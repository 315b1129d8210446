package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/httpx"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
)

func newTools(s *settings) *cobra.Command {
	var src source
	var opts check.Options
	var asJSON bool
	header := http.Header{}
	command := &cobra.Command{
		Use:   "tools SERVER",
		Short: "List the tools that an MCP server offers",
		Long: `List all the tools of an MCP server: one that the manifests name, or one at a URL.

A URL whose path ends in /sse is asked over SSE. The JSON has whole descriptions, and the schemas.`,
		Example: `  bridle tools kagent-tool-server -f agents/
  bridle tools http://localhost:8084/mcp -o json`,
		Args: arguments("the server's name or URL"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx, stop := untilSignal(command.Context())
			defer stop()
			s.completeCheck(&opts, &src)
			var server *revision.Agent
			switch isURL := strings.Contains(args[0], "://"); {
			case isURL && (src.given() || src.agent != ""), !isURL && len(header) > 0:
				return usagef("a URL takes --header, and a name takes -f and --agent")
			case isURL:
				server, err = serverAt(args[0], header)
			case !src.given():
				return usagef("name the manifests with -f PATH, or give the server's URL")
			default:
				server, err = check.Server(src.paths, args[0], &opts)
			}
			if err != nil {
				return err
			}
			tools, err := check.Tools(ctx, server, &opts)
			switch {
			case ctx.Err() != nil:
				return exitCanceled
			case err != nil:
				return fmt.Errorf("cannot list the tools: %w", err)
			case asJSON:
				return console.JSON(os.Stdout, tools)
			}
			return printTools(tools)
		},
	}
	src.addManifestFlags(command, "send the headers that the agent with this `name` adds")
	addHeaderFlag(command, header)
	addListTimeoutFlag(command, &opts)
	addOutputFlag(command, &asJSON)
	return command
}

func serverAt(address string, header http.Header) (*revision.Agent, error) {
	parsed, err := httpx.ParseURL(address)
	if err != nil {
		return nil, usagef("the server's URL must be http://HOST/PATH or https://HOST/PATH")
	}
	params := revision.MCPParams{URL: address, Headers: map[string]string{}}
	for name, values := range header {
		params.Headers[name] = strings.Join(values, ", ")
	}
	servers := []revision.MCPServer{{Name: parsed.Host, Params: params}}
	if strings.HasSuffix(strings.TrimSuffix(parsed.Path, "/"), "/sse") {
		return &revision.Agent{SSETools: servers}, nil
	}
	return &revision.Agent{HTTPTools: servers}, nil
}

func printTools(tools []transcript.ToolSpec) error {
	const descriptionWidth = 100
	table := newTable()
	fmt.Fprintln(table, "TOOL\tDESCRIPTION")
	for _, tool := range tools {
		fmt.Fprintf(table, "%s\t%s\n", console.Line(tool.Name), console.Brief(tool.Description, descriptionWidth))
	}
	return table.Flush()
}
