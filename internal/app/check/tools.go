package check

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bridle/bridle/internal/textx"
	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

const parallelServers = 16

// A catalogue is what a server answered when it was asked for its tools.
type catalogue struct {
	tools []string
	err   error
}

// catalogues has an entry for each manifest.Server.Config that was asked.
type catalogues map[*revision.Agent]*catalogue

// outages has, by its message, the one finding for a server that cannot be asked, however many bindings it has.
type outages map[string]diag.Finding

func (o outages) finding(server manifest.Server, cause error) diag.Finding {
	finding := server.Position.Finding(diag.Error, "cannot list the tools of MCP server %s: %v; pass --url %[1]s=URL to reach it elsewhere", server.Text, cause)
	o[finding.Message] = cmp.Or(o[finding.Message], finding)
	return o[finding.Message]
}

// listTools asks each distinct server once, however many agents use it. It also returns the answers by encoded config.
func listTools(ctx context.Context, inspections []*inspection, o *Options) (catalogues, map[string]*catalogue) {
	bridge := newBridge(o)
	defer bridge.Close()
	var group errgroup.Group
	group.SetLimit(parallelServers)
	all, distinct := catalogues{}, map[string]*catalogue{}
	ask := func(config *revision.Agent) *catalogue {
		identity, _ := json.Marshal(config) // the compiler has encoded it
		if o.Earlier != nil && len(config.StdioTools) > 0 {
			distinct[string(identity)] = cmp.Or(distinct[string(identity)], o.Earlier.answers[string(identity)])
		}
		if known := distinct[string(identity)]; known != nil {
			return known
		}
		answer := &catalogue{}
		distinct[string(identity)] = answer
		group.Go(func() error {
			specs, err := askForTools(ctx, bridge, config, o)
			answer.err = err
			for _, spec := range specs {
				answer.tools = append(answer.tools, spec.Name)
			}
			return nil
		})
		return answer
	}
	for _, each := range inspections {
		for _, toolset := range each.Toolsets {
			for _, server := range toolset.Servers {
				if server.Config == nil || server.NeedsToken {
					continue
				}
				if resolved, err := each.Resolve(server); err != nil {
					all[server.Config] = &catalogue{err: err}
				} else {
					all[server.Config] = ask(resolved)
				}
			}
		}
	}
	_ = group.Wait() // each answer holds its own error
	return all, distinct
}

// checkTools finds names that a server lacks, and names that two of an agent's tools share.
func (i *inspection) checkTools(toolset *manifest.Toolset, catalogues catalogues, outages outages) {
	sources := map[string]string{"ask_user": "the runtime"}
	claim := func(name manifest.Name, source string) {
		if other, taken := sources[name.Text]; taken && other != source {
			i.incompatible(name.Position.Finding(diag.Invalid, "%s: tool names clash: %.100q comes from both %s and %s", toolset.Owner, name.Text, other, source))
		}
		sources[name.Text] = source
	}
	for _, agent := range toolset.Agents {
		claim(agent, "an agent of that name")
	}
	for _, server := range toolset.Servers {
		source, offered := "MCP server "+server.Text, server.Tools
		switch catalogue := catalogues[server.Config]; {
		case catalogue == nil:
		case catalogue.err != nil:
			i.ready = append(i.ready, outages.finding(server, catalogue.err))
		default:
			for _, name := range slices.Concat(server.Tools, server.Gated) {
				if !slices.Contains(catalogue.tools, name.Text) {
					i.ready = append(i.ready, name.Position.Finding(diag.Error, "%s has no tool %.100q%s", source, name.Text, textx.Hint(name.Text, catalogue.tools)))
				}
			}
			if len(offered) == 0 {
				for _, name := range catalogue.tools {
					offered = append(offered, manifest.Name{Text: name, Position: server.Position})
				}
			}
		}
		for _, name := range offered {
			claim(name, source)
		}
	}
}
