package revision

import (
	"fmt"
	"slices"
)

// MaxDepth is how many levels of subagents a config may have below its root.
const MaxDepth = 10

func validate(agent *Agent, path string, depth int) error {
	fail := func(format string, args ...any) error {
		return fmt.Errorf("config: %s%w", path, fmt.Errorf(format, args...))
	}
	switch {
	case agent == nil || agent.Model == nil:
		return fail("model is missing")
	case depth > MaxDepth:
		return fmt.Errorf("config: subagents nest more than %d deep", MaxDepth)
	case depth > 0 && agent.Name == "":
		return fail("name is missing")
	case !slices.Contains([]Mode{"", AsTool, Transfer}, agent.Mode):
		return fail("mode is %.64q, not %s or %s", agent.Mode, AsTool, Transfer)
	case agent.ApprovalRules.Timeout < 0:
		return fail("approval_rules.approval_timeout is negative")
	case agent.Output != nil && len(agent.Output.JSONSchema) == 0:
		return fail("output.json_schema is missing")
	}
	for key, m := range agent.Models() {
		if !slices.Contains(Providers(), m.Type) {
			return fail("%s.type is %.64q, not one of %v", key, m.Type, Providers())
		}
		switch exchange := m.TokenExchange; {
		case exchange == TokenExchange{}:
		case exchange.Type != GDCHServiceAccount:
			return fail("%s.token_exchange.type is %.64q, not %s", key, exchange.Type, GDCHServiceAccount)
		case exchange.GDCH.Audience == "":
			return fail("%s.token_exchange.gdch_service_account.audience is missing", key)
		case m.Type != OpenAI || m.APIKeyPassthrough:
			return fail("%s.token_exchange is only for the type openai, without api_key_passthrough", key)
		}
	}
	for key, servers := range map[string][]MCPServer{"http_tools": agent.HTTPTools, "sse_tools": agent.SSETools} {
		if i := slices.IndexFunc(servers, func(s MCPServer) bool { return s.Params.URL == "" }); i >= 0 {
			return fail("%s[%d].params.url is missing", key, i)
		}
	}
	if i := slices.IndexFunc(agent.StdioTools, func(s StdioServer) bool { return s.Command == "" }); i >= 0 {
		return fail("stdio_tools[%d].command is missing", i)
	}
	if i := slices.IndexFunc(agent.RemoteAgents, func(r RemoteAgent) bool { return r.Name == "" || r.URL == "" }); i >= 0 {
		return fail("remote_agents[%d] needs a name and a url", i)
	}
	names := map[string]bool{}
	for i, child := range agent.SubAgents {
		if err := validate(child, fmt.Sprintf("%ssub_agents[%d].", path, i), depth+1); err != nil {
			return err
		}
		if names[child.Name] {
			return fail("sub_agents has two entries named %.64q", child.Name)
		}
		names[child.Name] = true
	}
	return nil
}
