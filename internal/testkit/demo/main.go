// Demo serves examples/swarm, asks it over A2A, kills the server with SIGKILL in mid-turn, and carries on with a new one.
// It needs no key and no network: the tools are a real MCP server on loopback, and the model is a script
// unless -model names a real one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/app/console"
	"github.com/bridle/bridle/internal/modelnames"
	"github.com/bridle/bridle/internal/testkit/rig"
	"github.com/bridle/bridle/internal/testkit/scripted"
	"github.com/bridle/bridle/internal/testkit/testmcp"
)

type demo struct {
	bridle, manifests string
	model, modelURL   string
	serve             bool
	out               io.Writer

	shop  shop
	flags []string // those that lead bridle to the manifests, the model and the tools
}

func main() {
	d := &demo{out: os.Stdout}
	flag.StringVar(&d.model, "model", "", "use a real model, as `PROVIDER/MODEL`: ollama/qwen3:8b, openai/"+modelnames.OpenAI+", …")
	flag.StringVar(&d.modelURL, "url", "", "the real model's `address`, if it is not the provider's usual one")
	flag.BoolVar(&d.serve, "serve", false, "only serve the tools and the scripted model, to try bridle by hand")
	flag.StringVar(&d.bridle, "bridle", "", "use this `binary` and build none")
	flag.StringVar(&d.manifests, "f", filepath.Join("examples", "swarm"), "the manifests' `folder`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := d.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", console.Text(err.Error()))
		os.Exit(1)
	}
}

func (d *demo) run(ctx context.Context) error {
	stop, err := d.startPeers()
	if err != nil {
		return err
	}
	defer stop()
	if d.serve {
		command := func(name string) string {
			return console.Command(slices.Concat([]string{"go", "run", "./cmd/bridle", name}, d.flags)...)
		}
		fmt.Fprintf(d.out, "\nIn another terminal, ask what is wrong and then for a ticket:\n  %s\nOr in a browser:\n  %s\nCtrl-C ends this.\n",
			command("run"), command("dev"))
		<-ctx.Done()
		return nil
	}
	scratch, err := os.MkdirTemp("", "bridle-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if d.bridle == "" {
		fmt.Fprintln(d.out, "Building bridle…")
		d.bridle, err = rig.Build(ctx, scratch, nil)
		if err != nil {
			return err
		}
	}
	return d.tell(ctx, filepath.Join(scratch, "sessions"))
}

func (d *demo) startPeers() (stop func(), err error) {
	tools := testmcp.New(&testmcp.Options{NoRecord: true}, d.shop.tools()...)
	if err := tools.Start(); err != nil {
		return nil, err
	}
	model, address, stopModel := d.model, d.modelURL, func() {}
	if model != "" {
		fmt.Fprintf(d.out, "Model: %s\n", model)
	} else {
		fmt.Fprintln(d.out, "Model: SCRIPTED, not a real one. For a real one: make demo ARGS='-model ollama/qwen3:8b'")
		model = "openai/scripted"
		address, stopModel, err = scripted.New(play).Listen()
		if err != nil {
			tools.Close()
			return nil, err
		}
	}
	fmt.Fprintf(d.out, "Tools: a real MCP server at %s, over a made-up cluster\n", tools.URL)
	d.flags = []string{"-f", d.manifests, "--model", model, "--url", "shop-tools=" + tools.URL}
	if address != "" {
		d.flags = append(d.flags, "--url", "default-model-config="+address)
	}
	return func() {
		stopModel()
		tools.Close()
	}, nil
}

// tell is the story. Each step runs on a process of its own, and nothing but the store connects them.
func (d *demo) tell(ctx context.Context, store string) error {
	c := &caller{printer: &console.Printer{Out: d.out, Err: d.out, Stream: true}}
	steps := []struct {
		title string
		act   func() error
	}{
		{"Ask the orchestrator over A2A, and kill it in the middle of a tool call", func() error { return c.ask(ctx, "Why is checkout down?") }},
		{"A new process remembers what \"that\" is", func() error { return c.ask(ctx, "File a ticket for that.") }},
		{"A pending approval survives too", func() error { return c.approve(ctx) }},
	}
	for i, step := range steps {
		fmt.Fprintf(d.out, "\n== %d. %s\n", i+1, step.title)
		if err := d.act(ctx, store, c, step.act, i == 0); err != nil {
			return err
		}
	}
	fmt.Fprintf(d.out, "\n== What is stored: bridle session show %s\n", session)
	show := exec.CommandContext(ctx, d.bridle, "session", "show", session, "--store", store)
	show.Stdout, show.Stderr = d.out, d.out
	if err := show.Run(); err != nil {
		return err
	}
	d.shop.mu.Lock()
	defer d.shop.mu.Unlock()
	fmt.Fprintf(d.out, "\nThe ticket queue holds %d: %s\n", len(d.shop.tickets), console.Line(strings.Join(d.shop.tickets, "; ")))
	return nil
}

// act runs a step against a new server, and kills that. With crash, it also kills it when a log is read, and starts another on its port.
func (d *demo) act(ctx context.Context, store string, c *caller, step func() error, crash bool) error {
	flags := append([]string{"--store", store}, d.flags...)
	server, err := startServer(ctx, d.bridle, "0", flags)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "bridle serve: process %d at %s, listening %s after its start\n", server.Pid, server.url, console.Elapsed(server.took))
	c.connect(server.url)
	var restartErr error
	if crash {
		d.shop.mu.Lock()
		d.shop.crash = func() {
			server.Stop()
			next, err := startServer(ctx, d.bridle, server.url[strings.LastIndex(server.url, ":")+1:], flags)
			restartErr = err
			if err == nil {
				c.note("SIGKILL to process %d. Process %d takes the turn over, and the client only waits", server.Pid, next.Pid)
				server = next
			}
		}
		d.shop.mu.Unlock()
	}
	err = step()
	d.shop.mu.Lock()
	defer d.shop.mu.Unlock()
	d.shop.crash = nil
	server.Stop()
	fmt.Fprintf(d.out, "SIGKILL to process %d\n", server.Pid)
	return errors.Join(err, restartErr)
}
