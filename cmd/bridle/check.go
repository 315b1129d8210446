package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

func newCheck(s *settings) *cobra.Command {
	var src source
	var opts check.Options
	var asJSON bool
	command := &cobra.Command{
		Use:   "check",
		Short: "Find mistakes in manifests, such as a misspelled tool",
		Long: `Report kagent's conditions and the digest of each Agent, and each finding as file:line: message.

It asks the MCP servers for their tools, unless --offline is given. The exit code is 1 if there is an error,
and with --strict if there is a warning.`,
		Example: `  bridle check -f agents/
  kustomize build overlays/prod | bridle check -f - --offline -o json`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if !src.given() {
				return errNoManifests
			}
			ctx, stop := untilSignal(command.Context())
			defer stop()
			s.completeCheck(&opts, &src)
			report, err := check.Run(ctx, src.paths, &opts)
			if ctx.Err() != nil {
				return exitCanceled
			} else if err != nil {
				return err
			}
			write := report.WriteText
			if asJSON {
				write = report.WriteJSON
			}
			var text strings.Builder
			if err := write(&text); err != nil {
				return err
			}
			if _, err := os.Stdout.WriteString(console.Text(text.String())); err != nil || report.OK {
				return err
			}
			return exitFailed
		},
	}
	src.addManifestFlags(command, "check only the agent with this `name`")
	command.Flags().BoolVar(&opts.Offline, "offline", false, "connect to nothing")
	command.Flags().BoolVar(&opts.Strict, "strict", false, "fail on a warning too")
	addListTimeoutFlag(command, &opts)
	addOutputFlag(command, &asJSON)
	return command
}

func addListTimeoutFlag(command *cobra.Command, opts *check.Options) {
	command.Flags().Func("timeout", "`time` that an MCP server has to list its tools, by default 15s", into(&opts.Timeout, duration))
}

// completeCheck adds what the manifest flags and the variables say.
func (s *settings) completeCheck(opts *check.Options, src *source) {
	opts.Manifest, opts.Agent = src.options, src.agent
	if sandbox.Available() == nil && (s.confine == nil || *s.confine) {
		opts.Sandbox = &s.host.Sandbox
	}
}
