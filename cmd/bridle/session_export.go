package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/app/prompttest"
	"github.com/bridle/bridle/runtime/host"
)

func newSessionExport(s *settings) *cobra.Command {
	var agent, file string
	var force bool
	options := &prompttest.ExportOptions{Env: os.LookupEnv}
	command := &cobra.Command{
		Use:   "export ID --as-test FILE",
		Short: "Turn a session into a prompt test",
		Long: `Write a test that sends the session's messages and expects the path that it took, and beside it
a recording of what its models and tools said. Credentials are redacted from both. The store is only read.`,
		Example: `  bridle session export outage --as-test agents/tests/outage.test.yaml
  bridle session export outage --store s3://prod/agents --as-test agents/tests/outage.test.yaml`,
		Args: func(command *cobra.Command, args []string) error {
			if file == "" {
				return usagef("name the test's file with --as-test NAME.test.yaml")
			}
			return arguments("the session's id")(command, args)
		},
	}
	flags := command.Flags()
	flags.StringVar(&file, "as-test", "", "the `file` to write, best named NAME.test.yaml")
	flags.StringVar(&options.Name, "name", "", "the test's `name`; by default the start of the first message")
	flags.BoolVar(&force, "force", false, "overwrite the test and its recording")
	flags.StringVar(&agent, "agent", "", whichAgent)
	return sessionCommand(s, command, func(ctx context.Context, h *host.Host, args []string) error {
		session, _, err := findSession(ctx, h, args[0], agent)
		if err != nil {
			return err
		}
		exported, err := prompttest.Export(ctx, h.Runtime, session, options)
		if err != nil {
			return err
		}
		if err := exported.Save(file, force); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w; --force overwrites it", err)
		} else if err != nil {
			return err
		}
		for _, remark := range exported.Remarks {
			warnf("%s", remark)
		}
		_, err = fmt.Printf("wrote %s\nwrote %s\n", console.Line(file), console.Line(prompttest.RecordingPath(file)))
		return err
	})
}
