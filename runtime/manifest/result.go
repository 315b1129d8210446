package manifest

import (
	"fmt"
	"slices"

	"github.com/bridle/bridle/runtime/manifest/diag"
	"github.com/bridle/bridle/runtime/revision"
)

// A Result is all that compiling an agent found.
type Result struct {
	// Revision is nil if a finding has severity Error.
	Revision *revision.Revision
	Findings [Compatible + 1]diag.Findings
	// Toolsets has an entry for the agent and for each subagent.
	Toolsets []*Toolset

	secrets map[string]secretUse // by variable
	used    map[key]bool         // whether the resource is sound
	env     revision.Env
}

// Split is [diag.Findings.Split] for the findings of all stages, in order.
func (r *Result) Split() (warnings diag.Findings, _ error) {
	return slices.Concat(r.Findings[:]...).Sorted().Split()
}

// Resolve returns the Config of one of the result's servers with its credentials in it, even if the rest of
// the agent does not compile.
func (r *Result) Resolve(server Server) (*revision.Agent, error) {
	config := *server.Config
	config.Model = &revision.Model{Type: revision.OpenAI, IgnoreEnv: true} // a revision needs one
	if err := r.checkPlaceholders(&config); err != nil {
		return nil, err
	}
	rev, err := revision.New("", "", &config, nil)
	if err != nil {
		return nil, err
	}
	resolved, err := rev.Resolve(r.env)
	if err != nil {
		return nil, err
	}
	return resolved.Config, nil
}

// checkPlaceholders refuses a placeholder that the compiler did not write, which could send any variable to any host.
func (r *Result) checkPlaceholders(config *revision.Agent) error {
	for _, variable := range config.Variables() {
		if _, ours := r.secrets[variable]; !ours {
			return fmt.Errorf("a manifest may not read this machine's variables, as %.100s does; use a Secret", revision.Reference(variable))
		}
	}
	return nil
}

// A Toolset says where the tools of one agent were declared.
type Toolset struct {
	Owner   string // such as "Agent kagent/helper"
	Servers []Server
	Agents  []Name // tools that are agents
}

// A Server is one binding of an MCP server.
type Server struct {
	Name
	// Config is an agent that has this server alone, with all of its tools. It is nil if the server is missing.
	Config *revision.Agent
	// NeedsToken is set for a server that cannot be asked outside a turn in a cluster, or without a caller.
	NeedsToken bool
	// Tools is the allow-list, and Gated the tools that are named as needing approval.
	Tools, Gated []Name
}

// A Name is a name and where it was written.
type Name struct {
	Text     string
	Position diag.Position
}
