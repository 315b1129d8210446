package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bridle/bridle/internal/app/check"
	"github.com/bridle/bridle/internal/app/playground"
	"github.com/bridle/bridle/runtime"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// devPort is not serve's, so that the two can run side by side.
const devPort = "8090"

// A developing is one run of the dev command.
type developing struct {
	*settings
	source      source
	port, tests string
}

func newDev(s *settings) *cobra.Command {
	d := &developing{settings: s}
	command := &cobra.Command{
		Use:   "dev",
		Short: "Try agents in a browser as you edit them",
		Long: `Serve a playground on loopback: chat, watch subagents and tools, read each model request,
rerun a turn after an edit, and save a session as a test.

Manifests are reloaded and checked when they are saved. Models and tools are the real ones.`,
		Example: `  bridle dev -f agents/ --model ollama/qwen3:8b
  bridle dev -f agents/ --store s3://bucket/agents   # browse a server's sessions`,
		Args: arguments(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return d.serve(command.Context()) },
	}
	flags := command.Flags()
	d.source.addManifestFlags(command, "open the page on the agent with this `name`")
	s.addHostFlags(flags)
	flags.Func("port", "`port` to listen on, by default "+devPort+"; 0 picks a free one", into(&d.port, port))
	flags.StringVar(&d.tests, "tests", "", "`folder` that tests are saved in, by default tests beside the manifests")
	return command
}

func (d *developing) serve(ctx context.Context) error {
	if d.source.readsStdin() {
		return usagef("dev follows edits, so it needs files: -f - has none")
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	if !d.source.given() {
		return errNoManifests
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", cmp.Or(d.port, devPort)))
	if err != nil {
		return fmt.Errorf("%w; --port picks another port", err)
	}
	defer listener.Close()
	if d.host.Serving.Token == "" {
		defer sandbox.Reserve(sandbox.Port(listener.Addr().String())).Close()
	}
	d.host.AllowBroken = true // the page is where the mistakes show
	d.host.Configure = func(o *runtime.Options) { o.Models = playground.Observe(o.Models) }
	h, err := d.newHost(ctx, &d.source)
	if err != nil {
		return err
	}
	defer h.Close()

	server := playground.New(h.Runtime, playground.Options{
		Revisions: h.Agents, Doubted: h.Doubted, Root: h.Root(), RootNamed: d.source.agent != "", Check: d.check,
		Tests: cmp.Or(d.tests, testsBeside(d.source.paths[0])), Env: d.source.options.Env, Token: d.host.Serving.Token,
	})
	server.Reloaded(h.Failures())
	go h.Watch(ctx, server.Reloaded)
	go h.KeepCatalog(ctx)

	fmt.Printf("The playground is at http://%s/\nCtrl-C ends it.\n", listener.Addr())
	if d.host.Serving.Token != "" {
		fmt.Println("Sign in with any name, and BRIDLE_TOKEN as the password.")
	}
	return server.Serve(ctx, listener)
}

func (d *developing) check(ctx context.Context, options *check.Options) (*check.Report, error) {
	options.Manifest = d.source.options
	return check.Run(ctx, d.source.paths, options)
}

// testsBeside returns the tests folder in a folder of manifests, or beside a file of them.
func testsBeside(path string) string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		path = filepath.Dir(path)
	}
	return filepath.Join(path, "tests")
}
