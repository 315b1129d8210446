package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/runtime/transcript"
	"github.com/bridle/bridle/toolbridge"
)

// Server returns an agent that has only the named MCP server of the manifests, with its credentials.
// With Options.Agent, the server also has the headers that this agent sends it.
func Server(paths []string, name string, o *Options) (*revision.Agent, error) {
	options := o.Manifest
	options.Mode = manifest.Inspect
	set, err := manifest.Load(paths, &options)
	if err != nil {
		return nil, err
	}
	var result *manifest.Result
	var server manifest.Server
	if o.Agent == "" {
		result, server, err = set.FindServer(name)
	} else {
		result, server, err = boundServer(set, o.Agent, name)
	}
	switch {
	case err != nil:
		return nil, err
	case server.NeedsToken:
		return nil, fmt.Errorf("MCP server %s answers only the token of a caller or an actor: give its URL, with --header", name)
	}
	return result.Resolve(server)
}

func boundServer(set *manifest.Set, agentName, name string) (*manifest.Result, manifest.Server, error) {
	agent, err := set.Find(agentName)
	if err != nil {
		return nil, manifest.Server{}, err
	}
	result := set.Analyze(agent)
	for _, toolset := range result.Toolsets {
		for _, server := range toolset.Servers {
			if server.Text == name && server.Config != nil {
				return result, server, nil
			}
		}
	}
	_, err = result.Split()
	if err == nil {
		err = fmt.Errorf("the agent %s has no MCP server %q", agent.ID(), name)
	}
	return nil, manifest.Server{}, err
}

// Tools asks an agent's one MCP server for all its tools.
func Tools(ctx context.Context, config *revision.Agent, o *Options) ([]transcript.ToolSpec, error) {
	bridge := newBridge(o)
	defer bridge.Close()
	return askForTools(ctx, bridge, config, o)
}

func newBridge(o *Options) *toolbridge.Bridge {
	cache, _ := os.UserCacheDir() // The servers' homes are kept, so that npx downloads once.
	homes := filepath.Join(cmp.Or(cache, os.TempDir()), "bridle", "servers")
	return toolbridge.New(&toolbridge.Options{Env: o.Manifest.Env, Sandbox: o.Sandbox, ServersDir: homes})
}

func askForTools(ctx context.Context, bridge *toolbridge.Bridge, config *revision.Agent, o *Options) ([]transcript.ToolSpec, error) {
	timeout := cmp.Or(o.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %v", timeout))
	defer cancel()
	specs, err := bridge.ListTools(ctx, toolbridge.Servers{HTTP: config.HTTPTools, SSE: config.SSETools, Stdio: config.StdioTools})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return specs, err
}
