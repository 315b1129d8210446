// Package check finds what is wrong in a folder of manifests, before a cluster does or fails to.
package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/runtime/manifest"
	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
	"github.com/bridle/bridle/toolbridge/sandbox"
)

// maxBundleBytes is what kagent 1.x allows an agent's config and card together.
const maxBundleBytes = 256 << 10

// DefaultTimeout is how long an MCP server has to list its tools.
const DefaultTimeout = 15 * time.Second

// Options configures a check. The zero value checks every agent and connects to its MCP servers.
type Options struct {
	// Manifest is how to read the manifests. Its Mode is ignored.
	Manifest manifest.Options
	// Agent limits the check to one agent and what it uses.
	Agent string
	// Offline connects to nothing.
	Offline bool
	// Strict fails the check on a warning too.
	Strict bool
	// Timeout is for one MCP server. Zero means DefaultTimeout.
	Timeout time.Duration
	// Earlier is a report on the same manifests. Its stdio servers are not started again: their answers are kept.
	Earlier *Report
	// Sandbox confines stdio servers, as it will when they are served. Nil confines nothing.
	Sandbox *sandbox.Sandbox
}

// An inspection is one agent's result, with the findings for each of its conditions.
type inspection struct {
	manifest.Agent
	*manifest.Result
	ready diag.Findings
}

// Run checks the manifests in paths. It fails only if there is nothing to report on; see [Report.OK].
func Run(ctx context.Context, paths []string, options *Options) (*Report, error) {
	o := *cmp.Or(options, &Options{})
	o.Manifest.Mode = manifest.Inspect
	set, err := manifest.Load(paths, &o.Manifest)
	if err != nil {
		return nil, err
	}
	agents, findings := set.Agents(), slices.Clone(set.Findings())
	if o.Agent != "" {
		agent, err := set.Find(o.Agent)
		if err != nil {
			return nil, err
		}
		agents = []manifest.Agent{agent}
		for i := range findings {
			findings[i].Severity = diag.Warning
		}
	} else {
		findings = append(findings, set.ResourceFindings()...)
	}
	if len(agents) == 0 {
		findings = append(findings, diag.Position{}.Finding(diag.Error, "there is no Agent in %s", strings.Join(paths, ", ")))
	}

	inspections := make([]*inspection, len(agents))
	for i, agent := range agents {
		inspections[i] = &inspection{Agent: agent, Result: set.Analyze(agent)}
	}
	var catalogues catalogues
	var answers map[string]*catalogue
	if !o.Offline {
		catalogues, answers = listTools(ctx, inspections, &o)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	outages := outages{}
	for _, each := range inspections {
		each.checkSize()
		each.checkModels()
		each.checkSkills(ctx)
		for _, toolset := range each.Toolsets {
			each.checkTools(toolset, catalogues, outages)
		}
	}
	report := newReport(inspections, findings, set.Findings(), &o)
	report.answers, report.unreachable = answers, len(outages) > 0
	return report, nil
}

func (i *inspection) incompatible(finding diag.Finding) {
	i.Findings[manifest.Compatible] = append(i.Findings[manifest.Compatible], finding)
}

// checkSize applies to kagent 1.x, whose encoding of the config is close to ours.
func (i *inspection) checkSize() {
	if i.Revision == nil || !strings.HasSuffix(i.APIVersion, "/v1alpha3") {
		return
	}
	if size := len(i.Revision.Encode()); size > maxBundleBytes {
		i.incompatible(i.Position.Finding(diag.Invalid,
			"Agent %s: the config and card are too large for kagent: %d bytes, and the limit is %d KiB; its prompts have %d",
			i.ID(), size, maxBundleBytes>>10, promptBytes(i.Revision.Config)))
	}
}

func promptBytes(config *revision.Agent) (size int) {
	for agent := range config.All() {
		size += len(agent.Instruction)
	}
	return size
}
