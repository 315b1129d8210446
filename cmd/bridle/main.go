// Bridle runs kagent's declarative agents: under a kagent Harness, as a server of its own, or in a terminal.
//
// Each subcommand has a file. They share source.go (flags to agents) and settings.go (variables and common flags),
// which fill in the options of package host.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/textx"
)

// An exitCode ends the process. As an error, it stands for one that has been reported.
type exitCode int

const (
	exitFailed   exitCode = 1
	exitUsage    exitCode = 2
	exitWaiting  exitCode = 3
	exitCanceled exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	command, err := newRoot().ExecuteC()
	if err == nil {
		return
	}
	code, reported := errors.AsType[exitCode](err)
	if !reported {
		code = exitFailed
		fmt.Fprintln(os.Stderr, "bridle:", console.Text(err.Error()))
	}
	if errors.As(err, new(usageError)) {
		code = exitUsage
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	}
	os.Exit(int(code))
}

func newRoot() *cobra.Command {
	s := &settings{}
	root := newServe(s)
	root.Use, root.Version = "bridle", version()
	root.Long = `Bridle runs kagent's declarative agents, from manifests or from a compiled revision.

With no command it serves, as "bridle serve" does, which is how a kagent Harness starts it.`
	root.Example = `  bridle run -f agents/ --model ollama/qwen3:8b   # chat with an agent
  bridle check -f agents/                         # find mistakes before a sync
  bridle serve -f agents/                         # serve every agent over A2A and MCP`
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Args = subcommandOnly
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error { return s.readVariables(command.Flags()) }
	root.SetFlagErrorFunc(explainFlag)
	root.SetHelpFunc(withBareSwitches(root.HelpFunc()))
	root.SetVersionTemplate("bridle {{.Version}}\n")
	hideFlags(root.Flags())
	root.AddCommand(newRun(s), newServe(s), newDev(s), newCheck(s), newTools(s), newCompile(), newTest(s), newSession(s), newApprovals(s), newUsage(s), newInvoke(s), newMCP(s), newVersion())
	return root
}

// subcommandOnly refuses an argument, which can only be a misspelled subcommand.
func subcommandOnly(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range command.Commands() {
		names = append(names, sub.Name())
	}
	return usagef("unknown command %q%s", args[0], textx.Hint(args[0], names))
}

// arguments requires exactly the named arguments.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usagef("%s is missing", names[len(args)])
		case len(args) > len(names):
			return usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// untilSignal returns a context that ends at SIGINT or SIGTERM. A second signal ends the process at once.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// warnf tells the person at the terminal of something that does not stop the command.
func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "warning:", console.Text(fmt.Sprintf(format, args...)))
}
